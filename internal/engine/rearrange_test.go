package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// compileOn12x2 compiles a game for the world of newMesh, and returns it with a layout of 3x1.
func compileOn12x2(t *testing.T, snapshotEvery int, define func(*region.Game) error) (tickio.Program, grid.Layout) {
	t.Helper()
	cfg := config.Default()
	cfg.World.Width, cfg.World.Depth, cfg.World.CellSize, cfg.Interest.ViewDistance = 12000, 2000, 1000, 300
	cfg.Replication.SnapshotEvery = snapshotEvery
	program, err := tickio.Compile("wander", cfg.Settings(), define)
	must(t, err)
	layout, err := grid.Even(program.Rules().Grid.Cells, 3, 1)
	must(t, err)
	return program, layout
}

// nextLayout returns random columns in a random order. So some regions stay as they are, some
// change under the same id, and some come and go.
func nextLayout(m *engine.Engine, random *rand.Rand) grid.Layout {
	cells, layout := m.Rules().Grid.Cells, grid.Layout{Version: m.Layout().Version + 1}
	for x := cells.MinX; x < cells.MaxX; {
		block := grid.Block{ID: grid.RegionID(x - cells.MinX), Rect: cells}
		block.MinX, block.MaxX = x, min(x+1+random.Int32N(3), cells.MaxX)
		x, layout.Blocks = block.MaxX, append(layout.Blocks, block)
	}
	random.Shuffle(len(layout.Blocks), func(i, j int) { layout.Blocks[i], layout.Blocks[j] = layout.Blocks[j], layout.Blocks[i] })
	return layout
}

func rearrange(t *testing.T, m *engine.Engine, times int) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 1))
	for range times {
		err := setLayout(m, nextLayout(m, random))
		must(t, err)
	}
}

// tallySink digests the bytes of each snapshot in any order. That of its records is free: it
// differs between layouts when a viewer teleports.
type tallySink struct {
	sink
	tally uint64
}

func (s *tallySink) SendSnapshot(datagram []byte) {
	s.tally = s.tally*31 + xxhash.Sum64(slices.Sorted(slices.Values(datagram)))
	s.sink.SendSnapshot(datagram)
}

func populateTallied(t *testing.T, m *engine.Engine, players int) []tallySink {
	t.Helper()
	sinks := make([]tallySink, players)
	for i := range sinks {
		name := fmt.Sprint("player", i)
		session := session.NewSession(m.Rules(), region.PlayerID(name), nil)
		sinks[i].inputQueue = session.Connect(&sinks[i])
		must(t, m.Join(tickio.Join{Name: name, Row: m.Rules().NewAvatar(name), New: true}, session))
	}
	return sinks
}

// Any despawn, respawn, resend or gap would make a snapshot differ from that on a fixed layout.
func TestClientsAreSentTheSameWhileLayoutsChange(t *testing.T) {
	const players = 150
	for _, every := range []int{1, 3} {
		program, layout := compileOn12x2(t, every, wander)
		var moved atomic.Int64
		m := engine.New(program, engine.Options{Layout: layout, CommandQueue: 256, Hooks: engine.Hooks{Handoff: func(r handoff.Record) {
			if r.Reason == handoff.Rebalanced {
				moved.Add(1)
			}
		}}})
		got := populateTallied(t, m, players)
		stop := start(t, m, nil)
		rearrange(t, m, 12)
		stop()

		fixed := engine.New(program, engine.Options{Layout: layout, CommandQueue: 256})
		want := populateTallied(t, fixed, players)
		fixed.RunTicks(int(m.Tick()))
		if audited(t, m, players) != audited(t, fixed, players) || moved.Load() < players {
			t.Errorf("the hashes differ on tick %d, or %d entities were too few to move", m.Tick(), moved.Load())
		}
		for i := range got {
			if n := got[i].snapshots.Load(); n == 0 || n != want[i].snapshots.Load() || got[i].tally != want[i].tally {
				t.Fatalf("with a snapshot every %d ticks, player %d was sent other ones: %d, against %d", every, i, n, want[i].snapshots.Load())
			}
		}
	}
}

// asking is a game whose avatars each keep one call to a service open.
func asking(answered *atomic.Int64) func(*region.Game) error {
	return func(g *region.Game) error {
		type asker struct{ Waiting bool }
		kind := region.NewKind[asker](g, "asker", region.KindOptions{})
		kind.Avatar(region.AvatarHooks[asker]{})
		echo := region.NewService(g, "echo", func(_ context.Context, a asker) (asker, error) { return a, nil })
		region.OnReply(kind, echo, func(_ *region.Ctx, a *asker, _ asker, _ error) { a.Waiting = false; answered.Add(1) })
		kind.Each(g.Phase("ask"), func(c *region.Ctx, a *asker) {
			if c.Pos.X += 180*c.Rand().Float64() - 90; !a.Waiting {
				a.Waiting = true
				echo.Call(c, *a)
			}
		})
		return nil
	}
}

