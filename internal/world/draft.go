package world

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// Buffers is the memory for comparing a draft with its row. One goroutine at a time may use it.
type Buffers struct {
	old, now []byte
	strings  []string
}

// Revert makes a draft equal to its row, but awake, and keeps its Scratch.
func (k *Kind) Revert(draft Draft, row Row) {
	*draft.Head() = *row.Head()
	draft.Head().Sleep = 0
	k.copyPlain(draft.state(), row.state())
	k.revertStrings(draft, row)
}

func (k *Kind) revertStrings(draft Draft, row Row) {
	for i, s := range row.strings() {
		*draft.stringAt(draftStateAt + k.stringsAt[i]), *k.committed(draft, i) = s, s
	}
}

func (k *Kind) copyPlain(to, from []byte) {
	for _, s := range k.plain {
		copy(to[s.start:s.end], from[s.start:s.end])
	}
}

// committed returns the draft's copy of the row's ith string. Comparing with that reads no other
// memory as long as game code has left the string alone.
func (k *Kind) committed(draft Draft, i int) *string {
	return draft.stringAt(k.committedAt + i*stringSize)
}

// Differs reports whether game code has changed a draft's state.
func (k *Kind) Differs(draft Draft, row Row) bool {
	now, old := draft.state(), row.state()
	for _, s := range k.plain {
		if !bytes.Equal(now[s.start:s.end], old[s.start:s.end]) {
			return true
		}
	}
	return len(k.stringsAt) > 0 && k.stringsDiffer(draft)
}

func (k *Kind) stringsDiffer(draft Draft) bool {
	for i, at := range k.stringsAt {
		if *draft.stringAt(draftStateAt + at) != *k.committed(draft, i) {
			return true
		}
	}
	return false
}

// comparison finds the fields in which a draft differs from its row.
type comparison struct {
	*Buffers
	row        Row
	state      []byte
	newStrings bool
}

func (k *Kind) compare(draft Draft, row Row, buffers *Buffers) comparison {
	buffers.strings = buffers.strings[:0]
	for _, at := range k.stringsAt {
		buffers.strings = append(buffers.strings, *draft.stringAt(draftStateAt + at))
	}
	return comparison{buffers, row, draft.state(), k.stringsDiffer(draft)}
}

// field returns a field's packed values in the row and in the draft, or nil if they are the same.
func (c *comparison) field(f *schema.Field) (old, now []byte) {
	mem := f.In(c.state)
	if f.Base == schema.String && !c.newStrings || !f.Variable() && bytes.Equal(mem, f.In(c.row.state())) {
		return nil, nil
	}
	if old, now = c.row.Field(f, &c.old), f.Packed(&c.now, mem, f.Strings(c.strings)); bytes.Equal(old, now) {
		return nil, nil
	}
	return old, now
}

// CheckDraft reports the first changed field of a draft that fails Check.
func (k *Kind) CheckDraft(draft Draft, row Row, buffers *Buffers) error {
	c := k.compare(draft, row, buffers)
	for i := range k.State.Fields {
		f := &k.State.Fields[i]
		if !f.CanBeInvalid() {
			continue
		}
		if _, now := c.field(f); now != nil {
			if err := f.Check(now); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
	}
	return nil
}

// Commit copies a draft's state to its row, and notes what clients must be told. It may replace row.Extra.
func (k *Kind) Commit(draft Draft, row *Row, tick Tick, buffers *Buffers) {
	c, large := k.compare(draft, *row, buffers), false
	for i := range k.Replicated.Fields {
		f := &k.Replicated.Fields[i]
		if old, now := c.field(f); now != nil && !f.Same(old, now) {
			*k.Stamp(*row, i), row.Meta().FieldsChanged = tick, tick
		}
	}
	for i := 0; k.Large != nil && !large && i < len(k.Large.Type.Fields); i++ {
		_, now := c.field(&k.Large.Type.Fields[i])
		large = now != nil
	}

	k.copyPlain(row.state(), draft.state())
	if c.newStrings {
		row.Extra = &Extra{slices.Clone(row.Extra.Strings), row.Extra.Blobs}
		for i, s := range c.strings {
			if s != row.Extra.Strings[i] {
				row.Extra.Strings[i] = strings.Clone(s) // it may be a few bytes of a large message
			}
		}
		k.revertStrings(draft, *row)
	}
	if large {
		k.Large.Commit(row, k.packLarge(nil, *row), tick)
	}
}

// Commit gives a row the component's next value, and notes whether clients must be told. It keeps
// data, and replaces row.Extra.
func (c *Component) Commit(row *Row, data []byte, tick Tick) {
	next := c.next(row.Blob(c), data, tick)
	if row.Extra = row.Extra.With(c, next); next.Changed == tick {
		row.Meta().FieldsChanged = tick
	}
}
