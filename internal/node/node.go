// Package node is the life of one server process, as state machines that do no I/O of their own:
// "serve" runs them on goroutines and real stores, and "sim" on a seeded schedule.
//
// A Node lasts as long as the process, and keeps its place in the cluster and its clients'
// connections. It runs spaces, which do not wait for each other. A World is one space from one
// recovery to the next. A server that runs alone is a cluster of one.
//
//	maps.go         a space that all nodes share, and its membership; recovery.go begins and ends its worlds
//	instances.go    the spaces that one node runs alone; instance.go is the life of one, placement.go
//	                chooses its node, and orphans.go finds those whose node has gone
//	load.go         reading a checkpoint; replay.go replays the journal since
//	journal.go      writing each tick's inputs; durable.go works out which ticks would survive a crash
//	checkpoints.go  saving a world
//	connections.go  clients, whom package login logs in, saves and logs out
//	exit.go         leaving without loss; drain.go does that for one map
package node

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/cluster/peers"
	"github.com/worldmesh/worldmesh/internal/node/access"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/mail"
	"github.com/worldmesh/worldmesh/internal/node/moderation"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Node is one process's part in a game. Any goroutine may call its exported methods, and none blocks, but where a method says otherwise.
type Node struct {
	options Options
	loop    *loop.Scope
	log     *slog.Logger
	// rules are the main space's.
	rules *world.Rules
	peers *peers.Peers
	// maps has main first.
	main   *mapSpace
	maps   []*mapSpace
	worlds worlds
	// leaving is set once the node has been told to stop.
	leaving atomic.Bool

	// All that follows belongs to the loop.
	instances instances
	router    *login.Router
	gate      *access.Gate
	moderator *moderation.Moderator
	mail      *mail.Office
	exit      exit
	// joined is set once every map has ticked here, and overloaded while the main space runs slow.
	joined, overloaded bool
}

// New returns a node that has yet to start.
func New(options Options) *Node {
	n := &Node{
		options: options, loop: loop.NewScope(options.Loop), log: options.Log, rules: options.Membership.Rules,
		worlds: worlds{all: map[world.SpaceID]*World{}},
	}
	n.main = n.addMap(world.Main, options.Program, options.Store)
	n.peers = peers.New(n.main.membership, options.Membership.Network)
	for _, declared := range n.rules.Spaces {
		if id := (world.SpaceID{Name: declared.Name}); !declared.Instanced && id != world.Main {
			program, _ := options.Program.In(id, 0) // only a space that is not declared has none
			n.addMap(id, program, spacestore.Of(options.Store, id, n.peers))
		}
	}
	n.instances.define(n)
	n.mail = n.newMail()
	n.makeLogins()
	return n
}

// Membership returns the node's end of the main space's cluster.
func (n *Node) Membership() *membership.Node { return n.main.membership }

// Peers returns the way to the other processes.
func (n *Node) Peers() *peers.Peers { return n.peers }

// Receive takes a frame from another process, as membership.Node.Receive does.
func (n *Node) Receive(frame []byte) {
	if n.peers.Receive(frame) {
		return
	}
	to := membership.ReceiverOf(frame)
	for _, m := range n.maps[1:] {
		if m.membership.Self().ID == to {
			m.membership.Receive(frame)
			return
		}
	}
	n.main.membership.Receive(frame)
}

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
		n.main.start()
		n.watchStranded(false)
		n.loop.Every(verifyEvery, n.log, "checking the store", func(done func(error)) {
			if n.main.drain.state != resigning {
				n.loop.Do(verifyTimeout, n.options.Store.Verify, func(err error) { done(n.unlessLost(err)) })
			}
		})
	})
}

// mapJoined is called when a map first ticks here. The others wait for the main one, which checks that this node fits the cluster.
func (n *Node) mapJoined(m *mapSpace) {
	if m == n.main && !n.exit.begun {
		for _, other := range n.maps[1:] {
			other.start()
		}
		n.instances.start()
		n.mail.Start()
	}
	n.announceJoined()
}

// announceJoined also waits for the instances that the last stop or crash has left, so that a start and a clean stop recover them all.
func (n *Node) announceJoined() {
	if !n.joined && !n.instances.cold && allMaps(n.maps, func(m *mapSpace) bool { return m.poll.joined.Load() }) {
		n.joined = true
		n.options.Host.Joined()
	}
}

func allMaps(maps []*mapSpace, holds func(*mapSpace) bool) bool {
	return !slices.ContainsFunc(maps, func(m *mapSpace) bool { return !holds(m) })
}

func (n *Node) build() string { return n.options.Membership.Self.Build }
func (n *Node) cores() int    { return max(n.options.Membership.Self.Cores, 1) }

// mixedBuilds reports that another process runs another build, which may have to recover any space.
func (n *Node) mixedBuilds() bool { return n.main.membership.MixedBuilds() }

// alone reports that the node has no address for others, so that none can join it.
func (n *Node) alone() bool { return n.options.Membership.Self.Peer == "" }

func (n *Node) watchStranded(wasStranded bool) {
	if n.main.state == stopped {
		return
	}
	stranded := n.main.membership.Stranded()
	if stranded && !wasStranded {
		n.log.Error("this node is cut off from the store and from the cluster, so its players are sent to other nodes")
		n.router.SendAway()
	}
	n.loop.After(n.main.membership.Interval(), func() { n.watchStranded(stranded) })
}
