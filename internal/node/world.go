package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/outbox"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// World is one generation of a space on this node: from one recovery to the next.
// Its exported fields are set before it runs. Any goroutine may call its exported methods.
type World struct {
	Runtime
	Lease store.WorldLease
	// Origin is a hash of the checkpoint that a bootstrapper has loaded.
	Origin uint64
	Logins *login.Manager
	Outbox *outbox.Outbox

	space *space
	// loop ends with the world, and with it all that its state machines were waiting for.
	loop *loop.Scope
	link engine.Link
	// base is the tick before its first on this node.
	base        world.Tick
	journal     journalWriter
	durability  durability
	checkpoints checkpoints
	backups     backups
	endpoint    loop.Method[rpc.None, protocol.Endpoint]
	dismiss     loop.Method[grid.NodeID, rpc.None]
	// inputsSettled is set once a drain has stopped the clients' inputs.
	inputsSettled bool
}

func (s *space) newWorld(lease store.WorldLease, origin uint64, link engine.Link, options engine.Options) *World {
	n := s.node
	w := &World{Lease: lease, Origin: origin, space: s, link: link, loop: loop.NewScope(n.options.Loop)}
	options.Hooks = engine.Hooks{
		Saves:    func(rows *world.Rows, tick world.Tick) { w.Logins.QueueSaves(rows, tick) },
		Call:     func(call tickio.Call) { w.Outbox.Called(call) },
		Settled:  func(e world.Event) { w.Outbox.Settled(e) },
		RPC:      func(message []byte) error { return w.RPC().Receive(message) },
		Journal:  func(shares []*journal.Share) { w.loop.Post(func() { w.journal.add(shares) }) },
		Progress: w.durability.receive,
		Rearranged: func(layout grid.Layout, _ world.Tick) {
			w.backups.rearranged(layout)
			w.RPC().Rearranged(layout)
			w.loop.Post(func() { w.Logins.Rearranged(layout) })
			w.loop.Post(w.Outbox.Rearranged)
			w.loop.Post(w.rearranged)
		},
	}
	w.Runtime = n.options.Host.NewRuntime(w, options)
	w.base = w.Engine().Tick()
	w.journal = journalWriter{World: w, stream: journal.Stream{Name: journal.StreamName(lease, w.self()), Node: w.self(), Build: n.build()}}
	w.durability = durability{World: w, journalled: map[grid.NodeID]progress{}, work: map[world.Tick]time.Duration{}}
	w.Logins = login.New(login.Options{
		Router: n.router, Generation: lease.Generation, Loop: w.loop, Engine: w.Engine(), RPC: w.RPC(), Store: w.backups.guard(s.characters(lease)),
		Host: w.Runtime, Metrics: n.options.Metrics, Log: s.log, Saving: w.Saving,
	})
	w.Outbox = outbox.New(outbox.Options{
		Loop: w.loop, Engine: w.Engine(), RPC: w.RPC(), Office: n.postOffice(), Store: s.store, Metrics: n.options.Metrics, Log: s.log,
		Timeout: cmp.Or(n.options.CallTimeout, outbox.DefaultTimeout),
	})
	w.checkpoints.define(w)
	w.backups.define(w)
	w.endpoint = loop.NewMethod(w.loop, w.RPC(), "node.endpoint", w.tellEndpoint)
	w.dismiss = loop.NewMethod(w.loop, w.RPC(), "node.dismiss", w.dismissNode)
	return w
}

// startJournal comes before the first tick. A node that joins hears the durable tick from the others.
func (w *World) startJournal(last *recovered) {
	if last.detached {
		w.journal.skip = w.base + 1
	}
	if last.State != nil && last.durable > last.stored { // or each crash would add to the next one's replay
		w.durability.work[w.base/workTicks] = replayBudget
	}
	if w.durability.checkpoint = last.stored; w.inLayout() {
		w.durability.raise(w.base)
	}
	w.journal.flush()
}

// setDurable releases all that rests on the ticks up to one that would survive any crash.
func (w *World) setDurable(tick world.Tick) {
	w.Logins.SetDurable(tick)
	w.Outbox.SetDurable(tick)
}

