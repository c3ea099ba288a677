package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// connections are the node's clients. They outlast a world, and are logged in to the next as if they were new.
type connections struct {
	// all has the order in which each came.
	all  map[*login.Binding]int
	next int
}

func (c *connections) inOrder() []*login.Binding {
	return slices.SortedFunc(maps.Keys(c.all), func(a, b *login.Binding) int { return cmp.Compare(c.all[a], c.all[b]) })
}

var errNoWorld = protocol.Refuse(protocol.CodeUnavailable, "the server is joining or recovering the world: try again shortly")

// Admit logs a new connection in: see login.Manager.Admit. Whatever comes of that, call Drop when
// the connection is gone.
func (n *Node) Admit(b *login.Binding, hello protocol.Hello, timeout time.Duration, greet func(context.Context, *protocol.Welcome) error, done func(error)) {
	n.loop.Post(func() {
		if w, c := n.World(), &n.connections; w == nil {
			done(errNoWorld)
		} else {
			c.all[b], c.next = c.next, c.next+1
			w.Logins.Admit(b, hello, timeout, greet, done)
		}
	})
}

// Drop notes that a connection is gone. The avatar waits for its player to come back.
func (n *Node) Drop(b *login.Binding) {
	n.loop.Post(func() {
		delete(n.connections.all, b)
		b.Drop()
	})
}

// Logout takes a connection's avatar out of the world, and calls done once the character is stored.
// A recovery meanwhile makes that fail, although the avatar may have left.
func (n *Node) Logout(b *login.Binding, done func(error)) { n.loop.Post(func() { b.Logout(done) }) }

func (n *Node) detach(w *World) {
	if w.Space() != world.Main {
		return
	}
	for _, b := range n.connections.inOrder() {
		b.Detach(errNoWorld)
	}
}

// readmitTimeout is how long a connected player has to get into a new world, beside the time that it
// takes to notice that another node has failed meanwhile.
const readmitTimeout = 10 * time.Second

func (n *Node) readmit(w *World) {
	if w.Space() != world.Main {
		return
	}
	for _, b := range n.connections.inOrder() {
		if !b.Resumable() {
			continue
		}
		w.Logins.Readmit(b, readmitTimeout+2*n.options.Membership.Timeout, func(err error) {
			if why, explained := errors.AsType[*protocol.Refusal](err); err != nil && why != errNoWorld {
				if !explained {
					why = errNoWorld
				}
				b.Close(why)
			}
		})
	}
}

// sendAway tells every client to resume on another node.
func (n *Node) sendAway() {
	for _, b := range n.connections.inOrder() {
		b.Close(login.ErrMoved)
	}
}
