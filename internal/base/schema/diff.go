package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// A difference is in wire form, and turns one value into another. docs/protocol.md has its bytes.

const opBits = 2

var errDiff = errors.New("a difference does not fit the value that it is for")

// AppendDiff appends the difference from old to now.
func (t *Type) AppendDiff(b, old, now []byte) []byte {
	switch t.Base {
	case Struct:
		for i := range t.Fields {
			f := &t.Fields[i]
			if was, is := old, now; !f.cutSame(&old, &now) {
				b = f.AppendDiff(binary.AppendUvarint(b, uint64(i+1)), was, is)
			}
		}
		return append(b, 0)
	case Array, Slice, Map:
		for c := range t.Changes(old, now) {
			b = t.appendChange(b, c)
		}
		return append(b, 0)
	case Optional:
		switch {
		case now[0] == 0:
			return append(b, byte(Removed))
		case old[0] == 0:
			return t.Elem.AppendWire(append(b, byte(Inserted)), now[1:])
		}
		return t.Elem.AppendDiff(append(b, byte(Changed)), old[1:], now[1:])
	case Bytes:
		return appendSplice(b, t.Bytes(old), t.Bytes(now))
	default:
		return t.AppendWire(b, now)
	}
}

func (t *Type) appendChange(b []byte, c Change) []byte {
	if t.Base == Map {
		b = t.Key.AppendWire(append(b, byte(c.Op)), c.Key)
	} else {
		b = binary.AppendUvarint(b, uint64(c.Index)<<opBits|uint64(c.Op))
	}
	switch c.Op {
	case Changed:
		b = t.Elem.AppendDiff(b, c.Old, c.New)
	case Inserted:
		b = t.Elem.AppendWire(b, c.New)
	case Removed:
	}
	return b
}

// appendSplice appends how many bytes stay at the start, how many go after those, and what replaces them.
func appendSplice(b, old, now []byte) []byte {
	start := 0
	for start < min(len(old), len(now)) && old[start] == now[start] {
		start++
	}
	for old, now = old[start:], now[start:]; len(old) > 0 && len(now) > 0 && old[len(old)-1] == now[len(now)-1]; {
		old, now = old[:len(old)-1], now[:len(now)-1]
	}
	return codec.AppendBytes(binary.AppendUvarint(binary.AppendUvarint(b, uint64(start)), uint64(len(old))), now)
}

// ReadDiff reads a difference, and appends what it makes of old, which must not lie in b. It fails as
// ReadWire does.
func (t *Type) ReadDiff(r *codec.Reader, b, old []byte, limit int) []byte {
	packed, err := t.readDiff(r, b, old, len(b)+limit)
	if err == nil && len(packed) > len(b)+limit {
		err = errTooLarge
	}
	return t.orZero(r, b, packed, err)
}

func (t *Type) readDiff(r *codec.Reader, b, old []byte, end int) ([]byte, error) {
	switch t.Base {
	case Struct:
		return t.readFieldDiffs(r, b, old, end)
	case Array, Slice, Map:
		return t.readChanges(r, b, old, end)
	case Optional:
		switch op := Op(r.U8()); {
		case op == Removed:
			return append(b, 0), nil
		case op == Inserted:
			return t.Elem.readWire(r, append(b, 1), end)
		case op == Changed && old[0] != 0:
			return t.Elem.readDiff(r, append(b, 1), old[1:], end)
		}
		return b, errDiff
	case Bytes:
		content, start, gone, added := t.Bytes(old), r.Uvarint(), r.Uvarint(), r.Bytes()
		if start > uint64(len(content)) || gone > uint64(len(content))-start {
			return b, errDiff
		}
		return t.appendText(b, slices.Concat(content[:start], added, content[start+gone:]))
	default:
		return t.readWire(r, b, end)
	}
}

func (t *Type) readFieldDiffs(r *codec.Reader, b, old []byte, end int) (_ []byte, err error) {
	next := r.Uvarint()
	for i := range t.Fields {
		var value []byte
		if value, old = t.Fields[i].Cut(old); next != uint64(i+1) {
			b = append(b, value...)
			continue
		}
		if b, err = t.Fields[i].readDiff(r, b, value, end); err != nil {
			return b, fmt.Errorf("field %s: %w", t.Fields[i].Name, err)
		}
		next = r.Uvarint()
	}
	if next != 0 {
		return b, errDiff
	}
	return b, r.Err()
}

// readChanges copies the items that stay, and makes each change as it comes to it.
func (t *Type) readChanges(r *codec.Reader, b, old []byte, end int) (_ []byte, err error) {
	items, start, count, last := t.index(old), len(b), 0, len(b)
	keep := func() {
		b, last, count = append(b, items.at(0)...), len(b), count+1
		items.first++
	}
	var key []byte
	for code := r.Uvarint(); code != 0; code = r.Uvarint() {
		var found bool
		op := Op(code % (1 << opBits))
		if t.Base == Map {
			if key, err = t.Key.readWire(r, key[:0], end); err != nil {
				return b, err
			}
			for items.len() > 0 && t.Key.compare(items.at(0), key) < 0 {
				keep()
			}
			if found = items.len() > 0 && t.Key.compare(items.at(0), key) == 0; code>>opBits != 0 || found && op == Inserted ||
				count > 0 && t.Key.compare(b[last:], key) >= 0 {
				return b, errDiff
			}
		} else {
			for items.len() > 0 && uint64(count) < code>>opBits {
				keep()
			}
			if found = items.len() > 0; uint64(count) != code>>opBits || t.Base == Array && op != Changed {
				return b, errDiff
			}
		}
		switch at := len(b); {
		case op == Inserted:
			b, err = t.Elem.readWire(r, append(b, key...), end)
			last, count = at, count+1
		case op == Changed && found:
			_, value := t.cutKey(items.at(0))
			b, err = t.Elem.readDiff(r, append(b, key...), value, end)
			last, count, items.first = at, count+1, items.first+1
		case op == Removed && found:
			items.first++
		default:
			err = errDiff
		}
		if err != nil {
			return b, err
		}
	}
	for items.len() > 0 {
		keep()
	}
	if count > t.capacity() {
		return b, t.errCount(uint64(count))
	}
	return slices.Insert(b, start, t.appendCount(nil, count)...), r.Err()
}
