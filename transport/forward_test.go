package transport

import (
	"context"
	"testing"
	"testing/synctest"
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
		s, socket := &server{forwarded: make(chan forwarded, maxForwarded)}, slowDatagrams{sent: make(chan []byte)}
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
