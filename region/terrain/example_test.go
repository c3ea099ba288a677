package terrain_test

import (
	"fmt"
	"log"

	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

func Example() {
	land, err := terrain.New(terrain.Box(200, 0, 100, 1000), terrain.Circle(-300, 0, 80))
	if err != nil {
		log.Fatal(err)
	}
	const radius = 40
	start, behindWall := geom.Vec3{}, geom.Vec3{X: 300, Y: 300}

	end := land.Slide(start, behindWall, radius)
	fmt.Printf("slides along the wall to %.0f, %.0f\n", end.X, end.Y)
	fmt.Println("sees behind it:", land.Sees(start, behindWall))
	fmt.Println("fits beside the rock:", land.Free(geom.Vec3{X: -150}, radius))
	// Output:
	// slides along the wall to 110, 300
	// sees behind it: false
	// fits beside the rock: true
}
