package link

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
)

// Over UDP, a process that has died and one that gets no CPU are equally silent. The kernel knows which
// it is, and says so over TCP: it closes the connections of a process that has ended, and accepts new
// ones for a process that exists, however slow that is. So beside each link there is an idle TCP
// connection to the same port number, which carries no frames. Where a firewall blocks it, nothing is known.

const (
	// maxHandshakes bounds the file descriptors that callers without the secret can hold.
	maxHandshakes = 8
	// probeTimeout bounds one attempt to connect, and probePause follows it.
	probeTimeout = 400 * time.Millisecond
	probePause   = 200 * time.Millisecond
	// lostProbes is how many must fail in a row. One can fail because this process was paused.
	lostProbes = 2
)

// processID tells a process from the next one at its address.
type processID [16]byte

// holdLifelines accepts other nodes' lifelines until the listener is closed.
func (l *Links) holdLifelines(listener net.Listener) {
	var self processID
	_, _ = rand.Read(self[:]) // it cannot fail
	handshakes := make(chan struct{}, maxHandshakes)
	for l.ctx.Err() == nil {
		handshakes <- struct{}{}
		raw, err := listener.Accept()
		if err != nil {
			<-handshakes
			wait.Sleep(l.ctx, probePause)
			continue
		}
		l.tasks.Go(func() {
			defer func() { _ = raw.Close() }()
			defer context.AfterFunc(l.ctx, func() { _ = raw.Close() })()
			conn := tls.Server(raw, l.trust.config)
			ctx, cancel := context.WithTimeout(l.ctx, dialTimeout)
			err := conn.HandshakeContext(ctx)
			cancel()
			if <-handshakes; err == nil {
				_, _ = conn.Write(self[:])
				_, _ = io.Copy(io.Discard, conn) // until the other node hangs up
			}
		})
	}
}

// lifeline is what a peer's kernel says of its process. Any goroutine may use all but run.
type lifeline struct {
	address string
	trust   *trust
	// asked wakes the probes, which run only while somebody wants to know.
	asked chan struct{}

	mu        sync.Mutex
	connected bool
	// known is the first process that answered. Only run writes it.
	known processID
	// closed is when the peer's end was closed, or zero if the same process has answered since.
	closed time.Time
	// failures counts the probes that have failed since the last that did not.
	failures int
}

func newLifeline(address string, trust *trust) *lifeline {
	return &lifeline{address: address, trust: trust, asked: make(chan struct{}, 1)}
}

func (f *lifeline) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *lifeline) ended() (ago time.Duration, ended bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Since(f.closed), !f.connected && !f.closed.IsZero()
}

func (f *lifeline) exists() bool {
	wait.Signal(f.asked)
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.connected && f.failures < lostProbes
}

// run keeps the connection until ctx ends. It dials again at once, since a router can close one too.
func (f *lifeline) run(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	probes.Go(func() { f.probe(ctx) })
	for ctx.Err() == nil {
		switch answered := f.hold(ctx); answered {
		case processID{}:
			wait.Sleep(ctx, probePause)
		case f.known:
		default:
			return // another process has the address
		}
	}
}

// hold makes one connection, and returns who answered it once it has ended.
func (f *lifeline) hold(ctx context.Context) (answered processID) {
	raw, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", f.address)
	if err != nil {
		return answered
	}
	defer func() { _ = raw.Close() }()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	f.update(func() { f.connected, f.failures = true, 0 })
	defer f.update(func() { f.connected = false })

	conn := tls.Client(raw, f.trust.config)
	if _, err := io.ReadFull(conn, answered[:]); err != nil {
		return processID{}
	}
	if f.known == (processID{}) {
		f.update(func() { f.known = answered })
	}
	if answered == f.known {
		f.update(func() { f.closed = time.Time{} })
		_, err = io.Copy(io.Discard, conn)
	}
	// A timeout is this kernel giving up, and no word from the other.
	if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
		f.update(func() {
			if f.closed.IsZero() {
				f.closed = time.Now()
			}
		})
	}
	return answered
}

// probe connects anew, since an idle connection to a machine that has vanished looks healthy.
func (f *lifeline) probe(ctx context.Context) {
	for {
		if _, err := wait.For(ctx, f.asked); err != nil {
			return
		}
		conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", f.address)
		if err != nil {
			f.update(func() { f.failures++ })
			continue
		}
		_ = conn.Close()
		f.update(func() { f.failures = 0 })
		wait.Sleep(ctx, probePause)
	}
}

// Ended reports that the peer's process has ended according to its kernel, and how long ago that was said.
func (l *Links) Ended(id uint64) (ago time.Duration, ended bool) {
	if p := l.peer(id); p != nil {
		return p.lifeline.ended()
	}
	return 0, false
}

// Exists reports that the peer's kernel still answers for its process. The answer follows the facts
// only while it keeps being asked for, and then within a second.
func (l *Links) Exists(id uint64) bool {
	p := l.peer(id)
	return p != nil && p.lifeline.exists()
}
