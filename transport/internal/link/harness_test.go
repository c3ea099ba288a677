package link

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/node/network"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	secret               = "what every node of the cluster knows"
	control, ticks, bulk = stream.Control, stream.Ticks, stream.Bulk
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for " + what)
		}
	}
}

// numbered returns a frame that its number and size decide. Half of it compresses.
func numbered(n, size int) []byte {
	frame := make([]byte, 8+size)
	binary.LittleEndian.PutUint64(frame, uint64(n))
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(frame[8 : 8+size/2])
	return frame
}

// node keeps what its links receive and log.
type node struct {
	*Links
	mu     sync.Mutex
	frames [][]byte
	log    strings.Builder
	// gate holds up Receive of a large frame while it is not closed.
	gate chan struct{}
}

func (n *node) options() network.LinkOptions {
	return network.LinkOptions{Log: slog.New(slog.NewTextHandler(n, nil)), Receive: func(frame []byte) {
		if n.gate != nil && len(frame) > maxBlock {
			<-n.gate
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.frames = append(n.frames, frame)
	}}
}

func (n *node) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

func (n *node) logged() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

func (n *node) received() [][]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.frames
}

// expect waits for the frames numbered from 0, each once and whole.
func (n *node) expect(t *testing.T, count int) {
	t.Helper()
	eventually(t, "the frames", func() bool { return len(n.received()) >= count })
	for i, frame := range n.received() {
		if i >= count || !bytes.Equal(frame, numbered(i, len(frame)-8)) {
			t.Fatalf("frame %d of %d is wrong; it has the number %d", i, count, binary.LittleEndian.Uint64(frame))
		}
	}
}

// onLoopback starts a node on a real socket.
func onLoopback(t *testing.T) *node {
	n := &node{}
	options := n.options()
	options.Address, options.Secret = "127.0.0.1:0", []byte(secret)
	var err error
	n.Links, err = Listen(options)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

// testNetwork joins sockets in memory, for tests in fake time. A packet takes 200 µs.
type testNetwork struct {
	mu      sync.Mutex
	sockets map[int]*socket
	lose    func(from, to int) bool
	// thaw is when the socket on port 2 next reads or writes.
	thaw time.Time
}

func (w *testNetwork) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// listen returns a socket. A node dials from the one whose port is 100 above its own.
func (w *testNetwork) listen(port int) *socket {
	s := &socket{network: w, port: port, inbox: make(chan packet, 2048), interrupt: make(chan struct{}, 1)}
	w.set(func() {
		if w.sockets == nil {
			w.sockets = map[int]*socket{}
		}
		w.sockets[port] = s
	})
	return s
}

func (w *testNetwork) start(t *testing.T, port int, secret string, version int) *node {
	trust, err := newTrust([]byte(secret), version)
	must(t, err)
	n := &node{}
	n.Links, err = listenOn(w.listen(port), w.listen(100+port), trust, n.options())
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

// pair returns nodes on ports 1 and 2, which have each other open under those ids.
func (w *testNetwork) pair(t *testing.T) (a, b *node) {
	a, b = w.start(t, 1, secret, network.LinkVersion), w.start(t, 2, secret, network.LinkVersion)
	a.Open(2, b.Addr().String())
	b.Open(1, a.Addr().String())
	return a, b
}

type packet struct {
	data []byte
	from net.Addr
	due  time.Time
}

type socket struct {
	net.PacketConn
	network   *testNetwork
	port      int
	inbox     chan packet
	interrupt chan struct{}
}

func (s *socket) frozen() (left time.Duration) {
	if s.port%100 == 2 {
		s.network.set(func() { left = time.Until(s.network.thaw) })
	}
	return left
}

func (s *socket) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case p := <-s.inbox:
		time.Sleep(max(time.Until(p.due), s.frozen()))
		return copy(buffer, p.data), p.from, nil
	case <-s.interrupt:
		return 0, nil, os.ErrDeadlineExceeded
	}
}

func (s *socket) WriteTo(data []byte, address net.Addr) (int, error) {
	w, port, frozen := s.network, address.(*net.UDPAddr).Port, s.frozen() > 0
	w.set(func() {
		if to := w.sockets[port]; to != nil && !frozen && (w.lose == nil || !w.lose(s.port%100, port%100)) {
			select {
			case to.inbox <- packet{bytes.Clone(data), s.LocalAddr(), time.Now().Add(200 * time.Microsecond)}:
			default:
			}
		}
	})
	return len(data), nil
}

func (s *socket) SetReadDeadline(deadline time.Time) error {
	if !deadline.IsZero() {
		wait.Signal(s.interrupt)
	}
	return nil
}

func (s *socket) LocalAddr() net.Addr    { return &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: s.port} }
func (*socket) Close() error             { return nil }
func (*socket) SetReadBuffer(int) error  { return nil }
func (*socket) SetWriteBuffer(int) error { return nil }
