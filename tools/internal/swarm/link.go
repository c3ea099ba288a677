package swarm

import (
	"bytes"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"time"
)

// badLink loses and delays a socket's packets, each way, below QUIC.
type badLink struct {
	net.PacketConn
	socket   *net.UDPConn
	loss     float64
	delay    time.Duration
	in, out  chan packet
	closed   chan struct{}
	tasks    sync.WaitGroup
	deadline *time.Timer
}

type packet struct {
	data []byte
	peer net.Addr
	due  time.Time
}

// linkQueue is how many packets can be under way in each direction. More are lost.
const linkQueue = 1 << 16

func newBadLink(socket *net.UDPConn, loss float64, delay time.Duration) *badLink {
	l := &badLink{
		PacketConn: socket, socket: socket, loss: loss, delay: delay, deadline: time.NewTimer(time.Hour),
		in: make(chan packet, linkQueue), out: make(chan packet, linkQueue), closed: make(chan struct{}),
	}
	l.deadline.Stop()
	l.tasks.Go(func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			l.launch(l.in, buffer[:n], from)
		}
	})
	l.tasks.Go(func() {
		for {
			select {
			case p := <-l.out:
				time.Sleep(time.Until(p.due))
				_, _ = socket.WriteTo(p.data, p.peer) // a failure is one more loss
			case <-l.closed:
				return
			}
		}
	})
	return l
}

func (l *badLink) launch(queue chan<- packet, data []byte, peer net.Addr) {
	if rand.Float64() >= l.loss {
		select {
		case queue <- packet{bytes.Clone(data), peer, time.Now().Add(l.delay)}:
		default:
		}
	}
}

func (l *badLink) WriteTo(data []byte, to net.Addr) (int, error) {
	l.launch(l.out, data, to)
	return len(data), nil
}

func (l *badLink) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case p := <-l.in:
		time.Sleep(time.Until(p.due))
		return copy(buffer, p.data), p.peer, nil
	case <-l.deadline.C:
		return 0, nil, os.ErrDeadlineExceeded
	case <-l.closed:
		return 0, nil, net.ErrClosed
	}
}

// SetReadDeadline is how QUIC interrupts its reader when it closes.
func (l *badLink) SetReadDeadline(t time.Time) error {
	if t.IsZero() {
		l.deadline.Stop()
	} else {
		l.deadline.Reset(time.Until(t))
	}
	return nil
}

func (l *badLink) SetReadBuffer(size int) error  { return l.socket.SetReadBuffer(size) }
func (l *badLink) SetWriteBuffer(size int) error { return l.socket.SetWriteBuffer(size) }

func (l *badLink) Close() error {
	close(l.closed)
	defer l.tasks.Wait()
	return l.socket.Close()
}
