package engine_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func engineOf(t *testing.T, columns int, options engine.Options, define func(*region.Game) error) *engine.Engine {
	t.Helper()
	program, err := tickio.Compile("test", config.Default().Settings(), define)
	must(t, err)
	options.CommandQueue = 1024
	options.Layout, err = grid.Even(program.Rules().Grid.Cells, columns, 1)
	must(t, err)
	return engine.New(program, options)
}

func join(t *testing.T, m *engine.Engine, name string) *local.Player {
	t.Helper()
	row := m.Rules().NewAvatar(name)
	row.Head().Pos = region.Vec3{X: 500}
	p, err := local.Join(m, tickio.Join{Name: name, Row: row}, client.Handlers{})
	must(t, err)
	return p
}

func save(t *testing.T, m *engine.Engine) *tickio.State {
	t.Helper()
	var parts []*checkpoint.Checkpoint
	for _, s := range m.Runners() {
		parts = append(parts, checkpoint.Capture(s.Region(), m.Directory().Name))
	}
	data, err := checkpoint.Encode(m.Rules(), checkpoint.Merge(parts))
	must(t, err)
	loaded, _, err := checkpoint.Decode(m.Rules(), data)
	must(t, err)
	return loaded.State
}

func hashOf(m *engine.Engine) (hash uint64) {
	for _, s := range m.Runners() {
		hash += audit.Hash(s.Region())
	}
	return hash
}

func TestRunningNamesEverySortOfGameCodeThatDoesNotReturn(t *testing.T) {
	ann := region.PlayerID("ann")
	for phase, kind := range map[string]string{
		"OnStart": "", "Join": "player", "move": "player", "events": "player", "OnDeadLetter": "", "Filter": "player", "Leave": "player",
	} {
		t.Run(phase, func(t *testing.T) {
			stuck, free := make(chan struct{}), make(chan struct{})
			stall := sync.OnceFunc(func() { close(stuck); <-free })
			at := func(where string, id region.ID) {
				if where == phase && (id == ann || kind == "") {
					stall()
				}
			}
			m := engineOf(t, 2, engine.Options{}, func(g *region.Game) error {
				players := region.NewKind[wanderer](g, "player", region.KindOptions{})
				poke, lost := region.NewEvent[struct{}](g, "poke"), region.NewEvent[struct{}](g, "lost")
				g.OnStart(func(c *region.Ctx) { at("OnStart", c.ID()) })
				players.Avatar(region.AvatarHooks[wanderer]{
					Join:  func(c *region.Ctx, _ *wanderer, _ region.Login) { at("Join", c.ID()) },
					Leave: func(c *region.Ctx, _ *wanderer) { at("Leave", c.ID()) },
				})
				players.Each(g.Phase("move"), func(c *region.Ctx, _ *wanderer) {
					at("move", c.ID())
					poke.Send(c, c.ID(), struct{}{})
					lost.Send(c, c.ID(), struct{}{})
				})
				region.OnEvent(players, poke, func(c *region.Ctx, _ *wanderer, _ region.ID, _ struct{}) { at("events", c.ID()) })
				lost.OnDeadLetter(func(c *region.Ctx, _ struct{}) { at("OnDeadLetter", c.ID()) })
				players.Filter(func(_, target region.Other) bool { at("Filter", target.ID); return true })
				return nil
			})
			join(t, m, "bob")
			p := join(t, m, "ann")
			var ticking sync.WaitGroup
			ticking.Go(func() {
				m.RunTicks(6)
				p.Session.Leave()
				m.RunTicks(1)
			})
			select {
			case <-stuck:
			case <-time.After(time.Minute):
				t.Fatal("that code has not run")
			}
			if running := m.Running(); !slices.ContainsFunc(running, func(r tickio.Running) bool {
				i := slices.IndexFunc(m.Runners(), func(s *engine.Runner) bool { return s.Block().ID == r.Region })
				return r.Phase == phase && r.Kind == kind && (kind == "" || r.Entity == ann && i == 1) && r.Tick == m.Runners()[i].Tick()+1
			}) {
				t.Errorf("got %+v", running)
			}
			close(free)
			if ticking.Wait(); len(m.Running()) > 0 {
				t.Errorf("between ticks: %+v", m.Running())
			}
		})
	}
}

