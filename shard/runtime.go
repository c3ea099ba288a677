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
// clock, and for a map runs what goes with them: the balancer and the admin routes.
type worldRuntime struct {
	shard *server
	world *node.World

	engine   *engine.Engine
	endpoint *rpc.Endpoint
	clock    *engine.Clock
	balancer *balance.Balancer
	monitor  *admin.Monitor
	admin    *admin.Generation
	meter    spaceMeter
	*watchdog

	lifetime
	stop func() error
}

// spaceMeter is the metrics of one space.
type spaceMeter interface {
	Watch(*engine.Engine, *engine.Clock)
	Tick(*engine.Report)
	Rearranged(*engine.Engine)
}

// NewRuntime implements node.Host.
func (h host) NewRuntime(w *node.World, options engine.Options) node.Runtime {
	s := h.server
	r := &worldRuntime{shard: s, world: w, meter: s.metrics}
	closeMeter := func() {}
	if !r.isMain() {
		meter := s.metrics.Space(w.Space())
		r.meter, closeMeter = meter, meter.Close
	}
	epoch := time.Now()
	// It starts from the wall clock, so that a handoff between two machines can be timed.
	options.Now = func() int64 { return epoch.UnixNano() + int64(time.Since(epoch)) }
	options.Wall = func(world.Tick) int64 { return time.Now().UnixNano() }
	options.CommandQueue = s.config.World.CommandQueue
	r.addHooks(&options.Hooks)
	r.engine = engine.New(s.programFor(w), options)

	r.clock = engine.NewClock(r.engine)
	r.endpoint = rpc.NewEndpoint(rpc.Options{Engine: r.engine, Name: w.NodeName, Send: r.engine.SendRPC})
	r.watchdog = newWatchdog(r, options.JoinGrant != nil)
	if r.isMap() {
		r.monitor = admin.NewMonitor(r.engine.Layout(), s.rules.Period, func() { s.metrics.Dropped("trace") })
		r.balancer = balance.New(r.engine, balance.Options{
			Automatic: s.config.World.Regions == "" || !r.isMain(), Nodes: w.DescribeNodes, MinCells: s.config.World.MinRegionCells, Endpoint: r.endpoint,
		})
		r.admin = s.adminHandler(r)
	} else {
		r.monitor = admin.NewInstanceMonitor(r.engine)
	}
	r.stop = sync.OnceValue(func() error {
		if r.endpoint.Close(); r.isMap() {
			r.admin.Close()
		}
		_ = r.end() // its tasks cannot fail
		closeMeter()
		return r.unstopped
	})
	return r
}

func (r *worldRuntime) addHooks(hooks *engine.Hooks) {
	metrics, rearranged := r.shard.metrics, hooks.Rearranged
	hooks.Fault = func(fault tickio.Fault) { metrics.Fault(fault); r.shard.faults.queue(r.world.Space(), fault) }
	hooks.LongStep = r.shard.faults.longStep
	if !r.isMap() {
		hooks.Tick = func(report *engine.Report) {
			r.meter.Tick(report)
			r.monitor.Tick(report)
			r.world.Ticked(r.clock.Load())
		}
		return
	}
	hooks.Handoff = func(record handoff.Record) { metrics.Handoff(record); r.monitor.Handoff(record) }
	hooks.Step = func(name string) { go r.world.Log().Info("a named step has run", "step", name) } // since a hook must not block
	hooks.Tick = func(report *engine.Report) {
		r.meter.Tick(report)
		r.monitor.Tick(report)
		if r.balancer.Tick(report); report.Index == 0 {
			r.world.Ticked(r.clock.Load())
		}
	}
	hooks.Rearranged = func(layout grid.Layout, first world.Tick) {
		r.meter.Rearranged(r.engine)
		r.monitor.Rearranged(layout, first)
		r.balancer.Rearranged(layout)
		rearranged(layout, first)
	}
}

// runtime returns that of the world which this node ticks in, or nil.
func (s *server) runtime() *worldRuntime { return runtimeOf(s.node.World()) }

func (r *worldRuntime) isMain() bool { return r.world.Space() == world.Main }
func (r *worldRuntime) isMap() bool  { return r.world.Space().Instance == "" }

func (r *worldRuntime) Engine() *engine.Engine { return r.engine }
func (r *worldRuntime) RPC() *rpc.Endpoint     { return r.endpoint }

func (r *worldRuntime) Run(last *checkpoint.Checkpoint) {
	r.meter.Watch(r.engine, r.clock)
	if r.isMap() {
		if r.engine.Layout().Leader() == r.engine.Node() {
			r.balancer.Restore(last.Layout.Origin, last.Layout.Pins)
		}
		r.background(r.monitor.Run)
	}
	r.background(func(ctx context.Context) { r.runRegions(ctx, r.clock) })
	if r.isMap() {
		r.background(r.balancer.Run)
		r.background(r.watchLoad)
	}
}

func (r *worldRuntime) Stop(context.Context) error { return r.stop() }

func (r *worldRuntime) Reassign(ctx context.Context, edit func([]grid.NodeID) []grid.NodeID) error {
	_, err := r.balancer.Reassign(ctx, edit)
	return err
}

func (r *worldRuntime) Layout() checkpoint.Layout {
	layout := checkpoint.Layout{CellSize: r.engine.Rules().Grid.CellSize, Blocks: r.engine.Layout().Blocks}
	if r.isMap() {
		layout.Origin, layout.Pins = r.balancer.Origin(), r.balancer.Pins()
	}
	return layout
}

func (r *worldRuntime) Finish(ctx context.Context) {
	// A leader that does not answer has left too, or failed, and only pins and history are at stake.
	ctx, cancel := context.WithTimeout(ctx, r.shard.config.Cluster.FailureTimeout)
	defer cancel()
	_ = r.balancer.HandOver(ctx)
}