func TestNothingFromOutsideIsLostWhileLayoutsChange(t *testing.T) {
	const mostPlayers = 400
	var answered, replied, joined, accepted, ran atomic.Int64
	program, layout := compileOn12x2(t, 1, asking(&answered))
	calls := make(chan tickio.Call, mostPlayers)
	m := engine.New(program, engine.Options{Layout: layout, CommandQueue: 1024, Hooks: engine.Hooks{Call: func(call tickio.Call) { calls <- call }}})
	takeCensus := censusTaker(m)
	stop := start(t, m, nil)

	ctx, finish := context.WithCancel(t.Context())
	var outside sync.WaitGroup
	defer outside.Wait()
	defer finish()
	keep := func(doing func() error) {
		outside.Go(func() {
			for ; ctx.Err() == nil; runtime.Gosched() {
				if err := doing(); err != nil && ctx.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	keep(func() error {
		if joined.Load() >= min(2*int64(m.Tick()), mostPlayers) {
			return nil
		}
		name := fmt.Sprint("player", joined.Add(1))
		return m.Join(tickio.Join{Name: name, Row: m.Rules().NewAvatar(name), New: true}, session.NewSession(m.Rules(), region.PlayerID(name), nil))
	})
	keep(func() error {
		select {
		case call := <-calls:
			payload, _ := call.Service.Serve(ctx, call.Request)
			replied.Add(1)
			return m.Reply(call, payload)
		case <-ctx.Done():
			return nil
		}
	})
	keep(func() error {
		for _, s := range m.Runners() {
			// A runner that has been dissolved refuses.
			if accepted.Load()-ran.Load() < 64 && s.Enqueue(func(*engine.Runner) { ran.Add(1) }) == nil {
				accepted.Add(1)
			}
		}
		return nil
	})
	keep(func() error {
		censuses, err := takeCensus(ctx)
		if err != nil {
			return err
		}
		var seen grid.Layout
		for _, c := range censuses {
			seen.Blocks = append(seen.Blocks, c.Block)
		}
		mixed := slices.ContainsFunc(censuses, func(c audit.Census) bool { return c.Tick != censuses[0].Tick })
		if result := audit.Judge(m.Rules(), censuses); mixed || result.Violations() > 0 {
			return fmt.Errorf("the audit: %+v", result)
		}
		return seen.Check(m.Rules().Grid.Cells)
	})

	for rearrange(t, m, 20); !t.Failed() && (replied.Load() == 0 || accepted.Load() == 0); {
		rearrange(t, m, 5)
	}
	finish()
	outside.Wait()
	for range 2 { // each takes longer than the far path, by which a reply travels
		_, err := takeCensus(t.Context())
		must(t, err)
	}
	stop()
	audited(t, m, int(joined.Load()))
	if answered.Load() != replied.Load() || ran.Load() != accepted.Load() {
		t.Errorf("%d of %d replies arrived, and %d of %d commands ran", answered.Load(), replied.Load(), ran.Load(), accepted.Load())
	}
}

func TestOnlyTheNextLayoutIsTaken(t *testing.T) {
	m, random := newEngine(t, 2, 1, engine.Options{CommandQueue: 8}), rand.New(rand.NewPCG(2, 2))
	if m.Propose(grid.Layout{Version: 2, Blocks: m.Layout().Blocks[:1]}, nil) == nil {
		t.Error("half a world was accepted")
	}
	var answers []error
	winner := nextLayout(m, random)
	for _, layout := range []grid.Layout{m.Layout(), winner, nextLayout(m, random)} {
		must(t, m.Propose(layout, func(_ world.Tick, err error) { answers = append(answers, err) }))
	}
	m.RunTicks(20)
	if !slices.Equal(answers, []error{engine.ErrOutdated, engine.ErrOutdated, nil}) || !slices.Equal(m.Layout().Blocks, winner.Blocks) {
		t.Errorf("the answers are %v, and the layout %v", answers, m.Layout())
	}
}

func TestEveryProposalIsAnsweredThoughTheWorldStops(t *testing.T) {
	for seed := range uint64(30) {
		m, random := newEngine(t, 2, 1, engine.Options{CommandQueue: 8}), rand.New(rand.NewPCG(seed, 3))
		stop, refused := start(t, m, nil), make(chan error)
		go func() {
			var err error
			for err == nil {
				err = setLayout(m, nextLayout(m, random))
			}
			refused <- err
		}()
		for m.Tick() < world.Tick(seed) {
			runtime.Gosched()
		}
		stop()
		if err := <-refused; !errors.Is(err, engine.ErrStopped) {
			t.Fatal(err)
		}
		audited(t, m, 0)
	}
}

// setLayout is Propose that waits.
func setLayout(m *engine.Engine, layout grid.Layout) error {
	answered := make(chan error, 1)
	if err := m.Propose(layout, func(_ world.Tick, err error) { answered <- err }); err != nil {
		return err
	}
	return <-answered
}
