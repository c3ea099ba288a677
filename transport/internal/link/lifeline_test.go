package link

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/network"
)

// watch returns a lifeline to an address.
func watch(t *testing.T, address string) *lifeline {
	trust, err := newTrust([]byte(secret), network.LinkVersion)
	must(t, err)
	f := newLifeline(address, trust)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.run(ctx) })
	t.Cleanup(func() { cancel(); running.Wait() })
	return f
}

// answered reports that the process itself has answered, and not only its kernel.
func (f *lifeline) answered() (yes bool) {
	f.update(func() { yes = f.known != processID{} && f.connected && f.closed.IsZero() })
	return yes
}

func TestTheEndOfAProcessIsReportedThoughAnotherTakesItsAddress(t *testing.T) {
	a, b := onLoopback(t), onLoopback(t)
	address := b.Addr().String()
	a.Open(2, address)
	eventually(t, "an answer", a.peer(2).lifeline.answered)
	if _, ended := a.Ended(2); ended || !a.Exists(2) {
		t.Fatal("a running process is not reported as such")
	}
	must(t, b.Close())
	ended := func() bool { _, ended := a.Ended(2); return ended }
	eventually(t, "the report", ended)

	next, err := Listen(network.LinkOptions{Address: address, Secret: []byte(secret), Receive: func([]byte) {}})
	must(t, err)
	defer func() { must(t, next.Close()) }()
	a.Open(3, address)
	eventually(t, "the next one's answer", a.peer(3).lifeline.answered)
	time.Sleep(2 * probePause)
	eventually(t, "the report to stand", func() bool { return ended() && !a.Exists(2) })
}

func TestAProcessThatGetsNoCPUExists(t *testing.T) {
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // it never accepts
	must(t, err)
	defer func() { _ = frozen.Close() }()
	f := watch(t, frozen.Addr().String())
	eventually(t, "its kernel's answer", f.exists)
	if _, ended := f.ended(); ended {
		t.Error("it is said to have ended")
	}
}

func TestABlockedPortIsNoEvidence(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = l.Close() }()
	f := watch(t, l.Addr().String())
	for range 3 {
		conn, err := l.Accept()
		must(t, err)
		must(t, conn.Close())
		if _, ended := f.ended(); ended {
			t.Fatal("a process that never answered is said to have ended")
		}
	}
}

// relay passes TCP connections on, as a router would.
type relay struct {
	net.Listener
	accepted chan net.Conn
}

func newRelay(t *testing.T, to string) *relay {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	r := &relay{l, make(chan net.Conn, 1000)}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", to); err == nil {
				r.accepted <- near
				go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
				go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			}
		}
	}()
	return r
}

func TestAConnectionThatARouterClosesIsNoDeath(t *testing.T) {
	r := newRelay(t, onLoopback(t).Addr().String())
	f := watch(t, r.Addr().String())
	eventually(t, "an answer", f.answered)
	must(t, (<-r.accepted).Close())
	<-r.accepted
	eventually(t, "the same process to answer again", f.answered)
}

func TestAnIdleConnectionDoesNotKeepAVanishedMachineAlive(t *testing.T) {
	r := newRelay(t, onLoopback(t).Addr().String())
	f := watch(t, r.Addr().String())
	eventually(t, "an answer", f.answered)
	must(t, r.Close())
	eventually(t, "the probes to fail", func() bool { return !f.exists() })
	if _, ended := f.ended(); ended {
		t.Error("it is said to have ended")
	}
}

func TestListenSaysThatTheTCPPortIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = taken.Close() }()
	if _, err := Listen(network.LinkOptions{Address: taken.Addr().String(), Secret: []byte(secret)}); err == nil || !strings.Contains(err.Error(), "--peer") {
		t.Errorf("got %v", err)
	}
}
