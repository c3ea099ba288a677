package region

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// This file is the way of mail through a space. internal/world/mail.go has the outline.

// declareMail gives a game that needs mail its types of event.
func (g *Game) declareMail() {
	const note, rollCall = "(mail)", "(roll call)"
	p := g.program
	rules := &p.rules
	ownMail := slices.ContainsFunc(rules.Events, func(m *world.Message) bool { return m.Role == world.RoleMail || m.Role == world.RoleRecord })
	if !ownMail && (len(rules.Spaces) < 2 || !rules.HasDurable()) || rules.Avatar == nil {
		rules.DroppedEvents = append(rules.DroppedEvents, note, rollCall)
		return
	}
	rules.Mail = &world.MailRules{Note: uint16(len(rules.Events)), RollCall: uint16(len(rules.Events) + 1)}
	rules.Events = append(rules.Events,
		&world.Message{Name: note, Type: world.MailNoteType, Role: world.RoleNote},
		&world.Message{Name: rollCall, Type: schema.NewStruct(nil)})
	p.handlers[handlerKey{rules.Avatar.Index, false, rules.Mail.RollCall}] = func(c *Ctx, _ *world.Event) {
		c.region.farEvents = append(c.region.farEvents, output[world.Event]{c.author(), c.region.noteAbout(c.ID(), world.MailNote{Kind: world.NoteLogin})})
	}
}

// noteAbout returns an outgoing note. Those of one player and tick are in the order of their kinds.
func (r *region) noteAbout(player ID, note world.MailNote) world.Event {
	e := r.rules.NoteEvent(note)
	e.Sender, e.Sent, e.Seq = player, r.tick, uint32(note.Kind)
	return e.Outgoing(0)
}

// notePresence tells the store who has come and gone on this tick.
func (r *region) notePresence() {
	if r.rules.Mail == nil {
		return
	}
	for _, id := range r.far.Logins {
		r.far.Events = append(r.far.Events, r.noteAbout(id, world.MailNote{Kind: world.NoteLogin}))
	}
	for _, id := range r.far.Logouts {
		kind := world.NoteLogout
		if move := r.output.Moves[id]; move != nil && !move.Logout {
			kind = world.NoteMove
		}
		r.far.Events = append(r.far.Events, r.noteAbout(id, world.MailNote{Kind: kind}))
	}
}

// leavesSpace reports whether an event of the far log is for the mail home to post. Only the main space keeps receipts.
func (r *region) leavesSpace(e *world.Event) bool {
	return e.IsOutgoing() || r.rules.Space != world.Main && r.rules.Events[e.Type].Role == world.RoleReceipt
}

// admitMail is the work of the mail home.
func (r *region) admitMail(in *tickio.Input) {
	if r.rules.Mail == nil || !r.block.Contains(r.rules.MailCell()) {
		return
	}
	r.callRoll(in.Genesis)
	r.holdOutgoing(in)
	delivered := uint32(0)
	for i := range in.Replies {
		if e := &in.Replies[i]; e.Type == r.rules.Mail.Note {
			if note := world.ReadMailNote(e.Payload); note.Kind == world.NotePosted {
				r.held.dropOutgoing(note.Posted)
			} else {
				r.takeDelivery(note, &delivered)
			}
		}
	}
}

// heldNote returns a note as the home holds it: one of each kind and partition.
func (r *region) heldNote(note world.MailNote) world.Event {
	e := r.rules.NoteEvent(note)
	e.Seq = heldNoteKey(note.Kind, note.Partition).seq
	return e
}

func heldNoteKey(kind world.MailNoteKind, partition uint8) heldKey {
	return heldKey{role: world.RoleNote, seq: uint32(kind)<<8 | uint32(partition)}
}

// callRoll finds the avatars that logged in under a build without mail. Only an instance can tell that it is new,
// since it is one region.
func (r *region) callRoll(genesis bool) {
	if _, called := r.held.get(heldNoteKey(world.NoteStarted, 0)); called {
		return
	}
	r.held.put(r.heldNote(world.MailNote{Kind: world.NoteStarted}))
	if !genesis || r.rules.Space.Instance == "" {
		r.far.Events = append(r.far.Events, world.Event{EventKey: world.EventKey{Sent: r.tick}, Type: r.rules.Mail.RollCall, Payload: []byte{}})
	}
}

// holdOutgoing numbers the mail that has come from the regions, in an order that no layout changes.
func (r *region) holdOutgoing(in *tickio.Input) {
	var outgoing []world.Event
	for _, far := range in.Far {
		for i := range far.Events {
			if e := &far.Events[i]; r.leavesSpace(e) && !r.delayFence(e) {
				outgoing = append(outgoing, e.Outgoing(e.Seq&world.SeqFlags))
			}
		}
	}
	slices.SortFunc(outgoing, func(a, b world.Event) int {
		return cmp.Or(cmp.Compare(a.Sender, b.Sender), cmp.Compare(a.Sent, b.Sent), cmp.Compare(a.Seq&^world.SeqFlags, b.Seq&^world.SeqFlags),
			cmp.Compare(a.Type, b.Type), bytes.Compare(a.Payload, b.Payload))
	})
	for i, e := range outgoing {
		e.Sent, e.Seq = r.tick, e.Seq&world.SeqFlags|uint32(i)
		if e = r.held.put(e); i == 0 {
			r.output.Settled = append(r.output.Settled, e)
		}
	}
}

