package client

import (
	"bufio"
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// transfer is a second link, to the avatar's node, that is to continue the first. Until the first says to switch,
// snapshots are taken from both and per-tick inputs go on both, but the second's stream is not read. If it fails,
// the first goes on as it was. The client's lock guards it.
type transfer struct {
	cancel context.CancelFunc
	// link is nil until the node has answered, and again once it has been given up.
	link     *link
	switched bool
}

// beginTransfer takes a transfer message, after its first byte.
func (l *link) beginTransfer(body []byte) error {
	invitation, err := protocol.ReadTransfer(body)
	if err != nil {
		return err
	}
	l.transfer.giveUp()
	ctx, cancel := context.WithTimeout(l.conn.Context(), protocol.TransferTimeout)
	t := &transfer{cancel: cancel}
	l.transfer = t
	l.tasks.Go(func() {
		defer cancel()
		t.run(ctx, l.client, invitation)
	})
	return nil
}

func (t *transfer) run(ctx context.Context, c *Client, invitation protocol.Transfer) {
	to := invitation.To
	next, err := c.shakeHands(ctx, c.options.addressOf(to.Address, to.WebSocketURL), []string{c.options.CertificateSHA256, to.CertificateSHA256})
	if err != nil {
		return
	}
	if next.conn.openStream() == nil {
		hello := protocol.Hello{Version: protocol.Version, Ticket: invitation.Ticket, Capabilities: []string{protocol.TransferCapability}}
		next.messages, next.nodes.Self = bufio.NewReaderSize(next, 256), to
		c.mu.Lock()
		if ctx.Err() == nil {
			t.link = next
			next.queueMessage(hello.Message())
			next.wakeWriter()
			next.startDatagrams()
		}
		c.mu.Unlock()
		<-ctx.Done()
	}
	c.mu.Lock()
	t.giveUp()
	switched := t.switched
	c.mu.Unlock()
	if !switched {
		next.hangUp()
		next.tasks.Wait()
	}
}

// giveUp does nothing to a transfer that is nil or done.
func (t *transfer) giveUp() {
	if t != nil && !t.switched {
		t.link = nil
		t.cancel()
	}
}

// abandonTransfer comes before a resume. It reports false if the link has just been switched from.
func (l *link) abandonTransfer() bool {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.transfer.giveUp()
	return l.successor() == nil
}

// copyInputs leaves out relays, of which the server cannot tell a repeat.
func (t *transfer) copyInputs(datagram []byte) {
	if t == nil || t.link == nil {
		return
	}
	if kind, _ := protocol.Era(0).Open(datagram[0]); kind != protocol.RelayDatagram {
		t.link.queueDatagram(datagram)
		t.link.wakeWriter()
	}
}

// switchOver takes a switch message, after its first byte. Without a second link, a close follows as from a node that drains.
func (l *link) switchOver(body []byte) error {
	c, t := l.client, l.transfer
	r := c.replica
	if err := r.confirmReliable(body); err != nil {
		return fmt.Errorf("switching nodes: %w", err)
	}
	if t == nil || t.link == nil {
		return nil
	}
	next := t.link
	next.nodes.Others, next.nodes.PatienceMillis = l.nodes.Others, l.nodes.PatienceMillis
	t.switched, c.link, r.reliable.closed = true, next, false
	r.stats.Transfers++
	if r.flushReliable(next.queueMessage); c.leaving {
		next.queueMessage([]byte{protocol.LogoutMessage})
	}
	next.startMessages()
	l.tasks.Go(l.hangUp)
	return nil
}

// successor returns the link that has continued this one, or nil. The lock must be held, or the link's tasks have ended.
func (l *link) successor() *link {
	if t := l.transfer; t != nil && t.switched {
		return t.link
	}
	return nil
}
