package link

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/wait"
)

// maxQueued bounds the bytes that wait for one peer in one class, and so the size of a frame. The world stops
// for a silent peer, so only checkpoints come anywhere near it.
const maxQueued = 1 << 30

// queue holds frames for one stream, each after its length. Any goroutine may push, and one takes.
type queue struct {
	limit int
	wake  chan struct{}

	mu sync.Mutex
	// Frames are appended to tail, which joins chunks once it has a block's worth.
	chunks      [][]byte
	tail, spare []byte
	// size includes what has been taken and is not yet done.
	size   int
	closed bool
}

func newQueue(limit int) *queue { return &queue{limit: limit, wake: make(chan struct{}, 1)} }

// push reports whether there was room.
func (q *queue) push(frame []byte) bool {
	var buffer [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(buffer[:0], uint64(len(frame)))
	size, large := len(length)+len(frame), len(frame) > maxBlock
	if large && size <= q.limit {
		frame = bytes.Clone(frame) // outside the lock, which regions wait for
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size+size > q.limit {
		return false
	}
	q.size += size
	if q.tail = append(q.tail, length...); large {
		q.chunks, q.tail = append(q.chunks, q.tail, frame), nil
	} else if q.tail = append(q.tail, frame...); len(q.tail) >= maxBlock {
		q.chunks, q.tail = append(q.chunks, q.tail), nil
	}
	wait.Signal(q.wake)
	return true
}

// take appends all that waits to chunks, and reports whether that is the last.
func (q *queue) take(chunks [][]byte) (_ [][]byte, last bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	chunks = append(chunks, q.chunks...)
	q.chunks = nil
	if len(q.tail) > 0 {
		chunks, q.tail, q.spare = append(chunks, q.tail), q.spare, nil
	}
	return chunks, q.closed
}

// done gives back what was taken.
func (q *queue) done(chunks [][]byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, chunk := range chunks {
		if q.size -= len(chunk); cap(chunk) <= 2*maxBlock && cap(chunk) > cap(q.spare) {
			q.spare = chunk[:0]
		}
	}
	clear(chunks)
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	wait.Signal(q.wake)
}

// spent reports whether the queue is closed with nothing left in it.
func (q *queue) spent() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.closed && q.size == 0
}
