package shard

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/shard/internal/repeat"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

const (
	// worldTTL is how long a process that has died keeps the next from taking its world.
	worldTTL = 2 * time.Second
	// worldRetry is how often a starting process asks for the world meanwhile.
	worldRetry = 50 * time.Millisecond
)

var errOvertaken = errors.New("another process has taken over this world in the store, so this one has stopped: " +
	"run one process for each store.prefix, or make them a cluster with --peer")

// runAlone makes this the one process of its store, and starts the world.
func (s *Shard) runAlone(ctx context.Context) error {
	columns, rows := s.shape(1, runtime.GOMAXPROCS(0))
	layout, err := space.Even(s.rules.Grid.Cells, columns, rows)
	if err != nil {
		return err
	}
	lease, data, err := s.claimWorld(ctx)
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return err
	}
	s.holdWorld(lease)
	options := mesh.Options{Layout: layout, First: firstTick(s.rules.Period)}
	last, err := s.resume(ctx, data, err, true, &options)
	if err != nil {
		return err
	}
	if err := s.labelStore(ctx); err != nil {
		return err
	}
	s.watchStore()
	s.logOrigin(last)
	e := s.newEra(lease, options)
	e.start(last)
	s.onClose(func() error { return errors.Join(e.stop(), s.stopIfLost(e.checkpoints.saveStopped())) })
	return nil
}

func (s *Shard) claimWorld(ctx context.Context) (store.WorldLease, []byte, error) {
	for deadline := time.Now().Add(2 * worldTTL); ; time.Sleep(worldRetry) {
		lease, data, err := s.store.ClaimWorld(ctx, s.node, worldTTL)
		if !errors.Is(err, store.ErrWorldBusy) {
			return lease, data, err
		}
		if time.Now().After(deadline) {
			return lease, nil, fmt.Errorf("%w: stop that process, give this world its own store.prefix, or give both --peer", err)
		}
	}
}

// holdWorld renews the lease until the shard closes.
func (s *Shard) holdWorld(lease store.WorldLease) {
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), worldTTL)
		defer cancel()
		_ = s.store.ReleaseWorld(ctx, lease) // otherwise it expires
		return nil
	})
	s.background(func(ctx context.Context) {
		repeat.Every(ctx, s.log, worldTTL/4, "holding the world", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, worldTTL)
			defer cancel()
			return s.checkOwnership(s.store.RenewWorld(ctx, lease, worldTTL))
		})
	})
}

func (s *Shard) checkOwnership(err error) error {
	if !errors.Is(err, store.ErrStale) {
		return err
	}
	s.finish()
	return errOvertaken
}
