package node

import (
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
)

// recovery is a map as the membership sees it: a membership.Host. The membership decides that a
// generation begins or ends, off the loop, and this turns that into events:
//
//	Begin ─▶ begin ─▶ ticks (running) ─▶ End ─▶ end (recovering) ─▶ Begin …
//
// A node that joins a running world enters only once the leader has given it regions.
type recovery mapSpace

// Begin implements membership.Host. A bootstrapper loads the checkpoint and replays the journal, and one that is invited starts empty.
func (r *recovery) Begin(ctx context.Context, start membership.Start) (prepared membership.Prepared, err error) {
	m, last, link := (*mapSpace)(r), &recovered{Checkpoint: &checkpoint.Checkpoint{}}, start.Engine.Link
	m.holdLease(start.Lease)
	if m.poll.founded.Store(start.Cold); start.Engine.JoinGrant == nil {
		if last, prepared.Origin, err = m.recover(ctx, start.Lease, start.Cold && !m.poll.joined.Load(), &start.Engine); err != nil {
			return prepared, err
		}
	}
	if m.node.alone() {
		start.Engine.Link = nil // so that the regions encode nothing for other nodes
	}
	w := m.newWorld(start.Lease, prepared.Origin, link, start.Engine)
	m.poll.begun, prepared.Engine = w, w.Engine()
	prepared.Start = func(open func()) {
		w.loop.Post(func() {
			// The last world's regions could still be sending to clients.
			w.loop.When(time.Millisecond, func() bool { return m.stopping == 0 }, func() { m.begin(w, last, start); open() })
		})
	}
	return prepared, nil
}

// holdLease renews a generation's lease until releaseLease. That runs beside the polls, since a start that
// tries every character can outlast the lease: two nodes would then take the world from each other for ever.
func (m *mapSpace) holdLease(lease store.WorldLease) {
	if m.poll.holding != nil {
		return
	}
	holding, timeout := loop.NewScope(m.options.Loop), m.options.Membership.Timeout
	var renew func()
	renew = func() {
		holding.Do(timeout, func(ctx context.Context) error { return m.store.RenewLease(ctx, lease, timeout) },
			func(error) { holding.After(2*m.membership.Interval(), renew) }) // the next poll acts on a failure
	}
	m.poll.holding = holding
	holding.Post(renew)
}

func (m *mapSpace) releaseLease() {
	if m.poll.holding != nil {
		m.poll.holding.Close()
		m.poll.holding = nil
	}
}

func (m *mapSpace) begin(w *World, last *recovered, start membership.Start) {
	log := m.log.With("world", m.options.Config.World.Name, "store", m.store.Place())
	switch {
	case start.Engine.JoinGrant != nil && m.state == joining:
		log.Info("the node joins the running world")
	case start.Cold && last.State == nil:
		log.Info("a new world starts")
	case start.Cold:
		log.Info("the world is loaded", "tick", last.State.Tick, "players", len(last.Names))
	}
	m.run(w, last)
	w.keepCluster(m.membership)
	w.Run(last.Checkpoint)
	w.rearranged()
}

// ticks is the space's entered.
func (m *mapSpace) ticks(*World) {
	if m.become(running); !m.poll.joined.Swap(true) {
		m.node.mapJoined(m)
	}
}

var errOvertaken = errors.New("another process has taken over this world in the store, so this one has stopped: " +
	"run one process for each store.prefix, or make them a cluster with --peer")

var errRemoved = errors.New("the other nodes took this one for dead while it drained, so the world has had to recover")

// End implements membership.Host. Nothing of the world is saved.
func (r *recovery) End(removed bool) {
	m, w := (*mapSpace)(r), r.poll.begun
	m.poll.begun = nil
	m.releaseLease()
	m.loop.Post(func() {
		if removed && m.node.Leaving() && !m.node.alone() && w != nil && w.inLayout() {
			m.drain.loss = errRemoved
		}
		if m.endWorld(w); removed && m.node.alone() {
			m.poll.over = true
			m.node.fail(errOvertaken)
		} else if removed && m == m.node.main {
			m.node.router.SendAway()
		}
		m.drainAfresh()
	})
}

// endWorld drops one, if there is one.
func (m *mapSpace) endWorld(w *World) {
	if w != nil && m.end(w) && m.drain.state != resigning {
		m.become(recovering)
	}
}
