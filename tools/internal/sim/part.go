package sim

import (
	"context"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/world"
)

// One half of a tick in stallEvery is followed by a stall of its station, so that nodes drift apart.
const stallEvery = 60

// part is one process's mesh in one era. It implements node.Runtime, and steps the stations on the simulated clock.
type part struct {
	*process
	era   *era
	mesh  *mesh.Mesh
	desk  *ask.Desk
	world *node.World
	// founder is set unless the node has joined a running world.
	founder bool
	// reassigning counts the requests for a layout that wait their turn.
	reassigning int
	// last, unless it is zero, is the tick on which the stations stop.
	last world.Tick

	// tick is the last that all its stations have finished, and begun the last that any has begun.
	tick, begun world.Tick
	// due is the earliest time for the tick after begun, and alarm that of the next step, or never.
	due, alarm   time.Duration
	stalled      *mesh.Station
	stalledUntil time.Duration
	ready        []*mesh.Station
	// packed is set from the sending of its parcels until the new layout is in force.
	packed bool
	// heard is a tick before which every node's frames have been brought here.
	heard world.Tick
}

const never = time.Duration(1<<63 - 1)

// NewRuntime implements node.Host.
func (p *process) NewRuntime(w *node.World, options mesh.Options) node.Runtime {
	f := p.fleet
	t := &part{process: p, world: w, founder: options.Ticket == nil, alarm: never}
	if t.era = f.eraOf(w.Lease); t.founder {
		t.era = f.found(w, &options)
	}
	if !f.options.stormy() {
		t.last = f.lastTick()
	}
	options.CommandQueue, options.Serialise = f.commandQueue(1), f.options.Serialise
	options.Hooks = t.era.addHooks(options.Hooks)
	options.Intake, options.Left = t.era.noteIntake, t.era.noteLeft
	options.Tamper = func(batch *exchange.Batch) {
		if f.trap.sending(t, batch); f.options.tamper != nil {
			f.options.tamper(batch)
		}
	}
	t.mesh = mesh.New(f.program, options)
	t.desk = ask.NewDesk(ask.Options{Mesh: t.mesh, Name: p.node.Membership().Name, Send: t.mesh.Mail})
	t.tick, t.begun = t.mesh.Tick(), t.mesh.Tick()
	return t
}

func (t *part) Engine() *mesh.Mesh                                      { return t.mesh }
func (t *part) RPC() *ask.Desk                                          { return t.desk }
func (t *part) Stuck() error                                            { return nil }
func (t *part) Explain(err error) error                                 { return err }
func (t *part) Supervise(_ string, _ world.ID, call func() error) error { return call() }
func (t *part) Finish(context.Context)                                  {}

func (t *part) Run(last *checkpoint.Checkpoint) {
	f := t.fleet
	t.part, t.era.parts[t.mesh.Node()], t.era.order = t, t, append(t.era.order, t)
	t.log.Info("the node begins an era", "generation", t.era.lease.Generation, "step", stepOf(t.tick), "founder", t.founder)
	t.wake(0)
	if !t.founder {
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

// current reports that the process is alive and has not ended this era.
func (t *part) current() bool { return !t.dead && t.part == t && !t.mesh.Abandoned() }

// inside reports that the node is in the layout that it has in force.
func (t *part) inside() bool { return t.mesh.Layout().Has(t.mesh.Node()) }

// soon runs something on the node, unless the era has ended there by then.
func (t *part) soon(delay time.Duration, run func()) {
	t.After(delay, func() {
		if t.current() {
			run()
		}
	})
}

// wake has the stations looked at after a delay, or sooner.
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

// step takes one station through half a tick.
func (t *part) step() {
	f := t.fleet
	if t.rearrange(); !t.inside() {
		return
	}
	if !f.options.stormy() && t.era.founders < len(f.machines) {
		t.wake(f.period) // or the first logins would wait for the last founder, and be late
		return
	}
	stations := t.mesh.Stations()
	t.ready = t.ready[:0]
	for _, s := range stations {
		switch {
		case !s.Ready() || s.Tick() == t.last:
		case s == t.stalled && f.now < t.stalledUntil:
			t.wake(t.stalledUntil - f.now)
		case !s.Begun() && s.Tick() == t.begun && f.now < t.due:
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
	if f.oneIn(stallEvery * len(stations) * len(f.machines)) {
		t.stalled, t.stalledUntil = s, f.now+f.upTo(time.Duration(f.rules.FarTicks)*f.period)
		f.result.Stalls++
	}
	t.wake(f.upTo(f.period / time.Duration(4*len(stations))))
}

func (t *part) begin(s *mesh.Station) error {
	f, tick := t.fleet, s.Tick()+1
	if tick > t.begun {
		t.begun, t.due = tick, max(t.due, f.now-f.period/2)+f.period
	}
	f.witness.begins(t, tick)
	t.era.gatherInputs(t, s)
	if err := t.era.begin(f.ctx, t.mesh, s); err != nil {
		return err
	}
	f.trap.begun(t, s)
	return nil
}

func (t *part) finish(s *mesh.Station) error {
	s.Finish()
	if t.tick = t.mesh.Tick(); s.Place() == 0 {
		t.world.Ticked(mesh.Load{SnapshotShare: 1, GameSpeed: 1})
	}
	t.fleet.trap.published(t, s)
	t.era.moment(s.Tick()).layout = t.mesh.Layout()
	if err := t.era.finished(t.mesh, s); err != nil {
		return err
	}
	if t.era.shuffler.pending {
		t.era.gatherInputs(t, s) // the seats may be about to leave in a parcel
	}
	t.era.judgeFinished()
	return t.shuffle()
}

// rearrange takes the steps towards a new layout that it can.
func (t *part) rearrange() {
	f, old, sent := t.fleet, t.mesh.Layout(), t.sent
	done := t.mesh.Rearrange()
	if !t.packed && t.sent > sent {
		t.packed = true
		f.trap.packed(t, old)
	}
	if !done {
		return
	}
	layout := t.mesh.Layout()
	if t.packed = false; layout.Version > t.era.version {
		t.era.version = layout.Version
		t.era.shuffler.landed(t.era.simulation, t.mesh)
		if !slices.Equal(layout.Nodes, old.Nodes) {
			t.log.Info("the layout has other nodes", "step", stepOf(t.tick), "nodes", len(layout.Nodes))
		}
	}
	if !t.inside() {
		t.mesh.Run(f.ctx, nil) // it only closes the queues
	}
	t.wake(0)
	f.trap.unpacked(t)
}
