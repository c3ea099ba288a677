package geom_test

import (
	"fmt"
	"math"

	"github.com/worldmesh/worldmesh/region/geom"
)

// Walk towards a target by at most one step, and face it.
func Example() {
	body, target := geom.Body{}, geom.Vec3{X: 30, Y: 40}
	for body.Pos != target {
		step := target.Sub(body.Pos).Limit(25)
		body.Pos, body.Yaw = body.Pos.Add(step), step.Yaw()
		fmt.Printf("%v facing %.0f°\n", body.Pos, body.Yaw*180/math.Pi)
	}
	// Output:
	// {15 20 0} facing 53°
	// {30 40 0} facing 53°
}

func ExampleBox_Clamp() {
	room := geom.Box{Max: geom.Vec3{X: 100, Y: 100, Z: 10}}
	fmt.Println(room.Clamp(geom.Vec3{X: -5, Y: 50, Z: 99}))
	fmt.Println(room.Grow(5).Covers(geom.Vec3{X: -5, Y: 50, Z: 99}))
	// Output:
	// {0 50 10}
	// true
}
