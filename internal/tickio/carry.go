package tickio

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Carry returns the durable messages that a new world takes over from this one, as they would be held if
// all players had logged out and every other entity had gone: the open calls, the receipts, the mail, and what is
// for a player. before is the tick before the new world's first.
func (s *State) Carry(rules *world.Rules, before world.Tick) (held []world.Event) {
	var receipts, commands, unposted []world.Event
	for i, e := range slices.Concat(s.Held, s.Events, s.DeadLetters, s.untaken(rules)) {
		switch role, forPlayer := rules.Events[e.Type].Role, e.Returned && e.Seq&world.PlayerSeq != 0; {
		case i < len(s.Held) && (e.IsOutgoing() || role == world.RoleNote):
			held = append(held, e)
		case e.IsOutgoing():
			unposted = append(unposted, e)
		case forPlayer && rules.Mail != nil:
			unposted = append(unposted, e.Outgoing(world.PlayerSeq))
		case role == world.RoleMail:
			e.Payload = world.WithMailHeader(e.Payload, world.ReadMailHeader(e.Payload).Back())
			unposted = append(unposted, e.Outgoing(0))
		case role == world.RoleRequest, forPlayer && role != world.RoleCommand:
			held = append(held, e)
		case role == world.RoleReceipt:
			receipts = append(receipts, e)
		case role == world.RoleCommand:
			commands = append(commands, e)
		}
	}
	for _, e := range commands {
		if e.Seq&world.PlayerSeq != 0 {
			held, receipts = append(held, e), append(receipts, rules.ReceiptFor(&e, world.CommandWaiting, ""))
		} else {
			receipts = append(receipts, rules.ReceiptFor(&e, world.CommandDone, "the entity has gone with the old world"))
		}
	}
	if rules.Space != world.Main {
		for _, e := range receipts {
			unposted = append(unposted, e.Outgoing(0))
		}
		receipts = nil
	}
	held = append(held, numberAfter(held, unposted, before)...)
	// Of a key's receipts the most advanced counts. Each is remembered anew, since the ticks jump.
	status := func(e world.Event) int { return int(world.ReadCommandHeader(e.Payload).Status) }
	slices.SortStableFunc(receipts, func(a, b world.Event) int { return status(b) - status(a) })
	seen := map[world.CommandKey]bool{}
	for _, e := range receipts {
		if key := world.ReadCommandHeader(e.Payload).Key; !seen[key] {
			seen[key], e.Sent = true, before
			held = append(held, e)
		}
	}
	return held
}

// numberAfter gives outgoing mail the serials that its home would have, on a tick for which it may have given some out.
func numberAfter(held, unposted []world.Event, tick world.Tick) []world.Event {
	next := uint32(1 << 24) // more than a tick has
	for _, e := range held {
		if e.IsOutgoing() && e.Sent == tick {
			next = max(next, e.MailSerial().Index+1)
		}
	}
	slices.SortStableFunc(unposted, func(a, b world.Event) int { return cmp.Compare(a.Sent, b.Sent) })
	for i := range unposted {
		unposted[i].Sent, unposted[i].Seq = tick, unposted[i].Seq&world.SeqFlags|(next+uint32(i))
	}
	return unposted
}

// untaken returns the far events that no region has taken: those under way, and those for an entity that
// have no receipt.
func (s *State) untaken(rules *world.Rules) (events []world.Event) {
	type receipt struct {
		world.EventKey
		tick world.Tick
	}
	taken := map[receipt]bool{}
	for _, far := range s.Published {
		for _, key := range far.Receipts {
			taken[receipt{key, far.Tick}] = true
		}
	}
	for _, far := range s.Published {
		for _, e := range far.Events {
			if due := far.Tick + rules.FarTicks; due > s.Tick || e.Target != 0 && !taken[receipt{e.EventKey, due}] {
				events = append(events, e)
			}
		}
	}
	return events
}
