package region

import (
	"bytes"
	"slices"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// dispatch sends out what game code produced on this tick.
func (r *region) dispatch(in *tickio.Input) {
	r.withholdFaulted()
	r.returnUntaken()
	r.notePresence()
	r.shareArrivals()
	r.shareSightings()
	r.placeSpawns()
	r.keepOrders()

	for _, e := range r.nearEvents {
		r.nearby(e.by.at, func(_ *neighbour, batch *border.Batch) { batch.Events = append(batch.Events, e.value) })
	}
	for _, e := range r.farEvents {
		e.value.Payload = bytes.Clone(e.value.Payload)
		r.far.Events = append(r.far.Events, e.value)
	}

	for _, relay := range in.Relays {
		if place := r.frame.Place[r.frame.Lookup(relay.Source)]; place != 0 {
			relay.Payload = r.keep(relay.Payload)
			r.multicasts = append(r.multicasts, output[world.Notice]{author{at: r.frame.Index[place].Pos}, relay})
		}
	}
	for _, n := range r.multicasts {
		r.nearby(n.by.at, func(_ *neighbour, batch *border.Batch) { batch.Notices = append(batch.Notices, n.value) })
	}
	for _, tell := range r.tells {
		r.output.Tells = append(r.output.Tells, tell.value)
	}
	r.seal()
}

func (r *region) withholdFaulted() {
	if len(r.faulted) == 0 {
		return
	}
	withhold(&r.nearEvents, r.faulted)
	withhold(&r.farEvents, r.faulted)
	withhold(&r.multicasts, r.faulted)
	withhold(&r.tells, r.faulted)
	withhold(&r.spawns, r.faulted)
	clear(r.faulted)
}

func withhold[T any](outputs *[]output[T], authors map[ID]bool) {
	*outputs = slices.DeleteFunc(*outputs, func(o output[T]) bool { return authors[o.by.id] })
}

// returnUntaken sends back the events of this tick that had no handler, or whose handler failed.
func (r *region) returnUntaken() {
	for i := range r.inbox {
		e := &r.inbox[i]
		if e.Broadcast || r.taken[i] || r.forwardUntaken(e) || r.failCommand(e) {
			continue
		}
		e.Payload = r.keep(e.Payload)
		if e.Returned {
			r.dead = append(r.dead, *e)
			continue
		}
		// The index entries are still those of the last frame. A target that has only just arrived is
		// nowhere in it, and so reaches nobody.
		at := r.frame.Index[r.frame.Place[r.frame.Lookup(e.Target)]].Pos
		r.post(output[world.Event]{author{e.Target, at}, e.Back()}, r.findNear(e.Sender, at) != 0)
	}
	r.inbox = r.inbox[:0]
}

// shareArrivals sends along the rows of those who multicast so soon after their arrival that views
// may not have them yet. One that is gone again on its first tick is in no frame at all.
func (r *region) shareArrivals() {
	clear(r.shared)
	for _, n := range r.multicasts {
		h := r.frame.Lookup(n.by.id)
		row := r.frame.Row(h)
		if r.tick-row.Meta().Arrived >= r.rules.NewcomerTicks(r.frame.Kind(h)) || r.shared[n.by.id] {
			continue
		}
		kind := r.frame.Kind(h)
		row = r.keepRow(kind.GhostOf(row))
		row.Head().Pos, r.shared[n.by.id], r.newcomers = n.by.at, true, append(r.newcomers, row)
		r.nearby(n.by.at, func(_ *neighbour, batch *border.Batch) { batch.Newcomers.Add(kind, row) })
	}
}

// seal stamps the batches and the far-log entry, and keeps the entry until its receipts are due.
func (r *region) seal() {
	sentAt := r.now()
	for _, batch := range r.output.Batches {
		batch.SentAt = sentAt
	}
	if f := &r.far; len(f.Travellers)+len(f.Events)+len(f.Receipts)+len(f.Reports)+len(f.Logins)+len(f.Logouts) > 0 {
		f.SentAt = sentAt
		r.output.Far = new(*f)
	}
	r.published[r.tick%Tick(len(r.published))] = r.output.Far
}