func TestEntitiesOfAbsentOwnersAreNotReported(t *testing.T) {
	const houses = 50
	define := func(g *region.Game) error {
		region.NewKind[wanderer](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[wanderer]{})
		kind := region.NewKind[wanderer](g, "house", region.KindOptions{})
		g.OnStart(func(c *region.Ctx) {
			for i := range houses {
				for _, owner := range []string{"ann", "away"} {
					kind.SpawnFor(c, region.PlayerID(owner), region.Body{Pos: region.Vec3{X: 400*float64(i) - 10000, Y: 9000}}, wanderer{})
				}
			}
		})
		return nil
	}
	m := engineOf(t, 3, engine.Options{}, define)
	far := int(m.Rules().FarTicks)
	wantReports := func(when string, want int) {
		t.Helper()
		m.RunTicks(4 * far)
		reports := 0
		for _, s := range m.Runners() {
			for _, far := range tickio.Capture(s.Region()).Published {
				reports += len(far.Reports)
			}
		}
		if got := reports * world.ReportEvery / (2 * far); got != want {
			t.Errorf("%s, %d entities are reported, want %d", when, got, want)
		}
	}
	m.RunTicks(far)
	wantReports("with nobody there", 0)

	ann := join(t, m, "ann")
	for range 2*far + world.ReportEvery + 1 {
		ann.Transmit(m.Tick())
		m.Step()
		must(t, ann.Receive(m.Tick()))
	}
	if seen := ann.Replica.Len(); seen != houses {
		t.Errorf("the owner sees %d of their %d", seen, houses)
	}
	layout, err := grid.Even(m.Rules().Grid.Cells, 2, 2)
	must(t, err)
	layout.Version = m.Layout().Version + 1
	must(t, m.Propose(layout, func(_ world.Tick, err error) { must(t, err) }))
	wantReports("under another layout", houses)

	m = engineOf(t, 2, engine.Options{State: save(t, m)}, define)
	session := session.NewSession(m.Rules(), region.PlayerID("ann"), func(session.Departure) {})
	m.Adopt(session)
	wantReports("after a checkpoint", houses)
	session.Leave()
	wantReports("after a logout", 0)
}

// errands is a game in which entities keep teleporting and failing while things are on their way to them.
func errands(g *region.Game) error {
	region.NewKind[wanderer](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[wanderer]{})
	kind := region.NewKind[wanderer](g, "runner", region.KindOptions{})
	gift, gong := region.NewEvent[struct{}](g, "gift"), region.NewEvent[struct{}](g, "gong")
	shop := region.NewService(g, "shop", func(context.Context, struct{}) (bool, error) { return true, nil })
	region.OnReply(kind, shop, func(_ *region.Ctx, w *wanderer, _ bool, _ error) { w.Gold++ })
	region.OnReturn(kind, gift, func(_ *region.Ctx, w *wanderer, _ region.ID, _ struct{}) { w.Gold++ })
	region.OnEvent(kind, gong, func(_ *region.Ctx, w *wanderer, _ region.ID, _ struct{}) { w.Pokes++ })
	g.OnStart(func(c *region.Ctx) {
		for range 12 {
			kind.Spawn(c, region.Body{Pos: region.Vec3{X: 500}}, wanderer{})
		}
	})
	kind.Each(g.Phase("run"), func(c *region.Ctx, _ *wanderer) {
		if other, ok := c.Nearest(c.Pos, 3000, nil); ok {
			gift.Send(c, other.ID, struct{}{})
		}
		shop.Call(c, struct{}{})
		switch roll := c.Rand().IntN(10); {
		case roll < 3:
			c.Teleport(c.Pos.Scale(-1))
		case roll < 4:
			gong.Broadcast(c, struct{}{})
		case roll < 6:
			panic("a bug")
		}
	})
	return nil
}

func TestACheckpointKeepsWhatWaitsForTravellersAndWhoIsFailing(t *testing.T) {
	var calls []tickio.Call
	hooks := engine.Hooks{Call: func(call tickio.Call) { calls = append(calls, call) }}
	step := func(m *engine.Engine) uint64 {
		for _, call := range calls {
			payload, _ := call.Service.Serve(t.Context(), call.Request)
			must(t, m.Reply(call, payload))
		}
		calls = nil
		m.Step()
		return hashOf(m)
	}
	steady := engineOf(t, 1, engine.Options{Hooks: hooks}, errands)
	var want []uint64
	for range 70 {
		want = append(want, step(steady))
	}
	calls = nil
	restarted := engineOf(t, 1, engine.Options{Hooks: hooks}, errands)
	for tick, hash := range want {
		if step(restarted) != hash {
			t.Fatalf("a world that is loaded again on every tick differs on tick %d", tick+1)
		}
		restarted = engineOf(t, 1+tick%3, engine.Options{Hooks: hooks, State: save(t, restarted)}, errands)
	}
}
