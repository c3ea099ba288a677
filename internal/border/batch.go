// Package border holds what regions send each other: the batch that neighbours swap on every
// tick, and the far path that reaches the whole world.
package border

import (
	"encoding"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Stamp says where and when a batch was made.
type Stamp struct {
	Tick world.Tick
	From grid.RegionID
	// Layout is the version of the layout under which From names a region.
	Layout uint64
	// SentAt is in nanoseconds. It only serves to measure latency.
	SentAt int64
}

// Batch is all that a region tells one neighbour about one tick.
//
// The sender writes it, and the neighbour may read it until it has simulated the next tick.
// The sender reuses its memory on the tick after that, which it cannot start any sooner.
type Batch struct {
	Stamp
	// Ghosts are the sender's entities in the neighbour's halo, as from Kind.Ghost. A sleeper is
	// among them only if it has changed.
	Ghosts     world.Rows
	Transfers  []Transfer
	Tombstones []Tombstone
	// Events and Notices go wherever the ghost of their sender goes.
	Events  []world.Event
	Notices []world.Notice
	// Newcomers are the sources of Notices that have lately arrived.
	Newcomers world.Rows
	// Sightings are of the sender's entities, and go wherever their ghosts were.
	Sightings []world.Sighting
}

// Transfer is an entity on its way to a new owner. Its row has the new ownership epoch.
type Transfer struct {
	Row world.Row
	// ClientState is the client's state that goes with an avatar. After decoding it is an EncodedClientState.
	ClientState encoding.BinaryAppender
}

// EncodedClientState is a client state that has been through a decoder.
type EncodedClientState []byte

// AppendBinary appends the client state as it was received.
func (r EncodedClientState) AppendBinary(b []byte) ([]byte, error) { return append(b, r...), nil }

// Tombstone says why a ghost will not come again. Only a sleeper needs one for leaving the halo.
type Tombstone struct {
	ID     world.ID
	Reason world.Reason
}

// Far is all that a region tells the whole world about one tick. Regions read it exactly
// Rules.FarTicks later and take what is their own. Those of other nodes get it as a Part.
// It is immutable once published.
type Far struct {
	Stamp
	// Travellers have teleported, or were spawned at a distance.
	Travellers []Transfer
	Events     []world.Event
	// Receipts name the far events that the sender took. One that nobody took is returned.
	Receipts []world.EventKey
	Reports  []world.Report
	// Logins and Logouts name avatars, so that only those who are online get Reports.
	Logins, Logouts []world.ID
	// Landings name travellers that land on another node. Only a Part has them.
	Landings []world.ID
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset(stamp Stamp) {
	clear(b.Transfers)
	b.Ghosts.Reset()
	b.Newcomers.Reset()
	b.Sightings = b.Sightings[:0]
	b.Stamp, b.Transfers, b.Tombstones, b.Events, b.Notices = stamp, b.Transfers[:0], b.Tombstones[:0], b.Events[:0], b.Notices[:0]
}
