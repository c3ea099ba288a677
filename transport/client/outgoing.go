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
	// sending is held by whoever is handing them to QUIC, and guards taken.
	sending sync.Mutex
	taken   [][]byte
}

const (
	// maxDatagrams is few, since a late input is worth less than the next, which repeats it.
	maxDatagrams = 16
	// maxUnsent bounds the reliable inputs that the server has not confirmed.
	maxUnsent = protocol.MaxUntaken
	// streamChunk is well within the server's receive window.
	streamChunk = 4 << 10
	// streamRetry is how soon a stream that had no room is tried again.
	streamRetry = 20 * time.Millisecond
)

func (l *link) queueDatagram(datagram []byte) {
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

var oneByte = []byte{0}

// send hands QUIC what is waiting, and reports whether the stream had room for all of it.
func (l *link) send() (all bool) {
	l.client.mu.Lock()
	l.taken, l.datagrams = l.datagrams, l.taken[:0]
	idleStream := len(l.frames) == 0
	for len(l.frames) > 0 && l.stream.TryWriteAll(l.frames[:min(len(l.frames), streamChunk)]) == nil {
		l.frames = l.frames[min(len(l.frames), streamChunk):]
	}
	all = len(l.frames) == 0
	l.client.mu.Unlock()

	for _, datagram := range l.taken {
		_ = l.conn.SendDatagram(datagram)
	}
	if idleStream && len(l.taken) > 0 {
		// quic-go adds an ACK that is not yet due only if a stream wants to send. This makes one
		// want to, and lets it send nothing, which saves both ends a packet on every tick.
		_, _ = l.stream.WriteWithLimit(oneByte, func(int) int { return 0 })
	}
	return all
}
