package replay

import (
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

func TestAPlayerIsFoundByTheNameThatTheyJoinedWith(t *testing.T) {
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "hero", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	var tick journal.Tick
	for name, id := range map[string]world.ID{"alice": ident.OfPlayer("alice"), "moved": 7, "Zo\u00eb": 8, "0000000000000007": 9} {
		tick.Joins = append(tick.Joins, tickio.Join{Name: name, Row: program.Rules().Avatar.NewRow(id, id, region.Body{})})
	}
	for name, want := range map[string][]world.ID{
		"moved": {7}, "Zoe\u0308": {8}, "0000000000000007": {7, 9},
		"m0063057dDWMv6nK": {},                        // which has the hash of alice
		"early":            {ident.OfPlayer("early")}, // who was there before the recording
	} {
		s := newSubject(name)
		if s.learn(&tick); !slices.Equal(s.ids(), want) {
			t.Errorf("%q means %v, want %v", name, s.ids(), want)
		}
	}
}
