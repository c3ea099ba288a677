package sim

import (
	"context"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Some runner stalls about every stallTicks, so that regions drift apart. A stall costs simulated time
// and so heartbeats and checkpoints, except on one node that never fails, which has many more.
const stallTicks, plainStallTicks = 30, 6

// nodeRuntime is one process's engine in one generation. It implements node.Runtime, and steps the runners on the simulated clock.
type nodeRuntime struct {
	*process
	generation *generation
	engine     *engine.Engine
	endpoint   *rpc.Endpoint
	world      *node.World
	// bootstrapper is set unless the node has joined a running world.
	bootstrapper bool
	// entered is set from Run until the process has another world of the space.
	entered bool
	// reassigning counts the requests for a layout that wait their turn.
	reassigning int
	// last, unless it is zero, is the tick on which the runners stop.
	last world.Tick

	// tick is the last that all its runners have finished, and begun the last that any has begun.
	tick, begun world.Tick
	// due is the earliest time for the tick after begun, and alarm that of the next step, or never.
	due, alarm   time.Duration
	stalled      *engine.Runner
	stalledUntil time.Duration
	ready        []*engine.Runner
	// packed is set from the sending of its migrations until the new layout is in force.
	packed bool
	// heard is a tick before which every node's frames have been brought here.
	heard world.Tick
}

const never = time.Duration(1<<63 - 1)

// NewRuntime implements node.Host.
func (p *process) NewRuntime(w *node.World, options engine.Options) node.Runtime {
	sim := p.sim
	t := &nodeRuntime{process: p, world: w, bootstrapper: options.JoinGrant == nil, alarm: never}
	s := sim.spaceOf(w.Program())
	if t.generation = s.generationOf(w.Lease); t.bootstrapper {
		t.generation = sim.found(p, s, w, &options)
	}
	if !sim.options.nodesFail() {
		t.last = sim.lastTick()
	}
	sim.streams[journal.StreamName(w.Lease, options.Node)] = t.generation
	options = t.addChecks(options)
	if save := options.Saves; s.isMain() {
		options.Saves = func(rows *world.Rows, tick world.Tick) { sim.checker.noteSaves(rows, tick); save(rows, tick) }
	}
	t.engine = engine.New(watched{s.program, t.generation}, options)
	t.endpoint = rpc.NewEndpoint(rpc.Options{Engine: t.engine, Name: w.NodeName, Send: t.engine.SendRPC})
	t.tick, t.begun = t.engine.Tick(), t.engine.Tick()
	return t
}

// addChecks lets the generation's checkers see what the engine does.
func (t *nodeRuntime) addChecks(options engine.Options) engine.Options {
	sim, e := t.sim, t.generation
	options.CommandQueue, options.Serialise = sim.commandQueue(), sim.options.Serialise
	t.setWallClock(&options)
	options.Hooks = e.addHooks(options.Hooks)
	options.Input = e.noteInput
	if write := options.Journal; e.ran != nil {
		options.Journal = func(shares []*journal.Share) {
			if e.ran.Add(options.Node, shares); write != nil {
				write(shares)
			}
		}
	}
	options.Tamper = func(batch *border.Batch) {
		if sim.trigger.sending(t, batch); sim.options.tamper != nil {
			sim.options.tamper(batch)
		}
	}
	return options
}

// enter makes this the process's world of its space.
func (t *nodeRuntime) enter() {
	e := t.generation
	t.runtimes = slices.DeleteFunc(t.runtimes, func(old *nodeRuntime) bool {
		old.entered = old.entered && old.engine.Rules().Space != e.rules.Space
		return !old.entered || old.generation.space.isInstance() && !old.current()
	})
	t.entered, t.runtimes, e.runtimes[t.engine.Node()], e.order = true, append(t.runtimes, t), t, append(e.order, t)
	if e.space.isMain() {
		t.runtime = t
	}
}

// wakeMaps has the runners looked at that may be waiting for other nodes.
func (p *process) wakeMaps() {
	for _, t := range p.runtimes {
		if !t.generation.space.isInstance() {
			t.wake(0)
		}
	}
}

func (t *nodeRuntime) Engine() *engine.Engine                                  { return t.engine }
func (t *nodeRuntime) RPC() *rpc.Endpoint                                      { return t.endpoint }
func (t *nodeRuntime) Stuck() error                                            { return nil }
func (t *nodeRuntime) Explain(err error) error                                 { return err }
func (t *nodeRuntime) Supervise(_ string, _ world.ID, call func() error) error { return call() }
func (t *nodeRuntime) Finish(context.Context)                                  {}

func (t *nodeRuntime) Run(last *checkpoint.Checkpoint) {
	sim := t.sim
	t.enter()
	t.world.Log().Info("the node begins a generation", "generation", t.generation.lease.Generation, "step", stepOf(t.tick), "bootstrapper", t.bootstrapper)
	t.wake(0)
	if !t.bootstrapper {
		sim.counts.Joins++
		sim.trigger.reached(duringJoin, t.machine, nil)
		return
	}
	sim.checker.recovered(t, last)
	sim.trigger.reached(duringRecovery, t.machine, nil)
}

func (t *nodeRuntime) Stop(ctx context.Context) error {
	t.last = t.begun
	return t.await(ctx, func() bool { return t.tick == t.last || !t.current() })
}

// current reports that the process is alive and has not ended this generation.
func (t *nodeRuntime) current() bool { return !t.dead && t.entered && !t.engine.Abandoned() }

// inside reports that the node is in the layout that it has in force.
func (t *nodeRuntime) inside() bool { return t.engine.Layout().Has(t.engine.Node()) }

// soon runs something on the node, unless the generation has ended there by then.
func (t *nodeRuntime) soon(delay time.Duration, run func()) {
	t.After(delay, func() {
		if t.current() {
			run()
		}
	})
}

// wake has the runners looked at after a delay, or sooner.
func (t *nodeRuntime) wake(delay time.Duration) {
	if at := t.sim.now + delay; at < t.alarm {
		t.alarm = at
		t.soon(delay, func() {
			if t.alarm == at {
				t.alarm = never
				t.step()
			}
		})
	}
}

// step takes one runner through half a tick.
func (t *nodeRuntime) step() {
	sim := t.sim
	if t.rearrange(); !t.inside() {
		return
	}
	if !sim.options.nodesFail() && t.generation.space.isMain() && t.generation.bootstrappers < len(sim.machines) {
		t.wake(sim.period) // or the first logins would wait for the last bootstrapper, and be late
		return
	}
	runners := t.engine.Runners()
	t.ready = t.ready[:0]
	for _, s := range runners {
		switch {
		case !s.Ready() || s.Tick() == t.last || !s.Begun() && sim.mustWait(s.Tick()+1):
		case s == t.stalled && sim.now < t.stalledUntil:
			t.wake(t.stalledUntil - sim.now)
		case !s.Begun() && s.Tick() == t.begun && sim.now < t.due && !sim.options.plain(): // with no timeout to meet, regions drift freely
			t.wake(t.due - sim.now)
		default:
			t.ready = append(t.ready, s)
		}
	}
	if len(t.ready) == 0 {
		return
	}
	s := pick(&sim.timeline, t.ready)
	if s.Begun() {
		sim.fail(t.finish(s))
	} else {
		sim.fail(t.begin(s))
	}
	every, longest := stallTicks, time.Duration(sim.rules.FarTicks)*sim.period
	if sim.options.plain() {
		every, longest = plainStallTicks, min(longest, sim.timeout) // or a few in a row would pass for a stopped world
	}
	if sim.oneIn(2 * every * len(runners) * len(sim.machines)) {
		t.stalled, t.stalledUntil = s, sim.now+sim.upTo(longest)
		sim.result.Stalls++
	}
	t.wake(sim.upTo(sim.period / time.Duration(4*len(runners))))
}

func (t *nodeRuntime) begin(s *engine.Runner) error {
	sim, tick := t.sim, s.Tick()+1
	if tick > t.begun {
		t.begun, t.due = tick, max(t.due, sim.now-sim.period/2)+sim.period
	}
	sim.checker.begins(t, tick)
	t.generation.gatherInputs(t, s)
	if err := t.generation.begin(sim.ctx, t.engine, s); err != nil {
		return err
	}
	sim.trigger.begun(t, s)
	return nil
}

func (t *nodeRuntime) finish(s *engine.Runner) error {
	s.Finish()
	if t.tick = t.engine.Tick(); s.Place() == 0 {
		t.world.Ticked(engine.Load{SnapshotShare: 1, GameSpeed: 1})
	}
	t.sim.trigger.published(t, s)
	t.generation.stateAt(s.Tick()).layout = t.engine.Layout()
	if err := t.generation.finished(t.engine, s); err != nil {
		return err
	}
	if t.generation.shuffler.pending {
		t.generation.gatherInputs(t, s) // the client states may be about to leave in a migration
	}
	t.generation.judgeFinished()
	return t.shuffle()
}

// rearrange takes the steps towards a new layout that it can.
func (t *nodeRuntime) rearrange() {
	sim, old, sent := t.sim, t.engine.Layout(), t.sent
	done := t.engine.Rearrange()
	if !t.packed && t.sent > sent {
		t.packed = true
		sim.trigger.packed(t, old)
	}
	if !done {
		return
	}
	layout := t.engine.Layout()
	if t.packed = false; layout.Version > t.generation.version {
		t.generation.version = layout.Version
		t.generation.shuffler.landed(t.engine.Tick())
		sim.result.LayoutChanges++
		if !slices.Equal(layout.Nodes, old.Nodes) {
			t.world.Log().Info("the layout has other nodes", "step", stepOf(t.tick), "nodes", len(layout.Nodes))
		}
	}
	if !t.inside() {
		t.engine.Run(sim.ctx, nil) // it only closes the queues
	}
	t.wake(0)
	sim.trigger.unpacked(t)
}
