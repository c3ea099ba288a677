package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/atomic"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

type checkpointState string

const (
	idle checkpointState = "idle"
	// capturing waits until every node has stored its part of one tick. Only copying what has changed
	// is done on the tick. storing then commits those parts.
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
	// commitTimeout bounds the commit of one. Its parts take as long as their size needs.
	commitTimeout = 20 * time.Second
	// slowCheckpoint is how long a node may take over its part before the operator is told.
	slowCheckpoint = 5 * time.Second
)

// checkpoints saves a world now and then. Each node stores its own part, and the leader commits them.
type checkpoints struct {
	*World
	state checkpointState
	// waited is how long the leader has gone without one.
	waited time.Duration
	// next are those who wait for one that has yet to begin.
	next []func(error)
	// failure is why the last was not stored, or nil.
	failure atomic.Error
	// newest is the last that this node has committed, and slow is set while its parts take too long.
	newest checkpoint.Manifest
	slow   bool

	writer *checkpoint.Writer
	// writes are this node's parts in order, of which the first is under way.
	writes     []func()
	compacting bool

	parts loop.Barrier[rpc.None, checkpoint.Share]
	// wanted has the leader take a checkpoint of a tick that is yet to come.
	wanted   *rpc.Question[rpc.None, checkpoint.Manifest]
	announce loop.Method[outcome, rpc.None]
}

// outcome is what the leader tells all nodes of a checkpoint. It is stored if Failure is empty.
type outcome struct {
	Newest, Before checkpoint.Mark
	Failure        string
	// Incomplete is set if parts have gone from the store.
	Incomplete bool
}

// Saving returns why the last checkpoint was not stored, or nil.
func (w *World) Saving() error { return w.checkpoints.failure.Load() }

func (c *checkpoints) define(w *World) {
	c.World, c.state = w, idle
	c.writer = checkpoint.NewWriter(w.space.rules, w.space.store, w.Lease, uint64(w.self()))
	c.parts = loop.NewBarrier(w.loop, w.RPC(), "checkpoint.part", c.capture, func(regions []*checkpoint.Changes, reply func(checkpoint.Share, error)) {
		if c.state == final {
			reply(checkpoint.Share{}, engine.ErrStopped)
		} else {
			c.write(regions, true, reply)
		}
	})
	c.wanted = rpc.Handle(w.RPC(), "checkpoint.wanted", func(_ rpc.None, reply func(checkpoint.Manifest, error)) {
		w.loop.Post(func() {
			c.take(func(err error) {
				if errors.Is(err, loop.ErrSkipped) {
					err = engine.ErrStopped
				}
				reply(c.newest, err)
			})
		})
	})
	c.announce = loop.NewMethod(w.loop, w.RPC(), "checkpoint.outcome", func(o outcome, reply func(rpc.None, error)) {
		if o.Incomplete {
			c.writer.Spoil()
		}
		if o.Failure != "" {
			c.failure.Store(fmt.Errorf("checkpoints cannot be saved: %s", o.Failure))
		} else {
			c.failure.Store(nil)
			w.checkpointed(o.Newest, o.Before)
			c.compact()
		}
		reply(false, nil)
	})
}

// checkpointed is told of each checkpoint that has been committed, and of the one that is kept beside it.
func (w *World) checkpointed(newest, before checkpoint.Mark) {
	w.durability.checkpointed(newest.Tick, min(cmp.Or(before.Tick, newest.Tick), newest.Tick))
}

func (c *checkpoints) become(next checkpointState) {
	checkpointStates.Move(&c.state, next, c.space.log, "checkpoint")
}

func (c *checkpoints) capture(_ rpc.None, s *engine.Runner) *checkpoint.Changes {
	return c.writer.Capture(s.Region(), c.Logins.Name)
}

// write stores this node's part, from its regions and from the players who have just left them.
func (c *checkpoints) write(regions []*checkpoint.Changes, running bool, done func(checkpoint.Share, error)) {
	var share checkpoint.Share
	departed, layout := c.Logins.Departed(regions[0].Rest.State.Tick), c.Layout()
	c.writes = append(c.writes, func() {
		written := c.watchWrite()
		c.loop.Do(0, func(ctx context.Context) (err error) {
			rest := checkpoint.Rest(regions)
			rest.Departed, rest.Layout, rest.Running = departed, layout, running
			share, err = c.writer.Write(ctx, regions, rest)
			return err
		}, func(err error) {
			written(err)
			if c.writes = slices.Delete(c.writes, 0, 1); len(c.writes) > 0 {
				c.writes[0]()
			}
			done(share, err)
		})
	})
	if len(c.writes) == 1 {
		c.writes[0]()
	}
}

// compact follows a commit, since only those delete the parts that it replaces.
func (c *checkpoints) compact() {
	if c.compacting || c.state == final {
		return
	}
	c.compacting = true
	c.loop.Do(0, c.writer.Compact, func(err error) {
		// Any other failure is the store's, which the next checkpoint reports.
		if c.compacting = false; errors.Is(err, store.ErrUnreadable) {
			c.space.log.Warn("a stored checkpoint is damaged, so the next one is written whole", "error", err)
		}
	})
}

