package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// queueParts and queueBytes bound what may wait for the disk.
	queueParts, queueBytes = 1 << 18, 1 << 30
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
	// QueueParts is how many ticks of single regions may wait for the disk.
	QueueParts int
	// Stopped is called at most once, off the tick, if the recording ends before its world does.
	Stopped func(cause error)
}

// Recorder is a game whose regions record themselves, whatever their layout is or becomes. One
// engine may run it. Any goroutine may use it.
type Recorder struct {
	tickio.Program
	options Options
	every   world.Tick
	// first is the world's first tick. Making the first region sets it.
	first world.Tick

	parts       *handoff.Mailbox[*part]
	queuedBytes atomic.Int64
	stopped     atomic.Bool
	// closing asks the writer to finish, done says that it has, and told that Stopped has returned.
	closing, done, told chan struct{}
}

// part is one region's share of one tick.
type part struct {
	tick world.Tick
	// regions is how many parts the tick has.
	regions int
	entries []byte
	hash    uint64
	// before is set on the first tick, and after when a checkpoint is due.
	before, after *tickio.State
	// source may be read only once the world has stopped.
	source tickio.Region
	bytes  int64
}

var spareParts = sync.Pool{New: func() any { return new(part) }}

// Start returns program as a game that is recorded to w. It closes w when the recording ends.
func Start(w io.WriteCloser, program tickio.Program, options Options) *Recorder {
	rules := program.Rules()
	r := &Recorder{
		Program: program, options: options,
		every:   world.Tick(max(rules.Ticks(cmp.Or(options.CheckpointEvery, checkpointEvery)), 1)),
		parts:   handoff.NewMailbox[*part](cmp.Or(options.QueueParts, queueParts)),
		closing: make(chan struct{}), done: make(chan struct{}), told: make(chan struct{}),
	}
	go func() {
		defer close(r.done)
		if err := errors.Join(write(w, r), w.Close()); err != nil {
			r.stop(err)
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
		r.stop(fmt.Errorf("the disk did not take its end in time: %w", context.Cause(ctx)))
	}
	if r.stopped.Load() {
		<-r.told
	}
}

// stop does not block, so that a region may call it while the writer hangs.
func (r *Recorder) stop(cause error) {
	if r.stopped.CompareAndSwap(false, true) {
		go func() {
			defer close(r.told)
			if r.options.Stopped != nil {
				r.options.Stopped(cause)
			}
		}()
	}
}

// NewRegion implements tickio.Program.
func (r *Recorder) NewRegion(layout grid.Layout, index int, first world.Tick, now func() int64) tickio.Region {
	if r.first == 0 {
		r.first = first
	}
	return &region{Region: r.Program.NewRegion(layout, index, first, now), recorder: r, regions: len(layout.Blocks)}
}

// region notes what enters a tickio.Region and what comes of it.
type region struct {
	tickio.Region
	recorder *Recorder
	regions  int
	// part is set from Simulate to Publish, unless the recording has stopped.
	part *part
}

func (g *region) Rewire(layout grid.Layout, index int) {
	g.regions = len(layout.Blocks)
	g.Region.Rewire(layout, index)
}

func (g *region) Simulate(in *tickio.Input) *tickio.Output {
	if len(in.Visits) > 0 {
		g.recorder.stop(errVisit)
	}
	if !g.recorder.stopped.Load() {
		f := g.Frame()
		p, _ := spareParts.Get().(*part)
		*p = part{tick: f.Tick + 1, regions: g.regions, entries: appendInput(p.entries[:0], in, f), source: g.Region}
		if g.part = p; p.tick == g.recorder.first {
			p.before = p.capture()
		}
	}
	return g.Region.Simulate(in)
}

func (g *region) Publish(batches []*border.Batch) {
	g.Region.Publish(batches)
	r, p := g.recorder, g.part
	if g.part = nil; p == nil {
		return
	}
	p.hash = audit.Hash(g.Region)
	if (p.tick+1-r.first)%r.every == 0 {
		p.after = p.capture()
	}
	p.bytes += int64(len(p.entries))
	if r.queuedBytes.Add(p.bytes) > queueBytes || !r.parts.Push(p) {
		r.stop(errOverflow)
	}
}

func (p *part) capture() *tickio.State {
	state := tickio.Capture(p.source)
	for _, row := range state.Rows {
		p.bytes += int64(len(row.Bytes()))
	}
	return &state
}
