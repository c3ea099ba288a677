package world

import (
	"cmp"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Reason is why an entity left a region's frame or a client's view.
type Reason uint8

// The reasons. Their numbers are part of the wire protocol.
const (
	OutOfRange Reason = iota + 1
	OverCap
	Filtered
	Despawned
	Teleported
	LoggedOut
	// Reset is never sent: it is a client's own reason when its whole view starts again.
	Reset
	// OwnerChanged goes to the old and the new owner, whose clients are then sent the entity anew.
	OwnerChanged
	// OutOfSight is for an entity that no viewpoint of the player's side sees any more.
	OutOfSight
	// TeamChanged is for one that is sent anew, or no longer, since it or the player has changed teams.
	TeamChanged
)

var reasonNames = [...]string{"none", "range", "view cap", "filter", "despawn", "teleport", "logout", "reset", "owner", "sight", "team"}

// String returns the reason in a word or two.
func (r Reason) String() string {
	if int(r) < len(reasonNames) {
		return reasonNames[r]
	}
	return "unknown"
}

// EventKey identifies an event, and orders the events of a tick.
type EventKey struct {
	// Target is zero for a broadcast.
	Target, Sender ID
	Sent           Tick
	Seq            uint32
	// Returned marks an event that is on its way back, with Target and Sender swapped.
	// If it cannot be delivered either, it is a dead letter.
	Returned bool
}

// Compare orders by target, sender and sequence.
func (k *EventKey) Compare(o *EventKey) int {
	switch {
	case k.Target != o.Target:
		return cmp.Compare(k.Target, o.Target)
	case k.Sender != o.Sender:
		return cmp.Compare(k.Sender, o.Sender)
	case k.Sent != o.Sent:
		return cmp.Compare(k.Sent, o.Sent)
	case k.Seq != o.Seq || k.Returned == o.Returned:
		return cmp.Compare(k.Seq, o.Seq)
	case k.Returned:
		return 1
	}
	return -1
}

// Append appends the key in the form that ReadEventKey reads.
func (k *EventKey) Append(b []byte) []byte {
	b = codec.AppendU64(codec.AppendU64(codec.AppendU64(b, k.Target), k.Sender), k.Sent)
	return codec.AppendBool(codec.AppendU32(b, k.Seq), k.Returned)
}

// ReadEventKey reads a key.
func ReadEventKey(r *codec.Reader) EventKey {
	return EventKey{Target: ID(r.U64()), Sender: ID(r.U64()), Sent: Tick(r.U64()), Seq: r.U32(), Returned: r.Bool()}
}

// Event is how one entity affects another.
type Event struct {
	EventKey
	Type uint16
	// Broadcast marks one entity's copy of a broadcast, which is never returned.
	Broadcast bool
	// Origin is where the event was first sent from.
	Origin geom.Vec3
	// Payload is the packed value. Nobody writes it once it is sent.
	Payload []byte
}

// Back returns the event as it goes back to its sender.
func (e *Event) Back() Event {
	back := *e
	back.Target, back.Sender, back.Returned = e.Sender, e.Target, true
	return back
}

// RelayNotice is the type of a notice that carries a client's own message to its viewers.
const RelayNotice = 0

// Notice is a message from an entity to clients. It is no part of the simulation.
type Notice struct {
	Source ID
	// Type is RelayNotice, or one more than an index into Rules.Notices.
	Type     uint16
	Reliable bool
	// Order is zero unless its source both multicast and told on one tick. Those take different
	// ways, and are put back in this order.
	Order uint32
	// Payload is in wire form.
	Payload []byte
}

// ReselectEvery is how often a full view looks for nearer entities.
const ReselectEvery = 200 * time.Millisecond

// NewcomerTicks returns for how long after its arrival a view may not have decided on an entity of
// a kind. Under overload a view gets as few as two turns in eight.
func (r *Rules) NewcomerTicks(kind *Kind) Tick {
	return Tick(kind.RefreshTicks+8*r.SnapshotEvery) + Tick(ReselectEvery/r.Period)
}

// ReportEvery is how many ticks lie between reports on an entity.
const ReportEvery = 4

// Report tells of an entity that may be too far away to be in a player's region. It is for the entity's
// Owner, or else for all players of a Side.
type Report struct {
	Owner, Entity ID
	Side          Side
	AsOf          Tick
	// Gone is why the entity no longer exists. If it is zero, Row is the entity.
	Gone Reason
	Row  Row
}

// Reported reports whether an entity of the kind has an owner who sees it at any distance.
func (k *Kind) Reported(head *Head) bool {
	return head.Owner != 0 && !head.IsAvatar() && !k.OwnerSeesNearOnly
}
