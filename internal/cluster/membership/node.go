// Package membership makes one world of several processes.
//
// The store keeps a list of the members, which changes only by compare-and-set. The world runs in
// generations: each begins when its first nodes, the bootstrappers, load the last checkpoint, and
// ends when one of the nodes that tick fails. Every frame and every write to the store names its
// generation, which fences a node that has been removed. Within a generation nodes come and go
// without loss, by changes of layout.
//
// A Node has no goroutine, clock or socket of its own, so the simulator runs the same code as the
// server. Its driver calls Beat and Poll regularly, and Receive with whatever arrives.
package membership

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Network carries frames to other nodes. It may lose some if a connection breaks. Any goroutine may
// use it, and nothing blocks.
type Network interface {
	Open(id uint64, address string)
	// Send copies the frame.
	Send(id uint64, class stream.Class, frame []byte)
	Drop(id uint64)
	// Failure returns why a node cannot be reached, if that is known.
	Failure(id uint64) error
	// Ended reports that a node's process has ended according to its kernel, and how long ago that was said.
	Ended(id uint64) (ago time.Duration, ended bool)
	// Exists reports that its kernel still answers for it. It is asked again and again while the node is silent.
	Exists(id uint64) bool
}

// Host runs the world on a node. Poll calls it.
type Host interface {
	// Begin makes the engine of a generation, for which a bootstrapper loads the checkpoint. After an error it
	// is called again. From the first call until End, the host keeps the lease live.
	Begin(ctx context.Context, start Start) (Prepared, error)
	// End abandons the engine, if there is one, which is given nothing more. removed is set if the
	// node has no part in the next generation as yet.
	End(removed bool)
}

// Prepared is a generation that has not started.
type Prepared struct {
	Engine *engine.Engine
	// Origin is a hash of the checkpoint that a bootstrapper has loaded.
	Origin uint64
	// Start sets it going, now or soon, and then calls open, which gives it the frames that have come.
	// The engine must send nothing before.
	Start func(open func())
}

// Start is a node's way into a generation. It belongs to the host.
type Start struct {
	Lease store.WorldLease
	// Engine has Node and Link, and either a JoinGrant or a bootstrapper's Layout and First.
	Engine engine.Options
	// Cold is set if no other node was running the world.
	Cold bool
}

// Options configure a node. All but Stamps and Wake are required.
type Options struct {
	// Self is given an ID by the node, and a new one whenever it has been removed.
	Self  Member
	Rules *world.Rules
	World Identity
	// Timeout is how long a node may be silent before it is removed, if nothing is known of its process.
	Timeout time.Duration
	// Shape returns how to cut up the world at the start of a generation, for that many nodes and cores.
	Shape func(nodes, cores int) (columns, rows int)
	// FirstTick returns that of a new world.
	FirstTick func() world.Tick

	Store   store.Memberships
	Stamps  store.Stamps
	Network Network
	Host    Host
	Now     func() time.Time
	Random  func() uint64
	// Wake asks for a call of Poll before the next regular one. It must not block.
	Wake func()
	Log  *slog.Logger
}

// Node is one process's part in a cluster. One goroutine at a time may call Poll and Leave, and
// any the other methods.
type Node struct {
	options Options
	// generation is the newest that this node is a member in, or nil.
	generation atomic.Pointer[generation]
	// fenced counts the frames that were dropped for their generation or their receiver.
	fenced    atomic.Uint64
	withdrawn atomic.Bool

	// mu guards what follows, which only Poll writes but for peers, callers, watch and early. It is never held across I/O.
	mu   sync.Mutex
	self Member
	// list is the newest that has this node, or nil.
	list    *list
	peers   map[grid.NodeID]*peer
	callers []caller
	watch   watch
	// early are the generations that frames have come for before the store told of them.
	early map[generationID]*generation
	// names has everyone who has been a member, since histories mention them.
	names map[grid.NodeID]string
	// beaten is the time of the last heartbeat, and polled of the store's last answer.
	beaten, polled time.Time
	// stuck is since when the generation could not be begun, if it could not.
	stuck time.Time

	// What follows belongs to Poll. quiet is since when quietLease has been seen not to be live.
	quiet      time.Time
	quietLease store.WorldLease
	// stored is what lastRead decodes to.
	lastRead store.Membership
	stored   *list
	// removed is set once the others have removed this process.
	removed bool
}

// New returns a node that is not in the member list yet.
func New(options Options) *Node {
	if options.Wake == nil {
		options.Wake = func() {}
	}
	n := &Node{options: options, peers: map[grid.NodeID]*peer{}, early: map[generationID]*generation{}, names: map[grid.NodeID]string{}}
	n.beaten, n.polled = options.Now(), options.Now()
	n.reincarnate()
	return n
}

// reincarnate takes a new id, so that nothing that was meant for the old one can reach this node.
func (n *Node) reincarnate() {
	n.self = n.options.Self
	n.self.ID = grid.NodeID(n.options.Random() | 1)
	n.names[n.self.ID] = n.self.Name
}

// Interval is how often Beat and Poll are to be called.
func (n *Node) Interval() time.Duration { return min(n.options.Timeout/20, 100*time.Millisecond) }

// Needed reports that the world waits for this node, or is about to.
func (n *Node) Needed() bool {
	e := n.generation.Load()
	return e != nil && (slices.Contains(e.ticking(), e.self) || e.invited() && e.engine.Load() == nil)
}

// Fenced returns how many frames have come from a generation that has ended, or for an earlier member.
func (n *Node) Fenced() uint64 { return n.fenced.Load() }

// Name returns what people call a node that is or has been a member.
func (n *Node) Name(id grid.NodeID) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.names[id]
}

// Nodes describes members for the policy that places regions, in the order given.
func (n *Node) Nodes(ids []grid.NodeID) []balance.Node {
	n.mu.Lock()
	defer n.mu.Unlock()
	nodes := make([]balance.Node, len(ids))
	for i, id := range ids {
		nodes[i] = balance.Node{ID: id, Name: n.names[id], Cores: 1}
		if n.list != nil {
			member, _ := n.list.member(id)
			nodes[i].Cores = max(member.Cores, 1)
		}
	}
	return nodes
}
