package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// exit is the process's way out. Its other spaces drain first, since the main space's member list is what keeps it in the cluster.
type exit struct {
	begun bool
	// cause is why the node stops unasked, and loss what its stopping has cost. Both may be nil.
	cause, loss error
}

// Stop moves the node's players and regions to the other nodes or, if it is the last, saves the
// world. Then the host hears that it has stopped. It may be called again.
func (n *Node) Stop() {
	n.leaving.Store(true)
	n.loop.Post(n.beginExit)
}

func (n *Node) fail(cause error) {
	n.exit.cause = cmp.Or(n.exit.cause, cause)
	n.leaving.Store(true)
	n.beginExit()
}

// unlessLost stops the node if an error says that the store has lost writes, and returns any other.
func (n *Node) unlessLost(err error) error {
	if !errors.Is(err, store.ErrLost) {
		return err
	}
	if n.exit.cause == nil {
		n.log.Error("the world stops, and no more saves are confirmed", "error", err)
		n.fail(fmt.Errorf("the world has stopped, so that no item is doubled: %w", err))
	}
	return nil
}

func (n *Node) beginExit() {
	if n.exit.begun {
		return
	}
	if n.exit.begun = true; len(n.rules.Spaces) < 2 || !n.main.poll.joined.Load() {
		n.main.beginDrain()
		return
	}
	n.main.membership.Withdraw()
	n.router.Close()
	for _, w := range n.Worlds() {
		w.Logins.Close()
	}
	others := n.maps[1:]
	for _, m := range others {
		m.beginDrain()
	}
	var answering time.Duration
	if len(n.router.Connections()) > 0 {
		answering = min(time.Duration(answerTicks(n.rules))*n.rules.Period, settleTimeout)
	}
	n.stopInputs(n.loop, func() {
		n.loop.After(answering, func() {
			n.router.Drain()
			n.instances.drain(func() {
				n.loop.When(n.rules.Period, func() bool { return allMaps(others, (*mapSpace).hasStopped) }, n.main.beginDrain)
			})
		})
	})
}

// stopInputs comes before players are sent away. Their clients send what was not read again, on their next connection.
func (n *Node) stopInputs(scope *loop.Scope, done func()) {
	clients := n.router.Connections()
	open := len(clients)
	if open == 0 {
		done()
	}
	for _, b := range clients {
		scope.Do(settleTimeout, func(ctx context.Context) error { b.Peer.StopInputs(ctx); return nil }, func(error) {
			if open--; open == 0 {
				done()
			}
		})
	}
}

// answerTicks is how long the answer to an input can take: the far path, from a node that is as many ticks behind.
func answerTicks(rules *world.Rules) world.Tick { return 2*rules.FarTicks + 2 }
