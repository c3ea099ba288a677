package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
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
	stored  *ask.Question[outcome, ask.None]
	// failure is why the last checkpoint was not stored, or nil.
	failure atomic.Pointer[error]
}

// outcome is what the leader tells all nodes of a checkpoint. It is stored if Failure is empty.
type outcome struct {
	Tick    world.Tick
	Failure string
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
			captured := checkpoint.Merge(regions)
			captured.Running = true
			return c.encode(captured)
		})
	c.awaited = ask.Define(e.desk, "checkpoint.awaited", func(context.Context, ask.None) (bool, error) {
		return e.lobby.AwaitsCheckpoint(), nil
	})
	c.stored = ask.Define(e.desk, "checkpoint.stored", func(_ context.Context, o outcome) (ask.None, error) {
		if o.Failure != "" {
			c.failure.Store(new(fmt.Errorf("checkpoints cannot be saved: %s", o.Failure)))
		} else {
			c.failure.Store(nil)
			e.lobby.Checkpointed(o.Tick)
		}
		return false, nil
	})
	return c
}

// failing returns why the last checkpoint was not stored, or nil.
func (c *checkpoints) failing() error { return loadError(&c.failure) }

func (c *checkpoints) encode(captured *checkpoint.Checkpoint) (part, error) {
	captured.Departed, captured.Layout = c.lobby.Departed(captured.State.Tick), c.layoutToSave()
	data, err := checkpoint.Encode(c.shard.rules, captured)
	return part{captured.State.Tick, data}, err
}

func (c *checkpoints) run(ctx context.Context) {
	every := c.shard.config.Store.CheckpointEvery
	period, waited := min(every, logoutCheckpoint), time.Duration(0)
	repeat.Every(ctx, c.shard.log, period, "saving checkpoints", func(ctx context.Context) error {
		if waited += period; !c.leads() || waited < every && !c.isAwaited(ctx) {
			return repeat.ErrSkipped
		}
		tick, err := c.take(ctx)
		told := outcome{Tick: tick}
		switch {
		case errors.Is(err, mesh.ErrStopped) || errors.Is(err, repeat.ErrSkipped):
			return repeat.ErrSkipped
		case err == nil:
			waited = 0
		default:
			told.Failure = err.Error()
		}
		_, _ = c.stored.Some(ctx, c.desk.Nodes(), told) // it fails only as the era ends
		return err
	})
}

func (c *checkpoints) isAwaited(ctx context.Context) bool {
	answers, _ := c.awaited.Some(ctx, c.desk.Nodes(), false) // it fails only as the era ends
	return slices.ContainsFunc(answers, func(a ask.Answer[bool]) bool { return a.Value })
}

func (c *checkpoints) take(ctx context.Context) (world.Tick, error) {
	answers, err := c.parts.Take(ctx, false)
	if err != nil {
		return 0, err
	}
	var parts [][]byte
	for _, a := range answers {
		parts = append(parts, a.Value.Data)
	}
	whole := part{answers[0].Value.Tick, checkpoint.Join(parts)}
	if err = c.save(ctx, whole); errors.Is(err, store.ErrStale) && c.shard.member != nil {
		return 0, repeat.ErrSkipped // another leader has stored a later one, or the era is over
	}
	return whole.Tick, c.explain(c.shard.checkOwnership(err))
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
	if c.unstopped != nil {
		return fmt.Errorf("%w; the last checkpoint stands, and what came after it is not saved", c.unstopped)
	}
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
