package world

import (
	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// Whatever stores, loads or shows an entity does so through its packed value of type Kind.Whole.

// PackState appends an entity's state, which Pack begins with.
func (k *Kind) PackState(b []byte, row Row) []byte {
	return k.State.PackRow(b, row.state(), row.strings())
}

// Pack appends an entity's state and components.
func (k *Kind) Pack(b []byte, row Row) []byte {
	b = k.PackState(b, row)
	for _, c := range k.Declared {
		b = append(b, row.Blob(c).Data...)
	}
	return b
}

// PackSaved appends the part of an entity that is of type Kind.Saved.
func (k *Kind) PackSaved(b []byte, row Row) []byte {
	return k.Saved.AppendFrom(b, k.Whole, k.Pack(nil, row))
}

// Unpack is the inverse of Pack. It sets all of a row's state and components, and keeps none of data,
// which must pass Whole.Check.
func (k *Kind) Unpack(row *Row, data []byte) {
	strings, rest := k.State.UnpackRow(data, row.state())
	if k.empty == nil {
		return
	}
	row.Extra = &Extra{strings, make([]*Blob, len(k.Components))}
	if k.Large != nil {
		row.Extra.Blobs[0] = k.Large.NewBlob(k.packLarge(nil, *row))
	}
	for _, c := range k.Declared {
		var value []byte
		value, rest = c.Type.Cut(rest)
		row.Extra.Blobs[c.Index] = c.NewBlob(value)
	}
}

// UnpackSaved is the inverse of PackSaved. Whatever is not saved becomes zero.
func (k *Kind) UnpackSaved(row *Row, data []byte) {
	k.Unpack(row, k.Whole.AppendFrom(nil, k.Saved, data))
}

func (k *Kind) packLarge(b []byte, row Row) []byte {
	for i := range k.Large.Type.Fields {
		f := &k.Large.Type.Fields[i]
		b = f.PackRow(b, f.In(row.state()), f.Strings(row.strings()))
	}
	return b
}

// Field returns the packed value of a field of Kind.State, in the memory of the row or of scratch.
func (r Row) Field(f *schema.Field, scratch *[]byte) []byte {
	if !f.Variable() {
		return f.Packed(scratch, f.In(r.state()), nil)
	}
	return f.Packed(scratch, f.In(r.state()), f.Strings(r.Extra.Strings))
}

// Fields returns an entity's state and components by name, as schema.Type.Value does.
func (k *Kind) Fields(row Row, epoch Tick) map[string]any {
	fields, _ := k.Whole.Value(k.Pack(nil, row), epoch).(map[string]any)
	return fields
}

// SetState gives a new row a state of the kind's Go type, unless that fails Check. Its components are zero.
func SetState[T any](k *Kind, row *Row, state *T, scratch *[]byte) error {
	*scratch = schema.Pack(k.State, (*scratch)[:0], state)
	if err := k.State.Check(*scratch); err != nil {
		return err
	}
	for _, c := range k.Declared {
		*scratch = append(*scratch, c.zero.Data...)
	}
	k.Unpack(row, *scratch)
	return nil
}

// StartTimers turns a new row's timers from the ticks that they have left into ticks after now.
func (k *Kind) StartTimers(row *Row, now Tick) {
	if k.hasTimers {
		data := k.Pack(nil, *row)
		k.Whole.StartTimers(data, now)
		k.Unpack(row, data)
	}
}

// Hash covers all of an entity that can affect the game. A component counts with the hash that it has cached.
func (k *Kind) Hash(row Row, scratch *[]byte) uint64 {
	head := bytesOf(row.Head())
	if !row.Head().Sleep.Asleep() {
		head = head[:sleepAt]
	}
	b := k.State.PackRow(append((*scratch)[:0], head...), row.state(), row.strings())
	for _, c := range k.Declared {
		b = codec.AppendU64(b, row.Blob(c).Hash)
	}
	b = append(b, k.History(row)...)
	*scratch = b
	return xxhash.Sum64(b)
}
