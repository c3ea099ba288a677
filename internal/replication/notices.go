package replication

import (
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

const (
	// maxNoticeBytes is how much of a snapshot unreliable notices may take: with any header they
	// fit its first datagram.
	maxNoticeBytes = protocol.MaxDatagram - 100
	// maxRelayBytes is the part of that open to other players' messages, so that the game's
	// notices find room however many there are.
	maxRelayBytes = 600
)

// Listen passes on the multicasts of the entities that are in view. It must be called on every tick
// whose frame has notices, and before Update, so that the notices of an entity that despawns are still
// delivered. The owner is left out here: the region tells them directly, unless they see the kind only nearby.
func (w *Worker) Listen(v *View, f *frame.Frame, to Listener) {
	v.bind(f)
	if f.Row(v.self).Meta().Arrived != v.arrived {
		return // the view is of the place that the avatar has left, which only some layouts have here
	}
	// Each tick starts at another slot, so that when there are too many notices, every sender gets a turn.
	i := int(f.Tick % world.Tick(len(v.entries)))
	for range v.entries {
		if i++; i == len(v.entries) {
			i = 0
		}
		if e := v.entries[i]; f.HasNotices[e.handle()] && e&tracked != 0 && i != 0 && !v.isTold(f, e.handle()) {
			w.passOn(v, f, i, to)
		}
	}
	for n := range v.ownedEntities {
		if o := &v.ownedEntities[n]; o.nearOnly && o.slot != 0 && f.HasNotices[f.Lookup(o.id)] {
			w.passOn(v, f, int(o.slot), to)
		}
	}
}

// isTold reports whether a tracked entity was the player's as the tick began, which the view has yet to notice.
func (v *View) isTold(f *frame.Frame, h frame.Handle) bool {
	return v.mayHaveGained(f) && f.Row(h).Head().Owner == v.avatar && !f.Kind(h).OwnerSeesNearOnly && !f.HasNewOwner(h)
}

// passOn sends the multicasts of the entity in a slot.
func (w *Worker) passOn(v *View, f *frame.Frame, slot int, to Listener) {
	notices := f.NoticesOf(v.slots[slot].id)
	for n := range notices {
		if notice := &notices[n]; notice.Reliable {
			w.buffer = protocol.AppendNotice(w.buffer[:0], f.Tick, notice)
			to.SendNotice(w.buffer, f.Tick, notice.Order)
		} else if !w.holdNotice(v, slot, notice) {
			w.spillNotice(v, f, notice, to)
		}
	}
}

// holdNotice keeps a notice for the next snapshot, and reports whether that has room.
func (w *Worker) holdNotice(v *View, slot int, notice *world.Notice) bool {
	limit := maxNoticeBytes
	if notice.Type == world.RelayNotice {
		limit = maxRelayBytes
	}
	// Half of a short budget is left to the entities, or notices would freeze the view.
	limit = min(limit, int(v.budget.credit+v.budget.rate)/2)
	if len(notice.Payload) > limit {
		return false
	}
	held := protocol.AppendBlock(v.notices, slot, protocol.NoticeBlock, uint8(notice.Type), notice.Payload)
	if len(held) > limit {
		v.notices = held[:len(v.notices)]
		return false
	}
	v.notices = held
	return true
}

// spillNotice sends a game's notice that its snapshot has no room for on the stream, unless the
// client has stopped answering. The transport drops it if the stream is behind.
func (w *Worker) spillNotice(v *View, f *frame.Frame, notice *world.Notice, to Listener) {
	if notice.Type == world.RelayNotice || v.stalled() {
		w.Stats.DroppedNotices++
		return
	}
	w.buffer = protocol.AppendNotice(w.buffer[:0], f.Tick, notice)
	w.buffer[0] |= protocol.Droppable
	to.SendNotice(w.buffer, f.Tick, 0)
}
