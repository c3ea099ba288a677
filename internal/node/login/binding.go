package login

import (
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/session"
)

// Binding ties one connection to its player, through any number of worlds. Any goroutine may call
// Queue, and only the loop the rest.
//
// A connection whose avatar is on another node has a second binding there, which stands in for it.
type Binding struct {
	// Peer is nil in a stand-in, which has remote instead.
	Peer   session.Peer
	remote *inbound
	// Identity is set by the first login.
	Identity
	// resumeToken is that of the last welcome.
	resumeToken string

	queue atomic.Pointer[session.InputQueue]
	// unread is the last queue, if the reliable inputs that are left in it are to go into the next.
	unread *session.InputQueue

	transfer transferState

	router *Router
	// At most one of route, relay and player is set, and manager is the player's. A stand-in has only a player.
	route   *route
	relay   *outbound
	manager *Manager
	player  *player
	// closed is set once the connection has been told to go, has asked to, or has gone.
	closed bool
	// greeting keeps the welcome of one world from overlapping that of the next.
	greeting sync.Mutex
	// loggedOut awaits the end of a logout.
	loggedOut func(error)
}

// Queue returns where the connection's inputs go, or nil while it has no player.
func (b *Binding) Queue() *session.InputQueue { return b.queue.Load() }

// Close ends the connection, and tells the client why.
func (b *Binding) Close(why *protocol.Refusal) {
	if b.closed = true; b.remote != nil {
		b.remote.end(ending{Closed: why})
	} else {
		b.Peer.Close(why)
	}
}

// Logout takes the avatar out of the world, and calls done once the character is stored.
// A recovery meanwhile makes that fail, although the avatar may have left.
func (b *Binding) Logout(done func(error)) {
	b.closed = true
	switch p, t := b.player, b.route; {
	case b.relay != nil:
		b.loggedOut = done
		b.relay.pipe.Send(logoutKind)
	case p != nil && p.state == playing:
		b.loggedOut = done
		b.manager.logOut(p)
	case p != nil && p.goesOn:
		b.loggedOut, p.goesOn = done, false
	case t != nil && t.request.Moved: // the move has stored the character
		t.finish(Outcome{}, errSessionEnded)
		done(nil)
	default:
		done(errSessionEnded)
	}
}

func (b *Binding) sink() replication.Sink {
	if b.remote != nil {
		return b.remote
	}
	return b.Peer
}

// use has the connection's inputs go to a new queue.
func (b *Binding) use(who Identity, queue *session.InputQueue) {
	if b.unread != nil {
		queue.Inherit(b.unread)
	}
	b.Identity, b.unread = who, nil
	b.queue.Store(queue)
}

// holdInputs has the connection keep its reliable inputs for the next world, with those that this one has not taken.
func (b *Binding) holdInputs() {
	if queue := b.queue.Swap(nil); queue != nil {
		b.unread = queue
	}
}

// goOn takes a connection that has no world to its next.
func (b *Binding) goOn(to onward) {
	switch {
	case b.remote != nil:
		b.remote.end(ending{Onward: &to})
	case !b.closed:
		b.router.reroute(b, to)
	}
}

func (b *Binding) drop() {
	b.closed = true
	switch m, p := b.manager, b.player; {
	case b.route != nil:
		b.route.finish(Outcome{}, errSessionEnded)
	case b.relay != nil:
		b.relay.close()
	case p != nil:
		if m.disconnect(p, nil); p.state == playing {
			m.become(p, waiting)
		}
	}
	b.detach(errSessionEnded)
}

// detach parts a connection from its world. outcome is that of a logout which is under way.
func (b *Binding) detach(outcome error) {
	b.manager, b.player, b.relay = nil, nil, nil
	b.queue.Store(nil)
	if done := b.loggedOut; done != nil {
		b.loggedOut = nil
		done(outcome)
	}
}

// disconnect parts a player from their connection, if they have one, and closes that with a reason.
func (m *Manager) disconnect(p *player, why *protocol.Refusal) {
	if b := p.binding; b != nil {
		if why != nil {
			b.Close(why)
		}
		p.unbind(errSessionEnded)
	}
}

// unbind leaves the connection open. outcome is as for detach.
func (p *player) unbind(outcome error) {
	p.session.Disconnect(p.queue)
	b := p.binding
	p.binding, p.queue = nil, nil
	b.detach(outcome)
}
