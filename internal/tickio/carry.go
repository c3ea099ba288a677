package tickio

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Carry returns the durable messages that a new world takes over from this one, as they would be held if
// all players had logged out and every other entity had gone: the open calls, the receipts, and what is
// for a player. before is the tick before the new world's first.
func (s *State) Carry(rules *world.Rules, before world.Tick) (held []world.Event) {
	var receipts, commands []world.Event
	for _, e := range slices.Concat(s.Held, s.DeadLetters, s.untaken(rules)) {
		switch role := rules.Events[e.Type].Role; {
		case role == world.RoleRequest, role == world.RoleReply && e.Seq&world.PlayerSeq != 0:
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
