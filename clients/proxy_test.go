package clients_test

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// proxy stands before a node, and loses a tenth of its UDP packets and of the datagrams in its WebSockets, each way.
// The node has the same port on 127.0.0.2, which nobody else can have taken. Any goroutine may use it.
type proxy struct {
	tcp net.Listener
	udp net.PacketConn
	// outside is the proxy's address, and inside the node's.
	outside, inside string
	// lostUDP and lostTCP count the losses.
	lostUDP, lostTCP atomic.Int32
}

func newProxy(t *testing.T) *proxy {
	p := &proxy{}
	p.tcp, p.udp = testkit.ListenBoth(t)
	_, port, _ := net.SplitHostPort(p.tcp.Addr().String())
	p.outside, p.inside = p.tcp.Addr().String(), net.JoinHostPort("127.0.0.2", port)
	return p
}

// losses returns whether each next datagram of one flow is lost.
func losses(count *atomic.Int32) func() bool {
	random := rand.New(rand.NewPCG(1, 2))
	return func() bool {
		lost := random.IntN(10) == 0
		if lost {
			count.Add(1)
		}
		return lost
	}
}

func (p *proxy) start(certificate tls.Certificate) {
	go p.relayUDP()
	go func() {
		for {
			conn, err := p.tcp.Accept()
			if err != nil {
				return
			}
			go p.relayTCP(conn, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
		}
	}()
}

func (p *proxy) relayUDP() {
	type flow struct {
		net.Conn
		isLost func() bool
	}
	flows := map[string]flow{}
	for packet := make([]byte, 1<<16); ; {
		n, from, err := p.udp.ReadFrom(packet)
		if err != nil {
			break
		}
		f, known := flows[from.String()]
		if !known {
			if f.Conn, err = net.Dial("udp", p.inside); err != nil {
				continue
			}
			f.isLost = losses(&p.lostUDP)
			flows[from.String()] = f
			go p.answerUDP(f, from)
		}
		if !f.isLost() {
			_, _ = f.Write(packet[:n])
		}
	}
	for _, f := range flows {
		_ = f.Close()
	}
}

func (p *proxy) answerUDP(node io.Reader, client net.Addr) {
	for packet, isLost := make([]byte, 1<<16), losses(&p.lostUDP); ; {
		n, err := node.Read(packet)
		if err != nil {
			return
		}
		if !isLost() {
			_, _ = p.udp.WriteTo(packet[:n], client)
		}
	}
}

type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// relayTCP ends TLS, with the node's own certificate, so as to see the datagrams.
func (p *proxy) relayTCP(client net.Conn, config *tls.Config) {
	defer func(raw net.Conn) { _ = raw.Close() }(client)
	node, err := net.Dial("tcp", p.inside)
	if err != nil {
		return
	}
	defer func() { _ = node.Close() }()
	buffered := bufferedConn{client, bufio.NewReader(client)}
	first, err := buffered.in.Peek(1)
	if err != nil {
		return
	}
	if client = buffered; first[0] != 'G' {
		client = tls.Server(buffered, config)
	}
	go func() { _ = p.relayWebSocket(node, bufio.NewReader(client)); _ = node.Close() }()
	_ = p.relayWebSocket(client, bufio.NewReader(node))
}

// relayWebSocket copies the HTTP header, and then frames.
func (p *proxy) relayWebSocket(to io.Writer, from *bufio.Reader) (err error) {
	for line := ""; line != "\r\n" && err == nil; {
		if line, err = from.ReadString('\n'); err == nil {
			_, err = io.WriteString(to, line)
		}
	}
	for isLost := losses(&p.lostTCP); err == nil; {
		var frame []byte
		var isDatagram bool
		if frame, isDatagram, err = readFrame(from); err == nil && (!isDatagram || !isLost()) {
			_, err = to.Write(frame)
		}
	}
	return err
}

// readFrame reads one of RFC 6455.
func readFrame(from io.Reader) (frame []byte, isDatagram bool, err error) {
	next := func(n int) []byte {
		frame = append(frame, make([]byte, n)...)
		if err == nil {
			_, err = io.ReadFull(from, frame[len(frame)-n:])
		}
		return frame[len(frame)-n:]
	}
	head, mask := next(2), byte(0)
	size := int(head[1] & 0x7f)
	switch size {
	case 126:
		size = int(binary.BigEndian.Uint16(next(2)))
	case 127:
		size = int(binary.BigEndian.Uint64(next(8)))
	}
	if head[1]&0x80 != 0 {
		mask = next(4)[0]
	}
	const wholeBinaryMessage = 0x82
	payload := next(size)
	return frame, head[0] == wholeBinaryMessage && size > 0 && payload[0]^mask == 1, err
}
