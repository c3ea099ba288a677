package node

import (
	"cmp"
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

// drain is a node's way out.
type drain struct {
	state drainState
	// step numbers the states that it has been in, so that the end of one that was given up is ignored.
	step  int
	began time.Time
	// cause is why the node stops unasked, and loss what its stopping has cost. Both may be nil.
	cause, loss error
}

// Stop moves the node's players and regions to the other nodes or, if it is the last, saves the
// world. Then the host hears that it has stopped. It may be called again.
func (n *Node) Stop() {
	n.leaving.Store(true)
	n.loop.Post(n.beginDrain)
}

func (n *Node) fail(cause error) {
	n.drain.cause = cmp.Or(n.drain.cause, cause)
	n.leaving.Store(true)
	n.beginDrain()
}

func (n *Node) beginDrain() {
	if n.drain.state != serving {
		return
	}
	n.drain.began = n.loop.Now()
	n.membership.Withdraw()
	n.decide()
	n.loop.When(n.membership.Interval(), func() bool { return n.drain.state == resigning || n.hopeless() != nil }, n.drainAfresh)
}

// move begins a step, and returns a function that runs what follows unless the step has been given up.
func (n *Node) move(next drainState) (then func(follow func())) {
	d := &n.drain
	drainStates.Move(&d.state, next, n.log, "drain")
	d.step++
	step := d.step
	return func(follow func()) {
		if d.step == step {
			follow()
		}
	}
}

// drainAfresh gives up the step that is under way, since its world has ended or cannot answer.
func (n *Node) drainAfresh() {
	switch state := n.drain.state; {
	case state == saving && n.world == nil:
		n.drain.loss = errors.New("the final checkpoint is not stored, since this node has lost its place in it")
		n.resign(false)
	case state != serving && state != saving && state != resigning:
		n.decide()
	}
}

// hopeless returns why the other nodes will not take over, or nil.
func (n *Node) hopeless() error {
	if n.loop.Now().Sub(n.drain.began) > drainTimeout {
		return fmt.Errorf("no other node has taken over within %s", drainTimeout)
	} else if n.world != nil {
		return n.world.Stuck()
	}
	return nil
}

func (n *Node) decide() {
	then, w := n.move(deciding), n.world
	if w != nil {
		w.Logins.Close()
	}
	switch hopeless := n.hopeless(); {
	case hopeless != nil && w != nil && w.alone():
		n.save(w)
	case hopeless != nil:
		n.drain.loss = fmt.Errorf("%w; the other nodes will recover the world", hopeless)
		n.resign(false)
	case w == nil && n.unneeded():
		n.resign(n.state == joining && n.poll.founded.Load())
	case w == nil || !w.inLayout() && slices.Contains(w.Engine().Needs(), w.self()):
		n.decideSoon(then)
	case !w.inLayout():
		n.finish(w)
	case !w.inputsSettled:
		n.settleInputs(w)
	case w.alone() && n.alone():
		n.save(w)
	case w.alone():
		n.confirm(w)
	default:
		n.handOver(w)
	}
}

// decideSoon is for a step that may have to be repeated.
func (n *Node) decideSoon(then func(func())) {
	n.loop.After(n.membership.Interval()/2, func() { then(n.decide) })
}

// unneeded reports that no world waits for a node that has none.
func (n *Node) unneeded() bool {
	// Until the leader has heard of the withdrawal, it may still invite a node that is waiting to join.
	heeded := n.loop.Now().Sub(n.drain.began) > 4*n.membership.Interval()
	return n.drain.cause != nil || n.state == joining && (n.poll.founded.Load() || n.poll.obstacle != nil) || heeded && !n.membership.Needed()
}

// settleInputs comes before players are sent away. Their clients send what was not read again, on
// their next connection.
func (n *Node) settleInputs(w *World) {
	then, clients := n.move(settling), n.connections.inOrder()
	deadline, open := n.loop.Now().Add(settleTimeout), len(clients)
	if w.inputsSettled = true; open == 0 {
		n.decide()
	}
	for _, b := range clients {
		w.loop.Do(settleTimeout, func(ctx context.Context) error { b.Peer.StopInputs(ctx); return nil }, func(error) {
			if open--; open > 0 {
				return
			}
			// An answer can take the far path, and come from a node that is as many ticks behind.
			rules := w.Engine().Rules()
			answered := w.Engine().Tick() + 2*rules.FarTicks + 2
			w.loop.When(min(rules.Period, settleTimeout/100), func() bool { return w.Engine().Tick() >= answered || n.loop.Now().After(deadline) },
				func() { then(n.decide) })
		})
	}
}

func (n *Node) handOver(w *World) {
	then := n.move(handingOver)
	w.advertise(func() {
		w.Logins.HandOver(func(empty bool) {
			if !empty {
				n.decideSoon(then)
				return
			}
			then(func() {
				then := n.move(dismissing)
				// The layout shows whether it has worked. The answer can be lost, since no node minds a broken link to one that has left.
				w.dismiss.Call(w.RPC().Nodes()[:1], w.self(), n.options.Membership.Timeout, func([]rpc.Answer[rpc.None], error) { n.decideSoon(then) })
			})
		})
	})
}

// finish ends by making sure that the others have all that this node has sent: they answer only
// once they have read what came before the request.
func (n *Node) finish(w *World) {
	then := n.move(finishing)
	w.Outbox.Close(0, func() {
		w.loop.Do(0, func(ctx context.Context) error { w.Finish(ctx); return nil }, func(error) {
			// Without its last ticks, no later one is durable before the next checkpoint.
			deadline := n.loop.Now().Add(n.options.Membership.Timeout)
			w.loop.When(time.Millisecond, func() bool { return w.journal.idle() || n.loop.Now().After(deadline) }, func() {
				w.advertise(func() { then(func() { n.resign(false) }) })
			})
		})
	})
}

func (n *Node) confirm(w *World) {
	then := n.move(confirming)
	w.reassign(func(nodes []grid.NodeID) []grid.NodeID { return nodes }, func(err error) {
		if err == nil && w.alone() {
			then(func() { n.save(w) })
		} else {
			n.decideSoon(then)
		}
	})
}

func (n *Node) save(w *World) {
	n.move(saving)
	saved := func(err error) {
		n.drain.loss = n.unlessLost(err)
		n.resign(true)
	}
	w.Outbox.Close(settleTimeout, func() {
		w.loop.Do(0, w.Stop, func(err error) {
			if err != nil {
				saved(fmt.Errorf("%w; the last checkpoint stands, and the next start replays the journal on it", err))
			} else {
				// With the last ticks in the journal, the checkpoint before can stand in for this one.
				w.loop.When(time.Millisecond, func() bool { return w.journal.idle() || w.journal.failing }, func() { w.checkpoints.saveStopped(saved) })
			}
		})
	})
}

// resign is the node's last step. last says that nobody else runs the world, so that the next
// process can start it at once.
func (n *Node) resign(last bool) {
	n.move(resigning)
	n.poll.over = true
	n.poll.cancel()
	n.loop.When(time.Millisecond, func() bool { return !n.poll.running }, func() {
		n.releaseLease()
		n.loop.Do(n.options.Membership.Timeout, func(ctx context.Context) error { return n.membership.Leave(ctx, last) }, func(error) {
			n.end(n.poll.begun) // if leaving has failed, the others remove this node
			n.loop.When(time.Millisecond, func() bool { return n.stopping == 0 }, func() {
				n.become(stopped)
				n.stopBeating()
				n.options.Host.Stopped(errors.Join(n.drain.cause, n.drain.loss))
			})
		})
	})
}
