package login

import (
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// logOut is leave for a player who has chosen to go, or has not come back. A game with a Stay hook decides when the
// avatar goes. Until then it is in the world as any other without a connection: it is saved, and a login takes it back.
func (m *Manager) logOut(p *player) {
	if !m.rules.Stays {
		m.leave(p)
		return
	}
	p.session.Logout()
	b := p.binding
	if b == nil {
		return
	}
	// By then the game has answered, and no crash can undo what the player did before the logout.
	answered := m.Engine.Tick() + 3*m.rules.FarTicks
	kept := func() bool { return p.binding == b && p.state == playing }
	m.Loop.When(saveEvery, func() bool { return !kept() || m.durable >= answered }, func() {
		if kept() {
			p.unbind(nil)
			m.become(p, waiting)
		}
	})
}

// leftUnasked deals with the connection of an avatar that its region has let go.
func (m *Manager) leftUnasked(p *player, news session.Departure) {
	p.goesOn = false
	switch b := p.binding; {
	case news.Kick != "":
		m.disconnect(p, &protocol.Refusal{Code: protocol.CodeKicked, Reason: news.Kick})
	case b != nil && b.loggedOut != nil: // it hears once the character is stored
	case news.Move != nil && !news.Move.Logout:
		if p.goesOn = true; b != nil {
			b.holdInputs()
		}
	case news.Dismissed: // a login has come just too late to take the avatar back
		m.disconnect(p, errSessionEnded)
	default:
		m.disconnect(p, errFaulted)
	}
}
