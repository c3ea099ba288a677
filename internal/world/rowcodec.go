package world

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// A row goes to another node as it lies in memory, followed by its Extra, so both ends must run the same
// game. Every such row is written, read and checked here. What is stored must outlive the build, so it
// goes through Kind.Pack.

// Rows is a list of copies of rows, which lie back to back. The zero value is empty.
type Rows struct {
	mem []byte
	// extras has one for each row of a kind that has any.
	extras []*Extra
	count  int
}

// Add appends a copy of a row.
func (l *Rows) Add(kind *Kind, row Row) {
	if l.mem, l.count = append(l.mem, row.mem...), l.count+1; kind.empty != nil {
		l.extras = append(l.extras, row.Extra)
	}
}

// Len returns how many rows there are.
func (l *Rows) Len() int { return l.count }

// Bytes returns the rows' own memory, without their Extras.
func (l *Rows) Bytes() []byte { return l.mem }

// Reset empties the list and keeps its memory.
func (l *Rows) Reset() {
	clear(l.extras)
	*l = Rows{mem: l.mem[:0], extras: l.extras[:0]}
}

// Clone returns a list that has its own memory.
func (l *Rows) Clone() Rows {
	return Rows{bytes.Clone(l.mem), append([]*Extra(nil), l.extras...), l.count}
}

// All yields the rows, in the list's memory.
func (l *Rows) All(rules *Rules) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for mem, extras := l.mem, l.extras; len(mem) > 0; {
			kind := rules.KindOf(Row{mem: mem})
			row := Row{mem: mem[:kind.RowSize:kind.RowSize]}
			if mem = mem[kind.RowSize:]; kind.empty != nil {
				row.Extra, extras = extras[0], extras[1:]
			}
			if !yield(row) {
				return
			}
		}
	}
}

// AppendRows appends rows or ghosts for another node.
func (r *Rules) AppendRows(b []byte, rows *Rows) []byte {
	b = codec.AppendBytes(b, rows.mem)
	if len(rows.extras) > 0 {
		for row := range rows.All(r) {
			b = r.KindOf(row).appendExtra(b, row.Extra)
		}
	}
	return b
}

// AppendRow appends one row for another node. It may be the zero Row.
func (r *Rules) AppendRow(b []byte, row Row) []byte {
	if b = codec.AppendBytes(b, row.mem); row.IsZero() {
		return b
	}
	return r.KindOf(row).appendExtra(b, row.Extra)
}

// ReadGhosts reads what AppendRows wrote, and leaves each Extra a patch. It shares no memory with the reader.
func (r *Rules) ReadGhosts(from *codec.Reader) Rows {
	rows := Rows{mem: bytes.Clone(from.Bytes())} // which also puts them on an 8-byte boundary
	for mem := rows.mem; len(mem) > 0 && from.Err() == nil; rows.count++ {
		row := Row{mem: mem}
		if len(mem) < rowStateAt || int(row.Head().Kind) >= len(r.Kinds) || len(mem) < r.KindOf(row).RowSize {
			from.Fail(errors.New("an entity is cut short or of an unknown kind"))
			break
		}
		kind := r.KindOf(row)
		if mem = mem[kind.RowSize:]; kind.empty != nil {
			rows.extras = append(rows.extras, kind.readExtra(from, row))
		}
	}
	if from.Err() != nil {
		return Rows{}
	}
	return rows
}

// ReadRows is ReadGhosts for rows that were written whole.
func (r *Rules) ReadRows(from *codec.Reader) Rows {
	rows, i := r.ReadGhosts(from), 0
	for row := range rows.All(r) {
		if kind := r.KindOf(row); kind.empty != nil {
			rows.extras[i], i = kind.Merge(nil, row.Extra), i+1
		}
	}
	return rows
}

// ReadOptionalRow reads what AppendRow wrote.
func (r *Rules) ReadOptionalRow(from *codec.Reader) (row Row) {
	rows := r.ReadRows(from)
	if rows.count > 1 {
		from.Fail(errors.New("there are several entities in the place of one"))
		return row
	}
	for row = range rows.All(r) {
		break
	}
	return row
}

// ReadRow reads exactly one row. It returns the zero Row only if the reader has failed.
func (r *Rules) ReadRow(from *codec.Reader) Row {
	row := r.ReadOptionalRow(from)
	if row.IsZero() {
		from.Fail(errors.New("an entity is missing"))
	}
	return row
}

// An Extra is written as its parts, each after a tag, and then endTag. A blob's tag is firstBlobTag
// plus its index.
const endTag, stringsTag, firstBlobTag = 0, 1, 2

func (k *Kind) appendExtra(b []byte, x *Extra) []byte {
	if k.empty == nil {
		return b
	}
	if x == nil {
		return append(b, endTag)
	}
	if len(x.Strings) > 0 {
		b = append(b, stringsTag)
		for _, s := range x.Strings {
			b = codec.AppendBytes(b, s)
		}
	}
	for i, blob := range x.Blobs {
		if blob == nil || blob == k.Components[i].zero {
			continue
		}
		b = append(binary.AppendUvarint(b, uint64(firstBlobTag+i)), blob.Data...)
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(blob.Changed)), uint64(blob.Since))
		b = codec.AppendList(b, blob.Edits, func(b []byte, e *Edit) []byte {
			return codec.AppendBytes(binary.AppendUvarint(binary.AppendUvarint(b, uint64(e.Tick)), uint64(e.Field)), e.Diff)
		})
	}
	return append(b, endTag)
}

func (k *Kind) readExtra(r *codec.Reader, row Row) (x *Extra) {
	for _, at := range k.stringsAt { // or they would be taken for a pointer
		clear(row.state()[at : at+stringSize])
	}
	for tag := r.Uvarint(); tag != endTag; tag = r.Uvarint() {
		if x == nil {
			x = &Extra{Blobs: make([]*Blob, len(k.Components))}
		}
		switch {
		case tag == stringsTag:
			x.Strings = make([]string, len(k.stringsAt))
			for i := range x.Strings {
				x.Strings[i] = string(r.Bytes())
			}
		case tag-firstBlobTag < uint64(len(x.Blobs)):
			x.Blobs[tag-firstBlobTag] = k.Components[tag-firstBlobTag].readBlob(r)
		default:
			r.Fail(errors.New("an entity has an unknown component"))
		}
	}
	return x
}

func (c *Component) readBlob(r *codec.Reader) *Blob {
	blob := c.newBlob(bytes.Clone(c.Type.ReadPacked(r)))
	blob.Changed, blob.Since = Tick(r.Uvarint()), Tick(r.Uvarint())
	blob.Edits = codec.ReadList(r, func(r *codec.Reader) Edit {
		tick, field := Tick(r.Uvarint()), r.Uvarint()
		if field >= uint64(len(c.Sent.Fields)) {
			r.Fail(errors.New("a component has a change of an unknown field"))
		}
		return Edit{tick, int(field), bytes.Clone(r.Bytes())}
	})
	return blob
}
