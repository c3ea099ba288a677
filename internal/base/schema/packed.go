package schema

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
)

var zeros [1 << 16]byte

// Zero returns the zero value. Nobody may write to it.
func (t *Type) Zero() []byte {
	if t.least > len(zeros) {
		return make([]byte, t.least)
	}
	return zeros[:t.least:t.least]
}

// Cut splits the first value off data.
func (t *Type) Cut(data []byte) (value, rest []byte) {
	n := t.least
	if t.variable {
		n = len(data) - len(t.skip(data))
	}
	return data[:n:n], data[n:]
}

func (t *Type) skip(data []byte) []byte {
	switch {
	case !t.variable:
		return data[t.least:]
	case t.Base == Struct:
		for i := range t.Fields {
			data = t.Fields[i].skip(data)
		}
		return data
	case !t.Base.HasItems():
		n, content := cutCount(data)
		return content[n:]
	}
	n, items := t.open(data)
	if !t.item.variable {
		return items[n*t.item.least:]
	}
	for range n {
		items = t.item.skip(items)
	}
	return items
}

func cutCount(data []byte) (int, []byte) {
	n, size := binary.Uvarint(data)
	return int(n), data[size:]
}

// open returns how many items a value has, and data from the first of them on.
func (t *Type) open(data []byte) (n int, items []byte) {
	if t.Base == Array {
		return t.Len, data
	}
	return cutCount(data)
}

// appendCount begins a value of n items.
func (t *Type) appendCount(b []byte, n int) []byte {
	if t.Base == Array {
		return b
	}
	return binary.AppendUvarint(b, uint64(n))
}

// Count returns how many items a value has.
func (t *Type) Count(data []byte) int {
	n, _ := t.open(data)
	return n
}

// FieldValues yields each field of a struct with its value.
func (t *Type) FieldValues(data []byte) iter.Seq2[*Field, []byte] {
	return func(yield func(*Field, []byte) bool) {
		for i, rest := 0, data; i < len(t.Fields); i++ {
			var value []byte
			if value, rest = t.Fields[i].Cut(rest); !yield(&t.Fields[i], value) {
				return
			}
		}
	}
}

// Items yields each item of a value with its key, which is nil outside a map.
func (t *Type) Items(data []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, item []byte) bool) {
		n, rest := t.open(data)
		for range n {
			var item []byte
			if item, rest = t.item.Cut(rest); !yield(t.cutKey(item)) {
				return
			}
		}
	}
}

func (t *Type) cutKey(item []byte) (key, value []byte) {
	if t.Base != Map {
		return nil, item
	}
	return t.Key.Cut(item)
}

// compare orders the keys that a and b start with, as Go does.
func (t *Type) compare(a, b []byte) int {
	switch t.Base {
	case String:
		return bytes.Compare(t.Bytes(a), t.Bytes(b))
	case Int:
		return cmp.Compare(t.Int(a), t.Int(b))
	default:
		return cmp.Compare(t.Uint(a), t.Uint(b))
	}
}

// used returns how many items a value has, without those at the end of an array for which isZero holds.
func (t *Type) used(data []byte, isZero func(*Type, []byte) bool) int {
	n, size := t.Count(data), t.item.least
	switch {
	case t.Base != Array:
	case size == 0:
		return 0
	case t.variable:
		used, rest := 0, data
		for i := range n {
			var item []byte
			if item, rest = t.item.Cut(rest); !isZero(t.item, item) {
				used = i + 1
			}
		}
		return used
	default:
		for n > 0 && isZero(t.item, data[(n-1)*size:n*size]) {
			n--
		}
	}
	return n
}

// isExactlyZero is IsZero without the wire's rounding, which must not cost a save its small values.
func (t *Type) isExactlyZero(value []byte) bool { return bytes.Equal(value, t.Zero()) }

// Leaves calls visit for every part of a value that has neither fields nor items, a map's keys
// included. visit may change the bytes of a number that is no key.
func (t *Type) Leaves(data []byte, visit func(t *Type, value []byte)) { t.leaves(data, visit) }

func (t *Type) leaves(data []byte, visit func(*Type, []byte)) (rest []byte) {
	switch {
	case t.Base == Struct:
		for i := range t.Fields {
			data = t.Fields[i].leaves(data, visit)
		}
		return data
	case t.Base.HasItems():
		n, items := t.open(data)
		for i := 0; i < n && t.item.least > 0; i++ {
			items = t.item.leaves(items, visit)
		}
		return items
	}
	value, rest := t.Cut(data)
	visit(t, value)
	return rest
}

// AppendFrom appends a value of the struct from as one of t, where one of the two was made from the
// other by Select, at any depth. A field that from lacks is zero.
func (t *Type) AppendFrom(b []byte, from *Type, data []byte) []byte {
	if t.Base != Struct {
		return append(b, data...)
	}
	next := 0
	for source, value := range from.FieldValues(data) {
		if target := t.Field(source.Name); target != nil {
			for ; &t.Fields[next] != target; next++ {
				b = append(b, t.Fields[next].Zero()...)
			}
			b, next = target.AppendFrom(b, &source.Type, value), next+1
		}
	}
	for ; next < len(t.Fields); next++ {
		b = append(b, t.Fields[next].Zero()...)
	}
	return b
}
