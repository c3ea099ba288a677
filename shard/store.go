package shard

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/shard/internal/repeat"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

const (
	// verifyEvery is how long the world may play on after its store has lost writes. Nothing is
	// read from that store or written to it meanwhile.
	verifyEvery = 500 * time.Millisecond
	// verifyTimeout bounds one check.
	verifyTimeout = 5 * time.Second
)

// openStore sets the store and the login secret, unless either is not this world's.
func (s *Shard) openStore(ctx context.Context) (err error) {
	cfg := s.config.Store
	if err := store.Protect(cfg.Data, s.log, filepath.Base(token.SecretPath(cfg.Data)), "certificate.pem"); err != nil {
		return err
	}
	if s.rules.Scenario != nil {
		// A workload is another world, which must neither load nor replace the real one.
		name := fmt.Sprintf("%s%.0f", store.WorkloadPrefix, s.rules.Grid.Bounds.Size().X)
		cfg.Prefix, cfg.Data = cfg.Prefix+":"+name, filepath.Join(cfg.Data, name)
	}
	if s.store, err = store.Open(ctx, store.Options{
		Folder: cfg.Data, Redis: cfg.Redis, Prefix: cfg.Prefix + ":", Log: s.log,
		AllowUnsafeRedis: cfg.AllowUnsafeRedis, AcceptLoss: cfg.AcceptLoss, Fresh: cfg.Fresh,
	}); err != nil {
		return err
	}
	s.onClose(s.store.Close)
	last, err := s.store.Label(ctx)
	if err != nil {
		return err
	}
	if name := s.config.World.Name; last.World != "" && last.World != name && !cfg.Rename {
		return fmt.Errorf("%s holds the world %q, and world.name is %q: correct world.name, or give this world a --data or store.prefix of its own; "+
			"to rename it, stop all its servers and serve once with --rename", s.store.Place(), last.World, name)
	}
	return s.loadSecret(ctx, last.Secret)
}

// labelStore records what the world is served with. It comes last, so that a start which is
// refused renames nothing.
func (s *Shard) labelStore(ctx context.Context) error {
	if err := s.publishSecret(ctx); err != nil {
		return err
	}
	return s.store.SetLabel(ctx, store.Label{World: s.config.World.Name, Secret: token.Fingerprint(s.secret)})
}

// logOrigin tells the operator which world this process has started.
func (s *Shard) logOrigin(last *checkpoint.Checkpoint) {
	log := s.log.With("world", s.config.World.Name, "store", s.store.Place())
	if last.State == nil {
		log.Info("a new world starts")
	} else {
		log.Info("the world is loaded", "tick", last.State.Tick, "players", len(last.Names))
	}
}

// watchStore stops the shard if the store loses writes, and makes that the error of Close.
func (s *Shard) watchStore() {
	s.onClose(func() error {
		if lost := s.lost.Load(); lost != nil {
			return fmt.Errorf("the world has stopped, so that no item is doubled: %w", *lost)
		}
		return nil
	})
	s.background(func(ctx context.Context) {
		repeat.Every(ctx, s.log, verifyEvery, "checking the store", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
			defer cancel()
			return s.stopIfLost(s.store.Verify(ctx))
		})
	})
}

// stopIfLost takes over an error that says that the store has lost writes, and returns any other.
func (s *Shard) stopIfLost(err error) error {
	if !errors.Is(err, store.ErrLost) {
		return err
	}
	if s.lost.CompareAndSwap(nil, &err) {
		s.log.Error("the world stops, and no more saves are confirmed", "error", err)
		s.finish()
	}
	return nil
}
