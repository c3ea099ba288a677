package regiontest_test

import (
	"fmt"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type arrow struct {
	Speed float64 `mesh:"all"`
}

func archery(g *region.Game) error {
	region.NewKind[struct{}](g, "archer", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
	region.NewKind[arrow](g, "arrow", region.KindOptions{}).Each(g.Phase("fly"), func(c *region.Ctx, a *arrow) { c.Pos.X += a.Speed })
	return nil
}

func Example() {
	w := regiontest.New(new(testing.T), archery, regiontest.Options{}) // a test passes its own t
	archer := w.JoinAt("ada", region.Vec3{X: -1000})
	id := regiontest.Spawn(w, "arrow", regiontest.Entity[arrow]{Body: region.Body{Pos: region.Vec3{X: -1000}}, State: arrow{100}})
	w.Step(1)

	ticks := w.Until(100, func() bool { return archer.View.Entity(id) == nil })
	fmt.Println("out of sight after", ticks, "ticks, at", regiontest.Get[arrow](w, id).Pos)
	fmt.Println("handoffs:", w.Handoffs(id))
	// Output:
	// out of sight after 33 ticks, at {2400 0 0}
	// handoffs: 1
}
