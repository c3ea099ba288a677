package login

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// request is what a router asks of the space that owns a character. It may cross nodes.
type request struct {
	// Credential has only a Name in an order, and is empty if the connection has logged in before as Known.
	Credential
	Known Identity
	// Moved is set for a connection whose avatar is in no world. A login that has come first then keeps it.
	Moved bool
	// Resume is the client's token, which a move keeps: the connection may end before a new one has reached it.
	Resume string
	Order  *Order
	// Rescue says that the space is gone which the character named at Epoch.
	Rescue bool
	Epoch  uint64
	// Full says that the node with the connection has no room. A connection on this node is asked about instead.
	Full    bool
	Timeout time.Duration
}

// onward sends a connection on from a world. Space is where its character is likely to be.
type onward struct {
	Space world.SpaceID
	Life  uint64
	Moved bool
}

const (
	// readmitTimeout is how long a connected player has to get into a world, beside the time that it
	// takes to notice that another node has failed meanwhile.
	readmitTimeout = 10 * time.Second
	// awayTimeout is how long a connection waits for a space that does not open.
	awayTimeout = time.Minute
	// The pause before another look for a space doubles from firstPause to longestPause.
	firstPause, longestPause = 10 * time.Millisecond, 320 * time.Millisecond
)

// route is the search for the manager that is to answer a request. It reads the character, locates the space that
// this names and asks there. The manager checks that it is the owner, so all that comes before is only a guess.
type route struct {
	*Router
	request request
	// binding and greet are nil for an order. done is nil once it has been called.
	binding *Binding
	greet   func(context.Context, *protocol.Welcome) error
	done    func(Outcome, error)
	// deadline is zero if there is none.
	deadline time.Time

	// space is empty until the character has been read. life is zero if any will do.
	space world.SpaceID
	life  uint64
	// attempt or relay is set while a manager has the request. greeted is set once one has sent a welcome.
	attempt *attempt
	relay   *outbound
	greeted bool
	pause   time.Duration
}

// reroute logs a connection in again.
func (r *Router) reroute(b *Binding, to onward) {
	t := &route{Router: r, binding: b, request: request{Known: b.Identity, Moved: to.Moved}, greet: b.Peer.Restart, space: to.Space, life: to.Life}
	t.done = func(_ Outcome, err error) {
		if to.Moved {
			r.places--
		}
		if why, explained := errors.AsType[*protocol.Refusal](err); err != nil && !b.closed {
			if !explained {
				why = errNoWorld
			}
			b.Close(why)
		}
	}
	// A client whose last node has died during a transfer never reads this connection, and must be able to resume.
	if to.Moved || b.transfer.arrived {
		t.request.Resume, b.transfer.arrived = b.resumeToken, false
	}
	if to.Moved {
		r.places++
	}
	if r.spaces {
		t.begin(awayTimeout)
	} else {
		t.begin(0)
	}
}

func (t *route) begin(timeout time.Duration) {
	if t.binding != nil {
		t.binding.route = t
	}
	if timeout != 0 {
		t.deadline = t.Loop.Now().Add(timeout)
		t.Loop.After(timeout, func() { t.finish(Outcome{}, errBusy) })
	}
	t.try()
}

func (t *route) try() {
	switch {
	case t.done == nil:
	case !t.spaces:
		t.space = world.Main
		t.enter()
	case t.closed && t.binding != nil:
		t.finish(Outcome{}, t.farewell())
	case t.space.Name == "":
		t.read()
	default:
		t.locate()
	}
}

// read leaves a name without an account or a sound character to the main space, which knows what to do about those.
func (t *route) read() {
	name, known := cmp.Or(t.request.Known.Name, t.request.Name), t.request.Known.Name != ""
	var stamp character.Stamp
	started := t.Loop.Now()
	t.Loop.Do(storeTimeout, func(ctx context.Context) (err error) {
		if !known {
			a, registered, err := t.accounts.Find(ctx, name)
			if name = a.Name; !registered {
				return err
			}
		}
		stamp, err = readStamp(ctx, t.Store, name)
		return err
	}, func(err error) {
		t.Metrics.Store("locate", t.Loop.Now().Sub(started), failureOf(err))
		if err != nil && !errors.Is(err, account.ErrNotIndexed) && !errors.Is(err, store.ErrUnreadable) {
			t.answered(Outcome{}, t.noStore(err))
			return
		}
		t.space, t.life, t.request.Rescue, t.request.Epoch = stamp.Owner(), stamp.Life, false, stamp.Epoch
		if t.rules.CheckSpace(t.space) != nil {
			t.rescue()
		} else {
			t.find(t.rescue)
		}
	})
}

