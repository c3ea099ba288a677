package local_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestHazardCrossingIsSeamlessFromEverySide(t *testing.T) {
	for name, route := range map[string]struct {
		from vec
		walk walk
	}{
		"border":      {vec{X: -500, Y: 400}, walk{X: 20}},
		"corner":      {vec{X: -500, Y: -500}, walk{X: 14, Y: 14}},
		"near corner": {vec{X: -500, Y: -700}, walk{X: 14, Y: 14}},
	} {
		for _, serialise := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " serialised=", serialise), func(t *testing.T) {
				a := newArena(t, func(_ *config.Config, o *engine.Options) { o.Serialise = serialise })
				mover := a.join("mover", route.from)
				var watchers []*player
				for i, pos := range []vec{{X: -900, Y: -900}, {X: 900, Y: -900}, {X: -900, Y: 900}, {X: 900, Y: 900}} {
					watchers = append(watchers, a.join(fmt.Sprint("watcher", i), pos))
				}
				a.step(1)
				mover.held = &route.walk
				last := map[*player]float64{}
				for n := 1; n <= 80; n++ {
					a.step(1)
					want := route.from.Add(vec{X: route.walk.X, Y: route.walk.Y}.Scale(float64(n)))
					if got := mover.Replica.Body().Pos; got != want {
						t.Fatalf("after %d inputs the mover is at %v, want %v", n, got, want)
					}
					for _, w := range watchers {
						seen := w.Replica.Entity(mover.id).Pos()
						if seen.Dist(want) > 10 || n > 1 && seen.X <= last[w] {
							t.Fatalf("input %d: %s sees the mover at %v after x=%g, and it is at %v", n, w.name, seen, last[w], want)
						}
						last[w] = seen.X
					}
				}
				if a.handoffs[mover.id] == 0 {
					t.Fatal("there was no handoff")
				}
				for _, w := range watchers {
					a.wantHistory(w, mover.id, 1)
					a.wantHistory(mover, w.id, 1)
				}
			})
		}
	}
}

func TestHazardCrossingIntoAFullQueueKeepsStateAndTimers(t *testing.T) {
	a := newArena(t, func(_ *config.Config, o *engine.Options) { o.CommandQueue = 8 })
	victim := a.join("victim", vec{X: 500, Y: 500})
	id := a.spawn(vec{X: -10, Y: 500}, being{Health: 37, Target: victim.id, Drift: vec{X: 40}})
	a.step(1)
	a.as(id, func(c *region.Ctx, b *being) { b.Strike.Start(c, 10) })
	a.step(1)
	origin, _ := a.owner(id)
	destination, _ := a.owner(victim.id)
	for n := 1; n <= 20; n++ {
		var err error
		for err == nil {
			err = destination.Enqueue(func(*engine.Runner) {})
		}
		if !errors.Is(err, engine.ErrQueueFull) {
			t.Fatal(err)
		}
		a.step(1)
		want := int32(0)
		if n > 10 {
			want = -5
		}
		if _, state := a.get(victim.id); state.Health != want {
			t.Fatalf("%d ticks into a timer of 10 the victim's health is %d, want %d", n, state.Health, want)
		}
	}
	owner, _ := a.owner(id)
	if _, state := a.get(id); origin == destination || owner != destination || a.handoffs[id] != 1 || state.Health != 37 || state.Target != victim.id {
		t.Fatalf("after %d handoffs the monster is %+v in region %d", a.handoffs[id], state, owner.Block().ID)
	}
	a.wantHistory(victim, id, 1)
}

func TestHazardSteppingOverABorderResendsNothing(t *testing.T) {
	a := newArena(t, nil)
	p := a.join("dancer", vec{X: -1, Y: 500})
	statues := []region.ID{a.spawn(vec{X: -900}, being{Health: 1}), a.spawn(vec{X: 900}, being{Health: 2})}
	a.step(10)
	for n := range 300 {
		p.held = &walk{X: float64(2 - n%2*4)}
		a.step(1)
	}
	if a.handoffs[p.id] != 0 {
		t.Fatalf("steps of one unit either side made %d handoffs", a.handoffs[p.id])
	}
	sent := a.views.KindBytes[1]
	for _, x := range []float64{20, -20, -20, 20, 20, -20, -20, 20} {
		p.held = &walk{X: x}
		a.step(15)
	}
	if resent := a.views.KindBytes[1] - sent; a.handoffs[p.id] != 4 || resent != 0 || sent == 0 {
		t.Fatalf("wide swings made %d handoffs and resent %d bytes after %d, want 4 and none", a.handoffs[p.id], resent, sent)
	}
	for _, id := range statues {
		a.wantHistory(p, id, 1)
	}
}

