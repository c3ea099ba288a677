package region

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// This file is the way of a durable message through the world. internal/world/durable.go has the outline.

// admitDurable takes the durable messages that have come from afar or from outside.
func (r *region) admitDurable(in *tickio.Input) {
	if !r.rules.HasDurable() {
		return
	}
	for _, id := range r.far.Logins {
		r.far.Events = append(r.far.Events, world.Event{EventKey: world.EventKey{Sender: id, Sent: r.tick}, Type: r.rules.LoginEvent})
	}
	r.admitMail(in)
	r.held.forgetOld(r.tick)
	for _, far := range in.Far {
		for i := range far.Events {
			e := &far.Events[i]
			if r.leavesSpace(e) {
				continue
			}
			switch r.rules.Events[e.Type].Role {
			case world.RoleRequest:
				r.openCall(e)
			case world.RoleReceipt:
				r.updateReceipt(*e)
			case world.RoleLogin:
				r.far.Events = r.held.takeFor(e.Sender, r.far.Events)
			default:
			}
		}
	}
	for i := range in.Replies {
		switch e := &in.Replies[i]; {
		case !r.isHomeOf(e):
		case r.rules.Events[e.Type].Role == world.RoleReply:
			r.closeCall(e)
		case r.rules.Events[e.Type].Role == world.RoleCommand:
			r.admitCommand(*e)
		}
	}
}

func (r *region) isHomeOf(e *world.Event) bool { return r.block.Contains(r.rules.HomeOf(e)) }

func (r *region) openCall(request *world.Event) {
	if r.isHomeOf(request) {
		r.output.Calls = append(r.output.Calls, tickio.CallOf(r.rules, new(r.held.put(*request))))
	}
}

// closeCall passes on the first reply to a call. A service may give several, after a crash or a change of layout.
func (r *region) closeCall(reply *world.Event) {
	if request, open := r.held.take(keyOf(world.RoleRequest, reply)); open {
		first := tickio.CallOf(r.rules, &request).Reply
		first.Payload = reply.Payload
		r.far.Events = append(r.far.Events, first)
	}
	r.output.Settled = append(r.output.Settled, *reply)
}

// admitCommand sends a command on, unless its key has a receipt.
func (r *region) admitCommand(e world.Event) {
	if receipt, repeated := r.held.get(keyOf(world.RoleReceipt, &e)); repeated {
		r.output.Settled = append(r.output.Settled, receipt)
		return
	}
	e.Sent = r.tick
	r.held.put(r.rules.ReceiptFor(&e, world.CommandSent, ""))
	if world.CommandRecord(e.Payload).Record != "" {
		r.far.Events = append(r.far.Events, e.Outgoing(0))
		return
	}
	if e.Target = cmp.Or(e.Target, r.globalCommands[e.Type]); e.Target != 0 {
		r.far.Events = append(r.far.Events, e)
		return
	}
	handle := r.worldCommands[e.Type]
	r.announce(tickio.EventHandler, nil)
	r.runAloneAs(r.rules.CommandID(&e), world.ReadCommandHeader(e.Payload).Key.ID(r.rules.Seed, r.tick), Vec3{}, func(c *Ctx) { handle(c, &e) })
	if r.nobody.Scratch().Faulted {
		r.far.Events = append(r.far.Events, r.rules.ReceiptFor(&e, world.CommandDone, world.CommandFaulted))
	}
}

// updateReceipt stamps a receipt with the tick that must be durable before anyone is told of it. The news that a
// command waits comes through the store, and so can be later than its answer.
func (r *region) updateReceipt(receipt world.Event) {
	if !r.isHomeOf(&receipt) {
		return
	}
	if old, has := r.held.get(keyOf(world.RoleReceipt, &receipt)); !has || world.ReadCommandHeader(old.Payload).Status != world.CommandDone {
		receipt.Sent = r.tick
		r.output.Settled = append(r.output.Settled, r.held.put(receipt))
	}
}

// failCommand answers a command that has reached its addressee and was not taken, and reports whether e
// is one. That of a player whose login has failed goes on waiting.
func (r *region) failCommand(e *world.Event) bool {
	if r.rules.Events[e.Type].Role != world.RoleCommand || slices.Contains(r.output.Refused, e.Target) {
		return false
	}
	failure, kind := world.CommandFaulted, r.frame.Kind(r.frame.Lookup(e.Target))
	if r.handlers[handlerKey{kind.Index, true, e.Type}] == nil {
		failure = fmt.Sprintf("the kind %q has no handler for this command: send it to another entity", kind.Name)
	}
	r.far.Events = append(r.far.Events, r.rules.ReceiptFor(e, world.CommandDone, failure))
	return true
}

// keepUndelivered deals with a durable message that no entity has taken. It reports false for a dead letter.
//
// No login can slip past one that is kept: the news of a login takes the far path, and so comes after
// that of any delivery which failed before it.
func (r *region) keepUndelivered(e *world.Event) bool {
	forPlayer := e.Seq&world.PlayerSeq != 0
	switch role := r.rules.Events[e.Type].Role; {
	case r.forwardMissed(e):
	case role == world.RoleCommand && forPlayer:
		r.held.put(*e)
		r.far.Events = append(r.far.Events, r.rules.ReceiptFor(e, world.CommandWaiting, ""))
	case role == world.RoleCommand:
		r.far.Events = append(r.far.Events, r.rules.ReceiptFor(e, world.CommandDone, fmt.Sprintf("the entity %s is not in the world: check its id", e.Target)))
	case role == world.RoleSpawn && forPlayer && r.handlers[handlerKey{r.rules.Avatar.Index, true, e.Type}] != nil,
		role == world.RoleReply && forPlayer && r.deadLetters[e.Type] == nil && r.handlers[handlerKey{r.rules.Avatar.Index, true, e.Type}] != nil:
		r.held.put(*e)
	default:
		return false
	}
	return true
}
