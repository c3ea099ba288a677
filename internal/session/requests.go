package session

import "sync/atomic"

// requestQueue is how many reliable inputs may wait.
const requestQueue = 16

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
