package node

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// space is what a map or an instance keeps on this node from one of its worlds to the next. It belongs to the
// loop, but for the fields before world, which do not change while it has one.
type space struct {
	node    *Node
	options *Options
	loop    *loop.Scope
	log     *slog.Logger
	id      world.SpaceID
	program tickio.Program
	rules   *world.Rules
	// store has the space's own lease, checkpoints and journal.
	store store.Store
	// describe returns nodes as the policy that places regions needs them.
	describe func([]grid.NodeID) []balance.Node
	// name returns what people call one of its nodes.
	name func(grid.NodeID) string
	// abandon has the space recover, unless that generation has ended already. Any goroutine may call it.
	abandon func(lease store.WorldLease, cause error)
	// entered is called when this node is first in a world's layout.
	entered func(*World)

	// world is the one that has begun here, or nil. stopping counts those that have ended and still run.
	world    *World
	stopping int
	hadWorld bool
}

func (n *Node) newSpace(id world.SpaceID) space {
	s := space{node: n, options: &n.options, loop: n.loop, log: n.log, id: id}
	if id != world.Main {
		s.log = n.log.With("space", id.String())
	}
	return s
}

func (s *space) isInstance() bool { return s.id.Instance != "" }

// run sets a world going, once the last one has stopped.
func (s *space) run(w *World, last *recovered) {
	// A process that was killed cannot count its own recovery, so the next one does.
	if s.hadWorld || last.Running {
		s.options.Metrics.Recovered()
		s.log.Warn("the world has recovered", "tick", w.Engine().Tick(), "replayed_ticks", last.durable-min(last.stored, last.durable), "nodes", len(w.RPC().Nodes()))
	}
	s.world, s.hadWorld = w, true
	w.Logins.Start(last.Checkpoint)
	w.Outbox.Start()
	w.startJournal(last)
	w.checkpoints.start()
}

// enter opens a world to players and operators, the first time that this node is in its layout.
func (s *space) enter(w *World) {
	if !s.node.worlds.add(w) {
		return
	}
	if s.node.Leaving() {
		w.Logins.Close()
	}
	s.entered(w)
	s.node.router.Open(w.Logins)
}

// end drops a world, and reports whether it had been entered. Its clients keep their connections for the next.
func (s *space) end(w *World) (entered bool) {
	w.Engine().Abandon()
	w.loop.Close()
	resume := s.node.router.End(w.Logins)
	s.world = nil
	s.stopping++
	s.loop.Do(0, w.Stop, func(error) { s.stopping--; resume() })
	return s.node.worlds.remove(w)
}

// save stops a world that ticks on this node alone, and stores it.
func (w *World) save(done func(error)) {
	w.Outbox.Close(settleTimeout, func() {
		w.loop.Do(0, w.Stop, func(err error) {
			if err != nil {
				done(fmt.Errorf("%w; the last checkpoint stands, and the next start replays the journal on it", err))
			} else {
				// With the last ticks in the journal, the checkpoint before can stand in for this one.
				w.loop.When(time.Millisecond, func() bool { return w.journal.idle() || w.journal.fails() }, func() { w.checkpoints.saveStopped(done) })
			}
		})
	})
}
