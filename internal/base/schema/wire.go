package schema

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// AppendWire appends a value in the form that clients get.
func (t *Type) AppendWire(b, data []byte) []byte {
	switch t.Base {
	case Bool:
		return append(b, data[0])
	case Int:
		return binary.AppendVarint(b, t.Int(data))
	case Uint, Timer:
		return binary.AppendUvarint(b, t.Uint(data))
	case ID:
		return codec.AppendU64(b, t.Uint(data))
	case Float:
		if t.Step != 0 {
			return binary.AppendVarint(b, t.steps(data))
		}
		if t.Size == 4 {
			return codec.AppendU32(b, uint32(t.Uint(data)))
		}
		return codec.AppendU64(b, t.Uint(data))
	case Text, String, Bytes, Unknown:
		return codec.AppendBytes(b, t.Bytes(data))
	case Struct:
		for i := range t.Fields {
			b, data = t.Fields[i].AppendWire(b, data), t.Fields[i].skip(data)
		}
	case Array, Slice, Map, Optional:
		n := t.used(data, (*Type).IsZero)
		b = binary.AppendUvarint(b, uint64(n))
		for _, data = t.open(data); n > 0; n-- {
			b, data = t.item.AppendWire(b, data), t.item.skip(data)
		}
	}
	return b
}

// ReadWire reads what AppendWire wrote, and appends it packed. A value that the type cannot hold
// fails the reader, and so does one that would pack to more than limit bytes, before it is made.
func (t *Type) ReadWire(r *codec.Reader, b []byte, limit int) []byte {
	packed, err := t.readWire(r, b, len(b)+limit)
	if err == nil && len(packed) > len(b)+limit {
		err = errTooLarge
	}
	return t.orZero(r, b, packed, err)
}

// orZero returns packed, or after a failure b and the zero value, so that b is always well formed.
func (t *Type) orZero(r *codec.Reader, b, packed []byte, err error) []byte {
	if err != nil {
		r.Fail(err)
	}
	if r.Err() != nil {
		return append(b, t.Zero()...)
	}
	return packed
}

var errTooLarge = errors.New("the value is larger than is allowed here")

// readWire keeps b from growing much beyond end.
func (t *Type) readWire(r *codec.Reader, b []byte, end int) (_ []byte, err error) {
	if len(b)+t.least > end {
		return b, errTooLarge
	}
	if t.Base < Struct {
		return t.readLeaf(r, b)
	}
	if t.Base == Struct {
		for i := range t.Fields {
			if f := &t.Fields[i]; f.Base <= Timer { // as most are, and the call costs less
				b, err = f.readLeaf(r, b)
			} else {
				b, err = f.readWire(r, b, end)
			}
			if err != nil {
				return b, fmt.Errorf("field %s: %w", t.Fields[i].Name, err)
			}
		}
		return b, r.Err()
	}
	// The items are read here because b would escape to the heap if a second function recursed.
	n, err := t.readItemCount(r, end-len(b))
	if err != nil {
		return b, err
	}
	b = t.appendCount(b, n)
	for i, last := 0, 0; i < n && t.item.least > 0; i++ {
		start := len(b)
		if b, err = t.item.readWire(r, b, end); err != nil || r.Err() != nil {
			return b, t.errItem(i, cmp.Or(r.Err(), err))
		}
		if t.Base == Map && i > 0 && t.Key.compare(b[last:], b[start:]) >= 0 {
			return b, errKeyOrder
		}
		last = start
	}
	if t.Base == Array {
		b = append(b, make([]byte, (t.Len-n)*t.item.least)...)
	}
	return b, nil
}

func (t *Type) readLeaf(r *codec.Reader, b []byte) ([]byte, error) {
	switch t.Base {
	case Bool:
		if v := r.U8(); v <= 1 {
			return append(b, v), nil
		}
		return b, errBool
	case Int:
		return t.appendInt(b, r.Varint())
	case Uint, Timer:
		return t.appendUint(b, r.Uvarint())
	case ID:
		return t.appendBits(b, r.U64()), nil
	case Float:
		return t.appendFloat(b, t.readFloat(r))
	default:
		return t.appendText(b, r.Bytes())
	}
}

// readItemCount refuses a count whose items cannot be there, or cannot fit in room bytes.
func (t *Type) readItemCount(r *codec.Reader, room int) (int, error) {
	switch n := r.Uvarint(); {
	case n > uint64(t.capacity()):
		return 0, t.errCount(n)
	case t.item.least > 0 && int(n) > r.Len():
		return 0, codec.ErrTruncated
	case int(n)*t.item.least > room:
		return 0, errTooLarge
	default:
		return int(n), r.Err()
	}
}

func (t *Type) readFloat(r *codec.Reader) float64 {
	switch {
	case t.Step != 0:
		return float64(r.Varint()) * t.Step
	case t.Size == 4:
		return float64(math.Float32frombits(r.U32()))
	}
	return r.F64()
}

// MaxWireSize returns the most bytes that AppendWire can add, or any large number if that is larger.
func (t *Type) MaxWireSize() int {
	const lengthPrefix = 3
	size := t.Size
	switch t.Base {
	case Int, Uint, Timer:
		size = (8*t.Size + 6) / 7
	case Float:
		if t.Step != 0 {
			size = binary.MaxVarintLen64
		}
	case Text:
		size = lengthPrefix + t.Size
	case String, Bytes, Unknown:
		size = lengthPrefix + t.Max
	case Array, Slice, Map, Optional:
		size = lengthPrefix + t.capacity()*t.item.MaxWireSize()
	case Struct:
		size = 0
		for i := range t.Fields {
			size += t.Fields[i].MaxWireSize()
		}
	case Bool, ID:
	}
	return min(size, maxPackedBytes)
}

// Same reports whether two values look the same on the wire. Each slice must hold exactly one.
func (t *Type) Same(a, b []byte) bool {
	switch {
	case bytes.Equal(a, b):
		return true
	case !t.rounds || len(a) != len(b):
		return false
	case t.Base == Float:
		return t.steps(a) == t.steps(b)
	case t.Base == Struct:
		for i := range t.Fields {
			if !t.Fields[i].cutSame(&a, &b) {
				return false
			}
		}
		return true
	}
	n, a := t.open(a)
	m, b := t.open(b)
	for i := 0; i < n && n == m; i++ {
		if !t.item.cutSame(&a, &b) {
			return false
		}
	}
	return n == m
}

// cutSame takes a value off each slice, and compares the two.
func (t *Type) cutSame(a, b *[]byte) bool {
	var x, y []byte
	x, *a = t.Cut(*a)
	y, *b = t.Cut(*b)
	return t.Same(x, y)
}

// IsZero reports whether the value looks like the zero value on the wire.
func (t *Type) IsZero(value []byte) bool { return t.Same(value, t.Zero()) }

// steps rounds a float to its step, but never past Limit, which the reader would refuse.
func (t *Type) steps(data []byte) int64 {
	n := math.Round(t.Float(data) / t.Step)
	if !InRange(n * t.Step) {
		n = math.Nextafter(n, 0)
	}
	return int64(n)
}
