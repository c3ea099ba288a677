// Package shard is one process of a world. It wires the regions to the clock, the transport, the
// lobby, the store, the metrics and the admin address.
//
// A game never needs this package: cmd.Main runs it as "serve".
package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/balance"
	"github.com/worldmesh/worldmesh/internal/config"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/internal/usage"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/admin"
	"github.com/worldmesh/worldmesh/shard/internal/lobby"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
	"github.com/worldmesh/worldmesh/shard/internal/store"
	"github.com/worldmesh/worldmesh/transport"
)

// Shard is a running server. Any goroutine may use it.
type Shard struct {
	config config.Config
	rules  *world.Rules
	log    *slog.Logger
	node   string
	secret []byte

	traffic   wire.Traffic
	metrics   *metrics.Metrics
	monitor   *admin.Monitor
	balancer  *balance.Balancer
	store     store.Store
	lease     store.WorldLease
	mesh      *mesh.Mesh
	clock     *mesh.Clock
	lobby     *lobby.Lobby
	transport *transport.Server
	admin     net.Listener
	recording recordingPlan

	overtaken chan struct{}
	overtake  sync.Once

	// started is set once the start has succeeded. One that fails leaves the saved world alone.
	started bool
	// closers undo the start, last first.
	closers []func() error
}

// Start returns a world that is ticking and taking players. ctx only bounds the start.
func Start(ctx context.Context, cfg config.Config, program core.Program, log *slog.Logger, options ...Option) (*Shard, error) {
	s := &Shard{config: cfg, rules: program.Rules(), log: log, node: "local", overtaken: make(chan struct{})}
	if host, err := os.Hostname(); err == nil {
		s.node = host
	}
	for _, option := range options {
		option(s)
	}
	s.metrics = metrics.New(s.rules, &s.traffic)
	for _, step := range []func() error{
		func() error { return s.openStore(ctx) },
		func() (err error) { program, err = s.record(program); return err },
		func() error { return s.startWorld(ctx, program) },
		s.startTransport,
		func() error { return s.startAdmin(ctx) },
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.started = true
	return s, nil
}

// Close sends the players away, stops the world and saves it. Call it once.
func (s *Shard) Close() error {
	var errs []error
	for i := len(s.closers) - 1; i >= 0; i-- {
		errs = append(errs, s.closers[i]())
	}
	return errors.Join(errs...)
}

// background runs a task until the shard closes.
func (s *Shard) background(task func(ctx context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { task(ctx) })
	s.closers = append(s.closers, func() error { cancel(); done.Wait(); return nil })
}

func (s *Shard) openStore(ctx context.Context) (err error) {
	cfg := s.config.Store
	if s.rules.Scenario != nil {
		// A workload is another world, which must neither load nor replace the real one.
		name := fmt.Sprintf("workload-%.0f", s.rules.Grid.Bounds.Size().X)
		cfg.Prefix, cfg.Data = cfg.Prefix+":"+name, filepath.Join(cfg.Data, name)
	}
	if cfg.Redis != "" {
		s.store, err = store.OpenRedis(ctx, cfg.Redis, cfg.Prefix+":", s.log)
	} else {
		s.store, err = store.OpenFile(cfg.Data)
	}
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.store.Close)
	s.secret, err = token.LoadSecret(s.config.Login.Secret, s.config.Store.Data)
	return err
}

// layout returns the configured layout, or one with more regions than cores.
func (s *Shard) layout() (space.Layout, error) {
	columns, rows := space.Shape(s.rules.Grid.Cells, max(2*runtime.GOMAXPROCS(0), 4))
	if regions := s.config.World.Regions; regions != "" {
		var err error
		if columns, rows, err = config.ParseRegions(regions); err != nil {
			return space.Layout{}, err
		}
	}
	return space.Even(s.rules.Grid.Cells, columns, rows)
}

