package node

import (
	"context"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
)

// recovery is the node as the membership sees it: a membership.Host. The membership decides that a
// generation begins or ends, off the loop, and this turns that into events:
//
//	Begin ─▶ start ─▶ enter (running) ─▶ End ─▶ end (recovering) ─▶ Begin …
//
// A node that joins a running world enters only once the leader has given it regions.
type recovery Node

// Begin implements membership.Host. A bootstrapper loads the checkpoint and replays the journal, and one that is invited starts empty.
func (r *recovery) Begin(ctx context.Context, start membership.Start) (prepared membership.Prepared, err error) {
	n, last, link := (*Node)(r), &recovered{Checkpoint: &checkpoint.Checkpoint{}}, start.Engine.Link
	n.holdLease(start.Lease)
	if n.poll.founded.Store(start.Cold); start.Engine.JoinGrant == nil {
		found, err := n.findCheckpoint(ctx, start.Lease)
		if err != nil && !errors.Is(err, store.ErrUnreadable) {
			return prepared, err
		}
		if last, err = n.load(ctx, start.Lease, found, err, start.Cold && !n.poll.joined.Load(), &start.Engine); err != nil {
			return prepared, err
		}
		prepared.Origin = xxhash.Sum64(found.Data)
	}
	if n.alone() {
		start.Engine.Link = nil // so that the regions encode nothing for other nodes
	}
	w := n.newWorld(start.Lease, prepared.Origin, link, start.Engine)
	n.poll.begun, prepared.Engine = w, w.Engine()
	prepared.Start = func(open func()) {
		w.loop.Post(func() {
			// The last world's regions could still be sending to clients.
			w.loop.When(time.Millisecond, func() bool { return n.stopping == 0 }, func() { n.start(w, last, start); open() })
		})
	}
	return prepared, nil
}

// holdLease renews a generation's lease until releaseLease. That runs beside the polls, since a start that
// tries every character can outlast the lease: two nodes would then take the world from each other for ever.
func (n *Node) holdLease(lease store.WorldLease) {
	if n.poll.holding != nil {
		return
	}
	holding, timeout := loop.NewScope(n.options.Loop), n.options.Membership.Timeout
	var renew func()
	renew = func() {
		holding.Do(timeout, func(ctx context.Context) error { return n.options.Store.RenewLease(ctx, lease, timeout) },
			func(error) { holding.After(2*n.membership.Interval(), renew) }) // the next poll acts on a failure
	}
	n.poll.holding = holding
	holding.Post(renew)
}

func (n *Node) releaseLease() {
	if n.poll.holding != nil {
		n.poll.holding.Close()
		n.poll.holding = nil
	}
}

// alone reports that the node has no address for others, so that none can join it.
func (n *Node) alone() bool { return n.options.Membership.Self.Peer == "" }

func (n *Node) start(w *World, last *recovered, start membership.Start) {
	log := n.log.With("world", n.options.Config.World.Name, "store", n.options.Store.Place())
	switch {
	case start.Engine.JoinGrant != nil && n.state == joining:
		log.Info("the node joins the running world")
	case start.Cold && last.State == nil:
		log.Info("a new world starts")
	case start.Cold:
		log.Info("the world is loaded", "tick", last.State.Tick, "players", len(last.Names))
	}
	// A process that was killed cannot count its own recovery, so the next one does.
	if n.hadWorld || last.Running {
		n.options.Metrics.Recovered()
		n.log.Warn("the world has recovered", "tick", w.Engine().Tick(), "replayed_ticks", last.durable-min(last.stored, last.durable), "nodes", len(w.RPC().Nodes()))
	}
	n.world, n.hadWorld = w, true
	w.Logins.Start(last.Checkpoint)
	w.Outbox.Start()
	w.startJournal(last)
	w.checkpoints.start()
	w.keepCluster()
	w.Run(last.Checkpoint)
	w.rearranged()
}

// enter opens a world to players and operators, the first time that this node is in its layout.
func (n *Node) enter(w *World) {
	if n.entered.Swap(w) == w {
		return
	}
	if n.Leaving() {
		w.Logins.Close()
	}
	n.become(running)
	n.readmit(w)
	if !n.poll.joined.Swap(true) {
		n.options.Host.Joined()
	}
}

var errOvertaken = errors.New("another process has taken over this world in the store, so this one has stopped: " +
	"run one process for each store.prefix, or make them a cluster with --peer")

var errRemoved = errors.New("the other nodes took this one for dead while it drained, so the world has had to recover")

// End implements membership.Host. Nothing of the world is saved.
func (r *recovery) End(removed bool) {
	n, w := (*Node)(r), r.poll.begun
	n.poll.begun = nil
	n.releaseLease()
	n.loop.Post(func() {
		if removed && n.Leaving() && !n.alone() && w != nil && w.inLayout() {
			n.drain.loss = errRemoved
		}
		if n.end(w); removed && n.alone() {
			n.poll.over = true
			n.fail(errOvertaken)
		} else if removed {
			n.sendAway()
		}
		n.drainAfresh()
	})
}

// end drops a world, if there is one. Its clients keep their connections for the next.
func (n *Node) end(w *World) {
	if w == nil {
		return
	}
	w.Engine().Abandon()
	w.loop.Close()
	n.detach()
	if n.world = nil; n.entered.Swap(nil) != nil && n.drain.state != resigning {
		n.become(recovering)
	}
	n.stopping++
	n.loop.Do(0, w.Stop, func(error) { n.stopping-- })
}