func TestHazardTeleportLeavesNothingBehind(t *testing.T) {
	for _, ending := range []string{"stays", "disconnects", "logs out"} {
		t.Run(ending, func(t *testing.T) {
			a := newArena(t, func(c *config.Config, _ *engine.Options) { c.World.Regions = "4x4" })
			spot, far := vec{X: -5990, Y: -5990}, vec{X: 11000, Y: 11000}
			p := a.join("traveller", spot)
			watchers := []*player{a.join("beside", vec{X: -5900, Y: -5900}), a.join("across", vec{X: -6500, Y: -6500})}
			a.step(10)
			a.as(p.id, func(c *region.Ctx, _ *being) { c.Teleport(far) })
			for _, w := range watchers {
				w.Down = dead
				a.as(w.id, func(c *region.Ctx, _ *being) { a.hit.Send(c, p.id, word{1}) })
			}
			if ending != "stays" {
				p.Disconnect()
			}
			a.step(1)
			if ending == "logs out" {
				p.Session.Leave()
			}
			for _, w := range watchers {
				a.wantHistory(w, p.id, 1)
				w.Down = nil
				a.must(w.Replica.Send("shoot", spot))
			}
			a.step(30)
			for _, w := range watchers {
				a.wantHistory(w, p.id, 1, client.ReasonTeleported)
				s, _ := a.owner(w.id)
				if _, state := a.get(w.id); s.Region().Frame().Find(p.id) != 0 || state.Missed != 1 {
					t.Fatalf("%s's region still has a ghost, or %d blows came back in place of 1", w.name, state.Missed)
				}
			}
			row := p.Left
			if ending != "logs out" {
				_, row = a.owner(p.id)
			}
			if row.IsZero() || row.Head().Pos != far || world.StateOf[being](a.engine.Rules().KindOf(row), row).Health != 0 {
				t.Fatal("the traveller did not arrive unhurt")
			}
		})
	}
}

func TestHazardFloodOfInputsGainsOnlyTheAllowance(t *testing.T) {
	a := newArena(t, func(c *config.Config, _ *engine.Options) {
		c.World.CellSize, c.World.Width, c.World.Depth, c.World.Regions = 400, 4800, 800, "12x1"
	})
	honest, flooder := a.join("honest", vec{X: -1000}), a.join("flooder", vec{X: -1000})
	a.step(50)
	honest.held = &walk{X: stride}
	for range 90 {
		for range 20 {
			a.must(flooder.Replica.Send("walk", walk{X: stride}))
		}
		a.step(1)
	}
	honest.held = nil
	a.step(30)
	fair, _ := a.get(honest.id)
	got, _ := a.get(flooder.id)
	if fair.X != 800 || got.X < fair.X || got.X > fair.X+session.Allowance*stride {
		t.Errorf("the honest player is at %g and the flooder at %g", fair.X, got.X)
	}
	if a.handoffs[flooder.id] < 4 || a.skipped < 1600 {
		t.Errorf("there were %d handoffs, and %d inputs were counted as skipped", a.handoffs[flooder.id], a.skipped)
	}
}

var badNumbers = []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e38, -1e38}

func TestHazardBadNumbersInInputsAreRefusedAndCounted(t *testing.T) {
	a := newArena(t, nil)
	p := a.join("player", vec{})
	a.step(1)
	sent := 0
	for _, bad := range badNumbers {
		for field := range 3 {
			values := [3]float64{1, 1, 1}
			values[field] = bad
			item := codec.AppendU32(codec.AppendF64(codec.AppendF64([]byte{0}, values[0]), values[1]), math.Float32bits(float32(values[2])))
			sent++
			datagram := protocol.Inputs{Newest: uint16(protocol.FirstSeq - 100 + sent), Count: 1, Items: [protocol.MaxRepeats][]byte{item}}
			p.Deliver(datagram.Append(nil))
			a.step(1)
		}
		if p.Replica.Send("aim", walk{X: bad}) == nil {
			t.Errorf("the client agreed to send %g", bad)
		}
	}
	if pos, state := a.get(p.id); p.Refused != sent || pos != (vec{}) || state.Aim != 0 {
		t.Fatalf("%d of %d were refused, and the avatar is at %v aiming at %g", p.Refused, sent, pos, state.Aim)
	}
	a.must(p.Replica.Send("walk", walk{X: 1}))
	a.step(1)
	if pos, _ := a.get(p.id); pos.X != 1 {
		t.Fatalf("a good input after the bad ones left the avatar at %v", pos)
	}
}

func TestHazardBadPositionCannotJoin(t *testing.T) {
	a := newArena(t, nil)
	for _, bad := range badNumbers {
		for _, body := range []region.Body{{Pos: vec{X: bad}}, {Pos: vec{Z: bad}}, {Vel: vec{Y: bad}}, {Yaw: bad}} {
			if a.engine.Join(tickio.Join{Row: a.engine.Rules().Kinds[1].NewRow(7, 0, body)}, nil) == nil {
				t.Fatalf("%+v was let in", body)
			}
		}
	}
}
