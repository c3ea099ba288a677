package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

type instanceState string

const (
	// claiming takes the lease, and makes or recovers the world.
	claiming instanceState = "claiming"
	open     instanceState = "open"
	// removing deletes one that has been empty for its linger time, and moving saves it for another node.
	removing instanceState = "removing"
	moving   instanceState = "moving"
	// broken cannot be loaded. The node keeps the lease, so that the others do not try in turn.
	broken instanceState = "broken"
	// dropping waits for the regions to stop, after which the node has forgotten it.
	dropping instanceState = "dropping"
)

var instanceStates = loop.States[instanceState]{
	claiming: {open, broken, dropping},
	open:     {removing, moving, dropping},
	removing: {dropping},
	moving:   {dropping},
	broken:   {moving, dropping},
}

// claimTimeout bounds the claim and the recovery of one instance.
const claimTimeout = time.Minute

// instance is a space that this node runs alone, under a lease that names the node. It belongs to the loop.
type instance struct {
	space
	state   instanceState
	journal *sharedJournal
	stored  *spacestore.Space
	held    store.Membership
	// waiting are those who have asked for it while it was not open, and failure is why it is broken.
	waiting []waiter
	failure error
	// empty is since when it has had no player, or zero.
	empty time.Time
	// finishing is set while its outbox finds out whether it can be removed.
	finishing bool
}

type waiter struct {
	create bool
	done   func(Location, error)
}

func (i *instance) become(next instanceState) { instanceStates.Move(&i.state, next, i.log, "instance") }

func (i *instance) location() Location {
	h := spacestore.HoldingOf(i.held)
	return Location{Life: h.Life, Node: h.Holder}
}

// await answers once it is known where the instance runs.
func (i *instance) await(w waiter) {
	switch i.state {
	case open:
		w.done(i.location(), nil)
	case broken:
		w.done(Location{}, i.failure)
	default:
		i.waiting = append(i.waiting, w)
	}
}

func (i *instance) answer(at Location, err error) {
	waiting := i.waiting
	i.waiting = nil
	for _, w := range waiting {
		w.done(at, err)
	}
}

var errHeld = errors.New("another node has the instance")

// claim makes the instance this node's, unless a member of the cluster has it.
func (i *instance) claim(create bool) {
	n, cold := i.node, i.node.instances.cold
	self, life, first := n.main.membership.Self(), n.loop.Random()|1, i.options.Membership.FirstTick()
	lease := store.WorldLease{Generation: uint64(n.loop.Now().UnixMicro()), Token: strconv.FormatUint(n.loop.Random(), 36)}
	var w *World
	var last *recovered
	claimed := func(err error) {
		switch {
		case err == nil && i.journal.loop.Closed():
			i.answer(Location{}, errNoWorld)
			i.drop()
		case err == nil:
			i.start(w, last)
		case errors.Is(err, ErrReplay) || errors.Is(err, errUnloadable):
			i.fail(err)
		case errors.Is(err, errHeld):
			i.answer(i.location(), nil)
			i.journal.Forget(i.id)
			i.drop()
		case errors.Is(err, ErrNoSpace):
			if !slices.ContainsFunc(i.waiting, func(w waiter) bool { return w.create }) { // or it is asked for again
				i.answer(Location{}, err)
			}
			i.journal.Forget(i.id)
			i.drop()
		case errors.Is(err, store.ErrStale): // the next claim finds out who has come first
			i.drop()
		default:
			i.answer(Location{}, fmt.Errorf("starting the space %q: %w", i.id, err))
			_ = n.unlessLost(err)
			i.drop()
		}
	}
	i.journal.create(func(err error) {
		if err != nil {
			claimed(err)
			return
		}
		n.loop.Do(claimTimeout, func(ctx context.Context) (err error) {
			holding := spacestore.Holding{Life: life, Holder: self.ID, Build: self.Build, Stream: i.journal.Name}
			if err = i.takeLease(ctx, holding, lease, create); err == nil {
				w, last, err = i.prepare(ctx, engine.Options{Node: self.ID, First: first}, cold)
			}
			return err
		}, claimed)
	})
}

// takeLease runs off the loop.
func (i *instance) takeLease(ctx context.Context, next spacestore.Holding, lease store.WorldLease, create bool) (err error) {
	if i.held, _, err = i.stored.ReadMembership(ctx); err != nil {
		return err
	}
	switch old := spacestore.HoldingOf(i.held); {
	case old.Life == 0 && !create:
		return ErrNoSpace
	case old.Holder != 0 && old.Holder != next.Holder:
		members, err := i.node.storedMembers(ctx)
		if err != nil {
			return err
		} else if slices.Contains(members, old.Holder) {
			return errHeld
		}
		fallthrough
	case old.Life != 0:
		next.Life = old.Life
	}
	lease.Generation = max(lease.Generation, i.held.Generation+1)
	old := i.held
	i.held = next.Under(lease)
	return i.stored.SwapMembership(ctx, old, i.held)
}

