package sim

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/cluster"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// One half of a tick in stallEvery is followed by a stall of its station, so that nodes drift apart.
const stallEvery = 60

// part is one process's mesh in one era. It steps the stations on the simulated clock.
type part struct {
	*process
	era  *era
	mesh *mesh.Mesh
	desk *ask.Desk
	// loaded is the checkpoint that a founder starts from, and nil on a node that joins.
	loaded *checkpoint.Checkpoint
	duties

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

func newPart(p *process, start cluster.Start, data []byte) (*part, error) {
	f, options := p.fleet, start.Mesh
	t := &part{process: p, alarm: never}
	if options.Ticket != nil {
		t.era = f.eraOf(start.Lease)
	} else {
		t.loaded = &checkpoint.Checkpoint{}
		if data != nil {
			var err error
			if t.loaded, _, err = checkpoint.Decode(f.rules, data); err != nil {
				return nil, err
			}
		}
		t.era, options.State = f.found(start, data, t.loaded), t.loaded.State
	}
	options.CommandQueue, options.Serialise, options.Hooks = f.commandQueue(1), f.options.Serialise, t.era.hooks()
	options.Intake, options.Letter = t.era.noteIntake, t.read
	options.Rearranged = func(layout space.Layout, _ world.Tick) { t.desk.Rearranged(layout) }
	options.Tamper = func(batch *exchange.Batch) {
		if f.trap.sending(t, batch); f.options.tamper != nil {
			f.options.tamper(batch)
		}
	}
	t.mesh = mesh.New(f.program, options)
	t.desk = ask.NewDesk(ask.Options{
		Mesh: t.mesh, Name: p.node.Name,
		Send: func(to space.NodeID, message []byte) { t.mesh.Mail(to, append([]byte{deskLetter}, message...)) },
		Go:   func(task func()) { t.soon(f.upTo(2*f.period), task) },
	})
	t.defineCheckpoints()
	t.tick, t.begun = t.mesh.Tick(), t.mesh.Tick()
	return t, nil
}

func (t *part) start() {
	f := t.fleet
	t.part, t.era.parts[t.mesh.Node()], t.era.order = t, t, append(t.era.order, t)
	t.log.Info("the node begins an era", "generation", t.era.lease.Generation, "step", stepOf(t.tick), "founder", t.loaded != nil)
	t.wake(0)
	if t.loaded == nil {
		f.counts.Joins++
		f.trap.reached(duringJoin, t.machine, nil)
		return
	}
	f.witness.recovered(t)
	t.era.keepPlayers(t)
	f.trap.reached(duringRecovery, t.machine, nil)
}

// current reports that the process is alive and has not ended this era.
func (t *part) current() bool { return !t.dead && t.part == t }

// inside reports that the node is in the layout that it has in force.
func (t *part) inside() bool { return t.mesh.Layout().Has(t.mesh.Node()) }

// soon runs something on the node, unless the era has ended there by then.
func (t *part) soon(delay time.Duration, run func()) {
	t.after(delay, func() {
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
		case !s.Ready() || !f.options.stormy() && s.Tick() == f.lastTick():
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
	t.tick = t.mesh.Tick()
	t.fleet.trap.published(t, s)
	t.era.moment(s.Tick()).layout = t.mesh.Layout()
	if err := t.era.finished(t.mesh, s); err != nil {
		return err
	}
	if t.era.shuffler.pending {
		t.era.gatherInputs(t, s) // the seats may be about to leave in a parcel
	}
	t.era.judgeFinished()
	return nil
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
