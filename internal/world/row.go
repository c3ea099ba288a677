package world

import (
	"unsafe"

	"github.com/worldmesh/worldmesh/region/geom"
)

// This file holds every cast between bytes and values. They are sound because rows and drafts
// start on 8-byte boundaries, each cast is bounds-checked, and no type involved holds a pointer:
// schema.Of refuses a game's type that does.

// Head is what every entity has, whatever its kind.
type Head struct {
	ID ID
	// Owner is the player to whom the entity belongs. An avatar owns itself.
	Owner ID
	// Focus is an avatar that is shown this entity even when its view is full.
	Focus ID
	geom.Body
	Kind uint8
	// FaultPoints weigh the recent faults of its code, and FaultTick is the low 32 bits of the last
	// one's tick. They decide when it counts as failing, so they are hashed and checkpointed.
	FaultPoints uint8
	_           [2]byte
	FaultTick   uint32
}

// IsAvatar reports whether the entity is a player's own character.
func (h *Head) IsAvatar() bool { return h.Owner == h.ID }

// Meta is what travels with an entity for the sake of replication and handoffs.
// Game code cannot read it, and it is no part of the world hash.
type Meta struct {
	Motion Motion
	// FieldsChanged is the last tick on which a replicated field changed.
	FieldsChanged Tick
	// Arrived is the tick on which the entity spawned, joined or came out of a teleport.
	Arrived Tick
	// Epoch counts the entity's handoffs. Only the region that holds the highest may write it.
	Epoch uint64
}

// Changed returns the last tick on which there was something new to tell a client.
func (t *Meta) Changed() Tick { return max(t.Motion.Tick, t.FieldsChanged) }

// Scratch is what a region notes about an entity during one tick. It is zero between ticks.
type Scratch struct {
	// Outputs and Draws count what the entity has sent and how much randomness it has used.
	Outputs, Draws uint32
	// Its inputs are those from FirstInput up to EndInput.
	FirstInput, EndInput int32
	// Fate is why the entity leaves the region at the end of the tick, if it does.
	Fate    Reason
	Faulted bool
	// Checked is set once the draft's numbers have been checked. Changed then tells whether its state has.
	Checked, Changed bool
	_                [4]byte
}

const (
	headSize     = int(unsafe.Sizeof(Head{}))
	rowHeadAt    = int(unsafe.Sizeof(Meta{}))
	rowStateAt   = rowHeadAt + headSize
	draftHeadAt  = int(unsafe.Sizeof(Scratch{}))
	draftStateAt = draftHeadAt + headSize
	strideSize   = int(unsafe.Sizeof(stride{}))
)

// Row is a published entity, whole: its Meta, its Head, the game's state, the tick on which
// each replicated field last changed, and its recent moves. Copying the bytes copies the entity.
type Row []byte

// Draft is the copy of an entity that its owner writes during a tick.
type Draft []byte

// Meta returns the row's Meta.
func (r Row) Meta() *Meta { return As[Meta](r) }

// Head returns the row's Head.
func (r Row) Head() *Head { return As[Head](r[rowHeadAt:]) }

// Fixed returns the part that is the same for every kind: the Meta and the Head.
func (r Row) Fixed() []byte { return r[:rowStateAt] }

// State returns the game's state, and the bytes that follow it.
func (r Row) State() []byte { return r[rowStateAt:] }

// Scratch returns the draft's Scratch.
func (d Draft) Scratch() *Scratch { return As[Scratch](d) }

// Head returns the draft's Head.
func (d Draft) Head() *Head { return As[Head](d[draftHeadAt:]) }

// State returns the game's state, and the padding that follows it.
func (d Draft) State() []byte { return d[draftStateAt:] }

// Revert makes the draft equal to row, and keeps its Scratch.
func (d Draft) Revert(row Row) { copy(d[draftHeadAt:], row[rowHeadAt:]) }

// NewRow returns a zeroed entity of this kind.
func (k *Kind) NewRow(id, owner ID, body geom.Body) Row {
	row := make(Row, k.RowSize)
	*row.Head() = Head{ID: id, Owner: owner, Body: body, Kind: k.Index}
	return row
}

// Stamp returns the tick on which replicated field i last changed.
func (k *Kind) Stamp(row Row, i int) *Tick { return As[Tick](row[k.stampsAt+8*i:]) }

func (k *Kind) stride(row Row, tick Tick) *stride {
	return As[stride](row[k.historyAt+int(tick&k.historyMask)*strideSize:])
}

// KindOf returns the kind of a row.
func (r *Rules) KindOf(row Row) *Kind { return r.Kinds[row.Head().Kind] }

// As returns the plain data at the start of mem, which must be aligned for T.
func As[T any](mem []byte) *T {
	var zero T
	if unsafe.Sizeof(zero) == 0 {
		return new(T)
	}
	_ = mem[unsafe.Sizeof(zero)-1]
	return (*T)(unsafe.Pointer(unsafe.SliceData(mem)))
}

// BytesOf returns the memory of plain data.
func BytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// Load returns a copy of the plain data at the start of mem, which need not be aligned.
func Load[T any](mem []byte) T {
	var v T
	copy(BytesOf(&v), mem)
	return v
}
