package session

import (
	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A region may remove an avatar on its own, and the report of that can cross a login or a takeover on the way.
// The report then follows the session to its new gateway, or the player would stay logged in with no avatar.

// Departure is how an avatar left its space. Nobody writes it, so any goroutine may keep it.
type Departure struct {
	// Row is the avatar's last. It is zero if the avatar was refused as it joined.
	Row  world.Row
	Tick world.Tick
	// Move is nil for a plain logout.
	Move *world.Move
	// Dismissed is set if game code has let the avatar go, and Kick is the reason if the player had not asked for that.
	Dismissed bool
	Kick      string
}

// Left reports that the avatar is out of its space.
func (s *Session) Left(news Departure) {
	if d := s.directory.Load(); d != nil {
		if s = d.gatewayFor(s, news); s == nil {
			return
		}
	}
	s.gone.Store(true)
	s.left(news)
}

// gatewayFor returns the session that is to hear of a departure, or passes it on and returns nil.
func (d *Directory) gatewayFor(s *Session, news Departure) *Session {
	d.mu.Lock()
	defer d.mu.Unlock()
	for next := s.successor.Load(); next != nil; next = next.successor.Load() {
		s = next
	}
	if s.away == nil {
		if !s.leaving.Load() || s.mayStay.Load() {
			s.departed = &news
		}
		return s
	}
	d.forward(s, news)
	return nil
}

// forward sends a departure to a proxy's gateway, once that is known. The lock must be held.
func (d *Directory) forward(proxySession *Session, news Departure) {
	if proxySession.announced() {
		message := codec.AppendBytes(codec.AppendBool(proxySession.rowMessage(leftKind, news.Row, news.Tick), news.Dismissed), news.Kick)
		d.courier.Rush(proxySession.away.gateway, d.rules.AppendMove(message, news.Move))
	} else {
		proxySession.departed = &news
	}
}