// prepare runs off the loop.
func (i *instance) prepare(ctx context.Context, options engine.Options, cold bool) (w *World, last *recovered, err error) {
	if i.program, err = i.options.Program.In(i.id, i.location().Life); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errUnloadable, err)
	}
	i.rules = i.program.Rules()
	if options.Layout, err = grid.Even(i.rules.Grid.Cells, 1, 1); err != nil {
		return nil, nil, err
	}
	options.Layout = balance.Spread(options.Layout, []balance.Node{{ID: options.Node, Cores: 1}})
	if last, _, err = i.recover(ctx, i.held.WorldLease, cold, &options); err != nil {
		return nil, nil, err
	}
	w = i.newWorld(i.held.WorldLease, 0, nil, options)
	w.journal.shared = i.journal
	w.journal.writer, w.journal.stream.Name = i.journal.NewWriter(i.id)
	return w, last, nil
}

func (i *instance) start(w *World, last *recovered) {
	i.become(open)
	i.run(w, last)
	w.Run(last.Checkpoint)
	if last.detached { // and so nothing is durable before a checkpoint
		w.checkpoints.take(func(error) {})
	}
	i.enter(w)
	if i.answer(i.location(), nil); i.node.Leaving() {
		i.move()
	}
}

// fail keeps the instance as the store has it, and its journal apart from the one that goes on.
func (i *instance) fail(cause error) {
	i.log.Error("the space has stopped, and its players cannot log in until a start that can load it", "error", cause)
	i.forgetAfter(func(ctx context.Context) error {
		return i.editIndex(ctx, i.held.WorldLease, func(index *journal.Index) (changed bool, err error) {
			for _, segment := range index.Segments {
				for s := 0; err == nil && s < len(segment.Streams); s++ {
					name := segment.Streams[s].Name
					segment.Streams[s].Name, err = i.journal.SetAside(ctx, name)
					changed = changed || segment.Streams[s].Name != name
				}
			}
			return changed, err
		})
	}, func() {
		i.become(broken)
		i.failure = fmt.Errorf("the space %q has stopped: %w", i.id, cause)
		if i.answer(Location{}, i.failure); i.node.Leaving() {
			i.move()
		}
	})
}

// forgetAfter repeats a request that ends the instance's need of the shared journal, until its outcome is known.
// A need that was left behind would keep that journal from ever being trimmed.
func (i *instance) forgetAfter(request func(context.Context) error, done func()) {
	i.loop.Do(claimTimeout, request, func(err error) {
		switch {
		case err == nil || errors.Is(err, store.ErrStale):
			i.journal.Forget(i.id)
			done()
		case i.node.unlessLost(err) == nil || i.node.Leaving() || i.journal.loop.Closed():
			done()
		default:
			i.loop.After(i.options.Membership.Timeout/4, func() { i.forgetAfter(request, done) })
		}
	})
}

// recoverHere is the space's abandon.
func (i *instance) recoverHere(lease store.WorldLease, cause error) {
	i.loop.Post(func() {
		if i.state == open && i.held.WorldLease == lease {
			i.log.Error("the world recovers", "error", cause)
			i.waiting = append(i.waiting, waiter{done: func(Location, error) {}})
			i.drop()
		}
	})
}

// look removes the instance if it has been empty for long enough.
func (i *instance) look(now time.Time) {
	declared := i.node.rules.SpaceNamed(i.id.Name)
	switch w := i.world; {
	case i.state != open || i.finishing:
	case !w.Logins.Empty():
		i.empty = time.Time{}
	case i.empty.IsZero():
		i.empty = now
	case now.Sub(i.empty) >= max(declared.Linger, time.Duration(2*i.rules.FarTicks)*i.rules.Period):
		i.finishing = true
		w.Outbox.Finish(func(settled bool) {
			if i.finishing = false; settled && i.state == open && w.Logins.Empty() {
				i.remove()
			} else {
				w.Outbox.Reopen()
			}
		})
	}
}

// remove stops the world first, so that no checkpoint is written afterwards.
func (i *instance) remove() {
	i.become(removing)
	i.world.Logins.Close()
	i.end(i.world)
	i.loop.When(time.Millisecond, func() bool { return i.stopping == 0 }, func() {
		i.forgetAfter(func(ctx context.Context) error { return i.stored.Remove(ctx, i.held) }, i.drop)
	})
}

// move saves the instance, lets go of its lease and offers it to another node.
func (i *instance) move() {
	n := i.node
	release := func(err error) {
		if err = n.unlessLost(err); err != nil {
			n.exit.loss = errors.Join(n.exit.loss, fmt.Errorf("the space %q: %w", i.id, err))
			i.drop()
			return
		}
		free := spacestore.Holding{Life: i.location().Life}.Under(i.held.WorldLease)
		i.loop.Do(journalTimeout, func(ctx context.Context) error { return i.stored.SwapMembership(ctx, i.held, free) }, func(error) {
			// If that has failed, the others take it once this node has left.
			n.instances.offer(i.id, i.drop)
		})
	}
	if i.become(moving); i.world == nil {
		release(nil)
	} else {
		i.world.save(release)
	}
}

// drop forgets the instance once its regions have stopped. Whoever still waits for it asks again.
func (i *instance) drop() {
	if i.state == dropping {
		return
	}
	if i.become(dropping); i.world != nil {
		i.end(i.world)
	}
	t := &i.node.instances
	i.loop.When(time.Millisecond, func() bool { return i.stopping == 0 }, func() {
		delete(t.all, i.id)
		t.dropped = append(t.dropped, i.id)
		for _, w := range i.waiting {
			i.node.Locate(i.id, w.create, w.done)
		}
	})
}
