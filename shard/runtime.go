package shard

import (
	"context"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/balance"
	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/admin"
)

// worldRuntime implements node.Runtime. It gives one world's regions their goroutines and their
// clock, and runs what goes with them: the balancer, the game's services and the admin routes.
type worldRuntime struct {
	shard *Shard
	world *node.World

	mesh     *mesh.Mesh
	desk     *ask.Desk
	clock    *mesh.Clock
	balancer *balance.Balancer
	services *services
	faults   *faultLog
	monitor  *admin.Monitor
	admin    *admin.Era
	*watchdog

	lifetime
	stop func() error
}

// NewRuntime implements node.Host.
func (h host) NewRuntime(w *node.World, options mesh.Options) node.Runtime {
	s := h.Shard
	r := &worldRuntime{shard: s, world: w, faults: newFaultLog(s.log)}
	epoch := time.Now()
	// It starts from the calendar, so that a handoff between two machines can be timed.
	options.Now = func() int64 { return epoch.UnixNano() + int64(time.Since(epoch)) }
	options.CommandQueue = s.config.World.CommandQueue
	r.addHooks(&options.Hooks)
	r.mesh = mesh.New(s.program, options)

	members := s.node.Membership()
	r.clock, r.services = mesh.NewClock(r.mesh), newServices(s.rules.Services, s.metrics, r.mesh.Reply)
	r.desk = ask.NewDesk(ask.Options{Mesh: r.mesh, Name: members.Name, Send: r.mesh.Mail})
	r.monitor = admin.NewMonitor(r.mesh.Layout(), s.rules.Period, func() { s.metrics.Dropped("trace") })
	r.balancer = balance.New(r.mesh, balance.Options{
		Automatic: s.config.World.Regions == "", Nodes: members.Nodes, MinCells: s.config.World.MinRegionCells, Desk: r.desk,
	})
	r.watchdog = newWatchdog(r.mesh, r.desk, s.log)
	r.admin = s.adminHandler(r)
	r.stop = sync.OnceValue(func() error {
		r.desk.Close()
		r.admin.Close()
		_ = r.end() // its tasks cannot fail
		return r.unstopped
	})
	return r
}

func (r *worldRuntime) addHooks(hooks *mesh.Hooks) {
	metrics, rearranged := r.shard.metrics, hooks.Rearranged
	hooks.Call = func(call core.Call) { r.services.queue(call) }
	hooks.Fault = func(fault core.Fault) { metrics.Fault(fault); r.faults.queue(fault) }
	hooks.Handoff = func(record handoff.Record) { metrics.Handoff(record); r.monitor.Handoff(record) }
	hooks.LongStep = r.faults.longStep
	hooks.Tick = func(report *mesh.Report) {
		metrics.Tick(report)
		r.monitor.Tick(report)
		if r.balancer.Tick(report); report.Index == 0 {
			r.world.Ticked(r.clock.Load())
		}
	}
	hooks.Rearranged = func(layout space.Layout, first world.Tick) {
		metrics.Rearranged(r.mesh)
		r.monitor.Rearranged(layout, first)
		r.balancer.Rearranged(layout)
		rearranged(layout, first)
	}
}

// runtime returns that of the world which this node ticks in, or nil.
func (s *Shard) runtime() *worldRuntime {
	if w := s.node.World(); w != nil {
		r, _ := w.Runtime.(*worldRuntime)
		return r
	}
	return nil
}

func (r *worldRuntime) Engine() *mesh.Mesh { return r.mesh }
func (r *worldRuntime) RPC() *ask.Desk     { return r.desk }

func (r *worldRuntime) Run(last *checkpoint.Checkpoint) {
	if r.mesh.Layout().Leader() == r.mesh.Node() {
		r.balancer.Restore(last.Layout.Origin, last.Layout.Pins)
	}
	r.shard.metrics.Watch(r.mesh, r.clock)
	r.background(r.monitor.Run)
	r.background(r.faults.run)
	r.background(r.watch)
	r.background(func(ctx context.Context) { r.runRegions(ctx, r.clock) })
	r.background(r.balancer.Run)
	r.background(r.services.run)
	r.background(r.watchLoad)
}

func (r *worldRuntime) Stop(context.Context) error { return r.stop() }

func (r *worldRuntime) Reassign(ctx context.Context, edit func([]space.NodeID) []space.NodeID) error {
	_, err := r.balancer.Reassign(ctx, edit)
	return err
}

func (r *worldRuntime) Layout() checkpoint.Layout {
	return checkpoint.Layout{
		Origin: r.balancer.Origin(), CellSize: r.shard.rules.Grid.CellSize, Blocks: r.mesh.Layout().Blocks, Pins: r.balancer.Pins(),
	}
}

func (r *worldRuntime) Finish(ctx context.Context) {
	r.services.finish(ctx)
	// A leader that does not answer has left too, or failed, and only pins and history are at stake.
	ctx, cancel := context.WithTimeout(ctx, r.shard.config.Cluster.FailureTimeout)
	defer cancel()
	_ = r.balancer.Bequeath(ctx)
}
