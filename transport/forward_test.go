package transport

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// slowDatagrams takes a datagram only when the test does.
type slowDatagrams struct {
	datagrams
	sent chan []byte
}

func (d slowDatagrams) SendDatagram(datagram []byte) error {
	d.sent <- datagram
	return nil
}

func TestALinksReaderDoesNotWaitForASnapshotToBeSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, socket := &server{forwarded: forwardQueue{wake: make(chan struct{}, 1)}}, slowDatagrams{sent: make(chan []byte)}
		s.options.Traffic = new(protocol.Traffic)
		s.ctx, s.cancel = context.WithCancel(t.Context())
		defer s.cancel()
		go s.forward()
		c := &connection{server: s, datagrams: socket}
		for i := range byte(4) {
			c.ForwardSnapshot(append(make([]byte, 64), i))
			synctest.Wait()
		}
		c.proven.Store(2) // while the first is being sent
		for _, want := range []byte{0, 2, 3} {
			if got := (<-socket.sent)[64]; got != want {
				t.Errorf("snapshot %d was sent, want %d", got, want)
			}
		}
	})
}

func TestAFullForwardQueueRefusesUntilItIsEmptied(t *testing.T) {
	var q forwardQueue
	for n := range uint32(maxForwarded + 1) {
		if got, want := q.push(forwarded{count: n}), n < maxForwarded; got != want {
			t.Fatalf("snapshot %d was queued: %v", n, got)
		}
	}
	if taken := q.swap(nil); len(taken) != maxForwarded || !q.push(forwarded{}) {
		t.Errorf("%d were taken, and %d wait", len(taken), len(q.waiting))
	}
}
