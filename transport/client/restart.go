package client

import (
	"github.com/worldmesh/worldmesh/internal/protocol"
)

// restart follows a world that has gone back to a checkpoint.
func (r *Replica) restart(message []byte) error {
	welcome, err := protocol.ReadWelcomeAfter(message, r.welcome)
	if err != nil {
		return err
	}
	r.reset(welcome)
	r.era++
	r.outbox.messages = append(r.outbox.messages, []byte{protocol.ReadyMessage})
	if r.stats.Restarts++; r.handlers.Restart != nil {
		r.handlers.Restart(r)
	}
	return nil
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
