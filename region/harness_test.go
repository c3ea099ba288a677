package region_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type (
	vec      = region.Vec3
	settings = map[string]string
)

// farTicks is the default delay of the far path.
const farTicks = 8

// thing is the state of most kinds in these tests.
type thing struct {
	N      int32 `mesh:"all,saved"`
	Secret int32 `mesh:"owner"`
	Drift  vec
}

type word struct{ N int32 }

// stage is a game with avatars and props that drift, to which a test adds its own declarations.
type stage struct {
	*regiontest.World
	players, props *region.Kind[thing]
	phase          *region.Phase
}

func (s *stage) declare(g *region.Game) {
	s.players = region.NewKind[thing](g, "player", region.KindOptions{})
	s.props = region.NewKind[thing](g, "prop", region.KindOptions{Radius: 10, Rewind: true})
	s.players.Avatar(region.AvatarHooks[thing]{})
	s.phase = g.Phase("drift")
	s.players.Each(s.phase, drift)
	s.props.Each(s.phase, drift)
}

func drift(c *region.Ctx, t *thing) { c.Pos = c.Pos.Add(t.Drift) }

func newStage(t testing.TB, options regiontest.Options, more func(*stage, *region.Game)) *stage {
	t.Helper()
	s := &stage{}
	s.World = regiontest.New(t, func(g *region.Game) error {
		if s.declare(g); more != nil {
			more(s, g)
		}
		return nil
	}, options)
	return s
}

// inEachLayout runs a test on one region, and on four that meet on the axes, and on sixteen that are
// narrower than their halos.
func inEachLayout(t *testing.T, extra settings, test func(*testing.T, regiontest.Options)) {
	t.Helper()
	for _, layout := range []string{"1x1", "2x2", "8x2"} {
		all := settings{"world.regions": layout}
		maps.Copy(all, extra)
		t.Run(layout, func(t *testing.T) { test(t, regiontest.Options{Settings: all}) })
	}
}

func (s *stage) place(kind string, owner region.ID, pos vec, state thing) region.ID {
	return regiontest.Spawn(s.World, kind, regiontest.Entity[thing]{Owner: owner, Body: region.Body{Pos: pos}, State: state})
}

func (s *stage) prop(pos vec) region.ID { return s.place("prop", 0, pos, thing{}) }

func (s *stage) get(id region.ID) regiontest.Entity[thing] { return regiontest.Get[thing](s.World, id) }

func (s *stage) exists(id region.ID) bool {
	_, ok := regiontest.Find[thing](s.World, id)
	return ok
}

// as runs fn as an entity on the next tick, and do also steps that tick.
func (s *stage) as(id region.ID, fn func(*region.Ctx, *thing)) { regiontest.As(s.World, id, fn) }

func (s *stage) do(id region.ID, fn func(*region.Ctx, *thing)) {
	s.as(id, fn)
	s.Step(1)
}

func sees(p *regiontest.Player, id region.ID) bool { return p.View.Entity(id) != nil }

func idsOf(others []region.Other) (ids []region.ID) {
	for _, other := range others {
		ids = append(ids, other.ID)
	}
	return ids
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func sameList[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
