package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/atomic"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

type checkpointState string

const (
	idle checkpointState = "idle"
	// capturing waits for every node's part of one tick. Only copying that is done on the tick.
	capturing checkpointState = "capturing"
	storing   checkpointState = "storing"
	// announcing tells every node how that went, which lets characters up to that tick be saved.
	announcing checkpointState = "announcing"
	// final is the checkpoint of a world that has stopped. No other follows.
	final checkpointState = "final"
)

var checkpointStates = loop.States[checkpointState]{
	idle:       {capturing, final},
	capturing:  {storing, announcing, idle, final},
	storing:    {announcing, idle},
	announcing: {idle, final},
}

const (
	// checkpointPoll is how often the leader looks whether a checkpoint is due.
	checkpointPoll = time.Second
	// checkpointTimeout bounds the writing of one.
	checkpointTimeout = 20 * time.Second
)

// checkpoints saves a world now and then. Each node encodes its own part, and the leader stores them as one.
type checkpoints struct {
	*World
	state checkpointState
	// waited is how long the leader has gone without one.
	waited time.Duration
	// failure is why the last was not stored, or nil.
	failure atomic.Error

	parts    loop.Barrier[rpc.None, part]
	announce loop.Method[outcome, rpc.None]
}

// part is one node's share of a checkpoint, or all of them joined.
type part struct {
	Tick world.Tick
	Data []byte
}

// outcome is what the leader tells all nodes of a checkpoint. It is stored if Failure is empty.
type outcome struct {
	Tick    world.Tick
	Failure string
}

// Saving returns why the last checkpoint was not stored, or nil.
func (w *World) Saving() error { return w.checkpoints.failure.Load() }

func (c *checkpoints) define(w *World) {
	c.World, c.state = w, idle
	c.parts = loop.NewBarrier(w.loop, w.RPC(), "checkpoint.part", c.capture, func(regions []*checkpoint.Checkpoint, reply func(part, error)) {
		c.encode(regions, true, func(_ *checkpoint.Checkpoint, encoded part, err error) { reply(encoded, err) })
	})
	c.announce = loop.NewMethod(w.loop, w.RPC(), "checkpoint.outcome", func(o outcome, reply func(rpc.None, error)) {
		if o.Failure != "" {
			c.failure.Store(fmt.Errorf("checkpoints cannot be saved: %s", o.Failure))
		} else {
			c.failure.Store(nil)
			w.durability.checkpointed(o.Tick, o.Tick)
		}
		reply(false, nil)
	})
}

func (c *checkpoints) become(next checkpointState) {
	checkpointStates.Move(&c.state, next, c.node.log, "checkpoint")
}

func (c *checkpoints) capture(_ rpc.None, s *engine.Runner) *checkpoint.Checkpoint {
	return checkpoint.Capture(s.Region(), c.Logins.Name)
}

// encode makes this node's part from its regions, and from the players who have just left them.
func (c *checkpoints) encode(regions []*checkpoint.Checkpoint, running bool, done func(*checkpoint.Checkpoint, part, error)) {
	var merged *checkpoint.Checkpoint
	encoded := part{Tick: regions[0].State.Tick}
	departed, layout := c.Logins.Departed(encoded.Tick), c.Layout()
	c.loop.Do(0, func(context.Context) (err error) {
		merged = checkpoint.Merge(regions)
		merged.Departed, merged.Layout, merged.Running = departed, layout, running
		encoded.Data, err = checkpoint.Encode(c.Engine().Rules(), merged)
		return err
	}, func(err error) { done(merged, encoded, err) })
}

func (c *checkpoints) start() {
	every := c.node.options.Config.Store.CheckpointEvery
	period := min(every, checkpointPoll)
	c.loop.Every(period, c.node.log, "saving checkpoints", func(done func(error)) {
		switch c.waited += period; {
		case !c.leads():
			done(loop.ErrSkipped)
		case c.waited >= every || c.durability.wantsCheckpoint():
			c.take(done)
		default:
			done(loop.ErrSkipped)
		}
	})
}

func (c *checkpoints) take(done func(error)) {
	if c.state == final {
		return
	}
	c.become(capturing)
	c.parts.Call(false, func(answers []rpc.Answer[part], err error) {
		switch {
		case c.state == final:
		case errors.Is(err, engine.ErrStopped) || errors.Is(err, rpc.ErrGone):
			c.become(idle)
			done(loop.ErrSkipped)
		case err != nil:
			c.stored(0, err, done)
		default:
			c.become(storing)
			var parts [][]byte
			for _, a := range answers {
				parts = append(parts, a.Value.Data)
			}
			c.store(answers[0].Value.Tick, parts, func(err error) { c.stored(answers[0].Value.Tick, err, done) })
		}
	})
}

func (c *checkpoints) store(tick world.Tick, parts [][]byte, done func(error)) {
	started, options := c.loop.Now(), &c.node.options
	c.loop.Do(checkpointTimeout, func(ctx context.Context) error {
		return options.Store.SaveCheckpoint(ctx, c.Lease, uint64(tick), checkpoint.Join(parts))
	}, func(err error) {
		options.Metrics.Store("checkpoint", c.loop.Now().Sub(started), err)
		done(err)
	})
}

func (c *checkpoints) stored(tick world.Tick, err error, done func(error)) {
	if errors.Is(err, store.ErrStale) { // another leader has stored a later one, or the generation is over
		c.become(idle)
		done(loop.ErrSkipped)
		return
	}
	told := outcome{Tick: tick}
	if err = c.Explain(err); err != nil {
		told.Failure = err.Error()
	} else {
		c.waited = 0
	}
	c.become(announcing)
	c.announce.Call(c.RPC().Nodes(), told, 0, func([]rpc.Answer[rpc.None], error) {
		if c.state != final {
			c.become(idle)
			done(err)
		}
	})
}

// saveStopped saves a world that has stopped on this node alone, so that a restart loses nothing.
func (c *checkpoints) saveStopped(done func(error)) {
	c.loop.When(time.Millisecond, func() bool { return c.state != storing }, func() {
		c.become(final)
		var regions []*checkpoint.Checkpoint
		for _, runner := range c.Engine().Runners() {
			regions = append(regions, c.capture(false, runner))
		}
		c.encode(regions, false, func(whole *checkpoint.Checkpoint, encoded part, err error) {
			flush := func(err error) {
				switch {
				case errors.Is(err, store.ErrStale):
					done(errOvertaken)
				case err != nil:
					done(fmt.Errorf("the world since its last checkpoint is not saved: %w", err))
				default:
					c.durability.raise(encoded.Tick)
					c.Logins.Flush(whole.State, done)
				}
			}
			if err != nil {
				flush(err)
			} else {
				c.store(encoded.Tick, [][]byte{encoded.Data}, flush)
			}
		})
	})
}
