package websock

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	// maxReceived datagrams wait to be read, as in quic-go.
	maxReceived = 128
	// maxDatagram is more than QUIC would carry.
	maxDatagram = 1500
)

type incoming struct {
	datagrams     chan []byte
	arrived, room signal
	// deadline belongs to the stream's reader.
	deadline time.Time

	mu     sync.Mutex
	stream []byte
	window int
	// ended is why nothing follows stream.
	ended error
}

// Receive reads messages until the connection is lost, which gives a net.ErrClosed, or the peer breaks the
// protocol, or check fails, which it calls for each. The stream can still be read up to that point.
func (c *Conn) Receive(check func() error) (err error) {
	buffer := make([]byte, 1+maxDatagram+1)
	for err == nil {
		if err = c.receive(buffer); err == nil {
			err = check()
		}
	}
	c.in.mu.Lock()
	c.in.ended = err
	c.in.mu.Unlock()
	c.in.arrived.raise()
	return err
}

func (c *Conn) receive(buffer []byte) error {
	kind, message, err := c.socket.Reader(context.Background())
	if err != nil {
		return lost(err)
	}
	c.traffic.PacketsIn.Add(1)
	start, more, err := c.fill(message, buffer)
	switch {
	case err != nil:
		return err
	case kind != websocket.MessageBinary || len(start) == 0 || start[0] > DatagramMessage:
		return errors.New("a WebSocket message must be binary, and start with 0 for the stream or 1 for a datagram")
	case start[0] == DatagramMessage && more:
		return errors.New("a datagram is too large")
	case start[0] == DatagramMessage:
		c.in.deliver(bytes.Clone(start[1:]))
		return nil
	}
	for piece := start[1:]; ; {
		if err = c.appendStream(piece); err != nil || !more {
			return err
		}
		if piece, more, err = c.fill(message, buffer); err != nil {
			return err
		}
	}
}

// fill reads a message up to its end, or until buffer is full.
func (c *Conn) fill(message io.Reader, buffer []byte) (piece []byte, more bool, err error) {
	n := 0
	for n < len(buffer) && err == nil {
		var read int
		read, err = message.Read(buffer[n:])
		n += read
	}
	if err != nil && err != io.EOF { // a wrapped one is the end of the socket, not of the message
		return nil, false, lost(err)
	}
	c.received.Add(1)
	c.traffic.WireBytesIn.Add(uint64(n))
	return buffer[:n], err == nil, nil
}

// deliver drops the oldest datagram if there is no room.
func (in *incoming) deliver(datagram []byte) {
	if len(in.datagrams) == maxReceived {
		select {
		case <-in.datagrams:
		default:
		}
	}
	in.datagrams <- datagram
}

func (c *Conn) appendStream(piece []byte) error {
	for in := &c.in; ; {
		in.mu.Lock()
		fits := len(in.stream) < in.window
		if fits {
			in.stream = append(in.stream, piece...)
		}
		in.mu.Unlock()
		if fits {
			in.arrived.raise()
			return nil
		}
		if err := c.await(in.room); err != nil {
			return err
		}
	}
}

// SetWindow changes Options.Window.
func (c *Conn) SetWindow(size int) {
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	c.in.window = size
	c.in.room.raise()
}

// ReceiveDatagram waits for a datagram, until ctx or the connection ends.
func (c *Conn) ReceiveDatagram(ctx context.Context) ([]byte, error) {
	select {
	case datagram := <-c.in.datagrams:
		return datagram, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	}
}

// SetReadDeadline bounds the calls of Read that follow. Only the stream's reader may call it.
func (c *Conn) SetReadDeadline(deadline time.Time) error {
	c.in.deadline = deadline
	return nil
}

// Read reads the stream. At its end it returns the error of Receive.
func (c *Conn) Read(p []byte) (int, error) {
	var timeout <-chan time.Time
	if !c.in.deadline.IsZero() {
		timeout = time.After(time.Until(c.in.deadline))
	}
	for {
		if n, err := c.in.take(p); n > 0 || err != nil {
			return n, err
		}
		select {
		case <-c.in.arrived:
		case <-timeout:
			return 0, os.ErrDeadlineExceeded
		case <-c.ctx.Done():
			return 0, context.Cause(c.ctx)
		}
	}
}

func (in *incoming) take(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.stream) == 0 {
		in.stream = nil // frees what a burst took
		return 0, in.ended
	}
	n := copy(p, in.stream)
	in.stream = in.stream[n:]
	in.room.raise()
	return n, nil
}
