// Package output keeps a server from waiting for whoever reads what it prints.
package output

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// capacity is how many bytes may wait. A line that is longer still gets into an empty queue.
const capacity = 1 << 20

// Queue is a writer that never waits and never fails. Each Write is a line, which is passed on
// whole and in order, or else dropped and counted. Any goroutine may use it.
type Queue struct {
	to      io.Writer
	notice  func(dropped uint64) []byte
	dropped atomic.Uint64

	mu    sync.Mutex
	lines []line
	bytes int
	// drained is nil while no goroutine is writing, and is closed when that one is done.
	drained chan struct{}
	// since is when the write under way began.
	since time.Time

	// untold is how many dropped lines the reader has yet to hear of. It belongs to the goroutine that writes.
	untold uint64
}

type line struct {
	text []byte
	// droppedAfter is how many found no room behind it.
	droppedAfter uint64
}

// NewQueue returns a queue in front of a writer. notice makes the line that stands in for dropped ones.
func NewQueue(to io.Writer, notice func(dropped uint64) []byte) *Queue {
	return &Queue{to: to, notice: notice}
}

// Dropped counts the lines that found no room, or that the writer failed on.
func (q *Queue) Dropped() uint64 { return q.dropped.Load() }

func (q *Queue) Write(text []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) > 0 && q.bytes+len(text) > capacity {
		q.lines[len(q.lines)-1].droppedAfter++
		q.dropped.Add(1)
		return len(text), nil
	}
	q.lines, q.bytes = append(q.lines, line{text: bytes.Clone(text)}), q.bytes+len(text)
	if q.drained == nil {
		q.drained, q.since = make(chan struct{}), time.Now()
		go q.drain()
	}
	return len(text), nil
}

func (q *Queue) drain() {
	for next, ok := q.take(); ok; next, ok = q.take() {
		q.tell()
		if _, err := q.to.Write(next.text); err != nil {
			q.untold++
			q.dropped.Add(1)
		}
		if q.untold += next.droppedAfter; next.droppedAfter > 0 {
			q.tell()
		}
	}
}

func (q *Queue) tell() {
	if q.untold == 0 {
		return
	}
	if _, err := q.to.Write(q.notice(q.untold)); err == nil {
		q.untold = 0
	}
}

func (q *Queue) take() (next line, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == 0 {
		close(q.drained)
		q.lines, q.drained = nil, nil
		return next, false
	}
	next, q.lines[0] = q.lines[0], line{}
	q.lines, q.bytes, q.since = q.lines[1:], q.bytes-len(next.text), time.Now()
	return next, true
}

// Flush waits until the queue is empty, for at most patience. The time that the reader has
// already spent on the current line counts, so one that has stopped is not waited for again.
func (q *Queue) Flush(patience time.Duration) {
	q.mu.Lock()
	drained, since := q.drained, q.since
	q.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(patience - time.Since(since)):
		}
	}
}
