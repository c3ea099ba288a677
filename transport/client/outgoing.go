package client

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/wire"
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
	// maxUnsent bounds the reliable inputs that the server has not made room for.
	maxUnsent = 1 << 20
	// streamChunk is well within the server's receive window.
	streamChunk = 4 << 10
)

func (c *Client) queueDatagram(datagram []byte) {
	if len(c.datagrams) < maxDatagrams {
		c.datagrams = append(c.datagrams, bytes.Clone(datagram))
	}
}

func (c *Client) queueMessage(message []byte) {
	if len(c.frames) > maxUnsent {
		go c.fail(errors.New("reliable inputs are being sent faster than the server takes them"))
		return
	}
	c.frames = wire.AppendFrame(c.frames, message)
}

func (c *Client) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// write sends until the connection ends, which the readers notice too.
func (c *Client) write() {
	var retry <-chan time.Time
	for {
		select {
		case <-c.wake:
		case <-retry:
		case <-c.Done():
			return
		}
		c.sending.Lock()
		if retry = nil; !c.send() {
			retry = time.After(c.replica.Period())
		}
		c.sending.Unlock()
	}
}

// trySend is send, unless somebody else is at it.
func (c *Client) trySend() bool {
	if !c.sending.TryLock() {
		return false
	}
	defer c.sending.Unlock()
	return c.send()
}

var oneByte = []byte{0}

// send hands QUIC what is waiting, and reports whether the stream had room for all of it.
func (c *Client) send() (all bool) {
	c.mu.Lock()
	c.taken, c.datagrams = c.datagrams, c.taken[:0]
	idleStream := len(c.frames) == 0
	for len(c.frames) > 0 && c.stream.TryWriteAll(c.frames[:min(len(c.frames), streamChunk)]) == nil {
		c.frames = c.frames[min(len(c.frames), streamChunk):]
	}
	all = len(c.frames) == 0
	c.mu.Unlock()

	for _, datagram := range c.taken {
		_ = c.conn.SendDatagram(datagram)
	}
	if idleStream && len(c.taken) > 0 {
		// quic-go adds an ACK that is not yet due only if a stream wants to send. This makes one
		// want to, and lets it send nothing, which saves both ends a packet on every tick.
		_, _ = c.stream.WriteWithLimit(oneByte, func(int) int { return 0 })
	}
	return all
}
