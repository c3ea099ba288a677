package tickio

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
)

// MailRead returns, from the backlog of the mail home, how far it has read each partition that it has had letters from.
func (b *Backlog) MailRead(rules *world.Rules) (read []world.MailNote) {
	for i := range b.Held {
		if e := &b.Held[i]; rules.Events[e.Type].Role == world.RoleNote && !e.IsOutgoing() {
			if note := world.ReadMailNote(e.Payload); note.Kind == world.NoteRead {
				read = append(read, note)
			}
		}
	}
	slices.SortFunc(read, func(a, b world.MailNote) int { return int(a.Partition) - int(b.Partition) })
	return read
}

// Settled reports that an instance, which is one region, could end without the loss of a durable message.
func (b *Backlog) Settled(rules *world.Rules) bool {
	durable := func(e world.Event) bool {
		role := rules.Events[e.Type].Role
		return e.Seq&world.SeqFlags != 0 || role == world.RoleRequest || role == world.RoleReply || role == world.RoleReceipt || role == world.RoleMail
	}
	return b.HeldSummary.Calls+len(b.Outgoing) == 0 && !slices.ContainsFunc(b.DeadLetters, durable) &&
		!slices.ContainsFunc(b.Published, func(far *border.Far) bool { return far != nil && slices.ContainsFunc(far.Events, durable) })
}
