package sim

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// The steps that a fault can be aimed at. The first four are those of a handoff between nodes.
const (
	unsent    = "unsent"
	onWire    = "on the wire"
	received  = "received"
	published = "published"

	duringRecovery   = "recovery"
	duringJoin       = "join"
	duringDrain      = "drain"
	duringCheckpoint = "checkpoint"
	duringAppend     = "append"
	duringSeal       = "seal"
	duringTransfer   = "transfer"

	// These are steps of a move to another space.
	duringDeparture = "departure"
	duringArrival   = "arrival"
)

// What crosses in a handoff.
const (
	byFoot      = "walk"
	byTeleport  = "teleport"
	byMigration = "parcel"
)

// triggerTicks is how long a trigger waits.
const triggerTicks = 48

// aim is a step. That of a handoff is a migration's, or else an entity's.
type aim struct {
	step      string
	migration bool
}

func (a aim) ofHandoff() bool {
	return a.step == unsent || a.step == onWire || a.step == received || a.step == published
}

var aims = []aim{
	{step: unsent}, {step: onWire}, {step: received}, {step: published},
	{unsent, true}, {onWire, true}, {received, true}, {published, true},
	{step: duringRecovery}, {step: duringJoin}, {step: duringDrain}, {step: duringCheckpoint}, {step: duringAppend}, {step: duringSeal},
	{step: duringTransfer},
}

var moveAims = []aim{{step: duringDeparture}, {step: duringArrival}}

// faultTrigger injects a fault when a node takes a step. It follows one handoff at a time.
type faultTrigger struct {
	*simulator
	aim
	// inject is nil unless the trigger is set.
	inject  func(target)
	expires time.Duration
	// walking is an entity for another node in the batches of the tick that is being begun.
	walking  *grid.Cell
	followed *handoffInFlight
}

// handoffInFlight is a handoff on its way.
type handoffInFlight struct {
	kind     string
	from, to *nodeRuntime
	// serial is that of the last frame which can hold it.
	serial uint64
	// An entity is published on tick, by the region over cell.
	tick world.Tick
	cell grid.Cell
}

func (t *faultTrigger) set(aim aim, inject func(target)) {
	t.aim, t.inject, t.followed, t.expires = aim, inject, nil, t.now+triggerTicks*t.period
}

// expire strikes anywhere if the step has not come.
func (t *faultTrigger) expire() {
	if inject := t.inject; inject != nil && t.now >= t.expires {
		t.inject, t.followed = nil, nil
		inject(t.injector.anywhere())
	}
}

func (t *faultTrigger) fire(name string, at target) {
	inject := t.inject
	t.inject, t.followed = nil, nil
	t.counts.Aimed[name]++
	t.log.Info("a fault is aimed", "step", name)
	inject(at)
}

// reached notes a step that is no handoff's. The fault strikes then or in the ticks that it takes.
func (t *faultTrigger) reached(step string, m, other *machine) {
	if t.inject == nil || t.step != step {
		return
	}
	at := target{victim: m, other: other}
	if t.oneIn(3) {
		at = target{victim: pick(&t.timeline, t.machines), other: m}
	}
	if t.oneIn(2) {
		t.fire(step, at)
		return
	}
	t.step, t.expires = "", never
	t.schedule(t.now+t.upTo(3*t.period), nil, func() { t.fire(step, at) })
}

// passed notes that the followed handoff has got to a step.
func (t *faultTrigger) passed(step string) {
	c := t.followed
	if c == nil || t.step != step {
		return
	}
	at := target{victim: c.from.machine, other: c.to.machine, unsent: step == unsent, onWire: step == onWire}
	if step != unsent && t.oneIn(2) {
		at.victim, at.other = at.other, at.victim
	}
	t.fire(c.kind+" "+step, at)
}

func (t *faultTrigger) wants(migration bool) bool {
	return t.inject != nil && t.followed == nil && t.migration == migration && t.ofHandoff()
}

// follow takes up a handoff whose frame has just been queued.
func (t *faultTrigger) follow(c *handoffInFlight) {
	if c.to != nil && c.to != c.from && c.to.current() {
		c.serial, t.followed = c.to.linkFrom(c.from).sent, c
		t.passed(unsent)
		t.passed(onWire)
	}
}

func (t *nodeRuntime) over(cell grid.Cell) *nodeRuntime {
	layout := t.engine.Layout()
	return t.generation.runtimes[layout.Blocks[layout.IndexOf(cell)].Node]
}

func (t *faultTrigger) sending(from *nodeRuntime, batch *border.Batch) {
	for i := 0; i < len(batch.Transfers) && t.wants(false); i++ {
		if cell := from.generation.rules.Grid.CellOf(batch.Transfers[i].Row.Head().Pos); from.over(cell) != from {
			t.walking = &cell
		}
	}
}

// begun looks for a handoff in what a runner has just sent. Unless that was the node's last to
// begin the tick, it may be held back for the others.
func (t *faultTrigger) begun(from *nodeRuntime, s *engine.Runner) {
	walking, tick := t.walking, s.Tick()+1
	t.walking = nil
	if !t.wants(false) || slices.ContainsFunc(from.engine.Runners(), func(other *engine.Runner) bool {
		return other.Tick() < tick-1 || other.Tick() < tick && !other.Begun()
	}) {
		return
	}
	for _, far := range s.Region().Backlog().Published {
		for i := 0; far != nil && far.Tick == tick && i < len(far.Travellers) && t.wants(false); i++ {
			cell := from.generation.rules.Grid.CellOf(far.Travellers[i].Row.Head().Pos)
			t.follow(&handoffInFlight{kind: byTeleport, from: from, to: from.over(cell), tick: tick + t.rules.FarTicks, cell: cell})
		}
	}
	if walking != nil && t.wants(false) {
		t.follow(&handoffInFlight{kind: byFoot, from: from, to: from.over(*walking), tick: tick, cell: *walking})
	}
}

// packed looks for a region in the migrations that a node has just sent.
func (t *faultTrigger) packed(from *nodeRuntime, old grid.Layout) {
	for _, was := range old.Blocks {
		for _, block := range from.generation.next.Blocks {
			if was.Node == from.engine.Node() && was.Intersect(block.Rect).Area() > 0 && t.wants(true) {
				t.follow(&handoffInFlight{kind: byMigration, from: from, to: from.generation.runtimes[block.Node]})
			}
		}
	}
}

func (t *faultTrigger) delivered(via *nodeLink, serial uint64) {
	if c := t.followed; c != nil && via == c.to.linkFrom(c.from) && serial == c.serial {
		t.passed(received)
	}
}

func (t *faultTrigger) published(on *nodeRuntime, s *engine.Runner) {
	if c := t.followed; c != nil && c.kind != byMigration && on == c.to && s.Tick() == c.tick && s.Block().Contains(c.cell) {
		t.passed(published)
	}
}

func (t *faultTrigger) unpacked(on *nodeRuntime) {
	if c := t.followed; c != nil && c.kind == byMigration && on == c.to {
		t.passed(published)
	}
}
