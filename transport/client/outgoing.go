package client

import (
	"bytes"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// outgoing stands between the caller and QUIC, which blocks a sender while the path is full.
type outgoing struct {
	// datagrams and frames are waiting, under the client's lock. wake tells the writer so.
	datagrams [][]byte
	frames    []byte
	wake      chan struct{}
	// sending is held by whoever is handing them to the connection, and guards taken.
	sending sync.Mutex
	taken   [][]byte
}

const (
	// maxDatagrams is few, since a late input is worth less than the next, which repeats it.
	maxDatagrams = 16
	// maxUnsent bounds the reliable inputs that the server has not confirmed.
	maxUnsent = protocol.MaxUntaken
	// streamRetry is how soon a stream that had no room is tried again.
	streamRetry = 20 * time.Millisecond
)

func (l *link) queueDatagram(datagram []byte) {
	l.transfer.copyInputs(datagram)
	if len(l.datagrams) < maxDatagrams {
		l.datagrams = append(l.datagrams, bytes.Clone(datagram))
	}
}

func (l *link) queueMessage(message []byte) {
	if len(l.frames) > 2*maxUnsent { // only if the server confirms nothing, so that Send has refused nothing
		go l.fail(ErrBacklog)
		return
	}
	l.frames = protocol.AppendFrame(l.frames, message)
}

func (l *link) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// write sends until the connection ends, which the readers notice too.
func (l *link) write() {
	var retry <-chan time.Time
	for {
		select {
		case <-l.wake:
		case <-retry:
		case <-l.conn.Context().Done():
			return
		}
		l.sending.Lock()
		if retry = nil; !l.send() {
			retry = time.After(streamRetry)
		}
		l.sending.Unlock()
	}
}

// trySend is send, unless somebody else is at it.
func (l *link) trySend() bool {
	if !l.sending.TryLock() {
		return false
	}
	defer l.sending.Unlock()
	return l.send()
}

// send hands the connection what is waiting, and reports whether the stream had room for all of it.
func (l *link) send() (all bool) {
	l.client.mu.Lock()
	l.taken, l.datagrams = l.datagrams, l.taken[:0]
	idleStream := len(l.frames) == 0
	if !idleStream {
		l.frames = l.frames[l.conn.TryWrite(l.frames):]
	}
	all = len(l.frames) == 0
	l.client.mu.Unlock()

	for _, datagram := range l.taken {
		_ = l.conn.SendDatagram(datagram)
	}
	if idleStream && len(l.taken) > 0 {
		l.conn.acknowledge()
	}
	return all
}