// Ticked is called by the runtime after each tick.
func (w *World) Ticked(load engine.Load) {
	w.loop.Post(func() {
		if w.Logins.Ticked(load); w.Space() == world.Main {
			w.space.node.overloaded = load.Slowed()
		}
	})
}

// Space returns which one this is a generation of.
func (w *World) Space() world.SpaceID { return w.space.id }

// Program returns the game as it runs in this space.
func (w *World) Program() tickio.Program { return w.space.program }

// Log returns one that names the space.
func (w *World) Log() *slog.Logger { return w.space.log }

// NodeName returns what people call a node of the layout. Each map knows the nodes by ids of its own.
func (w *World) NodeName(id grid.NodeID) string { return w.space.name(id) }

// DescribeNodes returns nodes of the layout as the balancer needs them.
func (w *World) DescribeNodes(ids []grid.NodeID) []balance.Node { return w.space.describe(ids) }

// Abandon has the space recover with the nodes that it has, unless this generation has ended already.
func (w *World) Abandon(cause error) { w.space.abandon(w.Lease, cause) }

func (w *World) self() grid.NodeID { return w.Engine().Node() }
func (w *World) leads() bool       { return w.Engine().Layout().Leader() == w.self() }
func (w *World) inLayout() bool    { return w.Engine().Layout().Has(w.self()) }

// alone reports that no other node ticks, or has been told that it will.
func (w *World) alone() bool { return len(w.Engine().Needs()) == 1 && w.leads() }

func (w *World) rearranged() {
	if w.inLayout() {
		if w.space.enter(w); w.Space() == world.Main {
			w.advertise(func() {})
		}
	}
}

// advertiseEvery is how often clients are told of the other nodes anyway, whose certificates change.
const advertiseEvery = 5 * time.Second

// keepCluster starts what a world does about other nodes.
func (w *World) keepCluster(members *membership.Node) {
	n := w.space.node
	if w.Space() == world.Main {
		w.loop.Every(advertiseEvery, n.log, "advertising nodes", func(done func(error)) { w.advertise(func() { done(nil) }) })
	}
	w.loop.Every(members.Interval(), n.log, "admitting nodes", func(done func(error)) {
		candidates := members.Candidates()
		if !w.leads() || n.Leaving() || len(candidates) == 0 || !w.durability.admitsAnyBuild() {
			done(nil)
			return
		}
		w.reassign(func(nodes []grid.NodeID) []grid.NodeID {
			if n.Leaving() {
				return nodes
			}
			return append(nodes, slices.DeleteFunc(members.Candidates(), func(id grid.NodeID) bool { return !slices.Contains(candidates, id) })...)
		}, func(error) { done(nil) }) // it is tried again
	})
}

func (w *World) reassign(edit func([]grid.NodeID) []grid.NodeID, done func(error)) {
	w.loop.Do(0, func(ctx context.Context) error { return w.Reassign(ctx, edit) }, done)
}

// dismissNode takes a node that drains out of the layout, unless it is the last.
func (w *World) dismissNode(node grid.NodeID, reply func(rpc.None, error)) {
	w.reassign(func(nodes []grid.NodeID) []grid.NodeID {
		if len(nodes) == 1 {
			return nodes
		}
		return slices.DeleteFunc(nodes, func(other grid.NodeID) bool { return other == node })
	}, func(err error) { reply(false, err) })
}

// ErrDraining is why a node that has been told to stop takes no players.
var ErrDraining = errors.New("the node is draining")

func (w *World) tellEndpoint(_ rpc.None, reply func(protocol.Endpoint, error)) {
	if w.space.node.Leaving() {
		reply(protocol.Endpoint{}, ErrDraining)
	} else {
		reply(w.space.options.Host.Endpoint(), nil)
	}
}

// advertise tells this node's clients where else they can go. A node that does not answer in time
// has left or failed, and the clients keep the list that they have.
func (w *World) advertise(done func()) {
	w.endpoint.Call(w.RPC().Others(), false, w.space.options.Membership.Timeout, func(answers []rpc.Answer[protocol.Endpoint], err error) {
		var others []protocol.Endpoint
		for _, a := range answers {
			if a.Err == nil {
				others = append(others, a.Value)
			}
		}
		if err == nil {
			w.space.options.Host.Advertise(others)
		}
		done()
	})
}
