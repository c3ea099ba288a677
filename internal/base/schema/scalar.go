package schema

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

// Limit is the largest magnitude of a float. Anything beyond it, or NaN, is refused: products
// of a few such values still stay finite.
const Limit = 1e12

// InRange reports whether v is a number within Limit.
func InRange(v float64) bool { return math.Abs(v) <= Limit }

// AllowAnyFloat exempts all the floats in a type from Limit.
func (t *Type) AllowAnyFloat() {
	if t.AnyFloat = t.Base == Float; t.Elem != nil {
		t.Elem.AllowAnyFloat()
	}
	for i := range t.Fields {
		t.Fields[i].AllowAnyFloat()
	}
}

func errRange(v float64) error { return fmt.Errorf("%g is not a number within ±%g", v, Limit) }

// Uint reads the bits of a value of at most eight bytes.
func (t *Type) Uint(data []byte) uint64 {
	switch t.Size {
	case 1:
		return uint64(data[0])
	case 2:
		return uint64(binary.NativeEndian.Uint16(data))
	case 4:
		return uint64(binary.NativeEndian.Uint32(data))
	}
	return binary.NativeEndian.Uint64(data)
}

// Int reads a signed integer.
func (t *Type) Int(data []byte) int64 {
	unused := 64 - 8*t.Size
	return int64(t.Uint(data)) << unused >> unused
}

// Float reads a float of either size.
func (t *Type) Float(data []byte) float64 {
	if t.Size == 4 {
		return float64(math.Float32frombits(binary.NativeEndian.Uint32(data)))
	}
	return math.Float64frombits(binary.NativeEndian.Uint64(data))
}

// Bytes returns the content of a text, a string or a byte string, in the memory of data.
func (t *Type) Bytes(data []byte) []byte {
	if t.Base == Text {
		return TextIn(data[:t.Size])
	}
	n, content := cutCount(data)
	return content[:n:n]
}

// TextIn returns a text's bytes without the zeros that pad it.
func TextIn(mem []byte) []byte {
	if end := bytes.IndexByte(mem, 0); end >= 0 {
		return mem[:end]
	}
	return mem
}

func (t *Type) appendBits(b []byte, v uint64) []byte {
	switch t.Size {
	case 1:
		return append(b, byte(v))
	case 2:
		return binary.NativeEndian.AppendUint16(b, uint16(v))
	case 4:
		return binary.NativeEndian.AppendUint32(b, uint32(v))
	}
	return binary.NativeEndian.AppendUint64(b, v)
}

// appendInt, appendUint, appendFloat and appendText pack a value from outside, if the type can hold it.
func (t *Type) appendInt(b []byte, v int64) ([]byte, error) {
	if unused := 64 - 8*t.Size; v<<unused>>unused != v {
		return b, fmt.Errorf("%d does not fit in %d bits", v, 8*t.Size)
	}
	return t.appendBits(b, uint64(v)), nil
}

func (t *Type) appendUint(b []byte, v uint64) ([]byte, error) {
	if v>>(8*t.Size) != 0 {
		return b, fmt.Errorf("%d does not fit in %d bits", v, 8*t.Size)
	}
	return t.appendBits(b, v), nil
}

func (t *Type) appendFloat(b []byte, v float64) ([]byte, error) {
	switch {
	case !t.AnyFloat && !InRange(v):
		return b, errRange(v)
	case t.Size == 4:
		return t.appendBits(b, uint64(math.Float32bits(float32(v)))), nil
	}
	return t.appendBits(b, math.Float64bits(v)), nil
}

func (t *Type) appendText(b, text []byte) ([]byte, error) {
	if err := t.checkText(text); err != nil {
		return b, err
	}
	if t.Base == Text {
		return append(append(b, text...), make([]byte, t.Size-len(text))...), nil
	}
	return append(binary.AppendUvarint(b, uint64(len(text))), text...), nil
}
