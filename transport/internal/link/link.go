// Package link carries frames between the nodes of a cluster, over QUIC.
//
// Each direction is a connection of its own, dialled by the sender, and both ends prove that they
// know the cluster's secret (trust.go). Each class of frames has a queue (queue.go) and a stream of
// its own, on which frames are cut into blocks and compressed (block.go). peer.go is the sending end
// and incoming.go the receiving end. A connection outlasts a pause, so QUIC itself sees to it that
// nothing is lost. A TCP connection beside it tells whether the peer's process exists (lifeline.go).
package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/time/rate"

	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/node/network"
)

const (
	// dropFlush and closeFlush bound the wait for what is still queued.
	dropFlush  = 2 * time.Second
	closeFlush = 500 * time.Millisecond
	// maxPortTries bounds the search for a port that is free for TCP too, when any will do.
	maxPortTries = 20
)

// Links are one node's links to and from the others. Any goroutine may use them.
type Links struct {
	options network.LinkOptions
	trust   *trust
	// transport is on the peer address. Connections are dialled from another port and then move there.
	transport, dialler *quic.Transport
	listener           *quic.Listener
	// lifelines is nil on a network that has only datagrams.
	lifelines net.Listener

	mu sync.RWMutex
	// open are the peers that take frames, and leaving those that were dropped and still flush.
	open, leaving map[uint64]*peer
	closed        bool

	sent, received, overflows atomic.Uint64
	complaints                rate.Sometimes

	ctx            context.Context //nolint:containedctx // it is the links' own lifetime
	cancel         context.CancelFunc
	senders, tasks sync.WaitGroup
}

// Listen starts to accept links.
func Listen(options network.LinkOptions) (*Links, error) {
	trust, err := newTrust(options.Secret, network.LinkVersion)
	if err != nil {
		return nil, err
	}
	socket, lifelines, err := bind(options.Address)
	if err != nil {
		return nil, fmt.Errorf("%w: stop what uses that address, or choose another with --peer", err)
	}
	host, _, _ := net.SplitHostPort(socket.LocalAddr().String())
	dialling, err := net.ListenPacket("udp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, errors.Join(err, socket.Close(), lifelines.Close())
	}
	l, err := listenOn(socket, dialling, trust, options)
	if err != nil {
		return nil, errors.Join(err, lifelines.Close())
	}
	l.lifelines = lifelines
	l.tasks.Go(func() { l.holdLifelines(lifelines) })
	return l, nil
}

// bind takes one port number for both UDP and TCP.
func bind(address string) (net.PacketConn, net.Listener, error) {
	_, port, _ := net.SplitHostPort(address)
	for tries := 1; ; tries++ {
		socket, err := net.ListenPacket("udp", address)
		if err != nil {
			return nil, nil, err
		}
		listener, err := net.Listen("tcp", socket.LocalAddr().String())
		if err == nil {
			return socket, listener, nil
		}
		if _ = socket.Close(); port != "0" || tries == maxPortTries {
			return nil, nil, err
		}
	}
}

func listenOn(socket, dialling net.PacketConn, trust *trust, options network.LinkOptions) (*Links, error) {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	l := &Links{
		options: options, trust: trust, complaints: rate.Sometimes{Interval: time.Minute},
		open: map[uint64]*peer{}, leaving: map[uint64]*peer{},
	}
	l.transport, l.dialler = &quic.Transport{Conn: socket, ConnContext: l.watchHandshake}, &quic.Transport{Conn: dialling}
	var err error
	if l.listener, err = l.transport.Listen(trust.config, listenConfig()); err != nil {
		return nil, errors.Join(err, l.closeSockets())
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.tasks.Go(l.accept)
	return l, nil
}

// Addr returns the address that the links listen on.
func (l *Links) Addr() net.Addr { return l.transport.Conn.LocalAddr() }

// Open starts a link to a peer, unless one is open for that id. It dials in the background, and
// again whenever it has to. Frames are lost only if the peer has started anew meanwhile or was out
// of reach for over a minute. Within a class they are never reordered or repeated.
func (l *Links) Open(id uint64, address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.open[id] != nil {
		return
	}
	p, before := newPeer(l, address), l.leaving[id]
	l.open[id] = p
	if l.lifelines != nil {
		l.tasks.Go(func() { p.lifeline.run(p.ctx) })
	}
	l.senders.Go(func() {
		if before != nil {
			<-before.done // or this link's frames could overtake its last ones
		}
		p.run()
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.leaving[id] == p {
			delete(l.leaving, id)
		}
	})
}

func (l *Links) peer(id uint64) *peer {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.open[id]
}

// Send queues a copy of a frame, and never blocks. The frame is dropped if the id is not open, or
// if 1 GiB would then be waiting for that peer in that class.
func (l *Links) Send(id uint64, class stream.Class, frame []byte) {
	if p := l.peer(id); p != nil && !p.queues[class].push(frame) {
		l.overflows.Add(1)
	}
}

// Drop closes a link. What is queued is still sent, in the background, if that can be done soon.
func (l *Links) Drop(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.open[id]; p != nil {
		delete(l.open, id)
		l.leaving[id] = p
		p.close()
		time.AfterFunc(dropFlush, p.cancel)
	}
}

// Failure returns why an open link is not connected, worded for an operator. It is nil while the
// link is connected, and for the first moments of an attempt.
func (l *Links) Failure(id uint64) error {
	if p := l.peer(id); p != nil {
		return p.failure.Load()
	}
	return nil
}

// Stats returns the counts so far.
func (l *Links) Stats() network.LinkStats {
	return network.LinkStats{CompressedOut: l.sent.Load(), CompressedIn: l.received.Load(), Overflows: l.overflows.Load()}
}

// Close briefly waits for what is queued to arrive, and frees the socket. Once it has returned,
// Receive is not called again.
func (l *Links) Close() error {
	l.mu.Lock()
	again := l.closed
	l.closed = true
	for _, p := range l.open {
		p.close()
	}
	l.mu.Unlock()
	if again {
		return nil
	}
	deadline := time.AfterFunc(closeFlush, l.cancel)
	l.senders.Wait()
	deadline.Stop()
	l.cancel()
	err := l.listener.Close()
	if l.lifelines != nil {
		err = errors.Join(err, l.lifelines.Close())
	}
	l.tasks.Wait()
	return errors.Join(err, l.closeSockets())
}

func (l *Links) closeSockets() error {
	return errors.Join(l.transport.Close(), l.dialler.Close(), l.transport.Conn.Close(), l.dialler.Conn.Close())
}
