package replication

import (
	"iter"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// This file encodes values blocks. Every entry passes isFor, which is what keeps a field to its audience.

func (it subject) isFor(f *schema.Field) bool {
	return f.Audience == schema.Everyone || it.as >= asTeammate && f.Audience == schema.Team || it.as == asOwner && f.Audience == schema.Owner
}

// components yields those of an entity that have a field for this client, by their number on the wire.
func (s *stateWriter) components(it subject) iter.Seq2[int, *world.Component] {
	return func(yield func(int, *world.Component) bool) {
		for number, c := range s.sent[it.row.Head().Kind] {
			if c != nil && (it.as == asOwner || c.Public || it.as == asTeammate && c.ForTeam) && !yield(number, c) {
				return
			}
		}
	}
}

// fields yields the fields of a value that are for this client, by their number on the wire.
func (it subject) fields(c *world.Component, data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		number := 0
		for f, value := range c.Type.FieldValues(data) {
			if it.isFor(f) && !yield(number, value) {
				return
			}
			number += bit(f.Audience != schema.Nobody)
		}
	}
}

// weigh returns about how many bytes an entity's first values take, without encoding them. It is zero
// if there are none.
func (s *stateWriter) weigh(it subject) (size int) {
	for _, c := range s.components(it) {
		if blob := it.row.Blob(c); blob.Hash != 0 {
			size += len(blob.Data)
		}
	}
	return size
}

func (s *stateWriter) hasChanges(it subject) bool {
	if it.row.Meta().FieldsChanged <= it.told {
		return false // without a look at the components, which lie elsewhere in memory
	}
	for _, c := range s.components(it) {
		blob := it.row.Blob(c)
		if blob.Changed > it.told && (blob.Since > it.told ||
			slices.ContainsFunc(blob.Edits, func(e world.Edit) bool { return e.Tick > it.told && it.isFor(&c.Sent.Fields[e.Field]) })) {
			return true
		}
	}
	return false
}

// appendChanges appends a component's edits, or all of it if those do not go back far enough.
func (s *stateWriter) appendChanges(b []byte, it subject, number int, c *world.Component) []byte {
	switch blob := it.row.Blob(c); {
	case blob.Changed <= it.told:
	case blob.Since <= it.told:
		for _, e := range blob.Edits {
			if e.Tick > it.told && it.isFor(&c.Sent.Fields[e.Field]) {
				s.entries = append(protocol.AppendEntryStart(s.entries, e.Field, true), e.Diff...)
			}
		}
	default:
		for n, value := range it.fields(c, blob.Data) {
			s.entries = c.Sent.Fields[n].AppendWire(protocol.AppendEntryStart(s.entries, n, false), value)
		}
	}
	return s.appendBlock(b, it, number)
}

// appendFirst appends a component for a client that has none of it, and so takes it to be zero.
func (s *stateWriter) appendFirst(b []byte, it subject, number int, c *world.Component) []byte {
	for n, value := range it.fields(c, it.row.Blob(c).Data) {
		if f := &c.Sent.Fields[n]; !f.IsZero(value) {
			s.entries = f.AppendWire(protocol.AppendEntryStart(s.entries, n, false), value)
		}
	}
	return s.appendBlock(b, it, number)
}

// writeDifferences updates a client that has the values of the row old, however old that is.
func (s *stateWriter) writeDifferences(it subject, old world.Row) {
	for number, c := range s.components(it) {
		if old.Blob(c) == it.row.Blob(c) {
			continue
		}
		was := maps.Collect(it.fields(c, old.Blob(c).Data))
		for n, value := range it.fields(c, it.row.Blob(c).Data) {
			if f := &c.Sent.Fields[n]; !f.Same(was[n], value) {
				s.entries = f.AppendDiff(protocol.AppendEntryStart(s.entries, n, true), was[n], value)
			}
		}
		s.message = s.appendBlock(s.message, it, number)
		s.split()
	}
}

// appendBlock empties s.entries into a block, if there are any.
func (s *stateWriter) appendBlock(b []byte, it subject, number int) []byte {
	if len(s.entries) > 0 {
		b, s.entries = protocol.AppendBlock(b, int(it.slot), protocol.ValuesBlock, uint8(number), s.entries), s.entries[:0]
	}
	return b
}
