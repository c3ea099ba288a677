package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/repeat"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

const (
	// logoutCheckpoint is the longest that a logout waits for a checkpoint, however rare they are.
	logoutCheckpoint = time.Second
	// checkpointTimeout bounds the writing of one checkpoint.
	checkpointTimeout = 20 * time.Second
)

// checkpoints saves the whole world now and then. Only copying it is done on the tick. Each node
// encodes its own part, and the leader stores them as one.
type checkpoints struct {
	*era
	parts   *ask.Survey[ask.None, part]
	awaited *ask.Question[ask.None, bool]
	stored  *ask.Question[world.Tick, ask.None]
}

// part is one node's share of a checkpoint.
type part struct {
	Tick world.Tick
	Data []byte
}

func newCheckpoints(e *era) *checkpoints {
	c := &checkpoints{era: e}
	c.parts = ask.DefineSurvey(e.desk, "checkpoint",
		func(_ ask.None, s *mesh.Station) *checkpoint.Checkpoint {
			return checkpoint.Capture(s.Region(), e.lobby.Name)
		},
		func(_ context.Context, _ ask.None, regions []*checkpoint.Checkpoint) (part, error) {
			return c.encode(checkpoint.Merge(regions))
		})
	c.awaited = ask.Define(e.desk, "checkpoint.awaited", func(context.Context, ask.None) (bool, error) {
		return e.lobby.AwaitsCheckpoint(), nil
	})
	c.stored = ask.Define(e.desk, "checkpoint.stored", func(_ context.Context, tick world.Tick) (ask.None, error) {
		e.lobby.Checkpointed(tick)
		return false, nil
	})
	return c
}

func (c *checkpoints) encode(captured *checkpoint.Checkpoint) (part, error) {
	captured.Departed = c.lobby.Departed(captured.State.Tick)
	data, err := checkpoint.Encode(c.shard.rules, captured)
	return part{captured.State.Tick, data}, err
}

func (c *checkpoints) run(ctx context.Context) {
	every := c.shard.config.Store.CheckpointEvery
	period, waited := min(every, logoutCheckpoint), time.Duration(0)
	repeat.Every(ctx, c.shard.log, period, "saving checkpoints", func(ctx context.Context) error {
		if waited += period; !c.leads() || waited < every && !c.isAwaited(ctx) {
			return nil
		}
		err := c.take(ctx)
		if err == nil {
			waited = 0
		} else if errors.Is(err, mesh.ErrStopped) {
			return nil
		}
		return err
	})
}

func (c *checkpoints) isAwaited(ctx context.Context) bool {
	answers, _ := c.awaited.Some(ctx, c.desk.Nodes(), false) // it fails only as the era ends
	return slices.ContainsFunc(answers, func(a ask.Answer[bool]) bool { return a.Value })
}

func (c *checkpoints) take(ctx context.Context) error {
	answers, err := c.parts.Take(ctx, false)
	if err != nil {
		return err
	}
	var parts [][]byte
	for _, a := range answers {
		parts = append(parts, a.Value.Data)
	}
	whole := part{answers[0].Value.Tick, checkpoint.Join(parts)}
	switch err := c.save(ctx, whole); {
	case errors.Is(err, store.ErrStale) && c.shard.member != nil:
		return nil // another leader has stored a later one, or the era is over
	case err != nil:
		return c.shard.checkOwnership(err)
	}
	_, err = c.stored.Some(ctx, c.desk.Nodes(), whole.Tick)
	return err
}

func (c *checkpoints) save(ctx context.Context, whole part) error {
	ctx, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	started := time.Now()
	err := c.shard.store.SaveCheckpoint(ctx, c.lease, uint64(whole.Tick), whole.Data)
	c.shard.metrics.Store("checkpoint", time.Since(started), err)
	return err
}

// saveStopped saves a world that has stopped on this node alone, so that a restart loses nothing.
func (c *checkpoints) saveStopped() error {
	var regions []*checkpoint.Checkpoint
	for _, station := range c.mesh.Stations() {
		regions = append(regions, checkpoint.Capture(station.Region(), c.lobby.Name))
	}
	captured := checkpoint.Merge(regions)
	whole, err := c.encode(captured)
	if err == nil {
		err = c.shard.checkOwnership(c.save(context.Background(), whole))
	}
	if errors.Is(err, errOvertaken) {
		return err
	} else if err != nil {
		return fmt.Errorf("the world since its last checkpoint is not saved: %w", err)
	}
	c.lobby.Checkpointed(whole.Tick)
	return c.lobby.Flush(context.Background(), captured.State)
}
