package session

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// MaxStay is how long a game can keep an avatar after its player has logged out, so that a slip in it keeps nobody for ever.
const MaxStay = 10 * time.Minute

// Logout is Leave for a player who has chosen to go, or has not come back. The game may keep the avatar for a
// while, and until then a Connect takes it back.
func (s *Session) Logout() { s.leave(s.rules.Stays) }

// collectExit reports whether the player has gone, and then asks the region to let the avatar go too.
func (c *Collector) collectExit(s *ClientState, tick world.Tick) bool {
	session := s.Session()
	// Connect and leave write the two in opposite orders, so only a leaving that brackets mayStay is final.
	asked, mayStay := session.leaving.Load(), session.mayStay.Load()
	if !asked || !session.leaving.Load() {
		s.loggedOutAt = 0
		return false
	}
	if s.loggedOutAt == 0 {
		s.loggedOutAt = tick
	}
	if waited := tick - s.loggedOutAt; !mayStay || time.Duration(waited)*session.rules.Period >= MaxStay {
		c.Leaves = append(c.Leaves, session.avatar)
	} else {
		c.Logouts = append(c.Logouts, tickio.Logout{Avatar: session.avatar, Waited: uint32(waited)})
	}
	return true
}