func (c *checkpoints) start() {
	every := c.space.options.Config.Store.CheckpointEvery
	period := min(every, checkpointPoll)
	c.loop.Every(period, c.space.log, "saving checkpoints", func(done func(error)) {
		switch c.waited += period; {
		case !c.leads():
			done(loop.ErrSkipped)
		// Logins are refused while the last one has failed.
		case c.waited >= every || c.durability.wantsCheckpoint() || c.Saving() != nil:
			c.take(done)
		default:
			done(loop.ErrSkipped)
		}
	})
}

// take calls done after the next checkpoint that begins.
func (c *checkpoints) take(done func(error)) {
	if c.next = append(c.next, done); c.state == idle {
		c.begin()
	}
}

func (c *checkpoints) begin() {
	c.become(capturing)
	started, waiting := c.loop.Now(), c.next
	c.next = nil
	done := func(err error) {
		for _, done := range waiting {
			done(err)
		}
		if len(c.next) > 0 && c.state == idle {
			c.begin()
		}
	}
	c.parts.Call(false, func(answers []rpc.Answer[checkpoint.Share], err error) {
		switch {
		case c.state == final:
		case errors.Is(err, engine.ErrStopped) || errors.Is(err, rpc.ErrGone):
			c.become(idle)
			done(loop.ErrSkipped)
		case err != nil:
			c.stored(checkpoint.Index{}, started, err, done)
		default:
			c.become(storing)
			var shares []checkpoint.Share
			for _, a := range answers {
				shares = append(shares, a.Value)
			}
			c.commit(shares, func(x checkpoint.Index, err error) { c.stored(x, started, err, done) })
		}
	})
}

// watchWrite tells the operator when this node's parts begin and cease to be slow.
func (c *checkpoints) watchWrite() (written func(error)) {
	over, late := false, false
	c.loop.After(slowCheckpoint, func() {
		if late = !over; late && !c.slow {
			c.slow = true
			c.space.log.Warn("a checkpoint is slow, so a recovery would take longer, or lose more if the journal is behind: "+
				"check this node's load and the store's speed", "after", slowCheckpoint)
		}
	})
	return func(err error) {
		if over = true; err == nil && !late && c.slow {
			c.slow = false
			c.space.log.Info("checkpoints keep up again")
		}
	}
}

func (c *checkpoints) commit(shares []checkpoint.Share, done func(checkpoint.Index, error)) {
	var x checkpoint.Index
	sweep := !c.backups.needChunks()
	c.loop.Do(commitTimeout, func(ctx context.Context) (err error) {
		x, err = checkpoint.Commit(ctx, c.space.store, c.Lease, shares, sweep)
		return err
	}, func(err error) { done(x, err) })
}

func (c *checkpoints) stored(x checkpoint.Index, started time.Time, err error, done func(error)) {
	c.space.options.Metrics.Store("checkpoint", c.loop.Now().Sub(started), err)
	if errors.Is(err, store.ErrStale) { // another leader has stored a later one, or the generation is over
		c.become(idle)
		done(loop.ErrSkipped)
		return
	}
	told := outcome{Newest: x.Newest.Mark, Before: x.Before.Mark, Incomplete: errors.Is(err, store.ErrIncomplete)}
	if err = c.Explain(err); err != nil {
		told.Failure = err.Error()
	} else {
		c.waited, c.newest = 0, x.Newest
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
	c.loop.When(time.Millisecond, func() bool { return c.state != storing && len(c.writes) == 0 }, func() {
		c.become(final)
		c.writer.StopCompacting()
		c.saveLast(func(players *tickio.State, err error) {
			switch {
			case errors.Is(err, store.ErrStale):
				done(errOvertaken)
			case err != nil:
				done(fmt.Errorf("the final checkpoint is not stored, so the next start is as after a crash: %w", err))
			default:
				c.Logins.Flush(players, done)
			}
		}, true)
	})
}

// saveLast gives done the world with no rows but the avatars. With retry, it writes all again if parts have gone.
func (c *checkpoints) saveLast(done func(*tickio.State, error), retry bool) {
	var regions []*checkpoint.Changes
	var avatars []world.Row
	for _, runner := range c.Engine().Runners() {
		regions, avatars = append(regions, c.capture(false, runner)), append(avatars, checkpoint.Avatars(runner.Region())...)
	}
	players := checkpoint.Rest(regions).State
	players.Rows = avatars
	c.write(regions, false, func(share checkpoint.Share, err error) {
		if err != nil {
			done(nil, err)
			return
		}
		c.commit([]checkpoint.Share{share}, func(x checkpoint.Index, err error) {
			if errors.Is(err, store.ErrIncomplete) && retry {
				c.writer.Spoil()
				c.saveLast(done, false)
				return
			} else if err == nil {
				c.durability.raise(x.Newest.Tick)
			}
			done(players, err)
		})
	})
}
