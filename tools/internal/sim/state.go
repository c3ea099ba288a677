package sim

import (
	"bytes"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// tickState is the whole world at the end of one tick, gathered as each region gets there.
// It shares no memory that a region still writes.
type tickState struct {
	// rules are those of its space.
	rules    *world.Rules
	tick     world.Tick
	hash     uint64
	censuses []audit.Census
	shared   []sharedState
	// layout is set in a cluster. untraced are the nodes that it has dropped, and that have not told
	// of the entities which they gave away, since they have failed or are cut off.
	layout   grid.Layout
	untraced []grid.NodeID
	// owned are the entities in the world, and travelling those on the far path.
	owned, travelling []heldRow
	handoffs          []handoff.Record
	// messages are kept only for a comparison.
	messages []message

	// joined and left are the avatars that the simulator expects to come and go on this tick.
	joined, left []world.ID
	looks        []look
	woken        map[world.ID]waking
}

// heldRow is an entity and the region that has it or, for a traveller, that sent it on since.
type heldRow struct {
	row    world.Row
	region grid.RegionID
	node   grid.NodeID
	since  world.Tick
}

// message is an event in flight, or the receipt for one.
type message struct {
	world.Event
	stage  string
	posted world.Tick
}

const receiptStage = "receipt"

// take adds what a runner holds, between its ticks.
func (m *tickState) take(runner *engine.Runner, withMessages bool) {
	region, block := runner.Region(), runner.Block()
	f, backlog := region.Frame(), region.Backlog()
	m.hash += audit.Hash(region)
	m.censuses = append(m.censuses, audit.Take(region, block))
	m.shared = append(m.shared, sharedStateOf(f))
	m.takeWakings(f)

	size := 0
	for h := range f.AllOwned() {
		size += f.Kind(h).RowSize
	}
	rows := make([]byte, 0, size)
	for h := range f.AllOwned() {
		start := len(rows)
		rows = append(rows, f.Row(h).Bytes()...)
		m.owned = append(m.owned, heldRow{row: world.RowAt(rows[start:], f.Row(h).Extra), region: block.ID, node: block.Node})
	}
	for _, far := range backlog.Published {
		for i := 0; audit.UnderWay(far, m.tick, f.Rules()) && i < len(far.Travellers); i++ {
			m.travelling = append(m.travelling, heldRow{far.Travellers[i].Row, block.ID, block.Node, far.Tick})
		}
	}
	if withMessages {
		m.takeMessages(backlog, f.Rules())
	}
}

// takeMessages copies all that audit.Hash covers besides entities.
func (m *tickState) takeMessages(backlog tickio.Backlog, rules *world.Rules) {
	add := func(stage string, posted world.Tick, events []world.Event) {
		for _, e := range events {
			e.Payload = bytes.Clone(e.Payload)
			m.messages = append(m.messages, message{e, stage, posted})
		}
	}
	add("near event", m.tick, backlog.Events)
	add("dead letter", m.tick, backlog.DeadLetters)
	add("held message", m.tick, backlog.Held)
	for _, far := range backlog.Published {
		if far != nil {
			add("far event", far.Tick, far.Events)
		}
		for i := 0; audit.UnderWay(far, m.tick, rules) && i < len(far.Receipts); i++ {
			m.messages = append(m.messages, message{world.Event{EventKey: far.Receipts[i]}, receiptStage, far.Tick})
		}
	}
}
