package login

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A transfer takes a connection to the node on which its avatar has settled.
//
//  1. The connection's node asks that node for an invitation, and passes it to the client.
//  2. The client connects there, and presents the ticket. Until then nothing has changed, so any failure is harmless.
//  3. That node has the old connection suspended, and continues it on the new one.
//  4. The old connection tells the client to switch.
//
// This file has the first two steps. transfer_map.go has the others for a map, where the player changes nodes too,
// and transfer_relay.go for an instance, where the new connection takes the place of the relay.

const (
	// reviewEvery is how often a node looks for connections to transfer. In that time it asks for at most
	// transfersPerReview invitations, and gives as many: a hundred handshakes a second.
	reviewEvery        = 250 * time.Millisecond
	transfersPerReview = 25
	// restFactor times TransferAfter is how long a connection stays where it has been transferred to.
	restFactor = 10
	// invitationsPerNode is how often a client is invited to a node that it does not reach. The pause after each
	// such invitation doubles.
	invitationsPerNode = 2
)

var (
	errNoTicket   = protocol.Refuse(protocol.CodeUnavailable, "the ticket is not from this node, or has expired: if the nodes share an address, give each its own server.public_address")
	errNoTransfer = protocol.Refuse(protocol.CodeUnavailable, "the connection cannot be transferred now: keep the old one")
)

// transfers is a router's part of them.
type transfers struct {
	invitations map[string]invitation
	// given counts the invitations since givenAt.
	given   int
	givenAt time.Time
}

// invitation is what a ticket stands for. It calls done once the connection has its player, or will not get it.
type invitation func(b *Binding, ticket string, timeout time.Duration, done func(error))

// transferState is a connection's.
type transferState struct {
	// peer is nil if the client cannot be transferred.
	peer session.Transferable
	// at is where the avatar has been since then, by the clock of stayClock.
	at    whereabouts
	since time.Duration
	// notBefore is the earliest time for another request.
	notBefore time.Time
	// asked is set from a request until an invitation is passed on. A slow node may have several requests to answer.
	asked bool
	// invited has the node of each invitation that has come to nothing so far, and ticket is that of the last.
	invited []grid.NodeID
	ticket  string
	// arrived is set from a transfer until the next welcome.
	arrived bool
}

// whereabouts change whenever an avatar changes nodes. They are zero if that is on its connection's node.
type whereabouts struct {
	node     grid.NodeID
	arrivals uint32
	queue    *session.InputQueue
}

// AllowTransfer notes that a new connection's client has the capability.
func (b *Binding) AllowTransfer() { b.transfer.peer, _ = b.Peer.(session.Transferable) }

func (b *Binding) whereabouts() (at whereabouts) {
	switch queue := b.Queue(); {
	case queue == nil || b.closed:
	case b.relay == nil:
		if at.node, at.arrivals = queue.Whereabouts(); at.node != 0 {
			at.queue = queue
		}
	case b.relay.space.Instance != "":
		at.node, at.queue = b.relay.node, queue
	}
	return at
}

// track adds a connection to those that the router has.
func (r *Router) track(b *Binding) {
	if b.router, r.connections[b] = r, r.next(); b.transfer.peer != nil && r.TransferAfter > 0 {
		r.reviews.Wake()
	}
}

// review asks for invitations for the connections that have waited longest.
func (r *Router) review(done func(error)) {
	defer done(nil)
	if r.closed || len(r.Peers.Members()) < 2 {
		return
	}
	now := r.Loop.Now()
	var due []*Binding
	for b := range r.connections {
		if b.transfer.peer != nil && b.isDue(now) {
			due = append(due, b)
		}
	}
	slices.SortFunc(due, func(a, b *Binding) int {
		return cmp.Or(a.transfer.notBefore.Compare(b.transfer.notBefore), cmp.Compare(r.connections[a], r.connections[b]))
	})
	for _, b := range due[:min(len(due), transfersPerReview)] {
		if b.transfer.asked, b.transfer.notBefore = true, now.Add(r.TransferAfter); b.relay != nil {
			b.relay.pipe.Send(inviteKind)
		} else if b.manager != nil {
			b.manager.askInvitation(b)
		}
	}
}

