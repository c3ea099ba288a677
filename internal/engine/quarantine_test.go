package engine_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// pair is a game of two moles at a border, each of which pokes the other on every tick.
type pair struct {
	ids            [2]region.ID
	steps, returns [2]int
	sees           bool
	// stepping, if set, runs in each step.
	stepping func(c *region.Ctx)
	starts   int
}

type mole struct{ Index, Pokes int32 }

func (p *pair) engine(t *testing.T, columns int, options engine.Options) *engine.Engine {
	program, err := tickio.Compile("pair", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		moles, poke := region.NewKind[mole](g, "mole", region.KindOptions{}), region.NewEvent[struct{}](g, "poke")
		g.OnStart(func(c *region.Ctx) {
			p.starts++
			for i := range p.ids {
				p.ids[i] = moles.Spawn(c, region.Body{Pos: region.Vec3{X: float64(20*i - 10)}}, mole{Index: int32(i)})
			}
		})
		region.OnEvent(moles, poke, func(_ *region.Ctx, m *mole, _ region.ID, _ struct{}) { m.Pokes++ })
		region.OnReturn(moles, poke, func(_ *region.Ctx, m *mole, _ region.ID, _ struct{}) { p.returns[m.Index]++ })
		moles.Each(g.Phase("dig"), func(c *region.Ctx, m *mole) {
			if p.steps[m.Index]++; m.Index == 1 {
				_, p.sees = c.Find(p.ids[0])
			}
			if poke.Send(c, p.ids[1-m.Index], struct{}{}); p.stepping != nil {
				p.stepping(c)
			}
		})
		return nil
	})
	must(t, err)
	options.Layout, err = grid.Even(program.Rules().Grid.Cells, columns, 1)
	must(t, err)
	return engine.New(program, options)
}

func listOf(id world.ID, action tickio.QuarantineAction) *engine.Quarantine {
	q := &engine.Quarantine{Entities: map[world.ID]tickio.QuarantineAction{id: action}, Holding: func(world.Row, world.Tick) {}}
	if action == tickio.Hold {
		q.Held = []world.ID{id}
	}
	return q
}

// stepAudited audits every tick, and returns how many entities the last has, and its hash.
func stepAudited(t *testing.T, m *engine.Engine, ticks int) (entities int, hash uint64) {
	t.Helper()
	for range ticks {
		m.Step()
		hash = audited(t, m, 0)
	}
	var censuses []audit.Census
	for _, s := range m.Runners() {
		censuses = append(censuses, audit.Take(s.Region(), s.Block()))
	}
	return audit.Judge(m.Rules(), censuses).Entities, hash
}

func TestAnEntityInQuarantineIsOutOfPlayButNotLost(t *testing.T) {
	var hashes []uint64
	for _, columns := range []int{1, 2, 8} {
		p := &pair{}
		m := p.engine(t, columns, engine.Options{})
		stepAudited(t, m, 20)
		before := p.steps
		m.SetQuarantine(listOf(p.ids[0], tickio.Hold))
		stepAudited(t, m, 20)

		// A world that is loaded keeps it there, with no list at all.
		var parts []tickio.State
		for _, s := range m.Runners() {
			parts = append(parts, tickio.Capture(s.Region()))
		}
		m = p.engine(t, columns, engine.Options{State: tickio.Merge(parts)})
		if entities, _ := stepAudited(t, m, 20); entities != 2 || p.steps != [2]int{before[0], before[1] + 40} || p.sees || p.returns[1] == 0 {
			t.Fatalf("in quarantine there are %d entities, and %+v after %v steps", entities, p, before)
		}

		m.SetQuarantine(listOf(p.ids[0], tickio.Release))
		if stepAudited(t, m, 20); p.steps[0] == before[0] || !p.sees {
			t.Fatalf("after the release: %+v", p)
		}
		m.SetQuarantine(listOf(p.ids[0], tickio.Hold))
		stepAudited(t, m, 3)
		m.SetQuarantine(listOf(p.ids[0], tickio.Discard))
		entities, hash := stepAudited(t, m, 20)
		if hashes = append(hashes, hash); entities != 1 {
			t.Fatalf("after the discard there are %d entities", entities)
		}
	}
	if len(slices.Compact(hashes)) != 1 {
		t.Errorf("the layouts give the hashes %x", hashes)
	}
}

func TestAnEntityThatHasYetToBeSpawnedIsHeldBeforeItsFirstStep(t *testing.T) {
	first := &pair{}
	first.engine(t, 1, engine.Options{}).Step()
	p := &pair{}
	m := p.engine(t, 2, engine.Options{})
	m.SetQuarantine(listOf(first.ids[0], tickio.Hold))
	if stepAudited(t, m, 20); p.steps[0] > 0 || p.steps[1] == 0 {
		t.Errorf("the moles took %v steps", p.steps)
	}
}

func TestAHookInQuarantineIsSkipped(t *testing.T) {
	p := &pair{}
	var faults []tickio.Fault
	m := p.engine(t, 2, engine.Options{Hooks: engine.Hooks{Fault: func(f tickio.Fault) { faults = append(faults, f) }}})
	id := ident.OfSpawn(m.Rules().Seed, 0, 0, 0)
	m.SetQuarantine(&engine.Quarantine{Hooks: []tickio.Running{{Entity: id, Tick: 1 << 20}}})
	if entities, _ := stepAudited(t, m, 20); entities+p.starts > 0 || len(faults) != 1 || faults[0].Phase != "OnStart" {
		t.Errorf("there are %d entities after %d starts, and the faults %+v", entities, p.starts, faults)
	}
}

func TestInterruptedCodeEndsAndItsTickIsNeverFinished(t *testing.T) {
	for name, loop := range map[string]func(c *region.Ctx, interrupted <-chan struct{}){
		"it returns after all": func(_ *region.Ctx, interrupted <-chan struct{}) { <-interrupted },
		"it draws numbers and recovers from panics": func(c *region.Ctx, interrupted <-chan struct{}) {
			for <-interrupted; ; {
				func() {
					defer func() { _ = recover() }()
					c.Rand().Uint64()
				}()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			stuck, interrupted := make(chan world.Tick), make(chan struct{})
			var finished atomic.Uint64
			p := &pair{stepping: func(c *region.Ctx) { stuck <- c.Tick(); loop(c, interrupted) }}
			m := p.engine(t, 1, engine.Options{Hooks: engine.Hooks{Tick: func(r *engine.Report) { finished.Store(uint64(r.Tick)) }}})
			stop := start(t, m, nil)
			tick := <-stuck
			m.Interrupt()
			close(interrupted)
			if stop(); world.Tick(finished.Load()) != tick-1 || len(m.Running()) > 0 {
				t.Errorf("it was stuck on tick %d, has finished %d, and runs %v", tick, finished.Load(), m.Running())
			}
		})
	}
}
