package schema

import (
	"bytes"
	"fmt"
	"math"

	"github.com/worldmesh/worldmesh/internal/base/ident"
)

// Value returns a value as a bool, int64, uint64, float64, ident.ID, string, []byte, []any,
// map[string]any or nil. A struct's fields are by name, and a map's items by KeyText. An array leaves
// out its trailing zero values. A running timer is given as its tick less epoch, and at least 1, so
// that a save holds the time that is left.
func (t *Type) Value(data []byte, epoch ident.Tick) any {
	switch t.Base {
	case Bool:
		return data[0] != 0
	case Int:
		return t.Int(data)
	case Uint:
		return t.Uint(data)
	case Float:
		return t.Float(data)
	case ID:
		return ident.ID(t.Uint(data))
	case Timer:
		if due := t.Uint(data); due != 0 {
			return max(due, uint64(epoch)+1) - uint64(epoch)
		}
		return uint64(0)
	case Text, String:
		return string(t.Bytes(data))
	case Bytes:
		return bytes.Clone(t.Bytes(data))
	case Struct:
		fields := make(map[string]any, len(t.Fields))
		for f, value := range t.FieldValues(data) {
			fields[f.Name] = f.Value(value, epoch)
		}
		return fields
	case Array, Slice:
		items := make([]any, t.used(data, (*Type).isExactlyZero))
		_, data = t.open(data)
		for i := range items {
			items[i], data = t.Elem.Value(data, epoch), t.Elem.skip(data)
		}
		return items
	case Map:
		items := make(map[string]any, t.Count(data))
		for key, value := range t.Items(data) {
			items[t.Key.KeyText(key)] = t.Elem.Value(value, epoch)
		}
		return items
	case Optional:
		if data[0] != 0 {
			return t.Elem.Value(data[1:], epoch)
		}
	case Unknown:
	}
	return nil
}

// KeyText returns the key of a map as JSON has it: a string as it is, an id in hexadecimal, and a
// number in decimal.
func (t *Type) KeyText(key []byte) string { return fmt.Sprint(t.Value(key, 0)) }

// HasTimers reports whether a value can hold a timer.
func (t *Type) HasTimers() bool {
	found := t.Item().Base == Timer
	t.Walk(func(_ string, f *Field) { found = found || f.Item().Base == Timer })
	return found
}

// StartTimers turns each timer in a value from the ticks that are left into a tick after now.
func (t *Type) StartTimers(data []byte, now ident.Tick) {
	t.changeTimers(data, func(left uint64) uint64 { return uint64(now) + left })
}

// ScaleTimers multiplies the ticks that each timer in a value has left. One that runs keeps running.
func (t *Type) ScaleTimers(data []byte, factor float64) {
	const longest = 1 << 62 // so that adding a tick cannot overflow
	t.changeTimers(data, func(left uint64) uint64 { return uint64(min(max(math.Round(float64(left)*factor), 1), longest)) })
}

func (t *Type) changeTimers(data []byte, change func(uint64) uint64) {
	t.Leaves(data, func(t *Type, value []byte) {
		if t.Base == Timer && t.Uint(value) != 0 {
			t.appendBits(value[:0], change(t.Uint(value)))
		}
	})
}
