package membership

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Poll does what the member list and the heartbeats call for: it joins, begins and ends generations, and removes
// members that have failed. It returns why this node is not playing its part, if it is not and knows why.
func (n *Node) Poll(ctx context.Context) error {
	// An invitation cannot wait for the store, since the world is about to wait for this node.
	if e := n.generation.Load(); e != nil && e.invited() {
		if err := n.begin(ctx, e); err != nil {
			return err
		}
	}
	n.mu.Lock()
	idle := n.mayIdle(n.options.Now())
	n.mu.Unlock()
	if idle {
		return nil
	}
	record, live, err := n.read(ctx)
	if err != nil {
		return err
	}
	stored := n.decode(record)
	switch {
	case n.list != nil && stored.before(n.list):
		n.options.Log.Warn("the store has lost the newest list of the cluster's members, which is put back")
		return n.swap(ctx, record, n.list)
	case stored.has(n.self.ID):
		n.adopt(stored)
	case n.list != nil:
		n.resign()
		if n.self.Peer == "" {
			return nil // joining again would take the world back from whoever has it now
		}
		n.options.Log.Warn("the other nodes have removed this one, which drops what it holds and joins again")
	}
	if n.list == nil {
		return n.apply(ctx, record, stored, live)
	}
	e := n.generation.Load()
	if !e.bootstrapper && !e.invited() {
		return n.wait(ctx, record, live)
	}
	if changed, err := n.judge(ctx, record, e); changed || err != nil {
		return err
	}
	return n.begin(ctx, e)
}

// decode is listOf, for a record that is nearly always the same as the last.
func (n *Node) decode(record store.Membership) *list {
	if n.stored == nil || record.WorldLease != n.lastRead.WorldLease || !bytes.Equal(record.Data, n.lastRead.Data) {
		n.lastRead, n.stored = record, listOf(record)
	}
	return n.stored
}

func (n *Node) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, n.options.Timeout)
}

func (n *Node) read(ctx context.Context) (store.Membership, bool, error) {
	ctx, cancel := n.bounded(ctx)
	defer cancel()
	record, live, err := n.options.Store.ReadMembership(ctx)
	now := n.options.Now()
	if err != nil || live {
		n.quiet = time.Time{}
	} else if n.quiet.IsZero() || record.WorldLease != n.quietLease {
		n.quiet, n.quietLease = now, record.WorldLease
	}
	if err == nil {
		n.mu.Lock()
		n.polled = now
		n.mu.Unlock()
	}
	return record, live, err
}

// swap stores a member list. Whether or not another came first, the next Poll acts on what is there.
func (n *Node) swap(ctx context.Context, old store.Membership, next *list) error {
	ctx, cancel := n.bounded(ctx)
	defer cancel()
	err := n.options.Store.SwapMembership(ctx, old, next.record())
	if err != nil && !errors.Is(err, store.ErrStale) {
		return err
	}
	n.options.Wake()
	return nil
}

// adopt takes a member list that has this node. If that is of a new generation, it ends the old one.
func (n *Node) adopt(next *list) {
	if next == n.list {
		return
	}
	old := n.generation.Load()
	fresh := old == nil || old.generationID != idOf(next.WorldLease)
	n.mu.Lock()
	now := n.options.Now()
	n.list, n.watch.quiet = next, false
	n.keepPeers(next.without(n.self.ID), now)
	if fresh {
		e := n.early[idOf(next.WorldLease)]
		if e == nil {
			e = &generation{generationID: idOf(next.WorldLease), node: n, self: n.self.ID}
		}
		e.bootstrappers, e.bootstrapper = next.Bootstrappers, slices.Contains(next.Bootstrappers, n.self.ID)
		for id := range n.early {
			if id.generation <= e.generation {
				delete(n.early, id)
			}
		}
		for _, p := range n.peers {
			*p = peer{heard: now, last: p.last}
		}
		n.stuck = time.Time{}
		n.generation.Store(e)
	}
	n.mu.Unlock()
	if fresh && old != nil {
		n.end(old, !n.generation.Load().bootstrapper)
	}
}

// keepPeers links this node to exactly those others. The lock must be held.
func (n *Node) keepPeers(others []Member, now time.Time) {
	for id := range n.peers {
		if !slices.ContainsFunc(others, func(m Member) bool { return m.ID == id }) {
			n.options.Network.Drop(uint64(id))
			delete(n.peers, id)
		}
	}
	for _, member := range others {
		if n.peers[member.ID] == nil {
			n.peers[member.ID], n.names[member.ID] = &peer{heard: now}, member.Name
			n.options.Network.Open(uint64(member.ID), member.Peer)
		}
	}
}

func (n *Node) end(e *generation, removed bool) {
	e.close()
	n.options.Host.End(removed)
}

// resign makes this node a stranger to the cluster.
func (n *Node) resign() {
	n.mu.Lock()
	e := n.generation.Swap(nil)
	n.list, n.stuck, n.removed = nil, time.Time{}, true
	n.keepPeers(nil, time.Time{})
	clear(n.early)
	n.reincarnate()
	n.mu.Unlock()
	n.end(e, true)
}

// begin has the host start a generation, unless it has.
func (n *Node) begin(ctx context.Context, e *generation) (err error) {
	if e.begun {
		return nil
	}
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if err == nil {
			n.stuck = time.Time{}
		} else if n.stuck.IsZero() {
			n.stuck = n.options.Now()
		}
	}()
	start := Start{Lease: n.list.WorldLease, Engine: engine.Options{Node: e.self, Link: e, First: n.list.First}, Cold: e.bootstrapper && n.list.Cold}
	if e.bootstrapper {
		start.Engine.Layout, err = grid.Even(n.options.Rules.Grid.Cells, n.list.Columns, n.list.Rows)
		start.Engine.Layout = balance.Spread(start.Engine.Layout, n.Nodes(e.bootstrappers))
	} else {
		start.Engine.JoinGrant, err = engine.ReadJoinGrant(*e.joinGrant.Load(), n.options.Rules)
	}
	if err != nil {
		return err
	}
	prepared, err := n.options.Host.Begin(ctx, start)
	if err != nil {
		return fmt.Errorf("starting the world: %w", err)
	}
	// A failover of the store between two loads could give bootstrappers different checkpoints.
	e.origin = prepared.Origin
	for _, id := range e.bootstrappers {
		if e.bootstrapper && id != e.self {
			e.send(id, originFrame, codec.AppendU64(nil, e.origin))
		}
	}
	e.begun = true
	prepared.Start(func() { e.open(prepared.Engine) })
	return nil
}
