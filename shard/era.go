package shard

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/balance"
	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/admin"
	"github.com/worldmesh/worldmesh/shard/internal/lobby"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// era is the world from one loading of a checkpoint to the next. A process that runs alone has
// one. In a cluster, the failure of a node ends it, and the next begins on the same connections.
type era struct {
	shard *Shard
	lease store.WorldLease

	mesh        *mesh.Mesh
	desk        *ask.Desk
	clock       *mesh.Clock
	lobby       *lobby.Lobby
	balancer    *balance.Balancer
	checkpoints *checkpoints
	services    *services
	faults      *faultLog
	watchdog    *watchdog
	monitor     *admin.Monitor
	admin       *admin.Era
	// duties is nil if the process runs the world alone.
	duties *duties

	// unstopped is why the regions were still running when the era stopped, or nil.
	unstopped error
	// inside is closed once this node is in the layout.
	inside chan struct{}
	ctx    context.Context //nolint:containedctx // it is the era's own lifetime
	cancel context.CancelFunc
	lifetime
}

// newEra returns an era that has yet to start. options says how the mesh begins.
func (s *Shard) newEra(lease store.WorldLease, options mesh.Options) *era {
	e := &era{shard: s, lease: lease, faults: newFaultLog(s.log), inside: make(chan struct{})}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	epoch := time.Now()
	// It starts from the calendar, so that a handoff between two machines can be timed.
	options.Now = func() int64 { return epoch.UnixNano() + int64(time.Since(epoch)) }
	options.CommandQueue, options.Hooks = s.config.World.CommandQueue, e.hooks()
	e.mesh = mesh.New(s.program, options)

	e.clock, e.services = mesh.NewClock(e.mesh), newServices(s.rules.Services, s.metrics, e.mesh.Reply)
	e.desk = ask.NewDesk(ask.Options{Mesh: e.mesh, Name: s.nodeName, Send: e.mesh.Mail})
	e.monitor = admin.NewMonitor(e.mesh.Layout(), s.rules.Period, func() { s.metrics.Dropped("trace") })
	policy := balance.Options{
		Automatic: s.config.World.Regions == "", Cores: runtime.GOMAXPROCS(0), MinCells: s.config.World.MinRegionCells, Desk: e.desk,
	}
	if s.member != nil {
		policy.Nodes, e.duties = s.member.node.Nodes, newDuties(e)
	}
	e.balancer = balance.New(e.mesh, policy)
	e.checkpoints, e.watchdog = newCheckpoints(e), newWatchdog(e)
	login := s.config.Login
	e.lobby = lobby.New(lobby.Options{
		Mesh: e.mesh, Desk: e.desk, Store: s.store.Under(lease), Metrics: s.metrics, Log: s.log,
		Node: s.node, Secret: s.secret, Audience: s.config.World.Name, Guests: s.admitsGuests(), LoginService: login.Secret != "",
		Saving: e.checkpoints.failing, Explain: e.explain, Supervise: e.watchdog.supervise,
		MaxPlayers: s.config.Server.MaxPlayers, Grace: login.Grace, TTL: login.SessionTTL,
	})
	e.admin = s.adminHandler(e)
	return e
}

func (e *era) hooks() mesh.Hooks {
	metrics := e.shard.metrics
	return mesh.Hooks{
		Saves:    func(rows []byte, tick world.Tick) { e.lobby.QueueSaves(rows, tick) },
		Call:     func(call core.Call) { e.services.queue(call) },
		Fault:    func(fault core.Fault) { metrics.Fault(fault); e.faults.queue(fault) },
		Handoff:  func(record handoff.Record) { metrics.Handoff(record); e.monitor.Handoff(record) },
		LongStep: e.faults.longStep,
		Tick: func(report *mesh.Report) {
			metrics.Tick(report)
			e.monitor.Tick(report)
			if e.balancer.Tick(report); report.Index == 0 {
				e.lobby.Ticked(e.clock.Load())
			}
		},
		Letter: func(letter []byte) error { return e.desk.Receive(letter) },
		Rearranged: func(layout space.Layout, first world.Tick) {
			metrics.Rearranged(e.mesh)
			e.monitor.Rearranged(layout, first)
			e.balancer.Rearranged(layout)
			e.desk.Rearranged(layout)
			if e.enter(); e.duties != nil {
				e.duties.rearranged()
			}
		},
	}
}

// start sets the era going, with the players of the checkpoint that it was made from, if any.
func (e *era) start(last *checkpoint.Checkpoint) {
	// A process that was killed cannot count its own recovery, so the next one does.
	if e.shard.hadEra.Swap(true) || last.Running {
		e.shard.metrics.Recovered()
		e.shard.log.Warn("the world goes on from its last checkpoint", "tick", e.mesh.Tick(), "nodes", len(e.desk.Nodes()))
	}
	e.restorePins(last)
	e.lobby.Recover(last)
	e.shard.metrics.Watch(e.mesh, e.clock)
	e.enter()
	e.background(e.monitor.Run)
	e.background(e.faults.run)
	e.background(e.lobby.Run)
	e.background(e.watchdog.run)
	e.background(e.watchdog.runMesh)
	e.background(e.checkpoints.run)
	e.background(e.balancer.Run)
	e.background(e.services.run)
	e.background(e.watchLoad)
	if e.duties != nil {
		e.background(e.duties.admitNodes)
		e.background(e.duties.advertise)
	}
}

// enter makes the era the shard's, the first time that this node is in the layout.
func (e *era) enter() {
	select {
	case <-e.inside:
	default:
		if e.mesh.Layout().Has(e.mesh.Node()) {
			e.shard.publish(e)
			close(e.inside)
		}
	}
}

// stop ends the era. The regions all stop on one tick, unless the mesh has been abandoned.
func (e *era) stop() error {
	e.cancel()
	e.lobby.Close()
	e.desk.Close()
	return e.end()
}

func (e *era) leads() bool { return e.mesh.Layout().Leader() == e.mesh.Node() }

func (e *era) others() []space.NodeID {
	return slices.DeleteFunc(slices.Clone(e.desk.Nodes()), func(node space.NodeID) bool { return node == e.desk.Self() })
}
