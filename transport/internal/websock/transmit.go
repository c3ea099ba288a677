package websock

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	// maxUnsent bounds the stream's bytes that wait here, and so how long they can hold up a datagram.
	maxUnsent = 16<<10 - 1
	// maxQueued datagrams wait to be written, as in quic-go.
	maxQueued = 32
	// staleAfter is how long a datagram may wait for the socket, if a newer one is behind it.
	staleAfter = 200 * time.Millisecond
	// Timeout is how long a connection may make no progress, as for QUIC.
	Timeout = 30 * time.Second
)

type outgoing struct {
	wake, room signal

	mu sync.Mutex
	// stream is empty or a whole message, as each of datagrams is.
	stream    []byte
	datagrams []queued
	// streamsTurn makes the two take turns.
	streamsTurn bool
}

type queued struct {
	message []byte
	at      time.Time
}

// SendDatagram copies a datagram and never blocks. If too many wait, the oldest is dropped.
func (c *Conn) SendDatagram(datagram []byte) error {
	next := queued{append(append(make([]byte, 0, 1+len(datagram)), DatagramMessage), datagram...), time.Now()}
	o := &c.out
	o.mu.Lock()
	if len(o.datagrams) == maxQueued {
		o.datagrams = slices.Delete(o.datagrams, 0, 1)
		c.traffic.DroppedSnapshots.Add(1)
	}
	o.datagrams = append(o.datagrams, next)
	o.mu.Unlock()
	o.wake.raise()
	return nil
}

// TryWrite copies as much to the stream as there is room for, and returns how much that was.
func (c *Conn) TryWrite(p []byte) int {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.stream) == 0 {
		o.stream = []byte{StreamMessage}
	}
	n := min(len(p), 1+maxUnsent-len(o.stream))
	o.stream = append(o.stream, p[:n]...)
	o.wake.raise()
	return n
}

// Write writes to the stream, and blocks while there is no room.
func (c *Conn) Write(p []byte) (n int, err error) {
	for err = context.Cause(c.ctx); err == nil; err = c.await(c.out.room) {
		if n += c.TryWrite(p[n:]); n == len(p) {
			break
		}
	}
	return n, err
}

// Transmit writes what is sent until the connection is closed or lost, and returns why.
func (c *Conn) Transmit() error {
	for {
		if err := c.await(c.out.wake); err != nil {
			return err
		}
		for {
			now := time.Now()
			message, dropped := c.out.next(now)
			if message == nil {
				break
			}
			_ = c.raw.SetWriteDeadline(now.Add(Timeout)) // the write fails too
			if err := c.socket.Write(context.Background(), websocket.MessageBinary, message); err != nil {
				return lost(err)
			}
			if dropped > 0 {
				c.traffic.DroppedSnapshots.Add(uint64(dropped))
			}
			c.traffic.PacketsOut.Add(1)
			c.traffic.WireBytesOut.Add(uint64(len(message)))
		}
		// The library writes pongs by itself, and must not meet an old deadline.
		_ = c.raw.SetWriteDeadline(time.Time{})
	}
}

// next returns the message to write, or nil, and how many datagrams it has passed over.
func (o *outgoing) next(now time.Time) (message []byte, dropped int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.stream) > 0 && (o.streamsTurn || len(o.datagrams) == 0) {
		message, o.stream, o.streamsTurn = o.stream, nil, false
		o.room.raise()
		return message, 0
	}
	if len(o.datagrams) == 0 {
		return nil, 0
	}
	for dropped < len(o.datagrams)-1 && now.Sub(o.datagrams[dropped].at) > staleAfter {
		dropped++
	}
	message, o.streamsTurn = o.datagrams[dropped].message, true
	o.datagrams = slices.Delete(o.datagrams, 0, dropped+1)
	return message, dropped
}
