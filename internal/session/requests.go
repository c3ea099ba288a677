package session

import "sync/atomic"

// A queue takes no further reliable input once requestQueue of them wait, or requestQueueBytes.
const requestQueue, requestQueueBytes = 16, 128 << 10

type request struct {
	index   uint8
	seen    uint16
	payload []byte
}

// requests is a lock-free queue of reliable inputs from one producer to one consumer. Unlike a
// mailbox it can be read without being emptied, which a queue that feeds another node needs.
type requests struct {
	written, read atomic.Uint32
	slots         [requestQueue]request
}

func (q *requests) len() int { return int(q.written.Load() - q.read.Load()) }

// full may be called only by the producer.
func (q *requests) full() bool {
	read, written, size := q.read.Load(), q.written.Load(), 0
	for n := read; n != written; n++ {
		size += len(q.slots[n%requestQueue].payload)
	}
	return written-read == requestQueue || size >= requestQueueBytes
}

func (q *requests) push(r request) bool {
	if q.len() == requestQueue {
		return false
	}
	q.slots[q.written.Load()%requestQueue] = r
	q.written.Add(1)
	return true
}

// pop returns the oldest request. There must be one.
func (q *requests) pop() request {
	r := q.slots[q.read.Load()%requestQueue]
	q.read.Add(1)
	return r
}
