package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

type drainState string

// A node leaves by giving away its players and then its regions. The last one stops the world and
// saves it. After each step, and after a recovery, deciding looks at how things stand.
const (
	serving  drainState = ""
	deciding drainState = "deciding"
	// settling stops reading reliable inputs, and lets the world answer those that it has.
	settling drainState = "settling inputs"
	// handingOver gives the players to other nodes, and dismissing asks the leader to take the regions.
	handingOver drainState = "handing players over"
	dismissing  drainState = "giving up regions"
	// finishing passes on what a node outside the layout still has.
	finishing drainState = "finishing"
	// confirming makes sure that no other node is just being let in, and saving stops and stores the world.
	confirming drainState = "confirming that it is the last"
	saving     drainState = "saving"
	// resigning takes the node off the membership.
	resigning drainState = "resigning"
)

var drainStates = loop.States[drainState]{
	serving:     {deciding},
	deciding:    {deciding, settling, handingOver, finishing, confirming, saving, resigning},
	settling:    {deciding},
	handingOver: {deciding, dismissing},
	dismissing:  {deciding},
	finishing:   {deciding, resigning},
	confirming:  {deciding, saving},
	saving:      {resigning},
}

const (
	// drainTimeout is how long a node tries to leave without loss.
	drainTimeout = time.Minute
	// settleTimeout bounds the wait for a world that does not tick. Clients are then told which of
	// their inputs are in doubt.
	settleTimeout = 2 * time.Second
)

// drain is a node's way out of one map.
type drain struct {
	state drainState
	// step numbers the states that it has been in, so that the end of one that was given up is ignored.
	step  int
	began time.Time
	// loss is what its stopping has cost, or nil. failed is set if the map stops while the node goes on.
	loss   error
	failed bool
}

func (m *mapSpace) beginDrain() {
	if m.drain.state != serving || m.hasStopped() {
		return
	}
	m.drain.began = m.loop.Now()
	m.membership.Withdraw()
	m.decide()
	m.loop.When(m.membership.Interval(), func() bool { return m.drain.state == resigning || m.hopeless() != nil }, m.drainAfresh)
}

// move begins a step, and returns a function that runs what follows unless the step has been given up.
func (m *mapSpace) move(next drainState) (then func(follow func())) {
	d := &m.drain
	drainStates.Move(&d.state, next, m.log, "drain")
	d.step++
	step := d.step
	return func(follow func()) {
		if d.step == step {
			follow()
		}
	}
}

// drainAfresh gives up the step that is under way, since its world has ended or cannot answer.
func (m *mapSpace) drainAfresh() {
	switch state := m.drain.state; {
	case state == saving && m.world == nil:
		m.drain.loss = errors.New("the final checkpoint is not stored, since this node has lost its place in it")
		m.resign(false)
	case state != serving && state != saving && state != resigning:
		m.decide()
	}
}

// hopeless returns why the other nodes will not take over, or nil.
func (m *mapSpace) hopeless() error {
	if m.loop.Now().Sub(m.drain.began) > drainTimeout {
		return fmt.Errorf("no other node has taken over within %s", drainTimeout)
	} else if m.world != nil {
		return m.world.Stuck()
	}
	return nil
}

func (m *mapSpace) decide() {
	then, w := m.move(deciding), m.world
	if w != nil {
		w.Logins.Close()
	}
	switch hopeless := m.hopeless(); {
	case hopeless != nil && w != nil && w.alone():
		m.save(w)
	case hopeless != nil:
		m.drain.loss = fmt.Errorf("%w; the other nodes will recover the world", hopeless)
		m.resign(false)
	case w == nil && m.unneeded():
		m.resign(m.state == joining && m.poll.founded.Load())
	case w == nil || !w.inLayout() && slices.Contains(w.Engine().Needs(), w.self()):
		m.decideSoon(then)
	case !w.inLayout():
		m.finish(w)
	case !w.inputsSettled:
		m.settleInputs(w)
	case w.alone() && m.node.alone():
		m.save(w)
	case w.alone():
		m.confirm(w)
	default:
		m.handOver(w)
	}
}

// decideSoon is for a step that may have to be repeated.
func (m *mapSpace) decideSoon(then func(func())) {
	m.loop.After(m.membership.Interval()/2, func() { then(m.decide) })
}

