package shard

import (
	"context"
	"net/http"
	"runtime"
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
)

// era is the world from one loading of a checkpoint to the next. A process that runs alone has
// one. In a cluster, the failure of a node ends it, and the next begins on the same connections.
type era struct {
	mesh     *mesh.Mesh
	desk     *ask.Desk
	clock    *mesh.Clock
	lobby    *lobby.Lobby
	balancer *balance.Balancer
	monitor  *admin.Monitor
	admin    http.Handler
	lifetime
}

func (s *Shard) startEra(layout space.Layout, last *checkpoint.Checkpoint) {
	e := &era{monitor: admin.NewMonitor(layout, s.rules.Period, func() { s.metrics.Dropped("trace") })}
	services, faults, epoch := newServices(s.metrics), newFaultLog(s.log), time.Now()
	e.mesh = mesh.New(s.program, mesh.Options{
		Layout: layout, First: firstTick(s.rules.Period), State: last.State, CommandQueue: s.config.World.CommandQueue,
		Now: func() int64 { return int64(time.Since(epoch)) },
		Hooks: mesh.Hooks{
			Saves:   func(rows []byte, tick world.Tick) { e.lobby.QueueSaves(rows, tick) },
			Call:    func(call core.Call) { services.queue(e.mesh, call) },
			Fault:   func(fault core.Fault) { s.metrics.Fault(fault); faults.queue(fault) },
			Handoff: func(record handoff.Record) { s.metrics.Handoff(record); e.monitor.Handoff(record) },
			Tick:    func(report *mesh.Report) { s.metrics.Tick(report); e.monitor.Tick(report); e.balancer.Tick(report) },
			Rearranged: func(layout space.Layout, first world.Tick) {
				s.metrics.Rearranged(layout)
				e.monitor.Rearranged(layout, first)
				e.balancer.Rearranged(layout)
			},
		},
	})
	e.desk = ask.NewDesk(ask.Options{Mesh: e.mesh, Name: func(space.NodeID) string { return s.node }})
	e.balancer = balance.New(e.mesh, balance.Options{
		Automatic: s.config.World.Regions == "", Cores: runtime.GOMAXPROCS(0), MinCells: s.config.World.MinRegionCells,
	})
	login := s.config.Login
	e.lobby = lobby.New(lobby.Options{
		Mesh: e.mesh, Store: s.store, Metrics: s.metrics, Log: s.log, HoldsWorld: s.holdWorld,
		Node: s.node, Secret: s.secret, Audience: s.config.World.Name, Guests: s.admitsGuests(),
		MaxPlayers: s.config.Server.MaxPlayers, Grace: login.Grace, TTL: login.SessionTTL,
	})
	e.lobby.Recover(last)
	e.clock = mesh.NewClock(e.mesh)
	e.admin = s.adminHandler(e)
	s.metrics.WatchClock(e.clock)

	e.onClose(func() error { e.desk.Close(); return s.saveStopped(e) })
	e.background(e.monitor.Run)
	e.background(faults.run)
	e.background(e.lobby.Run)
	e.background(func(ctx context.Context) { e.mesh.Run(ctx, e.clock) })
	e.background(func(ctx context.Context) { s.keepCheckpoints(ctx, e) })
	e.background(e.balancer.Run)
	e.background(func(ctx context.Context) { services.run(ctx, e.mesh) })
	s.era.Store(e)
}