func (s *Shard) startWorld(ctx context.Context, program core.Program) error {
	layout, err := s.layout()
	if err != nil {
		return err
	}
	last, err := s.claimWorld(ctx)
	if err != nil {
		return err
	}
	s.monitor = admin.NewMonitor(layout, s.rules.Period, func() { s.metrics.Dropped("trace") })
	services, faults, epoch := newServices(s.metrics), newFaultLog(s.log), time.Now()
	s.mesh = mesh.New(program, mesh.Options{
		Layout: layout, First: firstTick(s.rules.Period), State: last.State, CommandQueue: s.config.World.CommandQueue,
		Now: func() int64 { return int64(time.Since(epoch)) },
		Hooks: mesh.Hooks{
			Saves:   func(rows []byte, tick world.Tick) { s.lobby.QueueSaves(rows, tick) },
			Call:    func(call core.Call) { services.queue(s.mesh, call) },
			Fault:   func(fault core.Fault) { s.metrics.Fault(fault); faults.queue(fault) },
			Handoff: func(record handoff.Record) { s.metrics.Handoff(record); s.monitor.Handoff(record) },
			Tick:    func(report *mesh.Report) { s.metrics.Tick(report); s.monitor.Tick(report); s.balancer.Tick(report) },
			Rearranged: func(layout space.Layout, first world.Tick) {
				s.metrics.Rearranged(layout)
				s.monitor.Rearranged(layout, first)
				s.balancer.Rearranged(layout)
			},
		},
	})
	s.balancer = balance.New(s.mesh, balance.Options{
		Automatic: s.config.World.Regions == "", Cores: runtime.GOMAXPROCS(0), MinCells: s.config.World.MinRegionCells,
	})
	login := s.config.Login
	s.lobby = lobby.New(lobby.Options{
		Mesh: s.mesh, Store: s.store, Metrics: s.metrics, Log: s.log, HoldsWorld: s.holdWorld,
		Node: s.node, Secret: s.secret, Audience: s.config.World.Name, Guests: s.admitsGuests(),
		MaxPlayers: s.config.Server.MaxPlayers, Grace: login.Grace, TTL: login.SessionTTL,
	})
	s.lobby.Recover(last)
	s.clock = mesh.NewClock(s.mesh)
	s.metrics.WatchClock(s.clock)

	s.closers = append(s.closers, s.saveStopped)
	s.background(s.monitor.Run)
	s.background(faults.run)
	s.background(s.lobby.Run)
	s.background(func(ctx context.Context) { s.mesh.Run(ctx, s.clock) })
	s.background(s.keepCheckpoints)
	s.background(s.balancer.Run)
	s.background(func(ctx context.Context) { services.run(ctx, s.mesh) })
	return nil
}

// firstTick takes a new world's first tick from the calendar, so that no tick comes twice. Ids and
// randomness derive from it, and saved characters may hold some from an earlier world.
func firstTick(period time.Duration) world.Tick {
	return world.Tick(max(time.Since(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))/period, 1))
}

func (s *Shard) admitsGuests() bool {
	guests := s.config.Login.Guests
	return guests == "always" || guests == "loopback" && config.IsLoopback(s.config.Server.Listen)
}

func (s *Shard) startTransport() (err error) {
	server := s.config.Server
	s.transport, err = transport.Listen(transport.Options{
		Address: server.Listen, CertFile: server.CertFile, KeyFile: server.KeyFile, DataDir: s.config.Store.Data,
		Sockets: server.Sockets, PlainSocket: server.PlainSocket, NextTick: s.clock.NextTick,
		Secret: s.secret, Lobby: s.lobby, Traffic: &s.traffic, Refused: s.metrics.Refused, Log: s.log,
	})
	if err == nil {
		s.closers = append(s.closers, func() error { s.lobby.Close(); return s.transport.Close() })
	}
	return err
}

func (s *Shard) startAdmin(ctx context.Context) (err error) {
	if s.admin, err = new(net.ListenConfig).Listen(ctx, "tcp", s.config.Admin.Listen); err != nil {
		return fmt.Errorf("%w: stop what uses that address, or choose another with --admin", err)
	}
	metrics := s.metrics.Handler()
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		Handler: admin.Handler(admin.Options{
			Mesh: s.mesh, Monitor: s.monitor, Balancer: s.balancer, Node: s.node, Token: s.config.Admin.Token,
			Status: s.Status, Ready: s.store.Ping, PlayerName: s.lobby.Name,
			MintToken: func(name string) (string, error) { return token.Mint(s.secret, s.config.World.Name, name, time.Hour) },
			Metrics: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				s.metrics.SetSessions(s.lobby.Count())
				metrics.ServeHTTP(w, r)
			}),
		}),
	}
	s.background(func(ctx context.Context) {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(s.admin); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the admin address has failed", "error", err)
		}
	})
	return nil
}

// AdminAddr returns the address that the admin API listens on.
func (s *Shard) AdminAddr() net.Addr { return s.admin.Addr() }

// Status describes the server.
func (s *Shard) Status() adminapi.Status {
	connected, waiting := s.lobby.Count()
	return adminapi.Status{
		Game: s.rules.Game, World: s.config.World.Name, Node: s.node,
		Address: s.transport.Addr().String(), CertificateSHA256: s.transport.CertificateSHA256(), Guests: s.admitsGuests(),
		Tick: s.mesh.Tick(), Players: connected + waiting, Connected: connected,
		CPUSeconds: usage.CPU().Seconds(), RSSBytes: usage.ResidentBytes(),
		PacketsIn: s.traffic.PacketsIn.Load(), PacketsOut: s.traffic.PacketsOut.Load(),
		Workload: s.rules.Scenario != nil,
	}
}
