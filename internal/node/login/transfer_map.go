package login

import (
	"cmp"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// In a map, the new node takes the player over as from a node that drains, and gets the connection's state with them.
// The lease goes along, so the store is not asked, and the client's resume token stays good whatever fails.

// releasing asks a node for a player and their connection.
type releasing struct {
	Name, Ticket string
	To           grid.NodeID
	Split        world.Tick
}

// released is the answer. It is zero if nothing has changed.
type released struct {
	Queue       []byte
	Peer        session.PeerState
	ResumeToken string

	Sent       sending
	Lease      store.Lease
	ResumeHash string
	Epoch, Seq uint64
}

// arrival is a connection that has presented its ticket.
type arrival struct {
	binding *Binding
	ticket  string
}

func (m *Manager) askInvitation(b *Binding) {
	node := b.transfer.at.node
	m.methods.invite.CallOne(node, b.Identity, func(invitation protocol.Transfer) { b.offer(node, invitation) })
}

func (m *Manager) invite(who Identity, reply func(protocol.Transfer, error)) {
	if m.closed {
		reply(protocol.Transfer{}, nil)
		return
	}
	reply(m.Router.invite(func(b *Binding, ticket string, timeout time.Duration, done func(error)) {
		if m.closed {
			done(errNoTransfer)
			return
		}
		a := m.newAttempt(nil, request{Known: who, Timeout: timeout}, nil, func(_ Outcome, err error) {
			if b.player == nil {
				err = cmp.Or(err, error(errNoTransfer))
			}
			done(err)
		})
		a.arrival = &arrival{b, ticket}
		a.begin()
	}), nil)
}

// takeConnection is takeOver for an arrival. Like that, it has no timeout.
func (a *attempt) takeConnection() {
	p, b, from := a.player, a.arrival.binding, a.others[0]
	if a.closed || b.closed {
		a.end(errNoTransfer)
		return
	}
	next := a.newSession(p)
	t := a.Engine.Directory().Expect(next, from, b.Peer)
	a.methods.transfer.CallOne(from, releasing{p.Name, a.arrival.ticket, a.RPC.Self(), t.Split()}, func(r released) {
		if r.Queue == nil {
			t.Cancel()
			a.end(errNoTransfer)
			return
		}
		p.session, p.sent, p.lease, p.resumeHash, p.epoch, p.seq = next, r.Sent, r.Lease, r.ResumeHash, r.Epoch, r.Seq
		b.transfer.peer.Continue(r.Peer, t.Queue())
		t.Accept(r.Queue, p.Name)
		b.continueWith(a.Manager, p, t.Queue(), r.ResumeToken)
		if a.become(p, playing); b.closed { // it has gone meanwhile, and the client will resume
			b.drop()
		}
		a.reviewJoin(p)
		a.end(nil)
	})
}

// releasePlayer is yield for a player whose connection goes along.
func (m *Manager) releasePlayer(q releasing, reply func(released, error)) {
	p := m.players[q.Name]
	if p == nil || p.state != playing || p.busy || p.binding == nil || m.closed {
		reply(released{}, nil)
		return
	}
	b := p.binding
	state, suspended := b.suspend(q.Ticket)
	if !suspended {
		reply(released{}, nil)
		return
	}
	queue := m.Engine.Directory().Release(p.queue, q.To, q.Split)
	if queue == nil {
		b.transfer.peer.Resume()
		reply(released{}, nil)
		return
	}
	b.transfer.peer.Switch()
	b.closed, p.binding, p.queue = true, nil, nil
	b.detach(errSessionEnded)
	m.become(p, gone)
	reply(released{queue, state, b.resumeToken, p.sent, p.lease, p.resumeHash, p.epoch, p.seq}, nil)
}
