// Package node is the life of one server process, as state machines that do no I/O of their own:
// "serve" runs them on goroutines and real stores, and "sim" on a seeded schedule.
//
// A Node lasts as long as the process, and keeps its place in the cluster and its clients'
// connections. A World lasts from one recovery to the next. A server that runs alone
// is a cluster of one.
//
//	node.go         joining, and keeping the membership
//	recovery.go     beginning and ending a world; load.go reads its checkpoint, and replay.go the journal since
//	journal.go      writing each tick's inputs; durable.go works out which ticks would survive a crash
//	checkpoints.go  saving the world
//	connections.go  clients, whom package login logs in, saves and logs out
//	drain.go        leaving without loss
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

type nodeState string

const (
	// joining has never ticked. recovering has, and awaits the next world.
	joining    nodeState = "joining"
	running    nodeState = "running"
	recovering nodeState = "recovering"
	stopped    nodeState = "stopped"
)

var nodeStates = loop.States[nodeState]{
	joining:    {running, stopped},
	running:    {recovering, stopped},
	recovering: {running, stopped},
}

// Node is one process's part in a world. Any goroutine may call its exported methods, and none blocks.
type Node struct {
	options    Options
	loop       *loop.Scope
	log        *slog.Logger
	rules      *world.Rules
	membership *membership.Node
	// entered is the world, while this node is in its layout.
	entered atomic.Pointer[World]
	// leaving is set once the node has been told to stop.
	leaving atomic.Bool

	// All that follows belongs to the loop.
	state nodeState
	// world is the one that has begun here, or nil. stopping counts those that have ended and still run.
	world    *World
	stopping int
	hadWorld bool
	// stopBeating ends the heartbeats.
	stopBeating func()

	connections connections
	poll        poll
	drain       drain
}

// poll is the state of the membership's requests to the store.
type poll struct {
	// running is set during one, and again if another is wanted at once. over starts no more.
	running, again, over bool
	// cancel cuts the one short that is running.
	cancel context.CancelFunc
	// alarm numbers the timers for the next one. Only the last counts.
	alarm int
	// obstacle is why the last failed, and has since that time. logged is set once the log has it.
	obstacle error
	since    time.Time
	logged   bool

	// These belong to the poll that is running. founded is set if the node last set out to start a
	// world that nobody was running, begun is the world that it has made, and holding renews its lease.
	founded atomic.Bool
	begun   *World
	holding *loop.Scope
	joined  atomic.Bool
}

// New returns a node that has yet to start.
func New(options Options) *Node {
	n := &Node{options: options, loop: loop.NewScope(options.Loop), log: options.Log, rules: options.Membership.Rules, state: joining, connections: connections{all: map[*login.Binding]int{}}}
	m := options.Membership
	m.Store, m.Host, m.Now, m.Random, m.Log = options.Store, (*recovery)(n), options.Loop.Now, options.Loop.Random, options.Log
	m.Wake = func() { n.loop.Post(n.pollNow) }
	n.membership = membership.New(m)
	return n
}

// Membership returns the node's end of the cluster, which takes the frames that arrive.
func (n *Node) Membership() *membership.Node { return n.membership }

// World returns the one that this node ticks in, or nil while it joins or recovers.
func (n *Node) World() *World { return n.entered.Load() }

// Leaving reports that the node drains or has stopped.
func (n *Node) Leaving() bool { return n.leaving.Load() }

const (
	// verifyEvery is how long the world may play on after its store has lost writes. Nothing is
	// read from that store or written to it meanwhile.
	verifyEvery   = 500 * time.Millisecond
	verifyTimeout = 5 * time.Second
)

// Start joins the cluster, or starts it if there is none.
func (n *Node) Start() {
	n.loop.Post(func() {
		// Heartbeats are not sent from the loop, or a node that loads a large world would seem dead.
		beating, stop := context.WithCancel(context.Background())
		n.stopBeating = stop
		n.loop.Repeat(beating, n.membership.Interval(), n.membership.Beat)
		n.watchStranded(false)
		n.pollNow()
		n.loop.Every(verifyEvery, n.log, "checking the store", func(done func(error)) {
			if n.drain.state != resigning {
				n.loop.Do(verifyTimeout, n.options.Store.Verify, func(err error) { done(n.unlessLost(err)) })
			}
		})
	})
}

func (n *Node) build() string { return n.options.Membership.Self.Build }
func (n *Node) cores() int    { return max(n.options.Membership.Self.Cores, 1) }

func (n *Node) become(next nodeState) { nodeStates.Move(&n.state, next, n.log, "node") }

func (n *Node) watchStranded(wasStranded bool) {
	if n.state == stopped {
		return
	}
	stranded := n.membership.Stranded()
	if stranded && !wasStranded {
		n.log.Error("this node is cut off from the store and from the cluster, so its players are sent to other nodes")
		n.sendAway()
	}
	n.loop.After(n.membership.Interval(), func() { n.watchStranded(stranded) })
}

// pollNow has the membership act on the store and the heartbeats. That may begin or end a world.
func (n *Node) pollNow() {
	p := &n.poll
	if p.again = p.running; p.running || p.over {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.running, p.cancel, p.alarm = true, cancel, p.alarm+1
	n.loop.Go(ctx, 0, n.membership.Poll, func(err error) {
		cancel()
		p.running = false
		if n.polled(n.unlessLost(err)); p.again {
			n.pollNow()
			return
		}
		alarm := p.alarm
		n.loop.After(n.membership.Interval(), func() {
			if alarm == p.alarm {
				n.pollNow()
			}
		})
	})
}

func (n *Node) polled(err error) {
	p, now := &n.poll, n.loop.Now()
	if p.obstacle == nil {
		p.since = now
	}
	switch p.obstacle = err; {
	case err == nil && p.logged:
		p.logged = false
		n.log.Info("the node takes part in the world again")
	case err == nil || errors.Is(err, context.Canceled):
	case errors.Is(err, ErrReplay):
		p.over = true
		n.fail(err)
	case n.state == joining:
		// Nothing that a dead process has left behind lasts that long.
		if errors.Is(err, errUnloadable) || now.Sub(p.since) > 2*n.options.Membership.Timeout {
			n.fail(err)
		}
	// Most pass within a moment, such as that a node which has just come is not heard yet.
	case !p.logged && now.Sub(p.since) > 5*n.membership.Interval():
		p.logged = true
		n.log.Warn("the node cannot take its full part in the world, and keeps trying", "error", err)
	}
}

// unlessLost stops the node if an error says that the store has lost writes, and returns any other.
func (n *Node) unlessLost(err error) error {
	if !errors.Is(err, store.ErrLost) {
		return err
	}
	if n.drain.cause == nil {
		n.log.Error("the world stops, and no more saves are confirmed", "error", err)
		n.fail(fmt.Errorf("the world has stopped, so that no item is doubled: %w", err))
	}
	return nil
}