// locate is for a space that is only likely to own the character, and so is no reason to rescue it.
func (t *route) locate() {
	t.find(func() {
		t.space = world.SpaceID{}
		t.try()
	})
}

// rescue sends a character whose space is gone to where the game says.
func (t *route) rescue() {
	t.space, t.life, t.request.Rescue = t.rules.ExitOf(t.space), 0, true
	t.try()
}

func (t *route) find(gone func()) {
	if t.done == nil {
		return
	}
	if m := t.open[t.space]; m != nil && !m.closed && (t.life == 0 || t.life == m.life()) {
		t.enter()
		return
	}
	t.Locate(t.space, t.life == 0, func(life uint64, node grid.NodeID, err error) {
		switch {
		case t.done == nil:
		case t.life != 0 && (errors.Is(err, ErrNoSpace) || err == nil && life != t.life):
			gone()
		case err != nil:
			t.park()
		case node == t.Peers.Self():
			t.enter()
		default:
			t.relayTo(node)
		}
	})
}

// timed returns the request with the time that a manager has for it.
func (t *route) timed() request {
	q := t.request
	if q.Timeout = t.deadline.Sub(t.Loop.Now()); q.Known.Name != "" {
		q.Timeout = readmitTimeout + 2*t.FailureTimeout
	}
	return q
}

func (t *route) enter() {
	m := t.open[t.space]
	if m == nil {
		t.park()
		return
	}
	greet := func(g greeting, done func(error)) { t.welcome(m.Loop, m.rules, g, done) }
	t.attempt = m.newAttempt(t.binding, t.timed(), greet, func(outcome Outcome, err error) {
		t.noteResumed(t.attempt.resumed)
		t.answered(outcome, err)
	})
	t.attempt.begin()
}

// greetTimeout bounds a client's answer to a second welcome.
const greetTimeout = 10 * time.Second

// welcome gives up when the scope ends.
func (t *route) welcome(s *loop.Scope, rules *world.Rules, g greeting, done func(error)) {
	b, greet, message := t.binding, t.greet, t.Router.welcome(rules, g)
	b.resumeToken = g.ResumeToken
	t.greeted, t.request.Moved = true, false // the avatar may join, and a later try must not take that for another login
	s.Do(greetTimeout, func(ctx context.Context) error {
		b.greeting.Lock()
		defer b.greeting.Unlock()
		return greet(ctx, message)
	}, done)
}

// noteResumed spares the next try a token that the last has spent.
func (t *route) noteResumed(resumed bool) {
	if resumed {
		t.request.Presented = ""
	}
}

// answered takes the end of one try.
func (t *route) answered(outcome Outcome, err error) {
	t.attempt, t.relay = nil, nil
	waits := t.request.Known.Name != "" || t.request.Order != nil
	switch {
	case t.done == nil:
	case t.greeted && !waits: // a client has only one first welcome
		t.finish(outcome, err)
	case errors.Is(err, errElsewhere):
		t.space = world.SpaceID{}
		t.park()
	case errors.Is(err, errNoWorld) && (waits || t.spaces),
		t.spaces && errors.Is(err, errShuttingDown),
		t.spaces && waits && (errors.Is(err, errNoStore) || errors.Is(err, errSessionEnded)):
		t.park()
	default:
		t.finish(outcome, err)
	}
}

// park waits until the space opens here or, if that may happen elsewhere, for a while.
func (t *route) park() {
	serial := t.next()
	if t.parked[t] = serial; t.spaces {
		t.pause = min(max(2*t.pause, firstPause), longestPause)
		t.Loop.After(t.pause, func() {
			if t.parked[t] == serial {
				t.wake()
			}
		})
	}
}

func (t *route) wake() {
	delete(t.parked, t)
	t.try()
}

// finish also gives up a try that is under way.
func (t *route) finish(outcome Outcome, err error) {
	done := t.done
	if done == nil {
		return
	}
	if t.done = nil; t.attempt != nil {
		t.attempt.answer(err)
	} else if t.relay != nil {
		t.relay.close()
	}
	if delete(t.parked, t); t.binding != nil {
		t.binding.route = nil
	}
	t.binding, t.greet = nil, nil // or the deadline's timer would keep a closed connection in memory
	done(outcome, err)
}
