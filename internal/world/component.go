package world

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// Component describes a part of an entity that lies outside its row. It is immutable once the game
// is compiled.
type Component struct {
	// Index is its place in Kind.Components. Name is empty for Kind.Large.
	Index int
	Name  string
	// Type is a struct, and Sent has those of its fields that clients get.
	Type, Sent *schema.Type
	// Public is set if it has a field for everyone, and Readable if other entities may read it without one.
	Public, Readable bool
	// ForTeam is set if it has a field for the entity's team.
	ForTeam bool

	// Handle is the game's *region.Component. Pack and Unpack convert from and to a pointer at its struct.
	Handle any
	Pack   func(b []byte, value any) []byte
	Unpack func(data []byte) any

	zero *Blob
}

func newComponent(index int, name string, t *schema.Type) *Component {
	c := &Component{Index: index, Name: name, Type: t, Sent: t.Select(isSent), zero: &Blob{Data: t.Zero()}}
	c.Public = slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return f.Audience == schema.Everyone })
	c.ForTeam = slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return f.Audience == schema.Team })
	return c
}

// ghosted reports whether a region that has only a ghost of an entity may need the component: for
// game code, for viewers, or for an owner who stands there.
func (c *Component) ghosted(head *Head) bool {
	return c.Public || c.Readable || c.ForTeam || len(c.Sent.Fields) > 0 && head.Owner != 0 && !head.IsAvatar()
}

// Blob is one version of a component's value. It is immutable, so rows, regions and goroutines share it.
type Blob struct {
	// Data is the packed value. Hash is its hash, or zero for the zero value.
	Data []byte
	Hash uint64
	// Changed is the last tick on which a field that clients get changed. Edits are the latest of those
	// changes, oldest first, and bring up to date any client that has the value as of Since or later.
	Changed, Since Tick
	Edits          []Edit

	// value is the Go value that readers share, once one has asked for it.
	value atomic.Value
}

// Edit is the change of one field on one tick.
type Edit struct {
	Tick Tick
	// Field is an index into Component.Sent, and Diff is from that field's AppendDiff.
	Field int
	Diff  []byte
}

// keptEditTicks covers the ticks between two snapshots under overload, and between two far reports.
const keptEditTicks = 16

// NewBlob returns a first version, which keeps a copy of data.
func (c *Component) NewBlob(data []byte) *Blob {
	if bytes.Equal(data, c.zero.Data) {
		return c.zero
	}
	return c.newBlob(bytes.Clone(data))
}

func (c *Component) newBlob(data []byte) *Blob {
	if bytes.Equal(data, c.zero.Data) {
		return &Blob{Data: c.zero.Data}
	}
	return &Blob{Data: data, Hash: xxhash.Sum64(data)}
}

// next returns the version that follows old on tick, and keeps data.
func (c *Component) next(old *Blob, data []byte, tick Tick) *Blob {
	next := c.newBlob(data)
	next.Changed, next.Since, next.Edits = old.Changed, old.Since, slices.Clone(old.Edits)
	before, sent := old.Data, 0
	for f, now := range c.Type.FieldValues(data) {
		var was []byte
		if was, before = f.Cut(before); !isSent(f) {
			continue
		}
		if !f.Same(was, now) {
			next.Changed, next.Edits = tick, append(next.Edits, Edit{tick, sent, f.AppendDiff(nil, was, now)})
		}
		sent++
	}
	next.forgetEdits(tick)
	return next
}

// forgetEdits drops the oldest edits until the rest are recent, and no larger than the value itself.
func (b *Blob) forgetEdits(tick Tick) {
	const slack = 256 // or a small value would never be sent as a difference
	size := 0
	for _, e := range b.Edits {
		size += len(e.Diff)
	}
	for len(b.Edits) > 0 && (b.Edits[0].Tick <= b.Since || b.Edits[0].Tick+keptEditTicks < tick || size > len(b.Data)+slack) {
		b.Since, size, b.Edits = b.Edits[0].Tick, size-len(b.Edits[0].Diff), b.Edits[1:]
	}
}

// View returns a pointer at the value of a blob, which all readers share and none may write through.
func (c *Component) View(b *Blob) any {
	if value := b.value.Load(); value != nil {
		return value
	}
	b.value.CompareAndSwap(nil, c.Unpack(b.Data))
	return b.value.Load()
}

// RepairView reports whether a reader has written through the view of a blob, and undoes that.
func (c *Component) RepairView(b *Blob, scratch *[]byte) bool {
	if *scratch = c.Pack((*scratch)[:0], c.View(b)); bytes.Equal(*scratch, b.Data) {
		return false
	}
	b.value.Store(c.Unpack(b.Data))
	return true
}
