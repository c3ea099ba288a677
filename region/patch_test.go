package region_test

import (
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
)

func declaring[T any](declare func(*region.Game, *region.Kind[T])) func(*region.Game) error {
	return func(g *region.Game) error {
		kind := region.NewKind[T](g, "player", region.KindOptions{})
		if kind.Avatar(region.AvatarHooks[T]{}); declare != nil {
			declare(g, kind)
		}
		return nil
	}
}

func TestAmbiguousPatchIsRefusedWhenTheGameIsDefined(t *testing.T) {
	type hero struct {
		Bag [2]struct {
			Count int8 `mesh:"was=N"`
		} `mesh:"saved"`
	}
	type classed struct {
		Class int8 `mesh:"list=classes"`
	}
	type k = region.Kind[hero]
	for want, define := range map[string]func(*region.Game) error{
		"was=Gold names a field that is still there": declaring[struct {
			Gold  int8
			Coins int8 `mesh:"was=Gold"`
		}](nil),
		"field B: was=Gold": declaring[struct {
			A, B int8 `mesh:"was=Gold"`
		}](nil),
		"list belongs on an integer": declaring[struct {
			Class float32 `mesh:"list=classes"`
		}](nil),
		"declare it with g.List": declaring[classed](nil),
		"cannot index all 200": declaring(func(g *region.Game, _ *region.Kind[classed]) {
			var names []string
			for i := range 200 {
				names = append(names, strings.Repeat("x", i))
			}
			g.List("classes", names...)
		}),
		`DropFields("Bag.N") names a field that it still has`: declaring(func(_ *region.Game, kind *k) { kind.DropFields("Bag.N") }),
		`Was("ghost") names what the kind "ghost" is`: declaring(func(g *region.Game, kind *k) {
			kind.Was("ghost")
			region.NewKind[hero](g, "ghost", region.KindOptions{})
		}),
		`"a" of entry 2 is empty or taken`: declaring(func(g *region.Game, _ *k) { g.List("l", "a", "a") }),
		`"b" cannot be replaced by "c"`:    declaring(func(g *region.Game, _ *k) { g.List("l", "a").Replace("b", "c") }),
	} {
		if _, err := tickio.Compile("test", config.Default().Settings(), define); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
