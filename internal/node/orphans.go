package node

import (
	"context"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// sweepTimeouts is how many failure timeouts pass between two sweeps when nothing calls for one.
	sweepTimeouts = 15
	// sweepers is about how many nodes sweep in that time.
	sweepers = 8
	// adoptAtOnce bounds the recoveries that run beside the ticks.
	adoptAtOnce = 16
)

// orphans finds the instances that no node runs: those of a node that has failed, and those that were saved at a stop.
// Every node sweeps the store when the member list changes, and takes its share. Otherwise it reads only the leases of
// the instances that it has dropped, and a few nodes sweep now and then.
type orphans struct {
	// members is the list that the last sweep was for.
	members []grid.NodeID
	swept   time.Time
	// wanted calls for a sweep after a short pause. cold is set, on a node that has started the world, until its
	// first has ended: --fresh and --accept-loss apply to the instances that it opens until then.
	sweeping, wanted, cold bool
	// dropped are the instances that this node has given up since it last looked, at the time checked.
	dropped []world.SpaceID
	checked time.Time
	// undeclared has the names that the log has had.
	undeclared []string
}

func (t *instances) sweepIfDue(now time.Time) {
	n, waited := t.node, now.Sub(t.swept)
	members, timeout := n.peers.Members(), n.options.Membership.Timeout
	routine := sweepTimeouts * timeout
	if slices.Index(members, t.self) > 0 { // the oldest also deletes streams
		routine *= time.Duration(1 + len(members)/sweepers)
	}
	whole := !slices.Equal(members, t.members) || t.wanted && waited >= timeout/2 || waited >= routine
	if t.sweeping || n.Leaving() || !whole && (t.wanted || len(t.dropped) == 0 || now.Sub(t.checked) < timeout/2) {
		return
	}
	dropped := t.dropped
	if t.sweeping, t.dropped, t.checked = true, nil, now; whole {
		t.members, t.swept, t.wanted = members, now, false
	}
	var spaces []spacestore.Stored
	var stored []grid.NodeID
	shared := t.journal
	n.loop.Do(claimTimeout, func(ctx context.Context) (err error) {
		if whole {
			spaces, err = n.ListSpaces(ctx)
		} else {
			spaces, err = spacestore.Find(ctx, n.options.Store, dropped)
		}
		// The member list comes second, so that it has every holder who still runs.
		if err == nil {
			stored, err = n.storedMembers(ctx)
		}
		return err
	}, func(err error) {
		if err != nil {
			t.sweeping, t.wanted = false, true
			return
		}
		if share := t.share(spaces, stored); whole {
			t.adoptAll(shared, share)
		} else { // one that is still to be run is rare, and is left to a whole sweep
			t.sweeping, t.wanted = false, t.wanted || len(share) > 0
		}
	})
}

// storedMembers returns the store's member list. This node's own may lack one who has just joined. It blocks.
func (n *Node) storedMembers(ctx context.Context) (ids []grid.NodeID, err error) {
	cluster, _, err := n.options.Store.ReadMembership(ctx)
	for _, m := range membership.MembersOf(cluster) {
		ids = append(ids, m.ID)
	}
	return ids, err
}

// share returns the orphans that are this node's to take.
func (t *instances) share(spaces []spacestore.Stored, members []grid.NodeID) (share []spacestore.Stored) {
	n, self := t.node, t.node.peers.Self()
	for _, s := range spaces {
		declared := n.rules.SpaceNamed(s.ID.Name)
		switch {
		case declared == nil || declared.Instanced != (s.ID.Instance != ""):
			if !slices.Contains(t.undeclared, s.ID.Name) {
				t.undeclared = append(t.undeclared, s.ID.Name)
				n.log.Warn("the store has a space that this build does not declare, which is left as it is", "space", s.ID.Name)
			}
		case !declared.Instanced || t.all[s.ID] != nil:
		case s.Holder == self:
			share = append(share, s)
		case slices.Contains(members, s.Holder):
		default:
			// The heir may see the cluster otherwise, so this node looks again.
			if t.wanted = true; t.heir(s.ID, s.Build) == self {
				share = append(share, s)
			}
		}
	}
	return share
}

func (t *instances) adoptAll(shared *sharedJournal, share []spacestore.Stored) {
	n, running := t.node, 0
	var next func()
	next = func() {
		for ; running < adoptAtOnce && len(share) > 0; share = share[1:] {
			running++
			t.host(share[0].ID, waiter{done: func(Location, error) { n.loop.Post(func() { running--; next() }) }})
		}
		if running == 0 {
			t.cold = false
			n.announceJoined()
			shared.ForgetSealed()
			t.tidy(shared)
		}
	}
	streams := map[string]bool{"": true, shared.Name: true}
	n.loop.Do(claimTimeout, func(ctx context.Context) error {
		for _, s := range share {
			if !streams[s.Stream] {
				streams[s.Stream] = true
				_ = shared.Seal(ctx, s.Stream) // each instance that needs the stream then reports why it cannot be read
			}
		}
		return nil
	}, func(error) { next() })
}

// tidy ends a sweep, on the oldest node by deleting streams. What fails is left for the next.
func (t *instances) tidy(shared *sharedJournal) {
	n := t.node
	if len(t.members) == 0 || t.members[0] != t.self {
		t.sweeping = false
		return
	}
	n.loop.Do(claimTimeout, func(ctx context.Context) error {
		return shared.DeleteUnused(ctx, func() ([]grid.NodeID, error) { return n.storedMembers(ctx) })
	}, func(error) { t.sweeping = false })
}
