package inbox

import (
	"bytes"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// player is where a player's mail goes, as the spaces have told. One who is offline and has no mail has no row.
type player struct {
	// Stays are in the order of their news. Letters go only to the first, so that those which miss the player there
	// are back before any later one is sent elsewhere.
	Stays []stay `json:"stays,omitzero"`
	// Moving is set from a move until the arrival, Waiting while there may be letters that wait, and Erased for good.
	Moving  bool `json:"moving,omitzero"`
	Waiting bool `json:"waiting,omitzero"`
	Erased  bool `json:"erased,omitzero"`
}

// stay is the time from a login to a logout in one space.
type stay struct {
	Space world.Address `json:"space"`
	Since world.Tick    `json:"since"`
	// Sent is set once letters have gone there. Such a stay outlasts the logout as Over, until a fence has come back.
	Sent bool `json:"sent,omitzero"`
	Over bool `json:"over,omitzero"`
}

func playerKey(id world.ID) string { return playerPrefix + id.String() }

// The letters that wait for a player are in this order.
const (
	// missedClass has been sent to a space before, and so is older than the rest.
	missedClass  = ":1:"
	plainClass   = ":2:"
	noWaitClass  = ":3:"
	erasedReason = "the player's character has been deleted"
)

// online reports whether the player is in a space, or between two.
func (p *player) online() bool {
	return p.Moving || slices.ContainsFunc(p.Stays, func(s stay) bool { return !s.Over })
}

func (p *player) reachable() bool { return len(p.Stays) > 0 && !p.Stays[0].Over }

func (p *player) stayIn(space world.Address, over bool) int {
	return slices.IndexFunc(p.Stays, func(s stay) bool { return s.Space == space && s.Over == over })
}

// routeToPlayer reports false if it has taken the letter, and has yet to release some that waited.
func (s *step) routeToPlayer(l *letter) (finished bool) {
	id, p := l.To.ID, &player{}
	before := s.get(playerKey(id))
	s.fail(decode(playerKey(id), before, p))
	release := true
	switch l.News {
	case loggedIn:
		if i := p.stayIn(l.Space, false); i >= 0 {
			p.Stays[i].Since = l.Tick
		} else {
			p.Stays = append(p.Stays, stay{Space: l.Space, Since: l.Tick})
		}
		p.Moving = false
	case loggedOut, moved:
		s.endStay(id, p, l.Space, ^world.Tick(0))
		p.Moving = l.News == moved && !slices.ContainsFunc(p.Stays, func(s stay) bool { return !s.Over })
	case fence:
		if i := p.stayIn(l.Space, true); i >= 0 {
			p.Stays = slices.Delete(p.Stays, i, i+1)
		}
	case erased:
		*p = player{Waiting: p.Waiting, Erased: true}
	case unfinished:
	default:
		// A miss mends the news of a space that has lost its players without a logout, as with --fresh.
		release = l.Space.Space != "" && !l.NextLogin && s.endStay(id, p, l.Space, l.Tick)
		if l.NextLogin && !p.Erased || release && p.Waiting { // it must not overtake those that are released
			s.keep(id, p, l)
		} else {
			s.pass(id, p, l)
		}
	}
	finished = !release || s.release(id, p)
	after := encode(p)
	if len(p.Stays) == 0 && !p.Moving && !p.Waiting && !p.Erased {
		after = nil
	}
	if !bytes.Equal(before, after) {
		s.set(playerKey(id), after)
	}
	return finished
}

// endStay notes that a player was not in a space on a tick, and reports whether that is news.
func (s *step) endStay(id world.ID, p *player, space world.Address, tick world.Tick) bool {
	i := p.stayIn(space, false)
	switch {
	case i < 0 || p.Stays[i].Since > tick:
		return false
	case p.Stays[i].Sent:
		p.Stays[i].Over = true
		s.enqueue(space, letter{To: world.Address{ID: id}, News: fence})
	default:
		p.Stays = slices.Delete(p.Stays, i, i+1)
	}
	return true
}

// pass sends a letter to the player's space if it can.
func (s *step) pass(id world.ID, p *player, l *letter) {
	switch {
	case p.Erased || l.NoWait && !p.online():
		s.send(l.back(erasedReason))
	case p.reachable():
		p.Stays[0].Sent, l.Space, l.Tick, l.NextLogin = true, world.Address{}, 0, false
		s.enqueue(p.Stays[0].Space, *l)
	default:
		s.keep(id, p, l)
	}
}

// keep has a letter wait, and tells the sender of a command so.
func (s *step) keep(id world.ID, p *player, l *letter) {
	class := plainClass
	if l.NoWait {
		class = noWaitClass
	} else if len(p.Stays) > 0 && p.Stays[0].Space == l.Space {
		class = missedClass
	}
	p.Waiting = true
	if s.set(numbered(waitingPrefix+id.String()+class, s.number()), encode(l)); l.Command != nil {
		s.send(l.receipt(world.CommandWaiting, ""))
	}
}

// release passes on the letters that need wait no longer, and reports whether it has got through them.
func (s *step) release(id world.ID, p *player) bool {
	prefix, whole := waitingPrefix+id.String(), p.Erased || p.reachable()
	if !p.Waiting || !whole && (p.online() || len(s.rules.Services) == 0 || len(s.rules.Spaces) < 2) {
		return true
	} else if !whole {
		prefix += noWaitClass
	}
	rows, all := s.scan(prefix)
	for _, row := range rows {
		if s.full() {
			return false
		}
		if l, ok := s.open(row); ok {
			s.set(row.Key, nil)
			s.pass(id, p, &l)
		}
	}
	p.Waiting = !all || !whole
	return all
}
