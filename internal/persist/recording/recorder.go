package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// queueTicks and queueBytes bound what may wait for the disk.
	queueTicks, queueBytes = 1 << 16, 1 << 30
	checkpointEvery        = 10 * time.Second
)

var (
	errOverflow = errors.New("its queue is full, as the disk cannot keep up")
	errVisit    = errors.New("a test ran code inside the world, which no recording can hold")
)

// Options configure a Recorder. All are optional.
type Options struct {
	// Config is the game's section, as from config.ExportGame.
	Config map[string]string
	// CheckpointEvery is in game time.
	CheckpointEvery time.Duration
	// QueueTicks is how many may wait for the disk.
	QueueTicks int
	// Stopped is called at most once, off the tick, if the recording ends before its world does.
	Stopped func(cause error)
}

// Recorder is a game whose regions record themselves, whatever their layout is or becomes. One
// engine may run it. Any goroutine may use it.
type Recorder struct {
	*journal.Tap
	options Options

	ticks       *handoff.Mailbox[[]*journal.Share]
	queuedBytes atomic.Int64
	stopped     atomic.Bool
	// closing asks the writer to finish, done says that it has, and told that Stopped has returned.
	closing, done, told chan struct{}
}

// Start returns program as a game that is recorded to w. It closes w when the recording ends.
func Start(w io.WriteCloser, program tickio.Program, options Options) *Recorder {
	r := &Recorder{
		options: options, ticks: handoff.NewMailbox[[]*journal.Share](cmp.Or(options.QueueTicks, queueTicks)),
		closing: make(chan struct{}), done: make(chan struct{}), told: make(chan struct{}),
	}
	every := world.Tick(max(program.Rules().Ticks(cmp.Or(options.CheckpointEvery, checkpointEvery)), 1))
	r.Tap = journal.NewTap(program, journal.TapOptions{
		Finished: r.queue, Visited: func() { r.Stop(errVisit) },
		// By the tick's own number, so that all nodes choose the same ones.
		Capture: func(tick world.Tick) bool { return (tick+1)%every == 0 && !r.stopped.Load() },
	})
	go func() {
		defer close(r.done)
		if err := errors.Join(write(w, r), w.Close()); err != nil {
			r.Stop(err)
		}
	}()
	return r
}

// Close writes what is left, a last checkpoint and the end mark. Call it once, after the world has
// stopped. It gives up on the disk when ctx ends. Any failure goes to Options.Stopped.
func (r *Recorder) Close(ctx context.Context) {
	close(r.closing)
	select {
	case <-r.done:
	case <-ctx.Done():
		r.Stop(fmt.Errorf("the disk did not take its end in time: %w", context.Cause(ctx)))
	}
	if r.stopped.Load() {
		<-r.told
	}
}

// Stop ends the recording before its world. It does not block, so that a region may call it while the writer hangs.
func (r *Recorder) Stop(cause error) {
	if r.stopped.CompareAndSwap(false, true) {
		go func() {
			defer close(r.told)
			if r.options.Stopped != nil {
				r.options.Stopped(cause)
			}
		}()
	}
}

func (r *Recorder) queue(shares []*journal.Share) {
	if !r.stopped.Load() && (r.queuedBytes.Add(int64(journal.Size(shares))) > queueBytes || !r.ticks.Push(shares)) {
		r.Stop(errOverflow)
	}
}
