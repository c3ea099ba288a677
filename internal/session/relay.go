package session

import (
	"errors"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A player's connection can be on a node that has no part in the avatar's space. Its queue there feeds the session's
// own as a gateway feeds a copy, and so keeps each input until the world has taken it.

// sender is the Courier of a queue that has one addressee.
type sender func(message []byte)

func (s sender) Post(_ grid.NodeID, message []byte) { s(message) }
func (s sender) Rush(_ grid.NodeID, message []byte) { s(message) }

// NewRelayQueue returns the queue of such a connection. send must not block or keep its argument, which is for
// the TakeRelayed of a queue that is as new as this one.
func NewRelayQueue(rules *world.Rules, send func(message []byte)) *InputQueue {
	s := &Session{rules: rules}
	s.directory.Store(&Directory{courier: sender(send)})
	inputQueue := newInputQueue(s, nil, 0)
	inputQueue.feeds.Store(true)
	return inputQueue
}

// TakeRelayed takes what a relay queue has sent. One goroutine at a time may call it.
func (l *InputQueue) TakeRelayed(message []byte) error {
	r := codec.NewReader(message)
	_, _, _ = r.U8(), r.U64(), r.U64() // the relay itself says whose they are
	l.takeFeed(&r)
	l.feed()
	return r.Finish()
}

// Progress is how far the world has read a queue. It is a plain value.
type Progress struct{ cursor }

// Progress may be called by any goroutine.
func (l *InputQueue) Progress() Progress { return Progress{l.taken()} }

// Append appends the progress for TakeProgress.
func (p Progress) Append(b []byte) []byte { return p.append(b) }

// TakeProgress frees what the world has taken from a relay queue. Any goroutine may call it.
func (l *InputQueue) TakeProgress(r *codec.Reader) error {
	taken := readCursor(r)
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	if r.Err() != nil || !l.wasWritten(taken) {
		return errNeverSent
	}
	l.setTaken(taken)
	return nil
}

var errNeverSent = errors.New("a region has taken inputs that were never sent")

func (l *InputQueue) wasWritten(c cursor) bool {
	written := l.written()
	return int(uint32(written.inputs-c.inputs)) <= len(l.inputs.buffer) && written.requests-c.requests <= requestQueue
}

// Inherit fills a new queue with the reliable inputs that the world has left in the connection's last one.
// Nobody else may be adding to either, or reading the old one.
func (l *InputQueue) Inherit(old *InputQueue) {
	for n := old.taken().requests; n != old.written().requests; n++ {
		_ = l.queued(l.requests.push(old.requests.slots[n%requestQueue])) // the two are equally long
	}
}
