package region_test

import (
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// holds checks what a player's view has of an entity: "mine", "seen" or "absent", and its owner's field.
func holds(t *testing.T, p *regiontest.Player, id region.ID, want string, secret int64) {
	t.Helper()
	got, e := "absent", p.View.Entity(id)
	if e != nil {
		if got = "seen"; e.Mine {
			got = "mine"
		}
		equal(t, p.View.Player()+"'s Secret", e.Int("Secret"), secret)
	}
	equal(t, p.View.Player()+"'s view", got, want)
}

func TestAnEntityChangesHandsAndOnlyItsNewOwnerHasItsSecrets(t *testing.T) {
	type vault struct {
		Gold int32 `mesh:"owner"`
	}
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var vaults *region.Component[vault]
		s := newStage(t, options, func(s *stage, _ *region.Game) { vaults = region.NewComponent[vault](s.props, "vault") })
		ann, bob, far := s.JoinAt("ann", vec{X: -900}), s.JoinAt("bob", vec{X: -900, Y: -900}), s.JoinAt("far", vec{X: -11000})
		fort := s.place("prop", 0, vec{X: 900, Y: 900}, thing{Secret: 1})
		s.Step(2 * farTicks)
		give := func(to region.ID, secret, gold int32) {
			s.do(fort, func(c *region.Ctx, state *thing) {
				c.SetOwner(to)
				if state.Secret = secret; vaults.Get(c).Gold != gold {
					vaults.Edit(c).Gold = gold
				}
			})
			equal(t, "the owner", s.get(fort).Owner, to)
		}
		gold := func(p *regiontest.Player) int64 { return p.View.Entity(fort).Component("vault").Int("Gold") }

		give(0, 1, 50)
		give(ann.ID, 2, 50) // no ghost has had the vault so far
		s.Step(3)
		holds(t, ann, fort, "mine", 2)
		holds(t, bob, fort, "seen", 0)
		equal(t, "ann's gold", gold(ann), 50)

		give(bob.ID, 3, 60)
		holds(t, ann, fort, "absent", 0)
		s.Step(3)
		holds(t, ann, fort, "seen", 0)
		holds(t, bob, fort, "mine", 3)
		equal(t, "gold", [2]int64{gold(ann), gold(bob)}, [2]int64{0, 60})

		give(far.ID, 4, 60)
		s.Step(farTicks + 5)
		holds(t, far, fort, "mine", 4)
		holds(t, bob, fort, "seen", 0)

		give(0, 5, 60)
		s.Step(farTicks)
		holds(t, far, fort, "absent", 0)
		give(0, 5, 0)
		give(ann.ID, 6, 0) // no ghost may have kept the old gold
		s.Step(3)
		equal(t, "ann's gold", gold(ann), 0)
	})
}

func TestNoMulticastIsHeardTwiceOrMissedByANewOwner(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var shout *region.Notice[word]
		s := newStage(t, options, func(_ *stage, g *region.Game) { shout = region.NewReliableNotice[word](g, "shout") })
		ann, bob := s.JoinAt("ann", vec{X: -900}), s.JoinAt("bob", vec{Y: -900})
		fort := s.place("prop", ann.ID, vec{X: 900, Y: 900}, thing{})
		s.Step(2 * farTicks)
		s.do(fort, func(c *region.Ctx, _ *thing) { c.SetOwner(bob.ID); shout.Multicast(c, word{}) })
		for range 5 {
			s.do(fort, func(c *region.Ctx, _ *thing) { shout.Multicast(c, word{}) })
		}
		s.Step(farTicks)
		equal(t, "what bob has heard", len(bob.Told("shout")), 6)
		equal(t, "the first that ann has heard", ann.Told("shout")[0].Tick, bob.Told("shout")[0].Tick)
	})
}

func TestAnOwnerIsNotSentDistantWalls(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var creak *region.Notice[word]
		s := newStage(t, options, func(_ *stage, g *region.Game) {
			region.NewKind[thing](g, "wall", region.KindOptions{OwnerSeesNearOnly: true}).Filter(func(_, _ region.Other) bool { return false })
			creak = region.NewReliableNotice[word](g, "creak")
		})
		ann := s.JoinAt("ann", vec{X: -2000})
		near, distant := s.place("wall", ann.ID, vec{X: 500}, thing{Secret: 7}), s.place("wall", ann.ID, vec{X: 9000}, thing{})
		s.Step(3 * farTicks)
		holds(t, ann, near, "mine", 7)
		holds(t, ann, distant, "absent", 0)
		for _, wall := range []region.ID{near, distant} {
			s.do(wall, func(c *region.Ctx, _ *thing) { creak.Multicast(c, word{}) })
		}

		s.do(ann.ID, func(_ *region.Ctx, state *thing) { state.Drift.X = -100 })
		s.Step(9)
		holds(t, ann, near, "absent", 0)
		s.do(ann.ID, func(_ *region.Ctx, state *thing) { state.Drift.X = 100 })
		s.Step(5)
		holds(t, ann, near, "mine", 7)
		s.do(ann.ID, func(c *region.Ctx, _ *thing) { c.Teleport(vec{X: 8000}) })
		s.Step(farTicks + 2)
		holds(t, ann, near, "absent", 0)
		holds(t, ann, distant, "mine", 0)
		equal(t, "the creaks that she has heard", len(ann.Told("creak")), 1)
	})
}

func TestAFaultUndoesAChangeOfOwnerAndAnAvatarHasNone(t *testing.T) {
	var causes []string
	s := newStage(t, regiontest.Options{OnFault: func(_ region.ID, _ region.Tick, cause string) { causes = append(causes, cause) }}, nil)
	ann, fort := s.Join("ann"), s.prop(vec{})
	s.Step(1)
	s.do(fort, func(c *region.Ctx, _ *thing) { c.SetOwner(ann.ID); c.SetOwner(fort) })
	s.do(ann.ID, func(c *region.Ctx, _ *thing) { c.SetOwner(0) })
	equal(t, "the owners", [2]region.ID{s.get(fort).Owner, s.get(ann.ID).Owner}, [2]region.ID{0, ann.ID})
	if len(causes) != 2 || !strings.Contains(causes[0], "only an avatar owns itself") || !strings.Contains(causes[1], "cannot change its owner") {
		t.Fatalf("the faults are %q", causes)
	}
}
