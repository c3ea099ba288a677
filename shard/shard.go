// Package shard is one process of a world. It gives a node its clock, sockets, store, metrics and
// admin address.
//
// Most games call cmd.Main, whose "serve" command runs a shard. To run one inside a program of your
// own, call [Run].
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
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
)

func init() { launch.Start = start }

// server is the launch.Server. Any goroutine may use it.
type server struct {
	config  config.Config
	program tickio.Program
	extras  launch.Extras
	rules   *world.Rules
	log     *slog.Logger
	// name is the node's, and peer the address of its links. That is empty if it runs the world alone.
	name, peer string
	secret     []byte

	traffic   protocol.Traffic
	metrics   *metrics.Metrics
	store     backend.Store
	transport network.Server
	links     network.Links
	admin     adminAddress

	// recorder may be nil. recorded is set once a generation has been given it.
	recorder *recording.Recorder
	recorded atomic.Bool
	// quarantined counts the store's records that await the operator.
	quarantined atomic.Int64
	abandoned   abandonedCode
	faults      *faultLog
	watchdogs   watchdogs

	loop *eventLoop
	node *node.Node
	// joined is closed once the node ticks, and stopped once it is done. outcome is set before that.
	joined, stopped chan struct{}
	outcome         error

	// started is set once the start has succeeded. The admin address answers before that.
	started atomic.Bool
	lifetime
}

// start is launch.Start.
func start(ctx context.Context, cfg config.Config, program tickio.Program, log *slog.Logger, extras launch.Extras) (launch.Server, error) {
	host, _ := os.Hostname()
	s := &server{
		config: cfg, program: program, extras: extras, rules: program.Rules(), log: log, name: cmp.Or(cfg.Cluster.Node, host, "local"),
		loop: newEventLoop(), faults: newFaultLog(log), joined: make(chan struct{}), stopped: make(chan struct{}),
	}
	s.metrics = metrics.New(s.rules, &s.traffic)
	s.metrics.Quarantined, s.metrics.Abandoned = func() int { return int(s.quarantined.Load()) }, s.abandoned.count
	s.background(s.loop.run)
	s.background(s.faults.run)
	s.background(s.watchdogs.run)
	s.background(s.followQuarantine)
	s.background(func(ctx context.Context) { s.abandoned.remind(ctx, log) })
	if extras.LogDropped != nil {
		s.metrics.LogDropped = extras.LogDropped
	}
	for _, step := range []func() error{
		func() error { return s.openStore(ctx) },
		s.deriveSpawnKey,
		func() error { return s.makeNode(ctx) },
		s.listen,
		func() error { return s.startAdmin(ctx) },
		s.record,
		func() error { return s.join(ctx) },
	} {
		if err := step(); errors.Is(err, errStopped) {
			return nil, s.Close()
		} else if err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.started.Store(true)
	return s, nil
}

// Close sends the players away and stops. In a cluster it drains first. The last process of a
// world stops it and saves it. Call it once.
func (s *server) Close() error { return s.end() }

// Done is closed once the shard has no more part in the world, and must be closed: it has drained,
// another process has taken the world, or the store has lost writes.
func (s *server) Done() <-chan struct{} { return s.stopped }

// ready returns why players cannot join now, or nil.
func (s *server) ready(ctx context.Context) error {
	if !s.started.Load() {
		return errStarting
	}
	if s.node.Leaving() {
		return node.ErrDraining
	}
	if w := s.node.World(); w != nil {
		if err := cmp.Or(w.Stuck(), w.Saving()); err != nil {
			return err
		}
	}
	return s.store.Ping(ctx)
}

var errStarting = errors.New("the server is still starting: try again once it is running")

// deriveSpawnKey uses the login secret, which all nodes have and no player does.
func (s *server) deriveSpawnKey() error {
	key, err := hkdf.Key(sha256.New, s.secret, nil, "worldmesh spawn ids", 16)
	if err == nil {
		s.rules.SpawnKey = ident.Key{binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[8:])}
	}
	return err
}