// fenceHops makes a fence as slow as a letter that misses its player: that takes the far path there, its receipt
// is awaited for as long, and it takes the far path back.
const fenceHops = 2

// delayFence sends a fence round again, unless it has been slow enough or e is none.
func (r *region) delayFence(e *world.Event) bool {
	if e.Type != r.rules.Mail.Note {
		return false
	}
	note := world.ReadMailNote(e.Payload)
	if note.Kind != world.NoteFence || note.Number == 0 {
		return false
	}
	note.Number--
	r.far.Events = append(r.far.Events, r.noteAbout(e.Sender, note))
	return true
}

// takeDelivery sends on the letters that are new. A delivery begins with the first letter that the store still has,
// so none can be passed over. delivered counts the letters of this tick.
func (r *region) takeDelivery(delivery world.MailNote, delivered *uint32) {
	read := world.MailNote{Kind: world.NoteRead, Partition: delivery.Partition}
	if before, has := r.held.get(heldNoteKey(read.Kind, read.Partition)); has {
		read = world.ReadMailNote(before.Payload)
	}
	for _, l := range delivery.Letters {
		if l.Number <= read.Number {
			continue
		}
		read.Number, *delivered = l.Number, *delivered+1
		e := world.Event{EventKey: world.EventKey{Target: l.To, Sent: r.tick, Seq: *delivered, Returned: true}, Type: l.Type, Payload: l.Payload}
		if l.Player {
			e.Seq |= world.PlayerSeq
		}
		m := r.rules.Events[l.Type]
		if m.Role == world.RoleSpawn {
			e = r.rules.SpawnEvent(e.EventKey, r.rules.SpawnedRow(&e), nil)
		} else {
			m.Type.StartTimers(e.Payload, r.tick)
		}
		switch {
		case m.Role == world.RoleNote:
			r.far.Events = append(r.far.Events, r.noteAbout(l.To, world.MailNote{Kind: world.NoteFence, Number: fenceHops}))
		case l.To == 0 && m.Role != world.RoleReceipt:
			r.dead = append(r.dead, e)
		default:
			r.far.Events = append(r.far.Events, e)
		}
	}
	read.Number = max(read.Number, delivery.Number) // past those of a type that the game drops
	settled := r.held.put(r.heldNote(read))
	settled.Sent = r.tick
	r.output.Settled = append(r.output.Settled, settled)
}

// postAgain sends a durable message that has been delivered here back to the store.
func (r *region) postAgain(e *world.Event, flags uint32) {
	out := e.Outgoing(flags)
	out.Payload = bytes.Clone(e.Payload)
	r.far.Events = append(r.far.Events, out)
}

// returnLetter sends mail back to its sender, or to the dead-letter hook.
func (r *region) returnLetter(e *world.Event) {
	back := e.Outgoing(0)
	back.Payload = world.WithMailHeader(e.Payload, world.ReadMailHeader(e.Payload).Back())
	r.far.Events = append(r.far.Events, back)
}

// forwardMissed deals with a durable message whose addressee is not in this space. It reports false if the store
// has nothing to do with it.
func (r *region) forwardMissed(e *world.Event) bool {
	forPlayer := e.Seq&world.PlayerSeq != 0
	switch role := r.rules.Events[e.Type].Role; {
	case r.rules.Mail == nil || e.Target == 0:
		return false
	case forPlayer && (role == world.RoleMail || role == world.RoleCommand || r.awaitsReply(e) && !r.keepsNoReply(e)):
		r.postAgain(e, world.PlayerSeq)
	case forPlayer && r.awaitsReply(e) && len(r.rules.Spaces) > 1:
		r.postAgain(e, world.PlayerSeq|world.NoWaitSeq)
	case role == world.RoleMail:
		r.returnLetter(e)
	default:
		return false
	}
	return true
}

// awaitsReply reports whether e is a reply or a refused spawn that the avatars handle.
func (r *region) awaitsReply(e *world.Event) bool {
	role := r.rules.Events[e.Type].Role
	return (role == world.RoleReply || role == world.RoleSpawn) && r.handlers[handlerKey{r.rules.Avatar.Index, true, e.Type}] != nil
}

func (r *region) keepsNoReply(e *world.Event) bool {
	return r.rules.Events[e.Type].Role == world.RoleReply && r.deadLetters[e.Type] != nil
}

// forwardUntaken is forwardMissed for a message that has reached its addressee on this tick, and was not taken.
// What a player's code has failed on and cannot go back waits for their next login, so that a patch can deliver it.
func (r *region) forwardUntaken(e *world.Event) bool {
	if r.rules.Mail == nil {
		return false
	}
	forPlayer, role := e.Seq&world.PlayerSeq != 0, r.rules.Events[e.Type].Role
	switch as := r.handledAs(e); {
	case role == world.RoleCommand && !slices.Contains(r.output.Refused, e.Target):
		return false
	case forPlayer && slices.Contains(r.far.Logouts, e.Target):
		return r.forwardMissed(e)
	case forPlayer && r.keepsNoReply(e):
		e.Seq &^= world.PlayerSeq
		return false
	case forPlayer && (r.awaitsReply(e) || as != e.Type && r.handlers[handlerKey{r.rules.Avatar.Index, true, as}] != nil):
		r.postAgain(e, world.PlayerSeq|world.NextLoginSeq)
	case role == world.RoleMail:
		r.returnLetter(e)
	default:
		return false
	}
	return true
}
