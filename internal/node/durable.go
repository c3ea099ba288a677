package node

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// replayBudget is the time that a replay may have come to need before a checkpoint is taken.
	replayBudget = 250 * time.Millisecond
	// journalPatience is how far the durable tick may lag before checkpoints take the journal's place.
	journalPatience = 500 * time.Millisecond
	// workTicks is how many ticks' replay time is added up as one.
	workTicks = 16
)

// durability works out the durable tick: the last that any recovery would get back to. A checkpoint makes
// its tick durable, and the tick after a durable one is so once every node that ran it has it in its
// journal. Nothing may be confirmed to the outside that rests on a later one. It belongs to the loop.
type durability struct {
	*World
	// tick is the durable one, which other goroutines may read.
	tick atomic.Uint64
	// checkpoint is the tick of the newest that is stored.
	checkpoint world.Tick
	// spread is the last durable tick that this node has told all of.
	spread world.Tick

	// layouts say which nodes have run the ticks up to last, from the durable one on.
	layouts []crew
	last    world.Tick
	// journalled has each node's newest unbroken run of ticks in the store.
	journalled map[grid.NodeID]progress
	// work is how long a replay would take, by tick over workTicks.
	work map[world.Tick]time.Duration
}

// crew is the nodes of the layouts from a tick on.
type crew struct {
	first world.Tick
	nodes []grid.NodeID
}

// progress is what a node tells the leader after each append. work is the replay time of the ticks that are
// new. The leader tells all nodes when the durable tick rises, with no other field set.
type progress struct {
	first, last, durable world.Tick
	work                 time.Duration
}

func (p progress) append(b []byte) []byte {
	for _, v := range []uint64{uint64(p.first), uint64(p.last), uint64(p.durable), uint64(p.work)} {
		b = binary.AppendUvarint(b, v)
	}
	return b
}

// DurableLag returns how much game time a crash of this node would undo.
func (w *World) DurableLag() time.Duration {
	tick, durable := w.Engine().Tick(), world.Tick(w.durability.tick.Load())
	if durable == 0 { // a node that joins has yet to hear
		durable = w.base
	}
	return time.Duration(tick-min(durable, tick)) * w.space.rules.Period
}

// finished notes the nodes of a tick that this one has run.
func (d *durability) finished(tick world.Tick, nodes []grid.NodeID) {
	if n := len(d.layouts); n == 0 || !slices.Equal(d.layouts[n-1].nodes, nodes) {
		d.layouts = append(d.layouts, crew{tick, nodes})
	}
	d.last = tick
}

// stored notes that this node's journal has some more ticks.
func (d *durability) stored(first, last world.Tick, work time.Duration) {
	p := progress{first, last, world.Tick(d.tick.Load()), work}
	if before, has := d.journalled[d.self()]; has && before.last+1 == first {
		p.first = before.first
	}
	d.Engine().SendProgress(p.append(nil), len(d.layouts) > 1)
	d.note(d.self(), p)
}

// receive takes another node's progress, on any goroutine.
func (d *durability) receive(from grid.NodeID, message []byte) error {
	r := codec.NewReader(message)
	p := progress{world.Tick(r.Uvarint()), world.Tick(r.Uvarint()), world.Tick(r.Uvarint()), time.Duration(r.Uvarint())}
	if r.Finish() == nil {
		d.loop.Post(func() { d.note(from, p) })
	}
	return r.Err()
}

func (d *durability) note(node grid.NodeID, p progress) {
	if p.last != 0 {
		d.journalled[node] = p
		d.work[p.last/workTicks] += p.work
	}
	d.raise(p.durable)
	if tick := world.Tick(d.tick.Load()); tick > d.spread && d.leads() {
		d.spread = tick
		d.Engine().SpreadProgress(progress{durable: tick}.append(nil))
	}
}

// raise takes a tick that is known to be durable, and goes on from there as far as the journals allow.
func (d *durability) raise(tick world.Tick) {
	before := world.Tick(d.tick.Load())
	for tick = max(tick, before); tick < d.last && d.allHave(tick+1); {
		tick++
	}
	for len(d.layouts) > 1 && d.layouts[1].first <= tick {
		d.layouts = d.layouts[1:]
	}
	if tick > before {
		d.tick.Store(uint64(tick))
		d.setDurable(tick)
	}
}

func (d *durability) allHave(tick world.Tick) bool {
	for _, layout := range slices.Backward(d.layouts) {
		if layout.first <= tick {
			return !slices.ContainsFunc(layout.nodes, func(node grid.NodeID) bool {
				return tick < d.journalled[node].first || tick > d.journalled[node].last
			})
		}
	}
	return false
}

// checkpointed notes a checkpoint that has been stored. kept is the tick of the oldest that a recovery could use.
func (d *durability) checkpointed(tick, kept world.Tick) {
	d.checkpoint = max(d.checkpoint, tick)
	d.raise(tick)
	maps.DeleteFunc(d.work, func(at world.Tick, _ time.Duration) bool { return at <= tick/workTicks })
	maps.DeleteFunc(d.journalled, func(node grid.NodeID, p progress) bool { return p.last < tick && node != d.self() })
	d.journal.trim(kept)
}

// wantsCheckpoint reports that a replay would take too long, or that the journal does not make ticks durable.
func (d *durability) wantsCheckpoint() bool {
	var work time.Duration
	for _, some := range d.work {
		work += some
	}
	return work >= replayBudget || d.DurableLag() >= journalPatience || !d.admitsAnyBuild()
}

// admitsAnyBuild reports that a node may be let in, as far as its build goes. One of another build could not
// replay the journal, so it waits until the leader, without which no tick is whole, has stopped writing that
// and a checkpoint has all that it wrote.
func (d *durability) admitsAnyBuild() bool {
	return !d.space.node.mixedBuilds() || d.checkpoint >= max(d.journal.newest, d.base)
}
