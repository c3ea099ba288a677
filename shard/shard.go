// Package shard is one process of a world. It wires the regions to the clock, the transport, the
// lobby, the store, the metrics and the admin address.
//
// A game never needs this package: cmd.Main runs it as "serve". Start takes types that only this
// module can name.
//
//   - To run a world, call [Start].
//   - To find it, use [Shard.Status] and [Shard.AdminAddr].
//   - To learn that it has left its cluster, wait for [Shard.Done].
//   - To stop and save, call [Shard.Close].
package shard

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/config"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/edge"
	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/launch"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// Shard is a running server. Any goroutine may use it.
type Shard struct {
	config  config.Config
	program core.Program
	extras  launch.Extras
	rules   *world.Rules
	log     *slog.Logger
	node    string
	secret  []byte

	traffic   wire.Traffic
	metrics   *metrics.Metrics
	store     store.Store
	transport edge.Server
	porch     *porch
	admin     adminAddress
	// era is nil while the node joins the world or recovers it.
	era atomic.Pointer[era]

	hadEra atomic.Bool
	// lost is why the store can no longer be trusted with this world, or nil.
	lost atomic.Pointer[error]
	// member is nil if the process runs the world alone.
	member *member

	done     chan struct{}
	finished sync.Once

	// started is set once the start has succeeded. The admin address answers before that.
	started atomic.Bool
	lifetime
}

// Start returns a world that is ticking and taking players. ctx only bounds the start.
func Start(ctx context.Context, cfg config.Config, program core.Program, log *slog.Logger, extras launch.Extras) (*Shard, error) {
	host, _ := os.Hostname()
	s := &Shard{
		config: cfg, program: program, extras: extras, rules: program.Rules(), log: log, node: cmp.Or(cfg.Cluster.Node, host, "local"),
		done: make(chan struct{}),
	}
	s.metrics, s.porch = metrics.New(s.rules, &s.traffic), &porch{guests: map[*guest]struct{}{}}
	if extras.LogDropped != nil {
		s.metrics.WatchLog(extras.LogDropped)
	}
	for _, step := range []func() error{
		func() error { return s.openStore(ctx) },
		s.deriveSpawnKey,
		s.listen,
		func() error { return s.startAdmin(ctx) },
		func() (err error) { s.program, err = s.record(program); return err },
		func() error { return s.startWorld(ctx) },
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.started.Store(true)
	return s, nil
}

// Close sends the players away and stops. In a cluster it drains first. The last process of a
// world stops it and saves it. Call it once.
func (s *Shard) Close() (err error) {
	if s.member != nil {
		err = s.member.drain()
	}
	if e := s.era.Load(); e != nil {
		e.lobby.Close()
		s.settleInputs(context.Background())
	}
	// Saving comes first, since slow clients can take seconds to read what they have been sent.
	if err = errors.Join(err, s.end()); s.transport != nil {
		err = errors.Join(err, s.transport.Close())
	}
	s.porch.readmitting.Wait()
	return err
}

// Done is closed once the shard has no more part in the world, and must be closed: it has drained,
// or another process has taken the world.
func (s *Shard) Done() <-chan struct{} { return s.done }

func (s *Shard) finish() { s.finished.Do(func() { close(s.done) }) }

// publish makes an era the one that players and operators find, or none.
func (s *Shard) publish(e *era) {
	if s.era.Store(e); e == nil {
		s.porch.suspend()
		return
	}
	if s.member != nil {
		if s.member.joined.Store(true); s.member.draining.Load() {
			e.lobby.Close()
		}
	}
	s.porch.open(e)
}

// ready returns why players cannot join now, or nil.
func (s *Shard) ready(ctx context.Context) error {
	if !s.started.Load() {
		return errStarting
	}
	if s.member != nil && s.member.draining.Load() {
		return errDraining
	}
	if e := s.era.Load(); e != nil {
		if err := cmp.Or(e.watchdog.stuck(), e.checkpoints.failing()); err != nil {
			return err
		}
	}
	return s.store.Ping(ctx)
}

var errStarting = errors.New("the server is still starting: try again once it is running")

// deriveSpawnKey uses the login secret, which all nodes have and no player does.
func (s *Shard) deriveSpawnKey() error {
	key, err := hkdf.Key(sha256.New, s.secret, nil, "worldmesh spawn ids", 16)
	if err == nil {
		s.rules.SpawnKey = ident.Key{binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[8:])}
	}
	return err
}

func (s *Shard) nodeName(id space.NodeID) string {
	if s.member == nil {
		return s.node
	}
	return s.member.node.Name(id)
}

// shape returns the configured layout's, or one with more regions than cores.
func (s *Shard) shape(nodes, cores int) (columns, rows int) {
	if columns, rows, err := config.ParseRegions(s.config.World.Regions); err == nil {
		return columns, rows
	}
	return space.Shape(s.rules.Grid.Cells, max(2*cores, 4*nodes))
}

func (s *Shard) startWorld(ctx context.Context) error {
	if s.config.Cluster.Peer == "" {
		return s.runAlone(ctx)
	}
	return s.join(ctx)
}

// firstTick takes a new world's first tick from the calendar, so that no tick comes twice. Ids and
// randomness derive from it, and saved characters may hold some from an earlier world.
func firstTick(period time.Duration) world.Tick {
	return world.Tick(max(time.Since(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))/period, 1))
}
