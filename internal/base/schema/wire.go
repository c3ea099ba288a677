package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// Append appends the wire form of the value in mem.
func (t *Type) Append(b, mem []byte) []byte {
	switch t.Base {
	case Bool:
		return append(b, mem[0])
	case Int:
		return binary.AppendVarint(b, t.Int(mem))
	case Uint, Timer:
		return binary.AppendUvarint(b, t.Uint(mem))
	case ID:
		return codec.AppendU64(b, t.Uint(mem))
	case Float:
		if t.Step != 0 {
			return binary.AppendVarint(b, t.steps(mem))
		}
		if t.Size == 4 {
			return codec.AppendU32(b, uint32(t.Uint(mem)))
		}
		return codec.AppendU64(b, t.Uint(mem))
	case Text:
		return codec.AppendBytes(b, TextIn(mem[:t.Size]))
	case Array:
		n := t.usedLen(mem)
		b = binary.AppendUvarint(b, uint64(n))
		for i := range n {
			b = t.Elem.Append(b, t.elem(mem, i))
		}
	case Struct:
		for i := range t.Fields {
			b = t.Fields[i].Append(b, t.Fields[i].In(mem))
		}
	}
	return b
}

// Read decodes a wire value into mem. A value that the type cannot hold fails the reader.
func (t *Type) Read(r *codec.Reader, mem []byte) {
	var err error
	switch t.Base {
	case Bool:
		if mem[0] = r.U8(); mem[0] > 1 {
			mem[0], err = 0, errors.New("a bool is neither 0 nor 1")
		}
	case Int:
		err = t.putInt(mem, r.Varint())
	case Uint, Timer:
		err = t.putUnsigned(mem, r.Uvarint())
	case ID:
		t.putUint(mem, r.U64())
	case Float:
		err = t.putFloat(mem, t.readFloat(r))
	case Text:
		err = t.putText(mem, r.Bytes())
	case Array:
		n := r.Uvarint()
		if n > uint64(t.Len) {
			n, err = 0, fmt.Errorf("%d items do not fit in an array of %d", n, t.Len)
		}
		for i := range int(n) {
			t.Elem.Read(r, t.elem(mem, i))
		}
		clear(mem[int(n)*t.Elem.Size : t.Size])
	case Struct:
		for i := range t.Fields {
			t.Fields[i].Read(r, t.Fields[i].In(mem))
		}
	}
	if err != nil {
		r.Fail(err)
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

// MaxWireSize returns the most bytes that Append can add.
func (t *Type) MaxWireSize() int {
	const lengthPrefix = 3
	switch t.Base {
	case Int, Uint, Timer:
		return (8*t.Size + 6) / 7
	case Float:
		if t.Step != 0 {
			return binary.MaxVarintLen64
		}
	case Text:
		return lengthPrefix + t.Size
	case Array:
		return lengthPrefix + t.Len*t.Elem.MaxWireSize()
	case Struct:
		sum := 0
		for i := range t.Fields {
			sum += t.Fields[i].MaxWireSize()
		}
		return sum
	case Bool, ID:
	}
	return t.Size
}

// Same reports whether two values look the same on the wire.
func (t *Type) Same(a, b []byte) bool {
	if bytes.Equal(a[:t.Size], b[:t.Size]) {
		return true
	}
	switch t.Base {
	case Float:
		return t.Step != 0 && t.steps(a) == t.steps(b)
	case Array:
		for i := range t.Len {
			if !t.Elem.Same(t.elem(a, i), t.elem(b, i)) {
				return false
			}
		}
		return true
	case Struct:
		for i := range t.Fields {
			if f := &t.Fields[i]; !f.Same(f.In(a), f.In(b)) {
				return false
			}
		}
		return true
	default:
		return false
	}
}

var zeros [maxSize]byte

// IsZero reports whether the value looks like the zero value on the wire.
func (t *Type) IsZero(mem []byte) bool { return t.Same(mem, zeros[:]) }

// steps rounds a float to its step, but never past Limit, which the reader would refuse.
func (t *Type) steps(mem []byte) int64 {
	n := math.Round(t.Float(mem) / t.Step)
	if !InRange(n * t.Step) {
		n = math.Nextafter(n, 0)
	}
	return int64(n)
}

// usedLen returns an array's length without its trailing zero values.
func (t *Type) usedLen(mem []byte) int {
	n := t.Len
	for n > 0 && t.Elem.IsZero(t.elem(mem, n-1)) {
		n--
	}
	return n
}

// TextIn returns a text's bytes without the zeros that pad it.
func TextIn(mem []byte) []byte {
	if end := bytes.IndexByte(mem, 0); end >= 0 {
		return mem[:end]
	}
	return mem
}

func (t *Type) putText(mem, text []byte) error {
	if len(text) > t.Size || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("a text must be at most %d bytes of UTF-8 without a zero byte", t.Size)
	}
	clear(mem[copy(mem, text):t.Size])
	return nil
}
