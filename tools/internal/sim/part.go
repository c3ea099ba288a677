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
	"github.com/worldmesh/worldmesh/internal/world"
)

// Some runner stalls about every stallTicks, so that regions drift apart. A stall costs simulated time
// and so heartbeats and checkpoints, except on one node that never fails, which has many more.
const stallTicks, plainStallTicks = 30, 6

// part is one process's engine in one generation. It implements node.Runtime, and steps the runners on the simulated clock.
type part struct {
	*process
	generation *generation
	engine     *engine.Engine
	endpoint   *rpc.Endpoint
	world      *node.World
	// bootstrapper is set unless the node has joined a running world.
	bootstrapper bool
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
	f := p.fleet
	t := &part{process: p, world: w, bootstrapper: options.JoinGrant == nil, alarm: never}
	if t.generation = f.generationOf(w.Lease); t.bootstrapper {
		t.generation = f.found(w, &options)
	}
	if !f.options.stormy() {
		t.last = f.lastTick()
	}
	options.CommandQueue, options.Serialise = f.commandQueue(), f.options.Serialise
	options.Hooks = t.generation.addHooks(options.Hooks)
	options.Input, options.Left = t.generation.noteInput, t.generation.noteLeft
	options.Tamper = func(batch *border.Batch) {
		if f.trap.sending(t, batch); f.options.tamper != nil {
			f.options.tamper(batch)
		}
	}
	t.engine = engine.New(f.program, options)
	t.endpoint = rpc.NewEndpoint(rpc.Options{Engine: t.engine, Name: p.node.Membership().Name, Send: t.engine.SendRPC})
	t.tick, t.begun = t.engine.Tick(), t.engine.Tick()
	return t
}

func (t *part) Engine() *engine.Engine                                  { return t.engine }
func (t *part) RPC() *rpc.Endpoint                                      { return t.endpoint }
func (t *part) Stuck() error                                            { return nil }
func (t *part) Explain(err error) error                                 { return err }
func (t *part) Supervise(_ string, _ world.ID, call func() error) error { return call() }
func (t *part) Finish(context.Context)                                  {}

func (t *part) Run(last *checkpoint.Checkpoint) {
	f := t.fleet
	t.part, t.generation.parts[t.engine.Node()], t.generation.order = t, t, append(t.generation.order, t)
	t.log.Info("the node begins a generation", "generation", t.generation.lease.Generation, "step", stepOf(t.tick), "bootstrapper", t.bootstrapper)
	t.wake(0)
	if !t.bootstrapper {
		f.counts.Joins++
		f.trap.reached(duringJoin, t.machine, nil)
		return
	}
	f.witness.recovered(t, last)
	f.trap.reached(duringRecovery, t.machine, nil)
}

func (t *part) Stop(ctx context.Context) error {
	t.last = t.begun
	return t.await(ctx, func() bool { return t.tick == t.last || !t.current() })
}

// current reports that the process is alive and has not ended this generation.
func (t *part) current() bool { return !t.dead && t.part == t && !t.engine.Abandoned() }

// inside reports that the node is in the layout that it has in force.
func (t *part) inside() bool { return t.engine.Layout().Has(t.engine.Node()) }

// soon runs something on the node, unless the generation has ended there by then.
func (t *part) soon(delay time.Duration, run func()) {
	t.After(delay, func() {
		if t.current() {
			run()
		}
	})
}

// wake has the runners looked at after a delay, or sooner.
func (t *part) wake(delay time.Duration) {
	if at := t.fleet.now + delay; at < t.alarm {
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
func (t *part) step() {
	f := t.fleet
	if t.rearrange(); !t.inside() {
		return
	}
	if !f.options.stormy() && t.generation.bootstrappers < len(f.machines) {
		t.wake(f.period) // or the first logins would wait for the last bootstrapper, and be late
		return
	}
	runners := t.engine.Runners()
	t.ready = t.ready[:0]
	for _, s := range runners {
		switch {
		case !s.Ready() || s.Tick() == t.last:
		case s == t.stalled && f.now < t.stalledUntil:
			t.wake(t.stalledUntil - f.now)
		case !s.Begun() && s.Tick() == t.begun && f.now < t.due && !f.options.plain(): // with no timeout to meet, regions drift freely
			t.wake(t.due - f.now)
		default:
			t.ready = append(t.ready, s)
		}
	}
	if len(t.ready) == 0 {
		return
	}
	s := pick(&f.timeline, t.ready)
	if s.Begun() {
		f.fail(t.finish(s))
	} else {
		f.fail(t.begin(s))
	}
	every := stallTicks
	if f.options.plain() {
		every = plainStallTicks
	}
	if f.oneIn(2 * every * len(runners) * len(f.machines)) {
		t.stalled, t.stalledUntil = s, f.now+f.upTo(time.Duration(f.rules.FarTicks)*f.period)
		f.result.Stalls++
	}
	t.wake(f.upTo(f.period / time.Duration(4*len(runners))))
}

func (t *part) begin(s *engine.Runner) error {
	f, tick := t.fleet, s.Tick()+1
	if tick > t.begun {
		t.begun, t.due = tick, max(t.due, f.now-f.period/2)+f.period
	}
	f.witness.begins(t, tick)
	t.generation.gatherInputs(t, s)
	if err := t.generation.begin(f.ctx, t.engine, s); err != nil {
		return err
	}
	f.trap.begun(t, s)
	return nil
}

func (t *part) finish(s *engine.Runner) error {
	s.Finish()
	if t.tick = t.engine.Tick(); s.Place() == 0 {
		t.world.Ticked(engine.Load{SnapshotShare: 1, GameSpeed: 1})
	}
	t.fleet.trap.published(t, s)
	t.generation.moment(s.Tick()).layout = t.engine.Layout()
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
func (t *part) rearrange() {
	f, old, sent := t.fleet, t.engine.Layout(), t.sent
	done := t.engine.Rearrange()
	if !t.packed && t.sent > sent {
		t.packed = true
		f.trap.packed(t, old)
	}
	if !done {
		return
	}
	layout := t.engine.Layout()
	if t.packed = false; layout.Version > t.generation.version {
		t.generation.version = layout.Version
		t.generation.shuffler.landed(t.engine.Tick())
		f.result.LayoutChanges++
		if !slices.Equal(layout.Nodes, old.Nodes) {
			t.log.Info("the layout has other nodes", "step", stepOf(t.tick), "nodes", len(layout.Nodes))
		}
	}
	if !t.inside() {
		t.engine.Run(f.ctx, nil) // it only closes the queues
	}
	t.wake(0)
	f.trap.unpacked(t)
}
