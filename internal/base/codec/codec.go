// Package codec has the primitives of every binary format: little-endian words, LEB128 varints
// and length-prefixed bytes.
package codec

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrTruncated reports data that ends inside a value.
var ErrTruncated = errors.New("the data ends too early")

// Reader consumes a byte slice. After the first error every read returns zero, so a decoder
// checks Err once. Slices that it returns share the input's memory. One goroutine may use it.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a reader of data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Len returns how many bytes are unread. It is zero after an error.
func (r *Reader) Len() int { return len(r.rest) }

// Fail records err, unless there was an error before.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// Finish returns the first error, counting unread bytes as one.
func (r *Reader) Finish() error {
	if len(r.rest) > 0 {
		r.Fail(errors.New("there are bytes after the last value"))
	}
	return r.err
}

// Take reads n bytes.
func (r *Reader) Take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Fail(ErrTruncated)
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// U8 reads a byte.
func (r *Reader) U8() uint8 {
	if b := r.Take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// Bool reads a byte that is true unless it is zero.
func (r *Reader) Bool() bool { return r.U8() != 0 }

// U16 reads two bytes.
func (r *Reader) U16() uint16 {
	if b := r.Take(2); len(b) == 2 {
		return binary.LittleEndian.Uint16(b)
	}
	return 0
}

// U32 reads four bytes.
func (r *Reader) U32() uint32 {
	if b := r.Take(4); len(b) == 4 {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// U64 reads eight bytes.
func (r *Reader) U64() uint64 {
	if b := r.Take(8); len(b) == 8 {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// F64 reads an IEEE 754 double.
func (r *Reader) F64() float64 { return math.Float64frombits(r.U64()) }

// Uvarint reads an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail(ErrTruncated)
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Varint reads a zigzag varint.
func (r *Reader) Varint() int64 {
	v := r.Uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Count reads the length of a list whose items take a byte or more each. It refuses one that
// cannot fit, so that no input makes a decoder allocate much more than it was given.
func (r *Reader) Count() int {
	n := r.Uvarint()
	if n > uint64(len(r.rest)) {
		r.Fail(ErrTruncated)
		return 0
	}
	return int(n)
}

// Bytes reads a length and that many bytes.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }

// ReadList reads what AppendList wrote.
func ReadList[T any](r *Reader, read func(*Reader) T) []T {
	var list []T
	for n := r.Count(); n > 0 && r.err == nil; n-- {
		list = append(list, read(r))
	}
	return list
}

// AppendList appends a count and each item.
func AppendList[T any](b []byte, list []T, write func([]byte, *T) []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(list)))
	for i := range list {
		b = write(b, &list[i])
	}
	return b
}

// AppendBool appends 0 or 1.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendU16 appends two bytes.
func AppendU16(b []byte, v uint16) []byte { return binary.LittleEndian.AppendUint16(b, v) }

// AppendU32 appends four bytes.
func AppendU32(b []byte, v uint32) []byte { return binary.LittleEndian.AppendUint32(b, v) }

// AppendU64 appends eight bytes.
func AppendU64[T ~uint64](b []byte, v T) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(v))
}

// AppendF64 appends an IEEE 754 double.
func AppendF64(b []byte, v float64) []byte { return AppendU64(b, math.Float64bits(v)) }

// AppendBytes appends a length and data.
func AppendBytes[T ~[]byte | ~string](b []byte, data T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(data))), data...)
}
