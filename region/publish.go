package region

import (
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// Publish implements tickio.Region.
func (r *region) Publish(batches []*border.Batch) {
	r.notices = r.notices[:0]
	for _, n := range r.multicasts {
		r.notices = append(r.notices, n.value)
	}
	for _, batch := range batches {
		r.takeEntities(batch)
		r.notices = append(r.notices, batch.Notices...)
		if batch.Newcomers.Len() > 0 {
			r.newcomers = slices.AppendSeq(r.newcomers, batch.Newcomers.All(r.rules))
		}
	}
	r.frame.Publish(r.notices)
	r.frame.Newcomers = r.newcomers
	r.publishSightings(batches)

	for i := range r.nearEvents {
		r.sortEvent(&r.nearEvents[i].value, true)
	}
	for _, batch := range batches {
		for i := range batch.Events {
			r.sortEvent(&batch.Events[i], false)
		}
	}
}

func (r *region) takeEntities(batch *border.Batch) {
	for row := range batch.Ghosts.All(r.rules) {
		r.receive(row, false)
	}
	for i := range batch.Transfers {
		transfer := &batch.Transfers[i]
		if h := r.receive(transfer.Row, true); h != 0 {
			r.frame.Own(h)
			r.output.Arrivals = append(r.output.Arrivals, tickio.Arrival{
				Handle: h, Transfer: transfer, Handoff: r.record(h, batch.Stamp, handoff.Walked),
			})
		}
	}
	for _, stone := range batch.Tombstones {
		if h := r.frame.Find(stone.ID); h != 0 {
			r.frame.MarkRemoved(h, stone.Reason, r.tick)
		}
	}
}

// receive shows a neighbour's entity in the next frame. It returns zero instead if the entity has
// already been shown on this tick, sleeps here, or its epoch is stale.
func (r *region) receive(row world.Row, transfer bool) frame.Handle {
	f := r.frame
	h := f.Lookup(row.Head().ID)
	if f.Staged(h) || f.Owns(h) || f.Place[h] != 0 && handoff.Stale(f.Row(h).Meta().Epoch, row.Meta().Epoch, transfer) {
		r.output.Conflicts++
		return 0
	}
	h = f.Store(h, row)
	f.Show(h, row)
	return h
}

// sortEvent decides what this region does about a near event on the next tick. The event went to
// every region that could own either end, and each of those has both ends in its frame if they
// still exist. So they all agree, and exactly one acts.
func (r *region) sortEvent(e *world.Event, sentHere bool) {
	f := r.frame
	if r.rules.Events[e.Type].Role == world.RoleRequest {
		r.openCall(e)
	} else if r.isSpawn(e) {
		r.holdSpawn(e)
	} else if target := f.Find(e.Target); target != 0 {
		if f.Owns(target) {
			r.inbox = append(r.inbox, *e)
		}
	} else if sender := f.Find(e.Sender); sender != 0 && !e.Returned {
		if f.Owns(sender) {
			r.inbox = append(r.inbox, e.Back())
		}
	} else if sentHere {
		r.dead = append(r.dead, r.undeliverable(*e))
	}
}

// undeliverable returns a near event that neither end is there to take, as tickio.Backlog.DeadLetters
// holds it: Returned unless its first sender has only teleported, and is to have it back.
func (r *region) undeliverable(e world.Event) world.Event {
	if !e.Returned {
		e = e.Back()
	}
	if r.frame.Tombstone(r.frame.Lookup(e.Target)) == world.Teleported {
		e.Target, e.Sender, e.Returned = e.Sender, e.Target, false
	}
	return e
}

func (r *region) record(h frame.Handle, from border.Stamp, cause handoff.Cause) handoff.Record {
	row := r.frame.Row(h)
	head := row.Head()
	return handoff.Record{
		Tick: r.tick, Entity: head.ID, Kind: r.frame.Kind(h).Name, From: from.From, To: r.block.ID,
		Epoch: row.Meta().Epoch, Reason: cause, LatencyMicros: max(r.now()-from.SentAt, 0) / 1000,
		X: head.Pos.X, Y: head.Pos.Y,
	}
}
