package schema

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"unsafe"
)

// This file holds all that touches the memory of a game's values. Offsets and sizes come from reflect,
// and pointers are only ever stored as pointers, into memory that was allocated with its own type.

// Pack appends the packed form of a value. t must be the description of T.
func Pack[T any](t *Type, b []byte, value *T) []byte {
	return t.pack(b, unsafe.Pointer(value), nil)
}

// Unpack returns the value that data holds, and shares no memory with it. t must be the description
// of T. An empty slice is nil, and no slice has spare capacity, so nothing shows how a value was made.
func Unpack[T any](t *Type, data []byte) (value T) {
	t.unpack(&unpacker{data: data}, unsafe.Pointer(&value))
	return value
}

// In returns the memory of a field within that of its struct.
func (f *Field) In(mem []byte) []byte { return mem[f.Offset : f.Offset+f.memory] }

// Strings returns the field's share of its struct's strings, which are in the order of StringOffsets.
func (f *Field) Strings(all []string) []string { return all[f.firstString : f.firstString+f.strings] }

// MemorySize returns the size of the Go type.
func (t *Type) MemorySize() int { return t.memory }

// StringOffsets returns where each string lies in a value that passes CheckRow.
func (t *Type) StringOffsets() (offsets []int) {
	add := func(at int, inner []int) {
		for _, offset := range inner {
			offsets = append(offsets, at+offset)
		}
	}
	switch {
	case t.Base == String:
		return []int{0}
	case t.Base == Array && t.strings > 0:
		for i, inner := 0, t.Elem.StringOffsets(); i < t.Len; i++ {
			add(i*t.Elem.memory, inner)
		}
	case t.Base == Struct:
		for i := range t.Fields {
			add(t.Fields[i].Offset, t.Fields[i].StringOffsets())
		}
	}
	return offsets
}

// PackRow is Pack for a value that passes CheckRow and is kept in two pieces: memory that holds no
// pointers, and its strings.
func (t *Type) PackRow(b, mem []byte, strings []string) []byte {
	return t.pack(b, unsafe.Pointer(unsafe.SliceData(mem[:t.memory])), &strings)
}

// Packed is PackRow into scratch, but returns mem itself where that is the same.
func (t *Type) Packed(scratch *[]byte, mem []byte, strings []string) []byte {
	if t.dense {
		return mem
	}
	*scratch = t.PackRow((*scratch)[:0], mem, strings)
	return *scratch
}

// UnpackRow is the inverse of PackRow. It also returns what follows the value in data.
func (t *Type) UnpackRow(data, mem []byte) (strings []string, rest []byte) {
	u := unpacker{data: data, apart: true}
	t.unpack(&u, unsafe.Pointer(unsafe.SliceData(mem[:t.memory])))
	return u.strings, u.data
}

// slice is how every slice lies in memory.
type slice struct {
	items    unsafe.Pointer
	len, cap int
}

// pack takes the strings from apart, unless that is nil.
func (t *Type) pack(b []byte, p unsafe.Pointer, apart *[]string) []byte {
	if t.dense {
		return append(b, unsafe.Slice((*byte)(p), t.memory)...)
	}
	if t.runs != nil {
		for _, r := range t.runs {
			b = append(b, unsafe.Slice((*byte)(p), t.memory)[r.start:r.end]...)
		}
		return b
	}
	n := t.Len
	switch t.Base {
	case Struct:
		for i := range t.Fields {
			if f := &t.Fields[i]; f.memory > 0 { // an empty last field lies beyond the allocation
				b = f.pack(b, unsafe.Add(p, f.Offset), apart)
			}
		}
		return b
	case String:
		var s string
		if apart == nil {
			s = *(*string)(p)
		} else {
			s, *apart = (*apart)[0], (*apart)[1:]
		}
		return append(binary.AppendUvarint(b, uint64(len(s))), s...)
	case Bytes:
		content := *(*[]byte)(p)
		return append(binary.AppendUvarint(b, uint64(len(content))), content...)
	case Optional:
		if p = *(*unsafe.Pointer)(p); p == nil {
			return append(b, 0)
		}
		b, n = append(b, 1), 1
	case Slice, Map:
		p, n = (*slice)(p).items, (*slice)(p).len
		b = binary.AppendUvarint(b, uint64(n))
	default:
	}
	if t.item.dense && n > 0 {
		return append(b, unsafe.Slice((*byte)(p), n*t.item.memory)...)
	}
	for i := range n {
		b = t.item.pack(b, unsafe.Add(p, i*t.item.memory), apart)
	}
	return b
}

type unpacker struct {
	data []byte
	// text is the data from its first string on. Strings are cut from it, so that all take one allocation.
	text string
	// apart collects strings, and leaves their memory alone.
	apart   bool
	strings []string
}

func (u *unpacker) copyTo(p unsafe.Pointer, size int) {
	u.data = u.data[copy(unsafe.Slice((*byte)(p), size), u.data[:size]):]
}

func (u *unpacker) count() (n int) {
	n, u.data = cutCount(u.data)
	return n
}

func (u *unpacker) string() string {
	n := u.count()
	if n == 0 {
		return ""
	}
	var s string
	if u.apart { // the rest may be large components, which a row's strings must not keep alive
		s = string(u.data[:n])
	} else {
		if u.text == "" {
			u.text = string(u.data)
		}
		s = u.text[len(u.text)-len(u.data):][:n]
	}
	u.data = u.data[n:]
	return s
}

// unpack fills memory that is zero.
func (t *Type) unpack(u *unpacker, p unsafe.Pointer) {
	if t.dense {
		u.copyTo(p, t.memory)
		return
	}
	if t.runs != nil {
		for _, r := range t.runs {
			u.copyTo(unsafe.Add(p, r.start), r.end-r.start)
		}
		return
	}
	n := t.Len
	switch t.Base {
	case Struct:
		for i := range t.Fields {
			if f := &t.Fields[i]; f.memory > 0 {
				f.unpack(u, unsafe.Add(p, f.Offset))
			}
		}
		return
	case String:
		if u.apart {
			u.strings = append(u.strings, u.string())
		} else {
			*(*string)(p) = u.string()
		}
		return
	case Bytes:
		if n = u.count(); n > 0 {
			*(*[]byte)(p), u.data = bytes.Clone(u.data[:n])[:n:n], u.data[n:]
		}
		return
	case Optional:
		if n = u.count(); n > 0 {
			item := reflect.New(t.goType.Elem()).UnsafePointer()
			*(*unsafe.Pointer)(p), p = item, item
		}
	case Slice, Map:
		if n = u.count(); n > 0 {
			items := reflect.MakeSlice(t.goType, n, n).UnsafePointer()
			*(*slice)(p), p = slice{items, n, n}, items
		}
	default:
	}
	if t.item.dense && n > 0 {
		u.copyTo(p, n*t.item.memory)
		return
	}
	for i := range n {
		t.item.unpack(u, unsafe.Add(p, i*t.item.memory))
	}
}

// mapEntries returns the slice of a region.Map so that it can be set, although the field is not exported.
func mapEntries(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type().Field(0).Type, v.Addr().UnsafePointer()).Elem()
}
