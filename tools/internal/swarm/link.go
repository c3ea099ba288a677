package swarm

import (
	"bytes"
	"math/rand/v2"
	"net"
	"time"
)

// badLink loses and delays a socket's packets, each way, below QUIC.
type badLink struct {
	// PacketConn hides the socket's batched reads and writes, which QUIC would use in place of those here.
	net.PacketConn
	socket  *net.UDPConn
	loss    float64
	delay   time.Duration
	in, out chan packet
	// closed is closed once reading has failed. QUIC brings that about with a deadline when it closes.
	closed chan struct{}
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
		PacketConn: socket, socket: socket, loss: loss, delay: delay,
		in: make(chan packet, linkQueue), out: make(chan packet, linkQueue), closed: make(chan struct{}),
	}
	go func() {
		defer close(l.closed)
		for buffer := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			l.launch(l.in, buffer[:n], from)
		}
	}()
	go func() {
		for p, err := l.land(l.out); err == nil; p, err = l.land(l.out) {
			_, _ = socket.WriteTo(p.data, p.peer) // a failure is one more loss
		}
	}()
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
	p, err := l.land(l.in)
	return copy(buffer, p.data), p.peer, err
}

// land returns the next packet of a queue when it is due.
func (l *badLink) land(queue <-chan packet) (packet, error) {
	select {
	case p := <-queue:
		time.Sleep(time.Until(p.due))
		return p, nil
	case <-l.closed:
		return packet{}, net.ErrClosed
	}
}

func (l *badLink) SetReadBuffer(size int) error  { return l.socket.SetReadBuffer(size) }
func (l *badLink) SetWriteBuffer(size int) error { return l.socket.SetWriteBuffer(size) }
