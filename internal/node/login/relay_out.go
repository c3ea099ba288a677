package login

import (
	"bytes"
	"errors"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/relay"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// outbound is a relay's end at the connection. It belongs to the loop, but for Receive and what does not change.
type outbound struct {
	router *Router
	// scope ends with the relay.
	scope *loop.Scope
	pipe  *relay.Pipe
	node  grid.NodeID
	space world.SpaceID
	// binding and queue are nil for an order.
	binding *Binding
	queue   *session.InputQueue

	// route is set until the request is answered.
	route *route
	who   Identity
	// life is that of the instance, if the route knew it.
	life uint64
	// suspended is set while the connection waits for the end of a transfer.
	suspended bool
}

func (t *route) relayTo(node grid.NodeID) {
	o := &outbound{router: t.Router, scope: loop.NewScope(t.Loop.Driver), node: node, space: t.space, life: t.life, binding: t.binding, route: t}
	q := t.timed()
	if b := t.binding; b != nil {
		o.queue = session.NewRelayQueue(t.rules, func(inputs []byte) { o.pipe.Send(inputsKind, inputs) })
		q.Full = q.Known.Name == "" && !t.Room(b)
		t.places++
	}
	t.relay, o.pipe = o, t.hub.Open(node, o)
	send(o.pipe, openKind, opening{t.space, q})
}

// Receive implements relay.Handler.
func (o *outbound) Receive(kind byte, body []byte) error {
	switch {
	case kind == endKind:
		return receive(o.scope.Post, body, o.ended)
	case o.binding == nil:
		return errUnknownKind
	case kind == welcomeKind:
		return receive(o.scope.Post, body, o.welcome)
	case kind == admittedKind:
		o.scope.Post(o.admitted)
	case kind == invitationKind:
		return receive(o.scope.Post, body, o.invited)
	case kind == suspendKind:
		return receive(o.scope.Post, body, o.suspend)
	case kind == switchKind:
		o.scope.Post(o.switchOver)
	case kind == resumeKind:
		o.scope.Post(o.resume)
	case kind == snapshotKind:
		return o.forward(body)
	case kind == messageKind && len(body) > 0:
		o.binding.Peer.SendMessage(body)
	default:
		return errUnknownKind
	}
	return nil
}

func (o *outbound) forward(body []byte) error {
	r := codec.NewReader(body)
	if err := o.queue.TakeProgress(&r); err != nil || r.Len() == 0 {
		return err
	}
	datagram := bytes.Clone(r.Take(r.Len()))
	if forwarder, ok := o.binding.Peer.(session.Forwarder); ok {
		forwarder.ForwardSnapshot(datagram)
	} else {
		o.binding.Peer.SendSnapshot(datagram)
	}
	return nil
}

func (o *outbound) welcome(g greeting) {
	program, err := o.router.Program.In(o.space, g.Life)
	if err != nil {
		send(o.pipe, readyKind, failureFor(err))
		return
	}
	o.who, o.life = g.Identity, g.Life
	o.route.welcome(o.scope, program.Rules(), g, func(err error) { send(o.pipe, readyKind, failureFor(err)) })
}

func (o *outbound) admitted() {
	t := o.route
	o.route, o.binding.relay = nil, o
	o.binding.use(o.who, o.queue)
	t.answered(Outcome{}, nil)
}

func (o *outbound) close() {
	o.resume()
	o.pipe.Close()
	if o.scope.Close(); o.binding != nil {
		o.router.places--
	}
}

func (o *outbound) ended(e ending) {
	o.close()
	switch b := o.binding; {
	case o.route != nil:
		o.route.noteResumed(e.Resumed)
		o.route.answered(e.Outcome, e.Failure.err())
	case e.Onward != nil:
		if e.Onward.Moved || o.space.Instance != "" {
			b.holdInputs()
		}
		if e.Onward.Moved {
			b.detach(nil) // a logout has crossed the move, which has stored the character
		} else {
			b.detach(errNoWorld)
		}
		b.goOn(*e.Onward)
	case e.Closed == nil:
		b.detach(e.Failure.err())
	case errors.Is(recognise(e.Closed), ErrMoved): // that node drains, and this one does not
		b.detach(errSessionEnded)
		b.goOn(onward{Space: o.space, Life: o.life})
	default:
		b.Close(e.Closed)
		b.detach(errSessionEnded)
	}
}

// Broken implements relay.Handler. A node that dies takes the inputs of its last ticks with it, as in any recovery.
// If it lives, only a closed connection tells the client which of its reliable inputs are in doubt.
func (o *outbound) Broken(dead bool) {
	o.close()
	if o.route != nil {
		o.route.answered(Outcome{}, errNoWorld)
		return
	}
	if !dead && o.queue.HasRequests() {
		o.binding.Close(errLinkBroken)
	}
	o.binding.detach(errNoWorld)
	o.binding.goOn(onward{Space: o.space, Life: o.life})
}
