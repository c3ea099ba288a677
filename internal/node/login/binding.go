package login

import (
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// Binding ties one connection to its player, through any number of worlds. Any goroutine may call
// Queue, and only the loop the rest.
type Binding struct {
	Peer session.Peer
	// Identity is set by the first login.
	Identity

	queue atomic.Pointer[session.InputQueue]
	// At most one of attempt and player is set, and manager is theirs.
	manager *Manager
	attempt *attempt
	player  *player
	// closed is set once the connection has been told to go, or has asked to.
	closed bool
	// greeting keeps the welcome of one world from overlapping that of the next.
	greeting sync.Mutex
	// loggedOut awaits the end of a logout.
	loggedOut func(error)
}

// Queue returns where the connection's inputs go, or nil while it has no player.
func (b *Binding) Queue() *session.InputQueue { return b.queue.Load() }

// Resumable reports that the connection has a player to be logged in to the next world.
func (b *Binding) Resumable() bool { return b.Name != "" && !b.closed }

// Close ends the connection, and tells the client why.
func (b *Binding) Close(why *protocol.Refusal) {
	b.closed = true
	b.Peer.Close(why)
}

// Drop notes that the connection is gone. The avatar waits for its player to come back.
func (b *Binding) Drop() {
	if p := b.player; p != nil {
		if b.manager.disconnect(p, nil); p.state == playing {
			b.manager.become(p, waiting)
		}
	}
	b.Detach(errSessionEnded)
}

// Logout takes the avatar out of the world, and calls done once the character is stored.
func (b *Binding) Logout(done func(error)) {
	if b.closed = true; b.player == nil || b.player.state != playing {
		done(errSessionEnded)
		return
	}
	b.loggedOut = done
	b.manager.leave(b.player)
}

// Detach parts a connection from its world, and fails a login or logout that is under way.
func (b *Binding) Detach(why error) {
	if b.attempt != nil {
		b.attempt.answer(why)
	}
	if done := b.loggedOut; done != nil {
		b.loggedOut = nil
		done(why)
	}
	b.player = nil
	b.queue.Store(nil)
}

// disconnect parts a player from their connection, if they have one, and closes that with a reason.
func (m *Manager) disconnect(p *player, why *protocol.Refusal) {
	if b := p.binding; b != nil {
		if why != nil {
			b.Close(why)
		}
		p.session.Disconnect(b.Queue())
		p.binding = nil
		b.Detach(errSessionEnded)
	}
}