// unneeded reports that no world waits for a node that has none.
func (m *mapSpace) unneeded() bool {
	// Until the leader has heard of the withdrawal, it may still invite a node that is waiting to join.
	heeded := m.loop.Now().Sub(m.drain.began) > 4*m.membership.Interval()
	if m.state == joining && len(m.membership.Members()) > 1 && !m.poll.founded.Load() && !m.poll.over {
		return heeded && !m.membership.Needed()
	}
	return m.drain.failed || m.node.exit.cause != nil || m.state == joining && (m.poll.founded.Load() || m.poll.obstacle != nil) || heeded && !m.membership.Needed()
}

// settleInputs lets the world answer the inputs that it has read.
func (m *mapSpace) settleInputs(w *World) {
	then, deadline := m.move(settling), m.loop.Now().Add(settleTimeout)
	if w.inputsSettled = true; len(m.node.router.Connections()) == 0 {
		m.decide()
		return
	}
	m.node.stopInputs(w.loop, func() {
		answered := w.Engine().Tick() + answerTicks(m.rules)
		w.loop.When(min(m.rules.Period, settleTimeout/100), func() bool { return w.Engine().Tick() >= answered || m.loop.Now().After(deadline) },
			func() { then(m.decide) })
	})
}

func (m *mapSpace) handOver(w *World) {
	then := m.move(handingOver)
	w.advertise(func() {
		w.Logins.HandOver(func(empty bool) {
			if !empty {
				m.decideSoon(then)
				return
			}
			then(func() {
				then := m.move(dismissing)
				// The layout shows whether it has worked. The answer can be lost, since no node minds a broken link to one that has left.
				w.dismiss.Call(w.RPC().Nodes()[:1], w.self(), m.options.Membership.Timeout, func([]rpc.Answer[rpc.None], error) { m.decideSoon(then) })
			})
		})
	})
}

// finish ends by making sure that the others have all that this node has sent: they answer only
// once they have read what came before the request.
func (m *mapSpace) finish(w *World) {
	then := m.move(finishing)
	w.Outbox.Close(0, func() {
		w.loop.Do(0, func(ctx context.Context) error { w.Finish(ctx); return nil }, func(error) {
			// Without its last ticks, no later one is durable before the next checkpoint.
			deadline := m.loop.Now().Add(m.options.Membership.Timeout)
			w.loop.When(time.Millisecond, func() bool { return w.journal.idle() || m.loop.Now().After(deadline) }, func() {
				m.awaitReaders(w, func() { then(func() { m.resign(false) }) })
			})
		})
	})
}

// awaitReaders asks again while a node is paused, which would otherwise wake to find a node of its layout gone.
func (m *mapSpace) awaitReaders(w *World, done func()) {
	w.advertise(func() {
		if m.membership.AwaitsSlow() {
			w.loop.After(m.membership.Interval(), func() { m.awaitReaders(w, done) })
		} else {
			done()
		}
	})
}

func (m *mapSpace) confirm(w *World) {
	then := m.move(confirming)
	w.reassign(func(nodes []grid.NodeID) []grid.NodeID { return nodes }, func(err error) {
		if err == nil && w.alone() {
			then(func() { m.save(w) })
		} else {
			m.decideSoon(then)
		}
	})
}

func (m *mapSpace) save(w *World) {
	m.move(saving)
	w.save(func(err error) {
		m.drain.loss = m.node.unlessLost(err)
		m.resign(true)
	})
}

// resign is the node's last step. last says that nobody else runs the world, so that the next
// process can start it at once.
func (m *mapSpace) resign(last bool) {
	m.move(resigning)
	m.poll.over = true
	m.poll.cancel()
	m.loop.When(time.Millisecond, func() bool { return !m.poll.running }, func() {
		m.releaseLease()
		m.loop.Do(m.options.Membership.Timeout, func(ctx context.Context) error { return m.membership.Leave(ctx, last) }, func(error) {
			m.endWorld(m.poll.begun) // if leaving has failed, the others remove this node
			m.loop.When(time.Millisecond, func() bool { return m.stopping == 0 }, func() {
				m.become(stopped)
				m.stopBeating()
				n := m.node
				if n.exit.loss = errors.Join(n.exit.loss, m.drain.loss); m == n.main {
					m.options.Host.Stopped(errors.Join(n.exit.cause, n.exit.loss))
				}
			})
		})
	})
}
