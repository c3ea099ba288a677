package outbox

import (
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

var (
	errHomeMoved = errors.New("the command's region has moved to another node")
	errNoAnswer  = errors.New("the command has no durable answer yet, since the world is held up or cannot save")
)

// sender is a request that waits on the home's node for the answer to a command.
type sender struct {
	command world.Event
	// receipt is set once the world has an answer, which may not be durable yet.
	receipt *world.Event
	// reply is nil once it has been called.
	reply func(world.Event, error)
}

type commands struct {
	// senders are in the order of their coming, and byKey has those that lack a receipt.
	senders []*sender
	byKey   map[world.CommandKey][]*sender
	send    loop.Method[world.Event, world.Event]
}

func (o *Outbox) defineCommands() {
	o.byKey = map[world.CommandKey][]*sender{}
	o.send = loop.NewMethod(o.Loop, o.RPC, "outbox.command", o.receive)
}

// Send takes a command to its home, and gives done its durable receipt, for Rules.Answer. After an error
// the command may or may not run, and can be sent again. If the world ends first, done is not called.
// Any goroutine may call it, and done runs on the loop.
func (o *Outbox) Send(command world.Event, done func(receipt world.Event, err error)) {
	o.Loop.Post(func() {
		o.send.Call([]grid.NodeID{o.Engine.Home(&command)}, command, o.longestTry(), func(answers []rpc.Answer[world.Event], err error) {
			if err != nil {
				done(world.Event{}, errNoAnswer)
			} else {
				done(answers[0].Value, answers[0].Err)
			}
		})
	})
}

func (o *Outbox) receive(command world.Event, reply func(world.Event, error)) {
	err := errHomeMoved
	if o.isHomeOf(&command) {
		err = o.Engine.Submit(command)
	}
	if err != nil {
		reply(world.Event{}, err)
		return
	}
	s, key := &sender{command: command, reply: reply}, keyOf(&command)
	o.senders, o.byKey[key] = append(o.senders, s), append(o.byKey[key], s)
	o.Loop.After(o.Timeout, func() { o.fail(s, errNoAnswer) })
}

func keyOf(e *world.Event) world.CommandKey { return world.ReadCommandHeader(e.Payload).Key }

func (o *Outbox) takeReceipt(receipt world.Event) {
	key := keyOf(&receipt)
	for _, s := range o.byKey[key] {
		if o.rules.Answers(&receipt, &s.command) {
			s.receipt = &receipt
		}
	}
	if o.forget(key); receipt.Sent <= o.durable {
		o.releaseAnswers()
	}
}

// forget drops the senders of a key that no longer wait for a receipt.
func (o *Outbox) forget(key world.CommandKey) {
	o.byKey[key] = slices.DeleteFunc(o.byKey[key], func(s *sender) bool { return s.receipt != nil || s.reply == nil })
	if len(o.byKey[key]) == 0 {
		delete(o.byKey, key)
	}
}

func (o *Outbox) releaseAnswers() {
	o.senders = slices.DeleteFunc(o.senders, func(s *sender) bool {
		if s.reply != nil && s.receipt != nil && s.receipt.Sent <= o.durable {
			s.reply(*s.receipt, nil)
			s.reply = nil
		}
		return s.reply == nil
	})
}

func (o *Outbox) fail(s *sender, err error) {
	if s.reply != nil {
		s.reply(world.Event{}, err)
		s.reply = nil
		o.forget(keyOf(&s.command))
		o.releaseAnswers()
	}
}

// dismissSenders sends away those whose receipts will come to another node.
func (o *Outbox) dismissSenders() {
	for _, s := range slices.Clone(o.senders) {
		if !o.isHomeOf(&s.command) {
			o.fail(s, errHomeMoved)
		}
	}
}
