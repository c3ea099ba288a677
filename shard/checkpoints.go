package shard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/worldmesh/worldmesh/internal/character"
	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/repeat"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

const (
	// worldTTL is how long a process that has died keeps the next from taking its world.
	worldTTL = 2 * time.Second
	// worldRetry is how often a starting process asks for the world meanwhile.
	worldRetry = 50 * time.Millisecond
	// logoutCheckpoint is the longest that a logout waits for a checkpoint, however rare they are.
	logoutCheckpoint = time.Second
	// checkpointTimeout bounds the writing of one checkpoint.
	checkpointTimeout = 20 * time.Second
)

var errOvertaken = errors.New("another process has taken over this world in the store, so this one has stopped: " +
	"run one process for each store.prefix")

// claimWorld makes this the one process of its store, and returns what to carry on from. Without
// a State, that is a new world.
func (s *Shard) claimWorld(ctx context.Context) (*checkpoint.Checkpoint, error) {
	data, err := s.awaitWorld(ctx)
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return nil, err
	}
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), worldTTL)
		defer cancel()
		_ = s.store.ReleaseWorld(ctx, s.lease) // otherwise it expires
		return nil
	})
	s.background(func(ctx context.Context) { repeat.Every(ctx, s.log, worldTTL/4, "holding the world", s.holdWorld) })

	last := &checkpoint.Checkpoint{}
	if err == nil && data != nil {
		last, err = s.decode(data)
	}
	switch {
	case err != nil && !s.config.Store.Fresh:
		return nil, fmt.Errorf("the world's checkpoint cannot be loaded, and is left as it is: %w; --fresh starts a new world instead", err)
	case err != nil:
		s.log.Warn("the old world's checkpoint cannot be loaded, so characters go back to their own last saves", "error", err)
		return &checkpoint.Checkpoint{}, nil
	case s.config.Store.Fresh && last.State != nil:
		return s.charactersOf(last)
	}
	return last, nil
}

func (s *Shard) awaitWorld(ctx context.Context) (data []byte, err error) {
	for deadline := time.Now().Add(2 * worldTTL); ; time.Sleep(worldRetry) {
		s.lease, data, err = s.store.ClaimWorld(ctx, s.node, worldTTL)
		if !errors.Is(err, store.ErrWorldBusy) {
			return data, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%w: stop that process, or give this world its own store.prefix", err)
		}
	}
}

func (s *Shard) decode(data []byte) (*checkpoint.Checkpoint, error) {
	last, notes, err := checkpoint.Decode(s.rules, data)
	if err != nil {
		return nil, err
	}
	names := map[world.ID]string{}
	for _, row := range last.State.Entities(s.rules) {
		if head := row.Head(); head.IsAvatar() {
			if names[head.ID] = last.Names[head.ID]; ident.OfPlayer(names[head.ID]) != head.ID {
				return nil, fmt.Errorf("it does not name the player of the avatar %s", head.ID)
			}
		}
	}
	last.Names = names
	for _, note := range notes {
		s.log.Warn("loading the checkpoint: " + note)
	}
	return last, nil
}

// charactersOf keeps nothing of a world but its characters, as if all had logged out.
func (s *Shard) charactersOf(old *checkpoint.Checkpoint) (*checkpoint.Checkpoint, error) {
	kept := &checkpoint.Checkpoint{Departed: map[string][]byte{}}
	maps.Copy(kept.Departed, old.Departed)
	for _, row := range old.State.Entities(s.rules) {
		if name := old.Names[row.Head().ID]; name != "" {
			record, err := character.Encode(s.rules, row, old.State.Tick)
			if err != nil {
				return nil, fmt.Errorf("keeping the character of %q: %w", name, err)
			}
			kept.Departed[name] = record
		}
	}
	return kept, nil
}

func (s *Shard) holdWorld(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, worldTTL)
	defer cancel()
	return s.checkOwnership(s.store.RenewWorld(ctx, s.lease, worldTTL))
}

func (s *Shard) checkOwnership(err error) error {
	if !errors.Is(err, store.ErrStale) {
		return err
	}
	s.overtake.Do(func() { close(s.overtaken) })
	return errOvertaken
}

// Overtaken is closed if another process has taken the world. This one must then be closed.
func (s *Shard) Overtaken() <-chan struct{} { return s.overtaken }

// Done is closed once the shard has no more part in the world, and must be closed.
func (s *Shard) Done() <-chan struct{} { return s.overtaken }

// keepCheckpoints saves the whole world now and then. Only copying it is done on the tick.
func (s *Shard) keepCheckpoints(ctx context.Context, e *era) {
	every := s.config.Store.CheckpointEvery
	period, waited := min(every, logoutCheckpoint), time.Duration(0)
	repeat.Every(ctx, s.log, period, "saving checkpoints", func(ctx context.Context) error {
		if waited += period; waited < every && !e.lobby.AwaitsCheckpoint() {
			return nil
		}
		parts, err := mesh.Gather(ctx, e.mesh, func(station *mesh.Station) core.State { return core.Capture(station.Region()) })
		if err == nil {
			err = s.saveCheckpoint(ctx, e, core.Merge(parts))
		}
		if err == nil {
			waited = 0
		}
		return err
	})
}

func (s *Shard) saveCheckpoint(ctx context.Context, e *era, state *core.State) error {
	data, err := checkpoint.Encode(s.rules, e.lobby.Describe(state))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	started := time.Now()
	err = s.store.SaveCheckpoint(ctx, s.lease, uint64(state.Tick), data)
	if s.metrics.Store("checkpoint", time.Since(started), err); err != nil {
		return s.checkOwnership(err)
	}
	e.lobby.Checkpointed(state.Tick)
	return nil
}

// saveStopped saves the world as it stood when it stopped, so that a restart loses nothing.
func (s *Shard) saveStopped(e *era) error {
	if !s.started {
		return nil
	}
	var parts []core.State
	for _, station := range e.mesh.Stations() {
		parts = append(parts, core.Capture(station.Region()))
	}
	state := core.Merge(parts)
	if err := s.saveCheckpoint(context.Background(), e, state); errors.Is(err, errOvertaken) {
		return err
	} else if err != nil {
		return fmt.Errorf("the world since its last checkpoint is not saved: %w", err)
	}
	return e.lobby.Flush(context.Background(), state)
}
