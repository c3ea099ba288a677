package shard

import (
	"context"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/shard/internal/admin"
)

// worldRuntime implements node.Runtime. It gives one world's regions their goroutines and their
// clock, and runs what goes with them: the balancer and the admin routes.
type worldRuntime struct {
	shard *server
	world *node.World

	engine   *engine.Engine
	endpoint *rpc.Endpoint
	clock    *engine.Clock
	balancer *balance.Balancer
	faults   *faultLog
	monitor  *admin.Monitor
	admin    *admin.Generation
	*watchdog

	lifetime
	stop func() error
}

// NewRuntime implements node.Host.
func (h host) NewRuntime(w *node.World, options engine.Options) node.Runtime {
	s := h.server
	r := &worldRuntime{shard: s, world: w, faults: newFaultLog(s.log)}
	epoch := time.Now()
	// It starts from the wall clock, so that a handoff between two machines can be timed.
	options.Now = func() int64 { return epoch.UnixNano() + int64(time.Since(epoch)) }
	options.CommandQueue = s.config.World.CommandQueue
	r.addHooks(&options.Hooks)
	r.engine = engine.New(s.nextProgram(), options)

	members := s.node.Membership()
	r.clock = engine.NewClock(r.engine)
	r.endpoint = rpc.NewEndpoint(rpc.Options{Engine: r.engine, Name: members.Name, Send: r.engine.SendRPC})
	r.monitor = admin.NewMonitor(r.engine.Layout(), s.rules.Period, func() { s.metrics.Dropped("trace") })
	r.balancer = balance.New(r.engine, balance.Options{
		Automatic: s.config.World.Regions == "", Nodes: members.Nodes, MinCells: s.config.World.MinRegionCells, Endpoint: r.endpoint,
	})
	r.watchdog = newWatchdog(r, options.JoinGrant != nil)
	r.admin = s.adminHandler(r)
	r.stop = sync.OnceValue(func() error {
		r.endpoint.Close()
		r.admin.Close()
		_ = r.end() // its tasks cannot fail
		return r.unstopped
	})
	return r
}

func (r *worldRuntime) addHooks(hooks *engine.Hooks) {
	metrics, rearranged := r.shard.metrics, hooks.Rearranged
	hooks.Fault = func(fault tickio.Fault) { metrics.Fault(fault); r.faults.queue(fault) }
	hooks.Handoff = func(record handoff.Record) { metrics.Handoff(record); r.monitor.Handoff(record) }
	hooks.LongStep = r.faults.longStep
	hooks.Step = func(name string) { go r.shard.log.Info("a named step has run", "step", name) } // since a hook must not block
	hooks.Tick = func(report *engine.Report) {
		metrics.Tick(report)
		r.monitor.Tick(report)
		if r.balancer.Tick(report); report.Index == 0 {
			r.world.Ticked(r.clock.Load())
		}
	}
	hooks.Rearranged = func(layout grid.Layout, first world.Tick) {
		metrics.Rearranged(r.engine)
		r.monitor.Rearranged(layout, first)
		r.balancer.Rearranged(layout)
		rearranged(layout, first)
	}
}

// runtime returns that of the world which this node ticks in, or nil.
func (s *server) runtime() *worldRuntime {
	if w := s.node.World(); w != nil {
		r, _ := w.Runtime.(*worldRuntime)
		return r
	}
	return nil
}

func (r *worldRuntime) Engine() *engine.Engine { return r.engine }
func (r *worldRuntime) RPC() *rpc.Endpoint     { return r.endpoint }

func (r *worldRuntime) Run(last *checkpoint.Checkpoint) {
	if r.engine.Layout().Leader() == r.engine.Node() {
		r.balancer.Restore(last.Layout.Origin, last.Layout.Pins)
	}
	r.shard.metrics.Watch(r.engine, r.clock)
	r.background(r.monitor.Run)
	r.background(r.faults.run)
	r.background(r.quarantine.run)
	r.background(r.watch)
	r.background(func(ctx context.Context) { r.runRegions(ctx, r.clock) })
	r.background(r.balancer.Run)
	r.background(r.watchLoad)
}

func (r *worldRuntime) Stop(context.Context) error { return r.stop() }

func (r *worldRuntime) Reassign(ctx context.Context, edit func([]grid.NodeID) []grid.NodeID) error {
	_, err := r.balancer.Reassign(ctx, edit)
	return err
}

func (r *worldRuntime) Layout() checkpoint.Layout {
	return checkpoint.Layout{
		Origin: r.balancer.Origin(), CellSize: r.shard.rules.Grid.CellSize, Blocks: r.engine.Layout().Blocks, Pins: r.balancer.Pins(),
	}
}

func (r *worldRuntime) Finish(ctx context.Context) {
	// A leader that does not answer has left too, or failed, and only pins and history are at stake.
	ctx, cancel := context.WithTimeout(ctx, r.shard.config.Cluster.FailureTimeout)
	defer cancel()
	_ = r.balancer.HandOver(ctx)
}
