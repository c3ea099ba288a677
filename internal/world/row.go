package world

import (
	"bytes"
	"reflect"
	"unsafe"

	"github.com/worldmesh/worldmesh/region/geom"
)

// This file holds every cast between bytes and values. They are sound because rows and drafts start on
// 8-byte boundaries, each cast is bounds-checked, and the bytes of a row never hold a pointer. Those of
// a draft can hold strings, so NewDrafts allocates them with their types.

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
	Team        Team
	FaultTick   uint32
	// Sleep is zero in a draft, until game code asks for it. Kind.Hash needs it to come last.
	Sleep Sleep
}

// Same reports whether two heads are equal bit for bit, as the world hash sees them.
func (h *Head) Same(other *Head) bool {
	return *(*[headSize]byte)(unsafe.Pointer(h)) == *(*[headSize]byte)(unsafe.Pointer(other))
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
	trend trend
}

// Changed returns the last tick on which there was something new to tell a client.
func (t *Meta) Changed() Tick { return max(t.Motion.Tick, t.FieldsChanged) }

// Scratch is what a region notes about an entity during one tick. Between ticks only Asleep can be set.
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
	// Asleep is set for an entity that is committed on this tick and runs no code.
	Asleep bool
	// LastEdit is one more than the index of the last component that it has edited, or zero.
	LastEdit int32
}

const (
	headSize     = int(unsafe.Sizeof(Head{}))
	sleepAt      = int(unsafe.Offsetof(Head{}.Sleep))
	rowHeadAt    = int(unsafe.Sizeof(Meta{}))
	rowStateAt   = rowHeadAt + headSize
	draftHeadAt  = (int(unsafe.Sizeof(Scratch{})) + 7) &^ 7
	draftStateAt = draftHeadAt + headSize
	strideSize   = int(unsafe.Sizeof(stride{}))
	stringSize   = int(unsafe.Sizeof(""))
)

// Row is a published entity. Its bytes are its Meta, its Head, the game's state, the tick on which each
// replicated field last changed, and its recent moves. A Row refers to those bytes as a slice does. The
// zero Row is no entity.
type Row struct {
	mem []byte
	// Extra is nil for a kind without strings, large fields and components.
	Extra *Extra
}

// RowAt returns the row that lies in mem.
func RowAt(mem []byte, extra *Extra) Row { return Row{mem, extra} }

// IsZero reports whether the row is no entity.
func (r Row) IsZero() bool { return r.mem == nil }

// Bytes returns the row's own memory. It is no whole entity without the Extra.
func (r Row) Bytes() []byte { return r.mem }

// Clone returns a copy of the row.
func (r Row) Clone() Row { return Row{bytes.Clone(r.mem), r.Extra} }

// Meta returns the row's Meta.
func (r Row) Meta() *Meta { return as[Meta](r.mem) }

// Head returns the row's Head.
func (r Row) Head() *Head { return as[Head](r.mem[rowHeadAt:]) }

// Fixed returns the part that is the same for every kind: the Meta and the Head.
func (r Row) Fixed() []byte { return r.mem[:rowStateAt] }

// state returns the game's state without its strings, and the bytes that follow it.
func (r Row) state() []byte { return r.mem[rowStateAt:] }

func (r Row) strings() []string {
	if r.Extra == nil {
		return nil
	}
	return r.Extra.Strings
}

// StateOf returns a copy of an entity's state, which must be a T.
func StateOf[T any](k *Kind, row Row) (state T) {
	copy(bytesOf(&state), row.state())
	for i, at := range k.stringsAt {
		*(*string)(unsafe.Add(unsafe.Pointer(&state), at)) = row.Extra.Strings[i]
	}
	return state
}

// NewRow returns a zeroed entity of this kind.
func (k *Kind) NewRow(id, owner ID, body geom.Body) Row {
	row := Row{make([]byte, k.RowSize), k.empty}
	*row.Head() = Head{ID: id, Owner: owner, Body: body, Kind: k.Index}
	return row
}

// Stamp returns the tick on which replicated field i last changed.
func (k *Kind) Stamp(row Row, i int) *Tick { return as[Tick](row.mem[k.stampsAt+8*i:]) }

func (k *Kind) stride(row Row, tick Tick) *stride {
	return as[stride](row.mem[k.historyAt+int(tick&k.historyMask)*strideSize:])
}

// KindOf returns the kind of a row.
func (r *Rules) KindOf(row Row) *Kind { return r.Kinds[row.Head().Kind] }

// Draft is the copy of an entity that its owner writes during a tick: a Scratch, a Head, the game's
// state, and the row's strings. Only Kind.Revert and game code may write its state.
type Draft []byte

// NewDrafts returns the memory of n drafts.
func (k *Kind) NewDrafts(n int) []byte {
	if len(k.stringsAt) == 0 {
		return make([]byte, n*k.DraftSize)
	}
	draft := reflect.StructOf([]reflect.StructField{
		{Name: "Fixed", Type: reflect.TypeFor[[draftStateAt]byte]()},
		{Name: "State", Type: k.GoType},
		{Name: "Committed", Type: reflect.ArrayOf(len(k.stringsAt), reflect.TypeFor[string]())},
	})
	return unsafe.Slice((*byte)(reflect.MakeSlice(reflect.SliceOf(draft), n, n).UnsafePointer()), n*k.DraftSize)
}

// Scratch returns the draft's Scratch.
func (d Draft) Scratch() *Scratch { return as[Scratch](d) }

// Head returns the draft's Head.
func (d Draft) Head() *Head { return as[Head](d[draftHeadAt:]) }

func (d Draft) state() []byte { return d[draftStateAt:] }

func (d Draft) stringAt(offset int) *string { return as[string](d[offset:]) }

// DraftState returns a draft's state, which must be a T.
func DraftState[T any](d Draft) *T { return as[T](d.state()) }

// as returns the value at the start of mem, which must be aligned for T.
func as[T any](mem []byte) *T {
	var zero T
	if unsafe.Sizeof(zero) == 0 {
		return new(T)
	}
	_ = mem[unsafe.Sizeof(zero)-1]
	return (*T)(unsafe.Pointer(unsafe.SliceData(mem)))
}

func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }
