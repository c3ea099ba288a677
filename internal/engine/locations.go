package engine

import (
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// An entity's home node, which its id picks, knows the block that has it at the end of each tick. FarTicks later it
// is within that many steps of there, or in a teleport, in which it takes nothing. So the home passes an event on to the
// few nodes around that block. It sends one for an entity that it does not know to all, which is always right.
//
// Every avatar is listed. Another entity is listed when it sends or takes a far event, so one that never does costs nothing
// but an update when it changes regions. Each layout starts with an empty directory.

// listedTicks is how long an entity that is no avatar stays listed, at least. Nobody reports its end.
const listedTicks = 2048

// locations is a node's part of the directory.
type locations struct {
	listed map[world.ID]location
	// returning has the events that follow their target through a teleport, until they are due.
	returning map[world.ID][]sentEvent
	// around has, by block, the nodes that may own one of its entities FarTicks later.
	around map[uint16][]grid.NodeID
}

type location struct {
	block  uint16
	avatar bool
	since  world.Tick
}

type sentEvent struct {
	world.Event
	tick world.Tick
	from grid.NodeID
	// to is nil if it has gone to all.
	to []grid.NodeID
}

// addUpdates tells homes of what has changed on a runner's tick. Only the region that had an entity during the
// tick speaks of it, so the updates of a tick have an order.
func (s *Runner) addUpdates(out *parcels, far *border.Far) {
	top, f, rules := s.top, s.frame, s.engine.rules
	update := func(id world.ID, change border.Change, block int) {
		add(&out.at(toHome, top.layout.Home(id)).Updates, border.Update{ID: id, Change: change, Block: uint16(block)})
	}
	list := func(row world.Row, block int) {
		switch head := row.Head(); {
		case slices.ContainsFunc(rules.Globals, func(g *world.Global) bool { return g.ID == head.ID }): // its events are the global's
		case head.IsAvatar():
			update(head.ID, border.Present, block)
		case !slices.Contains(rules.Travelling, rules.KindOf(row)): // one that has left the space can come back anywhere
			update(head.ID, border.Listed, block)
		}
	}
	listOwn := func(id world.ID) {
		if h := f.Lookup(id); f.Owns(h) && !f.Row(h).Head().IsAvatar() {
			list(f.Row(h), s.index)
		}
	}
	move := func(row world.Row, change border.Change, block int) {
		if row.Head().IsAvatar() {
			list(row, block)
		}
		if !row.Head().IsAvatar() || change == border.Teleported {
			update(row.Head().ID, change, block)
		}
	}

	if out.stamp.Tick == top.first {
		for h := range f.Owned(rules.Avatar) {
			list(f.Row(h), s.index)
		}
	}
	for _, arrival := range s.output.Arrivals {
		if f.Owns(arrival.Handle) && f.Row(arrival.Handle).Head().IsAvatar() {
			list(f.Row(arrival.Handle), s.index)
		}
	}
	for i, batch := range s.output.Batches {
		for _, t := range batch.Transfers {
			move(t.Row, border.Walked, s.outboxes[i].index)
		}
	}
	if far == nil {
		return
	}
	for _, t := range far.Travellers {
		move(t.Row, border.Teleported, top.indexAt(rules, t.Row))
	}
	for i := range far.Events {
		listOwn(far.Events[i].Sender)
	}
	for _, key := range far.Receipts {
		listOwn(key.Target)
	}
	for _, id := range far.Logouts {
		update(id, border.Unlisted, 0)
	}
}

func needsForwarding(part *border.Part) bool {
	return len(part.Events)+len(part.Reports) > 0 || slices.ContainsFunc(part.Updates, func(u border.Update) bool { return u.Change == border.Teleported })
}

// forward passes on what has come to this home for a tick, once all of it has.
func (r *farRouter) forward(tick world.Tick) {
	r.mu.Lock()
	parts := r.atHome[tick]
	delete(r.atHome, tick)
	r.mu.Unlock()
	l, farTicks := &r.locations, r.remote.engine.rules.FarTicks
	if l.listed == nil {
		*l = locations{map[world.ID]location{}, map[world.ID][]sentEvent{}, map[uint16][]grid.NodeID{}}
	}
	if tick%farTicks == 0 {
		maps.DeleteFunc(l.returning, func(_ world.ID, sent []sentEvent) bool { return sent[len(sent)-1].tick+farTicks <= tick })
	}
	if tick%listedTicks == 0 {
		maps.DeleteFunc(l.listed, func(_ world.ID, at location) bool { return !at.avatar && at.since+listedTicks <= tick })
	}

	outs := make([]parcels, len(parts))
	for i, part := range parts {
		outs[i].stamp = part.Stamp
		for _, u := range part.Updates {
			if l.update(u, tick); u.Change == border.Teleported {
				r.followTeleport(&outs[i], u)
			}
		}
	}
	for i, part := range parts {
		r.address(&outs[i], part)
		r.send(&outs[i], part.index, forwarding, &r.buffer)
	}
}

func (l *locations) update(u border.Update, tick world.Tick) {
	switch at, listed := l.listed[u.ID]; {
	case u.Change == border.Unlisted:
		delete(l.listed, u.ID)
	case u.Change == border.Listed || u.Change == border.Present:
		l.listed[u.ID] = location{u.Block, u.Change == border.Present, tick}
	case listed:
		at.block = u.Block
		l.listed[u.ID] = at
	}
}

// followTeleport sends the events that fall due during a teleport to its end, and tells their senders of the landing.
func (r *farRouter) followTeleport(out *parcels, u border.Update) {
	end := r.top.layout.Blocks[u.Block].Node
	for _, sent := range r.locations.returning[u.ID] {
		if sent.tick+r.remote.engine.rules.FarTicks <= out.stamp.Tick {
			continue
		}
		add(&out.at(toNode, sent.from).Landings, u.ID)
		if sent.to != nil && sent.from != end && !slices.Contains(sent.to, end) {
			add(&out.at(toNode, end).Missed, sent.Event)
		}
	}
}

func (r *farRouter) address(out *parcels, part homePart) {
	l, rules, from := &r.locations, r.remote.engine.rules, r.top.whole.Blocks[part.index].Node
	each := func(nodes []grid.NodeID, put func(*border.Part)) {
		if nodes == nil {
			put(out.at(toAll, r.remote.engine.Node()))
		}
		for _, node := range nodes {
			if node != from {
				put(out.at(toNode, node))
			}
		}
	}
	for _, e := range part.Events {
		var nodes []grid.NodeID
		if border.OnlyForTarget(rules, &e) {
			nodes = r.nodesAround(e.Target)
		}
		if each(nodes, func(p *border.Part) { add(&p.Events, e) }); e.Returned {
			waiting := slices.DeleteFunc(l.returning[e.Target], func(sent sentEvent) bool { return sent.tick+rules.FarTicks <= part.Tick })
			l.returning[e.Target] = append(waiting, sentEvent{e, part.Tick, from, nodes})
		}
	}
	for _, report := range part.Reports {
		each(r.nodesAround(border.Reader(&report)), func(p *border.Part) { add(&p.Reports, report) })
	}
}

// nodesAround returns the nodes that may own an entity FarTicks from now, or nil if any may.
func (r *farRouter) nodesAround(id world.ID) []grid.NodeID {
	l, rules, blocks := &r.locations, r.remote.engine.rules, r.top.layout.Blocks
	at, listed := l.listed[id]
	if !listed {
		return nil
	}
	if l.around[at.block] == nil {
		// It may stand in the margin of its block, both now and then.
		reach := rules.Grid.Box(blocks[at.block].Rect).Grow(float64(rules.FarTicks)*rules.MaxStep + 2*rules.Margin + 1)
		for _, block := range blocks {
			box := rules.Grid.Box(block.Rect)
			near := box.Min.X <= reach.Max.X && reach.Min.X <= box.Max.X && box.Min.Y <= reach.Max.Y && reach.Min.Y <= box.Max.Y
			if near && !slices.Contains(l.around[at.block], block.Node) {
				l.around[at.block] = append(l.around[at.block], block.Node)
			}
		}
	}
	return l.around[at.block]
}
