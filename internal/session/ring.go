package session

import (
	"math/bits"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// entryHeader is an entry's payload size, input index, sequence number, tick seen and flags.
	entryHeader, flagsAt = 7, 6
	// A recoveredEntry came as a repeat, so its own datagram was lost. A heldEntry is protocol.Inputs.Held.
	// A refusedEntry has no payload, and the game does not get it.
	recoveredEntry, heldEntry, refusedEntry = 1, 2, 4
	// ringEntries is how many inputs a ring holds at least.
	ringEntries = 20
)

// ring is a lock-free queue of inputs from one producer to one consumer. Inputs are packed end to
// end, so that the few bytes of a tick seldom touch a new cache line.
type ring struct {
	// Each holds a count of entries above a count of bytes.
	written, read atomic.Uint64
	// buffer's length is a power of two.
	buffer []byte
}

func ringBuffer(rules *world.Rules) []byte {
	largest := 0
	for _, input := range rules.Inputs {
		switch {
		case input.Reliable:
		case input.Type.Variable():
			largest = world.MaxInputBytes
		default:
			largest = max(largest, input.Type.MinSize())
		}
	}
	return make([]byte, 1<<bits.Len(uint(ringEntries*(entryHeader+largest))))
}

// from returns the buffer from a position to its end.
func (r *ring) from(position uint64) []byte { return r.buffer[int(position)&(len(r.buffer)-1):] }

func advance(position uint64, size int) uint64 {
	return (position>>32+1)<<32 | uint64(uint32(position)+uint32(size))
}

func (r *ring) push(entry []byte) bool {
	written := r.written.Load()
	if used := uint32(written) - uint32(r.read.Load()); int(used)+len(entry) > len(r.buffer) {
		return false
	}
	if n := copy(r.from(written), entry); n < len(entry) {
		copy(r.buffer, entry[n:])
	}
	r.written.Store(advance(written, len(entry)))
	return true
}

func (r *ring) len() int { return int(uint32(r.written.Load()>>32) - uint32(r.read.Load()>>32)) }

// appendBetween appends the entries from one position up to another, and leaves them in the ring.
func (r *ring) appendBetween(b []byte, start, end uint64) []byte {
	rest, size := r.from(start), int(uint32(end-start))
	b = append(b, rest[:min(size, len(rest))]...)
	return append(b, r.buffer[:max(size-len(rest), 0)]...)
}

// nextFlags returns those of the oldest entry. There must be one.
func (r *ring) nextFlags() byte { return r.from(r.read.Load() + flagsAt)[0] }

// pop appends the oldest entry to b. There must be one.
func (r *ring) pop(b []byte) []byte {
	read := r.read.Load()
	rest := r.from(read)
	size := entryHeader + int(rest[0])
	if b = append(b, rest[:min(size, len(rest))]...); size > len(rest) {
		b = append(b, r.buffer[:size-len(rest)]...)
	}
	r.read.Store(advance(read, size))
	return b
}
