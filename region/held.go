package region

import (
	"bytes"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// held is the durable messages that rest in a region: the open calls, the receipts and the spawns whose home it
// is, any that wait for a player, and the versions of globals that have yet to arrive. They cost nothing on a tick.
type held struct {
	rules *world.Rules
	// events are in no order, and nobody writes their payloads.
	events []world.Event
	index  map[heldKey]int
	// waiting has the messages for each player who is offline.
	waiting map[ID][]heldKey
	// spawns are due on the next tick.
	spawns []heldKey
	// outgoing are those of the events that are mail for the store.
	outgoing []world.Event
	summary  tickio.HeldSummary
}

// heldKey names a message by its command's key, or else by its call.
type heldKey struct {
	role    world.Role
	command world.CommandKey
	caller  ID
	sent    Tick
	seq     uint32
}

// keyOf returns the key of the message in that role which belongs to the same call or command as e.
func keyOf(role world.Role, e *world.Event) heldKey {
	if role == world.RoleCommand || role == world.RoleReceipt {
		return heldKey{role: role, command: world.ReadCommandHeader(e.Payload).Key}
	}
	return heldKey{role: role, caller: max(e.Sender, e.Target), sent: e.Sent, seq: e.Seq &^ world.PlayerSeq}
}

func (h *held) keyOf(e *world.Event) heldKey {
	role := h.rules.Events[e.Type].Role
	if e.IsOutgoing() {
		return heldKey{role: world.RoleMail, sent: e.Sent, seq: e.Seq}
	}
	if role == world.RoleGlobal {
		return versionKey(e.Type)
	}
	return keyOf(role, e)
}

func (h *held) get(key heldKey) (e world.Event, ok bool) {
	if i, ok := h.index[key]; ok {
		return h.events[i], true
	}
	return e, false
}

// put adds a copy of a message, in place of any with its key, and returns that copy.
func (h *held) put(e world.Event) world.Event {
	if h.index == nil {
		h.index, h.waiting = map[heldKey]int{}, map[ID][]heldKey{}
	}
	key := h.keyOf(&e)
	if _, had := h.take(key); !had && e.Target != 0 {
		h.waiting[e.Target] = append(h.waiting[e.Target], key)
	} else if !had && key.role == world.RoleSpawn {
		h.spawns = append(h.spawns, key)
	}
	e.Payload = bytes.Clone(e.Payload)
	h.index[key], h.events = len(h.events), append(h.events, e)
	if h.count(&e, 1); e.IsOutgoing() {
		h.outgoing = append(h.outgoing, e)
	}
	return e
}

func (h *held) take(key heldKey) (e world.Event, ok bool) {
	i, ok := h.index[key]
	if !ok {
		return e, false
	}
	last := len(h.events) - 1
	e, h.events[i] = h.events[i], h.events[last]
	h.index[h.keyOf(&h.events[i])], h.events = i, slices.Delete(h.events, last, last+1)
	delete(h.index, key)
	h.count(&e, -1)
	return e, true
}

// dropOutgoing removes the mail up to a serial.
func (h *held) dropOutgoing(posted world.MailSerial) {
	h.outgoing = slices.DeleteFunc(h.outgoing, func(e world.Event) bool {
		if e.MailSerial().After(posted) {
			return false
		}
		h.take(h.keyOf(&e))
		return true
	})
}

// takeFor removes all that waits for a player, and appends it to events.
func (h *held) takeFor(player ID, events []world.Event) []world.Event {
	for _, key := range h.waiting[player] {
		e, _ := h.take(key)
		events = append(events, e)
	}
	delete(h.waiting, player)
	return events
}

// takeSpawns removes the spawns that are due, and returns them.
func (h *held) takeSpawns() (due []world.Event) {
	for _, key := range h.spawns {
		e, _ := h.take(key)
		due = append(due, e)
	}
	h.spawns = h.spawns[:0]
	return due
}

func (h *held) count(e *world.Event, n int) {
	b := codec.AppendU16(e.Append(nil), e.Type)
	b = codec.AppendF64(codec.AppendF64(codec.AppendF64(b, e.Origin.X), e.Origin.Y), e.Origin.Z)
	h.summary.Hash += uint64(n) * xxhash.Sum64(append(b, e.Payload...))
	switch {
	case e.Target != 0 || e.IsOutgoing():
		h.summary.Waiting += n
	case h.rules.Events[e.Type].Role == world.RoleRequest:
		h.summary.Calls += n
	case h.rules.Events[e.Type].Role == world.RoleReceipt:
		h.summary.Receipts += n
	}
}

// forgetEvery is how many ticks lie between two searches for old receipts.
const forgetEvery = 256

// forgetOld drops the receipts of the commands that were done too long ago.
func (h *held) forgetOld(tick Tick) {
	if tick%forgetEvery != 0 {
		return
	}
	for i := len(h.events) - 1; i >= 0; i-- {
		e := &h.events[i]
		if h.rules.Events[e.Type].Role == world.RoleReceipt && !e.IsOutgoing() && e.Sent+h.rules.CommandOf(e).Remember <= tick &&
			world.ReadCommandHeader(e.Payload).Status == world.CommandDone {
			h.take(h.keyOf(e))
		}
	}
}
