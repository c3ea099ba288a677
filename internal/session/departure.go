package session

import (
	"github.com/worldmesh/worldmesh/internal/world"
)

// A region may remove an avatar on its own, and the report of that can cross a login or a takeover on the way.
// The report then follows the session to its new gateway, or the player would stay logged in with no avatar.

// departure is how an avatar left the world. It has no row if the avatar never got in.
type departure struct {
	row  world.Row
	tick world.Tick
}

// Left reports that the avatar is out of the world. row is zero if it was refused as it joined.
func (s *Session) Left(row world.Row, tick world.Tick) {
	if d := s.directory.Load(); d != nil {
		if s = d.gatewayFor(s, departure{row, tick}); s == nil {
			return
		}
	}
	s.gone.Store(true)
	s.left(row, tick)
}

// gatewayFor returns the session that is to hear of a departure, or passes it on and returns nil.
func (d *Directory) gatewayFor(s *Session, news departure) *Session {
	d.mu.Lock()
	defer d.mu.Unlock()
	for next := s.successor.Load(); next != nil; next = next.successor.Load() {
		s = next
	}
	if s.away == nil {
		if !s.leaving.Load() {
			s.departed = &news
		}
		return s
	}
	d.forward(s, news)
	return nil
}

// forward sends a departure to a proxy's gateway, once that is known. The lock must be held.
func (d *Directory) forward(proxySession *Session, news departure) {
	if proxySession.announced() {
		d.courier.Rush(proxySession.away.gateway, proxySession.rowMessage(leftKind, news.row, news.tick))
	} else {
		proxySession.departed = &news
	}
}
