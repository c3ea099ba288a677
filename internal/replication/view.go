// Package replication decides what each client sees and tells it what has changed.
//
// It only reads the published frame, so views can be updated on any core, or less often under
// load, without touching the simulation. The steps are choosing (interest.go), ranking
// (priority.go) and encoding (snapshot.go). Loss needs no path of its own: an acknowledgement
// that skips a datagram makes its entities count as changed again. Components and large fields go on
// the stream, in the state messages of state.go.
package replication

import (
	"slices"
	"unsafe"

	"github.com/worldmesh/worldmesh/internal/base/prefetch"
	"github.com/worldmesh/worldmesh/internal/base/rangefilter"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// View is the server's record of what one client has been told. It travels with the avatar, so a
// handoff resends nothing. One goroutine at a time may use it, and it must not be copied.
type View struct {
	avatar world.ID
	// frame is the one that self and the entries' handles refer to.
	frame *frame.Frame
	self  frame.Handle
	// updated is the tick of the last interest pass. The client has been sent all changes up to
	// it, except for the entries that are pending.
	updated world.Tick

	// entries and slots are indexed by the slot that names an entity on the wire. Every pass
	// reads all entries, so the rest is kept apart from them. Slot 0 is the avatar.
	entries []entry
	slots   []slot
	// leaving are the slots whose despawn the client has yet to confirm.
	leaving []uint16
	// others counts the entities that the view cap applies to.
	others int
	// full is set while more entities are in range than the cap allows.
	full bool
	// rebound is set from a change of frame until the next pass.
	rebound bool
	// hasNews is set if the next pass must look at distant, which is nil until it is needed.
	hasNews       bool
	ownedEntities []ownedEntity

	// nextSeq numbers the next datagram. All before unresolved are known to be applied or lost.
	nextSeq, unresolved uint16
	// log has the records of the unresolved datagrams, oldest first.
	log    []logged
	budget budget
	// notices are encoded records that await the next snapshot.
	notices []byte

	arrived   world.Tick
	teleports uint8
	// unchanged counts the last passes that had nothing to say, up to restAfter.
	unchanged uint8
	// lastState numbers the newest state message. Snapshots name it while stateOpen is set, which is until
	// the client has applied the datagram stateSeq or a later one.
	stateOpen           bool
	lastState, stateSeq uint16
	// told is the tick up to which the client has been sent the values of the announced entries that are
	// tracked, and stateTick that of the newest state message.
	told, stateTick world.Tick
	download        *download
	// missed is by slot. It only saves bytes, so it does not go to another node.
	missed  map[uint16]*missedChange
	distant *distantView
	// side is the avatar's on the last pass, in a game with teams.
	side world.Side

	// A usual view's lists start out here, so that it is one piece of memory and never allocates.
	leavingRoom [16]uint16
	entryRoom   [usualEntries]entry
	logRoom     [32]logged

	rest restState
}

const usualEntries = 96

// HotBytes is how much of the start of a View a usual pass touches.
const HotBytes = int(unsafe.Offsetof(View{}.logRoom) + 10*unsafe.Sizeof(logged{}))

// Prefetch readies what a pass reads of a view that has outgrown its own memory.
func (v *View) Prefetch() {
	if len(v.entries) > usualEntries {
		prefetch.Slice(v.entries)
		prefetch.Slice(v.log[:max(len(v.log), min(cap(v.log), len(v.logRoom)))])
		prefetch.Slice(v.leaving)
	}
}

// entry is a frame.Handle and flags. An entry that is not tracked has the avatar's handle, so
// that the pass over entries needs no branch for it.
type entry uint32

const (
	handleBits       = rangefilter.IndexBits
	handleMask entry = 1<<handleBits - 1

	// tracked: the entity is in view because it is in range.
	tracked entry = rangefilter.Watched
	// pending: something since slot.since has been lost or put off.
	pending entry = rangefilter.Forced
	// owned: the entity has an ownedEntity, as the player's own or as a distantEntity.
	owned entry = pending << 1
	// left: the entity is out of view, and the client has yet to confirm that.
	left entry = pending << 2
	// announced: a spawn has been sent. confirmed: one has been applied.
	announced entry = pending << 3
	confirmed entry = pending << 4
	// leftInState: a state message has the despawn.
	leftInState entry = pending << 5
	// leftWithValues: the client has its values, so its despawn needs a state message.
	leftWithValues entry = pending << 6
)

func (e entry) handle() frame.Handle { return frame.Handle(e & handleMask) }

func (e entry) free() bool { return e&(tracked|owned|left) == 0 }

type slot struct {
	id world.ID
	// since is the tick up to which the client has the entity's changes. It is kept only for
	// entries that are pending or owned; for the rest that tick is View.updated.
	since  world.Tick
	reason world.Reason
	// access is set for an entry that is distant, the player's own, or of a kind with fields for its team.
	access  access
	distant bool
	// behind is how many ticks the values of a tracked entry lag View.told, after it has been distant.
	behind uint32
}

// logged is a record that has been sent, and how to make up for its loss.
type logged struct {
	since     world.Tick
	seq, slot uint16
	op        protocol.Op
}

// Reset makes v the view of a client that knows nothing yet.
func (v *View) Reset(avatar world.ID, rules *world.Rules) {
	*v = View{avatar: avatar, nextSeq: protocol.FirstSeq, unresolved: protocol.FirstSeq, lastState: protocol.FirstSeq - 1, budget: newBudget(rules)}
	v.entries, v.leaving, v.log = append(v.entryRoom[:0], tracked|pending), v.leavingRoom[:0], v.logRoom[:0]
	v.slots = append(make([]slot, 0, usualEntries), slot{id: avatar, access: asOwner})
}

// Avatar returns whose view this is.
func (v *View) Avatar() world.ID { return v.avatar }

// bind points the entries at f, after a handoff or so long a pause that handles were reused.
func (v *View) bind(f *frame.Frame) {
	if v.frame == f && f.Tick-v.updated < frame.Quarantine {
		return
	}
	v.frame, v.self, v.rebound = f, f.Lookup(v.avatar), true
	for i, e := range v.entries {
		h := v.self
		if e&tracked != 0 {
			h = f.Lookup(v.slots[i].id)
		}
		v.entries[i] = e&^handleMask | entry(h)
	}
}

// add gives an entity the lowest free slot at or after from, and marks it to be spawned.
func (v *View) add(from int, id world.ID, e entry, tick world.Tick) int {
	i := from
	for i < len(v.entries) && !v.entries[i].free() {
		i++
	}
	if i == len(v.entries) {
		v.entries, v.slots = append(v.entries, 0), append(v.slots, slot{})
	}
	v.entries[i], v.slots[i] = e|pending, slot{id: id, since: tick - 1}
	return i
}

// remove takes an entity out of view. Its slot stays taken until the client has let go of it, so
// no record can ever be applied to the wrong entity.
func (v *View) remove(i int, reason world.Reason) {
	e := v.entries[i]
	if e&tracked != 0 {
		v.others--
	}
	v.entries[i], v.slots[i].distant = entry(v.self), false
	if e&announced != 0 {
		v.entries[i] |= left | pending
		v.slots[i].reason = reason
		v.leaving = append(v.leaving, uint16(i))
	}
}

// postpone notes that the client lacks an entry's changes after since.
func (v *View) postpone(i int, since world.Tick) {
	if v.entries[i]&(pending|owned) != 0 {
		since = min(since, v.slots[i].since)
	}
	v.entries[i] |= pending
	v.slots[i].since = since
}

// Acknowledge takes a client's account of its snapshots. A client applies none that is older than
// its newest, so each one up to seq is now known to be either applied or lost for good.
func (v *View) Acknowledge(seq uint16, applied uint32, tick world.Tick) {
	if applied == 0 || seq-v.unresolved >= v.inFlight() {
		return
	}
	v.budget.acknowledge(v.unresolved, seq, applied, tick)
	v.stateOpen = v.stateOpen && protocol.After(v.stateSeq, seq)
	n, despawned := 0, false
	for ; n < len(v.log) && v.log[n].seq-v.unresolved <= seq-v.unresolved; n++ {
		record := &v.log[n]
		i := int(record.slot)
		switch {
		case applied>>(seq-record.seq)&1 == 0:
			// Once an entity has left, only its despawn is worth sending again.
			if v.entries[i]&left == 0 || record.op == protocol.OpDespawn {
				v.postpone(i, record.since)
			}
		case record.op == protocol.OpSpawn:
			v.entries[i] |= confirmed
		case record.op == protocol.OpDespawn:
			v.entries[i], despawned = entry(v.self), true
		}
	}
	if despawned {
		v.leaving = slices.DeleteFunc(v.leaving, func(i uint16) bool { return v.entries[i]&left == 0 })
	}
	rest := v.log[n:]
	if len(v.log) <= len(v.logRoom)/2 && len(v.entries) <= usualEntries {
		v.log = v.logRoom[:] // back from the heap, after a burst
	}
	v.log, v.unresolved = v.log[:copy(v.log, rest)], seq+1
}

func (v *View) inFlight() uint16 { return v.nextSeq - v.unresolved }

func (v *View) stalled() bool { return v.inFlight() >= window }
