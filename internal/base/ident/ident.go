// Package ident names entities and ticks.
package ident

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/dchest/siphash"
)

// ID names an entity for as long as it exists, wherever it goes. Zero names nothing.
// As text and in JSON it is 16 hexadecimal digits, since JSON numbers cannot hold 64 bits.
type ID uint64

// Tick counts simulation steps.
type Tick uint64

// OfPlayer returns the id of a player's avatar, which is the same at every login.
func OfPlayer(name string) ID { return ID(max(xxhash.Sum64String(name), 1)) }

// OfSpawn returns the id of the nth thing that spawner created on a tick.
func OfSpawn(seed uint64, spawner ID, tick Tick, n uint32) ID {
	return ID(max(Mix(^seed, uint64(spawner), uint64(tick), uint64(n)), 1))
}

// Key is a world's secret for the ids of what is spawned. It is a plain value.
type Key [2]uint64

// OfSpawn is the function of that name, made unpredictable: otherwise a player could work out the
// id of a coming entity, and a name that has it. The zero key, that of a world which no outsider
// can join, adds nothing.
func (k Key) OfSpawn(seed uint64, spawner ID, tick Tick, n uint32) ID {
	if k == (Key{}) {
		return OfSpawn(seed, spawner, tick, n)
	}
	words := pack(seed, uint64(spawner), uint64(tick), uint64(n))
	return ID(max(siphash.Hash(k[0], k[1], words[:]), 1))
}

// Mix hashes four words into one.
func Mix(a, b, c, d uint64) uint64 {
	words := pack(a, b, c, d)
	return xxhash.Sum64(words[:])
}

func pack(a, b, c, d uint64) (buf [32]byte) {
	binary.LittleEndian.PutUint64(buf[0:], a)
	binary.LittleEndian.PutUint64(buf[8:], b)
	binary.LittleEndian.PutUint64(buf[16:], c)
	binary.LittleEndian.PutUint64(buf[24:], d)
	return buf
}

// String returns the id as 16 hexadecimal digits.
func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// MarshalText returns the id as 16 hexadecimal digits.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	if err != nil || len(text) != 16 {
		return fmt.Errorf("%q is not an entity id: an id is 16 hexadecimal digits", text)
	}
	*id = ID(n)
	return nil
}
