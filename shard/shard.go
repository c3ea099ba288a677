// Package shard is one process of a world. It wires the regions to the clock, the transport, the
// lobby, the store, the metrics and the admin address.
//
// A game never needs this package: cmd.Main runs it as "serve".
package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/config"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
	"github.com/worldmesh/worldmesh/shard/internal/store"
	"github.com/worldmesh/worldmesh/transport"
)

// Shard is a running server. Any goroutine may use it.
type Shard struct {
	config  config.Config
	program core.Program
	rules   *world.Rules
	log     *slog.Logger
	node    string
	secret  []byte

	traffic   wire.Traffic
	metrics   *metrics.Metrics
	store     store.Store
	lease     store.WorldLease
	transport *transport.Server
	porch     *porch
	admin     net.Listener
	recording recordingPlan
	// era is nil while the node joins the world or recovers it.
	era atomic.Pointer[era]

	overtaken chan struct{}
	overtake  sync.Once

	// started is set once the start has succeeded. One that fails leaves the saved world alone.
	started bool
	lifetime
}

// Start returns a world that is ticking and taking players. ctx only bounds the start.
func Start(ctx context.Context, cfg config.Config, program core.Program, log *slog.Logger, options ...Option) (*Shard, error) {
	host, _ := os.Hostname()
	s := &Shard{
		config: cfg, program: program, rules: program.Rules(), log: log, node: cmp.Or(cfg.Cluster.Node, host, "local"),
		overtaken: make(chan struct{}),
	}
	for _, option := range options {
		option(s)
	}
	s.metrics, s.porch = metrics.New(s.rules, &s.traffic), &porch{s}
	for _, step := range []func() error{
		func() error { return s.openStore(ctx) },
		s.listen,
		func() error { return s.startAdmin(ctx) },
		func() (err error) { s.program, err = s.record(program); return err },
		func() error { return s.startWorld(ctx) },
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.started = true
	return s, nil
}

// Close sends the players away, stops the world and saves it. Call it once.
func (s *Shard) Close() (err error) {
	if e := s.era.Load(); e != nil {
		e.lobby.Close()
	}
	if s.transport != nil {
		err = s.transport.Close()
	}
	return errors.Join(err, s.end())
}

// Drain moves this node's regions and players to the other nodes, after which the shard is to be closed.
func (s *Shard) Drain(context.Context) error {
	return errors.New("this process runs the world alone, so there is nowhere to move it: stop it with Ctrl-C or SIGTERM")
}

// ready returns why players cannot join now, or nil.
func (s *Shard) ready(ctx context.Context) error { return s.store.Ping(ctx) }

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
	s.onClose(s.store.Close)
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

func (s *Shard) startWorld(ctx context.Context) error {
	layout, err := s.layout()
	if err != nil {
		return err
	}
	last, err := s.claimWorld(ctx)
	if err != nil {
		return err
	}
	s.startEra(layout, last)
	s.onClose(s.era.Load().end)
	return nil
}

// firstTick takes a new world's first tick from the calendar, so that no tick comes twice. Ids and
// randomness derive from it, and saved characters may hold some from an earlier world.
func firstTick(period time.Duration) world.Tick {
	return world.Tick(max(time.Since(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))/period, 1))
}