func (b *Binding) isDue(now time.Time) bool {
	t := &b.transfer
	if at := b.whereabouts(); at != t.at {
		t.at, t.since = at, b.stayClock(now)
	}
	if t.at.node == 0 || b.stayClock(now)-t.since < b.router.TransferAfter || now.Before(t.notBefore) {
		return false
	}
	return len(t.invited)-len(without(t.invited, t.at.node)) < invitationsPerNode
}

// stayClock is game time in a map, so that an avatar on a border does not settle while the world is paused.
func (b *Binding) stayClock(now time.Time) time.Duration {
	if m := b.manager; m != nil {
		return time.Duration(m.Engine.Tick()) * m.rules.Period
	}
	return time.Duration(now.UnixNano())
}

// invite returns an invitation to this node, or one without a ticket if it cannot take a connection now.
func (r *Router) invite(i invitation) protocol.Transfer {
	t := &r.transfers
	if now := r.Loop.Now(); now.Sub(t.givenAt) >= reviewEvery {
		t.given, t.givenAt = 0, now
	}
	if r.closed || t.given == transfersPerReview || !r.Room(nil) {
		return protocol.Transfer{}
	}
	ticket := rand.Text()
	t.invitations[ticket] = i
	t.given++
	r.Loop.After(protocol.TransferTimeout, func() { delete(t.invitations, ticket) })
	return protocol.Transfer{To: r.Endpoint(), Ticket: ticket}
}

// offer passes an invitation to the client, unless the avatar has moved on.
func (b *Binding) offer(from grid.NodeID, invitation protocol.Transfer) {
	r, t := b.router, &b.transfer
	if invitation.Ticket == "" || !t.asked || b.whereabouts().node != from {
		return
	}
	t.notBefore = r.Loop.Now().Add(protocol.TransferTimeout << min(len(t.invited), 16))
	t.asked, t.invited = false, append(t.invited, from)
	// Behind one load balancer's address, a client cannot choose a node.
	if own := r.Endpoint(); own.Address != invitation.To.Address || own.WebSocketURL != invitation.To.WebSocketURL {
		t.ticket = invitation.Ticket
		b.Peer.SendMessage(invitation.Message())
	}
}

// suspend stops the inputs of a connection whose client has presented a ticket elsewhere.
func (b *Binding) suspend(ticket string) (state session.PeerState, ok bool) {
	t := &b.transfer
	if b.closed || b.Queue() == nil || ticket == "" || ticket != t.ticket {
		return state, false
	}
	t.ticket, t.invited = "", t.invited[:len(t.invited)-1]
	return t.peer.Suspend()
}

// Arrive is Admit for a connection that presents a ticket, and so gets no welcome.
func (r *Router) Arrive(b *Binding, ticket string, timeout time.Duration, done func(error)) {
	i := r.transfers.invitations[ticket]
	delete(r.transfers.invitations, ticket)
	switch {
	case i == nil || b.transfer.peer == nil:
		done(errNoTicket)
	case r.closed || !r.Room(nil):
		done(errNoTransfer)
	default:
		r.track(b)
		i(b, ticket, timeout, done)
	}
}

// continueWith makes a new connection the one of a player whose last was suspended.
func (b *Binding) continueWith(m *Manager, p *player, queue *session.InputQueue, resumeToken string) {
	p.binding, p.queue, b.manager, b.player, b.resumeToken = b, queue, m, p, resumeToken
	b.transfer.arrived, b.transfer.notBefore = true, m.Loop.Now().Add(restFactor*m.Router.TransferAfter)
	b.use(p.Identity, queue)
}
