package region

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"slices"
)

// Key is what a Map can be keyed by: a string, an ID or any integer.
type Key interface {
	~string | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Map is a map for components and messages. It is always in the order of its keys, so a loop over it
// does the same on every machine and in every replay, which one over a native map does not. The zero
// value is empty. Copies share their memory, as those of a slice do: see Clone.
type Map[K Key, V any] struct {
	entries []mapEntry[K, V] `mesh:"map"`
}

type mapEntry[K Key, V any] struct {
	Key   K
	Value V
}

// MapOf returns a Map with the entries of a native one.
func MapOf[K Key, V any](native map[K]V) (m Map[K, V]) {
	for _, key := range slices.Sorted(maps.Keys(native)) {
		m.entries = append(m.entries, mapEntry[K, V]{key, native[key]})
	}
	return m
}

func (m Map[K, V]) find(key K) (int, bool) {
	return slices.BinarySearchFunc(m.entries, key, func(e mapEntry[K, V], key K) int { return cmp.Compare(e.Key, key) })
}

// Len returns how many entries there are.
func (m Map[K, V]) Len() int { return len(m.entries) }

// Get returns the value of a key, or the zero value and false.
func (m Map[K, V]) Get(key K) (value V, ok bool) {
	if i, found := m.find(key); found {
		return m.entries[i].Value, true
	}
	return value, false
}

// Has reports whether there is an entry for a key.
func (m Map[K, V]) Has(key K) bool {
	_, found := m.find(key)
	return found
}

// Set adds or replaces the entry for a key.
func (m *Map[K, V]) Set(key K, value V) {
	if i, found := m.find(key); found {
		m.entries[i].Value = value
	} else {
		m.entries = slices.Insert(m.entries, i, mapEntry[K, V]{key, value})
	}
}

// Delete removes the entry for a key, if there is one.
func (m *Map[K, V]) Delete(key K) {
	if i, found := m.find(key); found {
		m.entries = slices.Delete(m.entries, i, i+1)
	}
}

// All yields the entries in the order of their keys. The loop may Set and Delete: it goes on with the
// next higher key that the map then has.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for i := 0; i < len(m.entries); i++ {
			key := m.entries[i].Key
			if !yield(key, m.entries[i].Value) {
				return
			}
			if found := i < len(m.entries) && m.entries[i].Key == key; !found {
				if i, found = m.find(key); !found {
					i--
				}
			}
		}
	}
}

// Clone returns a map that has its own entries. The values are copied as by assignment.
func (m Map[K, V]) Clone() Map[K, V] { return Map[K, V]{slices.Clone(m.entries)} }

// MarshalJSON returns the map as a JSON object, so that Game.Share takes it.
func (m Map[K, V]) MarshalJSON() ([]byte, error) { return json.Marshal(maps.Collect(m.All())) }

// UnmarshalJSON replaces the entries with those of a JSON object.
func (m *Map[K, V]) UnmarshalJSON(data []byte) error {
	var native map[K]V
	err := json.Unmarshal(data, &native)
	*m = MapOf(native)
	return err
}
