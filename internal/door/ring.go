package door

import "sync/atomic"

const (
	ringSize = 2048
	// entryHeader is an entry's payload size, input index, sequence number and tick seen.
	entryHeader = 6
)

// ring is a lock-free queue of inputs from one producer to one consumer. Inputs are packed end to
// end, so that the few bytes of a tick seldom touch a new cache line.
type ring struct {
	// Each holds a count of entries above a count of bytes.
	written, read atomic.Uint64
}

func advance(position uint64, size int) uint64 {
	return (position>>32+1)<<32 | uint64(uint32(position)+uint32(size))
}

func (r *ring) push(buffer *[ringSize]byte, entry []byte) bool {
	written := r.written.Load()
	if used := uint32(written) - uint32(r.read.Load()); int(used)+len(entry) > ringSize {
		return false
	}
	if n := copy(buffer[written%ringSize:], entry); n < len(entry) {
		copy(buffer[:], entry[n:])
	}
	r.written.Store(advance(written, len(entry)))
	return true
}

func (r *ring) len() int { return int(uint32(r.written.Load()>>32) - uint32(r.read.Load()>>32)) }

// pop appends the oldest entry to b. There must be one.
func (r *ring) pop(buffer *[ringSize]byte, b []byte) []byte {
	read := r.read.Load()
	start := int(read % ringSize)
	end := start + entryHeader + int(buffer[start])
	b = append(b, buffer[start:min(end, ringSize)]...)
	if end > ringSize {
		b = append(b, buffer[:end-ringSize]...)
	}
	r.read.Store(advance(read, end-start))
	return b
}
