package region_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type duellist struct {
	Leaves int32 `mesh:"saved"`
	// StayFor is in ticks. Runs carries the avatar over a border meanwhile.
	StayFor           int32
	Runs, LeaveFaults bool
}

// duel is a game that kicks, and keeps avatars after a logout.
type duel struct {
	players *region.Kind[duellist]
	kick    *region.Event[string]
	arena   *region.Space
}

func (d *duel) define(g *region.Game) error {
	d.players, d.kick = region.NewKind[duellist](g, "duellist", region.KindOptions{}), region.NewEvent[string](g, "kick")
	d.arena = g.Space("arena", region.SpaceOptions{Size: 2000, Instanced: true})
	region.NewKind[struct{}](g, "pet", region.KindOptions{}).Travels()
	period := g.World().Period
	d.players.Avatar(region.AvatarHooks[duellist]{
		Join: func(c *region.Ctx, _ *duellist, login region.Login) {
			if login.Name == "unwelcome" {
				c.Kick("")
			}
		},
		Leave: func(c *region.Ctx, s *duellist) {
			if s.Leaves++; s.LeaveFaults {
				panic("a slip")
			}
			c.Kick("goodbye") // which must not run this hook again
		},
		Stay: func(_ *region.Ctx, s *duellist, since time.Duration) bool {
			return since < time.Duration(s.StayFor)*period
		},
	})
	region.OnEvent(d.players, d.kick, func(c *region.Ctx, _ *duellist, _ region.ID, reason string) { c.Kick(reason) })
	orders := region.NewReliableInput[string](g, "order")
	d.players.Each(g.Phase("play"), func(c *region.Ctx, s *duellist) {
		if s.Runs {
			c.Pos.X += 50
		}
		for order := range orders.Received(c) {
			if c.Kick(order); order == "fault" {
				panic("a slip")
			}
		}
	})
	g.OnLogin(func(_ context.Context, who region.Applicant) (verdict region.Verdict, _ error) {
		if who.Claims["beta"] != true {
			verdict.Refuse = "the beta is closed"
		}
		return verdict, nil
	})
	return nil
}

func (d *duel) saved(w *regiontest.World, name string) duellist {
	p := w.Join(name)
	w.Step(1)
	return regiontest.Get[duellist](w, p.ID).State
}

func TestAnAvatarStaysAsLongAsTheGameSaysOnEveryLayout(t *testing.T) {
	var hashes []uint64
	for _, layout := range []string{"1x1", "4x2"} {
		d := &duel{}
		w := regiontest.New(t, d.define, regiontest.Options{Settings: map[string]string{"world.regions": layout}})
		ann := w.JoinAt("ann", region.Vec3{X: -300})
		w.Step(1)
		regiontest.As(w, ann.ID, func(_ *region.Ctx, s *duellist) { s.StayFor, s.Runs = 20, true })
		ann.Leave()
		w.Step(15)
		hashes = append(hashes, w.Hash())
		if took := 15 + w.Until(20, ann.Gone); took != 21 || layout != "1x1" && w.Handoffs(ann.ID) == 0 {
			t.Errorf("%s: the avatar left after %d ticks and %d handoffs", layout, took, w.Handoffs(ann.ID))
		}
		if s := d.saved(w, "ann"); s.Leaves != 1 {
			t.Errorf("%s: Leave has run %d times", layout, s.Leaves)
		}
	}
	if len(slices.Compact(hashes)) != 1 {
		t.Errorf("the hashes differ: %x", hashes)
	}
}

func TestAKeptAvatarIsTakenBackOrKickedAndNeverKeptForEver(t *testing.T) {
	d := &duel{}
	w := regiontest.New(t, d.define, regiontest.Options{Settings: map[string]string{"world.tick": "1s", "world.regions": "1x1"}})
	ann, bob, cat := w.Join("ann"), w.Join("bob"), w.Join("cat")
	w.Step(1)
	for _, p := range []*regiontest.Player{ann, bob, cat} {
		regiontest.As(w, p.ID, func(_ *region.Ctx, s *duellist) { s.StayFor = 1e6 })
	}
	ann.Leave()
	bob.Leave()
	cat.Leave()
	w.Step(5)
	w.Join("ann")
	bob.Kick()
	if w.Step(1); !bob.Gone() {
		t.Error("the game has kept an avatar from a game master")
	}
	if w.Until(600, cat.Gone); ann.Gone() || ann.View.Self() == nil {
		t.Error("a player who came back has lost the avatar")
	}
}

func TestAKickRunsLeaveOnceAndIsUndoneByAFault(t *testing.T) {
	d, faults := &duel{}, 0
	w := regiontest.New(t, d.define, regiontest.Options{OnFault: func(region.ID, region.Tick, string) { faults++ }})
	ann, unwelcome := w.Join("ann"), w.Join("unwelcome")
	if w.Step(2); !unwelcome.Gone() || unwelcome.Kicked() == "" {
		t.Error("a kick in Join has no effect")
	}
	ann.Send("order", "fault")
	if w.Step(2); ann.Gone() || faults != 1 {
		t.Fatalf("after %d faults, gone is %v", faults, ann.Gone())
	}
	ann.Send("order", "too fast")
	if w.Step(1); ann.Kicked() != "too fast" {
		t.Errorf("the reason is %q", ann.Kicked())
	}
	if s := d.saved(w, "ann"); s.Leaves != 1 {
		t.Errorf("Leave has run %d times", s.Leaves)
	}
}

func TestALeaveHookThatFailsKeepsNoKickedAvatarInTheWorld(t *testing.T) {
	d := &duel{}
	w := regiontest.New(t, d.define, regiontest.Options{OnFault: func(region.ID, region.Tick, string) {}})
	ann, bob := w.Join("ann"), w.Join("bob")
	w.Step(1)
	for _, p := range []*regiontest.Player{ann, bob} {
		regiontest.As(w, p.ID, func(_ *region.Ctx, s *duellist) { s.LeaveFaults = true })
	}
	ann.Send("order", "too fast")
	bob.Leave()
	if w.Step(1); ann.Kicked() != "too fast" || !bob.Gone() {
		t.Errorf("the kicked avatar was told %q, and that the other is gone is %v", ann.Kicked(), bob.Gone())
	}
}

func TestAMoveToAnotherSpaceDoesNotEscapeAKick(t *testing.T) {
	d := &duel{}
	w := regiontest.New(t, d.define, regiontest.Options{})
	ann := w.Join("ann")
	w.Step(1)
	regiontest.As(w, ann.ID, func(c *region.Ctx, _ *duellist) {
		d.kick.Broadcast(c, "caught")
		c.TeleportTo(d.arena.Instance("1"), region.Vec3{})
	})
	if w.Until(40, ann.Gone); ann.Kicked() != "caught" {
		t.Errorf("the reason is %q", ann.Kicked())
	}
}

func TestTheLoginHookCanBeTriedWithoutAServer(t *testing.T) {
	w := regiontest.New(t, (&duel{}).define, regiontest.Options{})
	if p, verdict := w.Login(region.Applicant{Name: "ann", Guest: true}); p != nil || verdict.Refuse != "the beta is closed" {
		t.Errorf("a guest got %v and %+v", p, verdict)
	}
	p, _ := w.Login(region.Applicant{Name: "ann", Claims: map[string]any{"beta": true}})
	if w.Step(2); p.View.Self() == nil {
		t.Error("a tester is not in the world")
	}
}
