package world

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/ident"
)

// Extra is what an entity has outside the bytes of its row. It is immutable, so a copy of a row
// shares it, and a change makes a new one.
//
// A ghost brings only a patch: an Extra in which whatever is nil has not changed. See Ghost and Merge.
type Extra struct {
	// Strings are those of the state, in order. Their places in the row are zero.
	Strings []string
	// Blobs has the value of each of the kind's Components.
	Blobs []*Blob
}

// Blob returns the value of one of the entity's components. A ghost has the zero value of those that
// are not ghosted.
func (r Row) Blob(c *Component) *Blob { return r.Extra.Blobs[c.Index] }

// With returns the Extra with another value of one component.
func (x *Extra) With(c *Component, blob *Blob) *Extra {
	next := &Extra{x.Strings, slices.Clone(x.Blobs)}
	next.Blobs[c.Index] = blob
	return next
}

// Ghost returns the row as it goes to a region that has the Extra had of it, or nil if that has no
// ghost yet. Its Extra is a patch with only what others may read, and nil if nothing of that is new.
func (k *Kind) Ghost(row Row, had *Extra) Row {
	if row.Extra == had {
		return Row{mem: row.mem}
	}
	head := row.Head()
	return Row{row.mem, k.patch(row.Extra, had, func(c *Component) bool { return c.ghosted(head) })}
}

// patch returns what x has that differs from base, of the components that wanted accepts.
func (k *Kind) patch(x, base *Extra, wanted func(*Component) bool) *Extra {
	if base == nil {
		base = k.empty
	}
	var patch Extra
	if x.Strings != nil && !slices.Equal(x.Strings, base.Strings) {
		patch.Strings = x.Strings
	}
	for i, blob := range x.Blobs {
		if blob != nil && blob != base.Blobs[i] && wanted(k.Components[i]) {
			if patch.Blobs == nil {
				patch.Blobs = make([]*Blob, len(x.Blobs))
			}
			patch.Blobs[i] = blob
		}
	}
	if patch.Strings == nil && patch.Blobs == nil {
		return nil
	}
	return &Extra{patch.Strings, patch.Blobs}
}

// Merge returns base with a patch applied. A nil base holds nothing, and a whole Extra is a patch too.
func (k *Kind) Merge(base, patch *Extra) *Extra {
	if base == nil {
		base = k.empty
	}
	switch {
	case patch == nil:
		return base
	case len(patch.Strings) == len(base.Strings) && len(patch.Blobs) == len(base.Blobs) && !slices.Contains(patch.Blobs, nil):
		return patch
	}
	merged := &Extra{base.Strings, slices.Clone(base.Blobs)}
	if patch.Strings != nil {
		merged.Strings = patch.Strings
	}
	for i, blob := range patch.Blobs {
		if blob != nil {
			merged.Blobs[i] = blob
		}
	}
	return merged
}

// GhostOf returns the row as a region has it that does not own it. Its Extra is whole, and no patch.
func (k *Kind) GhostOf(row Row) Row { return Row{row.mem, k.Merge(nil, k.Ghost(row, nil).Extra)} }

// GhostHash is equal for an entity and a true ghost of it. Unlike Kind.Hash it covers the Meta.
func (k *Kind) GhostHash(row Row) uint64 {
	sum := xxhash.Sum64(row.mem)
	for _, s := range row.strings() {
		sum = ident.Mix(sum, xxhash.Sum64String(s), 0, 0)
	}
	for _, c := range k.Components {
		if blob := row.Blob(c); c.ghosted(row.Head()) {
			sum = ident.Mix(sum, blob.Hash, uint64(blob.Changed), 0)
		}
	}
	return sum
}
