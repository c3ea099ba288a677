package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// deserted reports that nobody has renewed the lease for so long that no running node can be just
// about to, after an outage of the store for example.
func (n *Node) deserted() bool {
	return !n.quiet.IsZero() && n.options.Now().Sub(n.quiet) >= 10*n.Interval()
}

// apply puts this node in the member list, or starts the world if nobody runs it.
func (n *Node) apply(ctx context.Context, record store.Membership, stored *list, live bool) error {
	// Nodes may be running on without the store, and need a moment to show it. A lone server waits for no other.
	linked := n.self.Peer != "" || slices.ContainsFunc(stored.Members, func(m Member) bool { return m.Peer != "" })
	if !live && (stored.Ended || !linked || len(stored.Members) == 0 && n.deserted()) {
		return n.bootstrap(ctx, record)
	}
	// A member is dead if this process has bound its address, or has its name and the lease has long run out. An
	// address can be in use twice, on the loopback of two machines: so none is taken back after a removal,
	// nor from a node that shows by its lease that it runs the world alone.
	others := slices.DeleteFunc(slices.Clone(stored.Members), func(m Member) bool {
		return m.Peer == n.self.Peer && (!live || len(stored.Members) > 1 && !n.removed) || m.Name == n.self.Name && n.deserted()
	})
	refusal := n.unfit(stored, others, live)
	switch {
	case refusal != nil && n.deserted():
		return n.bootstrap(ctx, record)
	case refusal != nil || len(stored.Members) == 0:
		return refusal
	}
	return n.swap(ctx, record, stored.with(append(others, n.self)))
}

const twoProcesses = "stop that, give this world its own store.prefix, or give every process --peer"

// unfit returns why this node cannot join as things stand. That may pass, if its cause is a process
// that has only just died.
func (n *Node) unfit(stored *list, others []Member, live bool) error {
	switch {
	case len(stored.Members) == 0 && !live:
		return nil
	case len(stored.Members) == 0 || stored.Members[0].Peer == "":
		return fmt.Errorf("another process is running this world alone: %s", twoProcesses)
	case n.self.Peer == "":
		return fmt.Errorf("a cluster is running this world: %s", twoProcesses)
	}
	if differences := n.options.World.differences(stored.World); differences != "" {
		return fmt.Errorf("the cluster refuses this node, since %s: run the same build and settings on every node", differences)
	}
	for _, member := range others {
		if member.Name == n.self.Name {
			return fmt.Errorf("the cluster has a node named %q already, at %s, which still runs or has only just failed: "+
				"stop that one and start again, or give this one another name with --node", member.Name, member.Peer)
		}
	}
	return nil
}

// wait is for a member that has yet to be invited. It removes nobody, since the fault may be its
// own, and starts the world only if neither the store nor any member shows a sign of one.
func (n *Node) wait(ctx context.Context, record store.Membership, live bool) error {
	// What was lost may be its invitation, and then the world waits for as long as it is in the member list.
	if broken := n.generation.Load().broken.Load(); broken != nil {
		n.options.Log.Warn("the node leaves the cluster, to join again", "error", *broken)
		return n.swap(ctx, record, n.list.with(n.list.without(n.self.ID)))
	}
	n.mu.Lock()
	now, running, awaited := n.options.Now(), false, false
	var deaf *Member
	for _, member := range n.list.without(n.self.ID) {
		p := n.peers[member.ID]
		if !n.audible(p, now) {
			deaf = &member
		}
		running = running || p.going && !n.overdue(p, now, 0)
		awaited = awaited || !p.met && (now.Sub(p.heard) < 10*n.Interval() || p.exists && !n.overdue(p, now, 0))
	}
	n.mu.Unlock()
	switch {
	case !running && !live && (n.deserted() && !awaited || n.list.Ended):
		return n.bootstrap(ctx, record)
	case deaf == nil:
		return nil
	}
	cause := n.options.Network.Failure(uint64(deaf.ID))
	if cause == nil {
		cause = errors.New("check that UDP passes both ways between the nodes' --peer addresses")
	}
	return fmt.Errorf("node %q at %s is not heard: %w", deaf.Name, deaf.Peer, cause)
}

// bootstrap starts a generation of this node alone. The members that it hears stay in the member list, to be invited.
func (n *Node) bootstrap(ctx context.Context, record store.Membership) error {
	members := []Member{n.self}
	n.mu.Lock()
	for i := 0; n.list != nil && i < len(n.list.Members); i++ {
		if p := n.peers[n.list.Members[i].ID]; p != nil && n.audible(p, n.options.Now()) {
			members = append(members, n.list.Members[i])
		}
	}
	n.mu.Unlock()
	next := n.nextGeneration(record, members, []grid.NodeID{n.self.ID})
	next.Cold = true
	return n.swap(ctx, record, next)
}

// Bootstrap starts a generation with all those nodes as its bootstrappers, in a store that has no member list. It is for
// the simulator, whose world must have every node from its first tick: servers come one by one.
func Bootstrap(ctx context.Context, nodes []*Node) error {
	var members []Member
	var bootstrappers []grid.NodeID
	for _, n := range nodes {
		members, bootstrappers = append(members, n.self), append(bootstrappers, n.self.ID)
	}
	return nodes[0].swap(ctx, store.Membership{}, nodes[0].nextGeneration(store.Membership{}, members, bootstrappers))
}

func (n *Node) nextGeneration(old store.Membership, members []Member, bootstrappers []grid.NodeID) *list {
	next := &list{
		Format: Format, Version: 1, World: n.options.World, Members: members, Bootstrappers: bootstrappers, First: n.options.FirstTick(),
		// A counter alone would start again in an emptied store, below the leases still in use.
		WorldLease: store.WorldLease{Generation: max(old.Generation+1, uint64(n.options.Now().UnixMicro())), Token: strconv.FormatUint(n.options.Random(), 36)},
	}
	cores := 0
	for _, id := range bootstrappers {
		member, _ := next.member(id)
		cores += member.Cores
	}
	next.Columns, next.Rows = n.options.Shape(len(bootstrappers), cores)
	return next
}

// Leave takes this node out of the member list, and must be its last act. If the world still needs it, the
// others recover as after a failure, without waiting for the timeout. last says that it has stopped
// the world and saved it, so that the next node can start at once.
func (n *Node) Leave(ctx context.Context, last bool) error {
	if e := n.generation.Swap(nil); e != nil {
		e.close()
	}
	for {
		record, _, err := n.read(ctx)
		stored := listOf(record)
		if err != nil || !stored.has(n.self.ID) {
			return err
		}
		next := stored.with(stored.without(n.self.ID))
		next.Ended = last && n.list != nil && stored.WorldLease == n.list.WorldLease
		err = n.options.Store.SwapMembership(ctx, record, next.record())
		if err == nil && next.Ended {
			err = n.options.Store.RenewLease(ctx, next.WorldLease, 0)
		}
		if !errors.Is(err, store.ErrStale) {
			return err
		}
	}
}
