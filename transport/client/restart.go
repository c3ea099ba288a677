package client

import (
	"cmp"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// restart follows a world that has gone back to a checkpoint, or a player who has moved to another space.
func (r *Replica) restart(message []byte) error {
	welcome, err := protocol.ReadWelcomeAfter(message, r.welcome)
	if err != nil {
		return err
	}
	last := r.welcome
	r.reset(welcome)
	r.era++
	r.outbox.messages = append(r.outbox.messages, []byte{protocol.ReadyMessage})
	if r.changeSpace(last) {
		return nil
	}
	if r.stats.Restarts++; r.handlers.Restart != nil {
		r.handlers.Restart(r)
	}
	return nil
}

// Space returns the name of the space that the player is in, and the key of its instance if it has one. The main
// space is "world".
func (r *Replica) Space() (name, instance string) {
	return cmp.Or(r.welcome.Space, world.MainSpace), r.welcome.Instance
}

// changeSpace reports whether the player is in another space than at the last welcome, and tells the handler so.
func (r *Replica) changeSpace(last *protocol.Welcome) bool {
	if name, instance := r.Space(); name == cmp.Or(last.Space, world.MainSpace) && instance == last.Instance {
		return false
	}
	if r.stats.Moves++; r.handlers.Space != nil {
		r.handlers.Space(r)
	}
	return true
}

// reset empties the view, the avatar last, and forgets all that came of the last welcome, but
// for the reliable inputs.
func (r *Replica) reset(welcome *protocol.Welcome) {
	r.notices = notices{}
	for slot := len(r.slots) - 1; slot >= 0; slot-- {
		if r.slots[slot] != nil {
			r.despawn(slot, ReasonReset)
		}
	}
	old := *r
	*r = *newReplica(welcome, old.handlers, old.game)
	r.stats, r.era, r.outbox.messages, r.outbox.step = old.stats, old.era, old.outbox.messages, old.outbox.step
	r.reliable = old.reliable
	r.adaptReliable()
}
