package node

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// ErrNoSpace reports that the game has no such space, or that an instance does not exist.
var ErrNoSpace = login.ErrNoSpace

// Location is where a space runs. It is a plain value.
type Location struct {
	// Life is that of an instance, and zero for a map.
	Life uint64
	// Node runs the space, or a part of it. It is this process if that does.
	Node grid.NodeID
}

// instances are those that this node runs, or is about to. They belong to the loop.
type instances struct {
	node *Node
	all  map[world.SpaceID]*instance
	// journal is nil until the node has joined. self is the id that it was made under.
	journal *sharedJournal
	self    grid.NodeID
	adopt   loop.PeerMethod[adoption, Location]

	placement
	orphans
}

// adoption asks a node to run an instance. The answer is zero if there is no such.
type adoption struct {
	ID     world.SpaceID
	Create bool
}

func (t *instances) define(n *Node) {
	t.node, t.all, t.loads = n, map[world.SpaceID]*instance{}, map[grid.NodeID]nodeLoad{}
	t.adopt = loop.NewPeerMethod(n.loop, n.peers, "instances.adopt", func(a adoption, reply func(Location, error)) {
		t.host(a.ID, waiter{a.Create, func(at Location, err error) {
			if errors.Is(err, ErrNoSpace) {
				err = nil
			}
			reply(at, err)
		}})
	})
	n.peers.Handle(loadTopic, t.receiveLoad)
}

// start comes once the node is in the cluster, and does nothing for a game without instances.
func (t *instances) start() {
	if slices.ContainsFunc(t.node.rules.Spaces, func(s *world.Space) bool { return s.Instanced }) {
		t.self, t.journal = t.node.peers.Self(), t.node.newSharedJournal()
		t.cold, t.wanted = t.node.main.poll.founded.Load(), true
		t.watch()
	}
}

// watch is all that the node does for its instances by the clock.
func (t *instances) watch() {
	n := t.node
	if n.main.state == stopped {
		return
	}
	if n.peers.Self() != t.self { // the others have removed this node, and are recovering its instances
		t.dropAll()
	}
	now := n.loop.Now()
	for _, i := range t.inOrder() {
		i.look(now)
	}
	t.tellLoad(now)
	t.sweepIfDue(now)
	n.loop.After(n.main.membership.Interval(), t.watch)
}

func (t *instances) inOrder() []*instance {
	return slices.SortedFunc(maps.Values(t.all), func(a, b *instance) int { return compareIDs(a.id, b.id) })
}

// dropAll gives up the shared journal and all that depends on it. Those that are being claimed notice by themselves.
func (t *instances) dropAll() {
	t.journal.loop.Close()
	t.self, t.journal = t.node.peers.Self(), t.node.newSharedJournal()
	for _, i := range t.inOrder() {
		if i.state != claiming {
			i.drop()
		}
	}
}

// Locate finds a space, and with create makes an instance that does not exist. The space may be starting, moving
// or recovering, so a caller who does not find it at that node asks again. Only the loop may call it.
func (n *Node) Locate(id world.SpaceID, create bool, done func(Location, error)) {
	t, declared := &n.instances, n.rules.SpaceNamed(id.Name)
	switch {
	case declared == nil || declared.Instanced != (id.Instance != ""):
		done(Location{}, ErrNoSpace)
		return
	case !declared.Instanced:
		done(Location{Node: n.peers.Self()}, nil)
		return
	case t.all[id] != nil:
		t.all[id].await(waiter{create, done})
		return
	}
	var h spacestore.Holding
	n.loop.Do(journalTimeout, func(ctx context.Context) error {
		record, _, err := spacestore.Of(n.options.Store, id, n.peers).ReadMembership(ctx)
		h = spacestore.HoldingOf(record)
		return err
	}, func(err error) {
		switch {
		case err != nil:
			done(Location{}, err)
		case h.Life == 0 && !create:
			done(Location{}, ErrNoSpace)
		case h.Holder == n.peers.Self():
			t.host(id, waiter{create, done})
		case n.peers.Has(h.Holder):
			done(Location{h.Life, h.Holder}, nil)
		case h.Holder != 0:
			t.hostOn(t.heir(id, h.Build), id, waiter{create, done})
		default:
			t.hostOn(t.withRoom(), id, waiter{create, done})
		}
	})
}

// ListSpaces returns the spaces that the store has, without the main one. Any goroutine may call it, and it blocks.
func (n *Node) ListSpaces(ctx context.Context) ([]spacestore.Stored, error) {
	return spacestore.List(ctx, n.options.Store)
}

func (t *instances) hostOn(node grid.NodeID, id world.SpaceID, w waiter) {
	if node == t.node.peers.Self() {
		t.host(id, w)
		return
	}
	t.adopt.Call(node, adoption{id, w.create}, t.node.options.Membership.Timeout, func(at Location, err error) {
		if err == nil && at == (Location{}) {
			err = ErrNoSpace
		}
		w.done(at, err)
	})
}

// host runs an instance on this node, unless another has it.
func (t *instances) host(id world.SpaceID, w waiter) {
	n := t.node
	switch {
	case t.all[id] != nil:
		t.all[id].await(w)
	case n.Leaving():
		w.done(Location{}, ErrDraining)
	case t.journal == nil || !n.peers.Has(t.self):
		w.done(Location{}, errNoWorld)
	default:
		i := &instance{space: n.newSpace(id), state: claiming, journal: t.journal, stored: spacestore.Of(n.options.Store, id, n.peers), waiting: []waiter{w}}
		i.store, i.name = spacestore.Instance{Space: i.stored, Shared: t.journal.Shared}, n.peers.Name
		i.describe, i.abandon, i.entered = n.main.describe, i.recoverHere, func(*World) {}
		t.all[id] = i
		i.claim(w.create)
	}
}

// offer asks another node to take an instance that this one has saved. If none does, the next to start will.
func (t *instances) offer(id world.SpaceID, done func()) {
	if node := t.withRoom(); node != t.node.peers.Self() {
		t.hostOn(node, id, waiter{done: func(Location, error) { done() }})
	} else {
		done()
	}
}

// drain moves all instances away. Those that are being claimed follow by themselves.
func (t *instances) drain(done func()) {
	n := t.node
	t.announceLoad()
	for _, i := range t.inOrder() {
		if i.state == open || i.state == broken {
			i.move()
		}
	}
	deadline := n.loop.Now().Add(drainTimeout)
	n.loop.When(n.rules.Period, func() bool { return len(t.all) == 0 || n.loop.Now().After(deadline) }, func() {
		if len(t.all) > 0 {
			n.exit.loss = errors.Join(n.exit.loss, errors.New("some instances could not be saved in time, and are recovered from their journal"))
			t.dropAll()
		}
		done()
	})
}
