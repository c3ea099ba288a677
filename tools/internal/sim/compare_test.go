package sim

import (
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
)

func TestCompareNamesWhereASharedVariableShows(t *testing.T) {
	const step = 30
	for field, misuse := range map[string]func(c *region.Ctx, m *moth, game *meadow, shared int32){
		"Bites[1]": func(_ *region.Ctx, m *moth, _ *meadow, shared int32) { m.Bites[1] = shared },
		"body.Pos": func(c *region.Ctx, _ *moth, _ *meadow, shared int32) { c.Pos.X += float64(shared) },
		"existence": func(c *region.Ctx, _ *moth, _ *meadow, shared int32) {
			if shared%2 == 0 {
				c.Despawn()
			}
		},
		"the near event to": func(c *region.Ctx, _ *moth, game *meadow, shared int32) { game.bites.Send(c, c.ID(), bite{shared}) },
		"the far event to":  func(c *region.Ctx, _ *moth, game *meadow, shared int32) { game.bites.Send(c, 1, bite{shared}) },
	} {
		t.Run(field, func(t *testing.T) {
			// Each world has its own count, so that only the order of its moths can differ.
			counts := map[*meadow]int32{}
			broken := meadow{mischief: func(c *region.Ctx, m *moth, game *meadow) {
				if stepOf(c.Tick()) == step {
					counts[game]++
					misuse(c, m, game, counts[game])
				}
			}}
			options := Options{Regions: Shape{1, 1}, Compare: Shape{1, 1}, Monsters: 20, Ticks: 40}
			if r := run(t, broken.game(1), options); r.Comparison.Difference != nil { // only the replay may notice
				t.Fatalf("got %+v", r.Comparison.Difference)
			}

			options.Compare = Shape{3, 5}
			r := run(t, broken.game(1), options)
			d := r.Comparison.Difference
			if d == nil || r.Violations != 1 || r.Hash == r.Comparison.Hash {
				t.Fatalf("got %+v and %+v", r, r.Comparison)
			}
			if d.Step != step || d.Kind != "moth" || !strings.HasPrefix(d.Field, field) || d.Values[0] == d.Values[1] {
				t.Errorf("got %+v", d)
			}
			if want := d.Entity.String() + ": " + d.Field + " is " + d.Values[0] + " on 1x1 and " + d.Values[1] + " on 3x5"; !strings.HasSuffix(r.Problems[0], want) {
				t.Errorf("got %q, want %q at its end", r.Problems[0], want)
			}
		})
	}
}
