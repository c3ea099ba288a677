package login

import (
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/node/relay"
	"github.com/worldmesh/worldmesh/internal/session"
)

// inbound is a relay's end at the avatar. It belongs to the loop, but for Receive and the methods of a replication.Sink.
type inbound struct {
	router  *Router
	pipe    *relay.Pipe
	binding Binding
	// attempt is set until the request is answered, and greeted while a welcome is.
	attempt *attempt
	greeted func(error)
	// admitted is set once the player counts on the other node, and not here.
	admitted, closed bool
	// arrival has presented a ticket, and arrived awaits the end of that transfer.
	arrival *Binding
	arrived func(error)

	// queue is the player's, and outlasts the binding's.
	queue atomic.Pointer[session.InputQueue]
	// reporting keeps the progress that is sent in order, and guards direct, which has taken the pipe's place.
	reporting sync.Mutex
	reported  session.Progress
	direct    session.Peer
}

func (r *Router) accept(p *relay.Pipe) relay.Handler {
	in := &inbound{router: r, pipe: p}
	in.binding.remote, in.binding.router = in, r
	return in
}

func (in *inbound) post(event func()) {
	in.router.Loop.Post(func() {
		if !in.closed {
			event()
		}
	})
}

// Receive implements relay.Handler.
func (in *inbound) Receive(kind byte, body []byte) error {
	switch queue := in.queue.Load(); {
	case kind == openKind:
		return receive(in.post, body, in.open)
	case kind == readyKind:
		return receive(in.post, body, in.ready)
	case kind == inviteKind:
		in.post(in.invite)
	case kind == suspendedKind:
		return receive(in.post, body, in.suspended)
	case kind == logoutKind:
		in.post(in.logout)
	case kind == inputsKind && queue != nil:
		in.SendSnapshot(nil) // a client that gets no snapshots must have its queue emptied all the same
		return queue.TakeRelayed(body)
	default:
		return errUnknownKind
	}
	return nil
}

func (in *inbound) open(o opening) {
	m, b := in.router.open[o.Space], &in.binding
	if m == nil {
		in.end(ending{Failure: failureFor(errNoWorld)})
		return
	} else if o.Request.Order != nil {
		b = nil
	}
	in.attempt = m.newAttempt(b, o.Request, func(g greeting, done func(error)) {
		in.greeted = func(err error) { m.Loop.Post(func() { done(err) }) }
		send(in.pipe, welcomeKind, g)
	}, func(outcome Outcome, err error) {
		resumed := in.attempt.resumed
		if in.attempt = nil; err != nil || b == nil {
			in.end(ending{Outcome: outcome, Failure: failureFor(err), Resumed: resumed})
			return
		}
		in.admitted = true
		in.router.places--
		in.queue.Store(b.Queue())
		in.pipe.Send(admittedKind)
	})
	in.attempt.begin()
}

func (in *inbound) ready(f failure) {
	if greeted := in.greeted; greeted != nil {
		in.greeted = nil
		greeted(f.err())
	}
}

// logout leaves the answer to the other end if the binding is about to be sent onward.
func (in *inbound) logout() {
	if in.binding.player != nil {
		in.binding.Logout(func(err error) { in.end(ending{Failure: failureFor(err)}) })
	}
}

// SendSnapshot implements replication.Sink. It sends the progress alone if there is no datagram, and that is news.
func (in *inbound) SendSnapshot(datagram []byte) {
	in.reporting.Lock()
	defer in.reporting.Unlock()
	if in.direct != nil {
		if len(datagram) > 0 {
			in.direct.SendSnapshot(datagram)
		}
		return
	}
	progress := in.reported
	if queue := in.queue.Load(); queue != nil {
		progress = queue.Progress()
	}
	if progress != in.reported || len(datagram) > 0 {
		var room [16]byte
		in.reported = progress
		in.pipe.Send(snapshotKind, progress.Append(room[:0]), datagram)
	}
}

// SendMessage implements replication.Sink.
func (in *inbound) SendMessage(message []byte) {
	in.reporting.Lock()
	defer in.reporting.Unlock()
	if in.direct != nil {
		in.direct.SendMessage(message)
	} else {
		in.pipe.Send(messageKind, message)
	}
}

// end first says which inputs the world has taken, so that the others go to the next.
func (in *inbound) end(e ending) {
	if !in.closed {
		in.SendSnapshot(nil)
		send(in.pipe, endKind, e)
		in.close()
	}
}

func (in *inbound) close() {
	in.closed = true
	in.answerArrival(errNoTransfer)
	in.ready(failureFor(errSessionEnded)) // no answer can come now, and the attempt keeps the name until it has one
	if in.pipe.Close(); in.admitted {
		in.router.places++
	}
}

// Broken implements relay.Handler. The avatar waits for its player, as after any lost connection.
func (in *inbound) Broken(bool) {
	if in.close(); in.attempt != nil {
		in.attempt.answer(errSessionEnded)
	}
	in.binding.drop()
}
