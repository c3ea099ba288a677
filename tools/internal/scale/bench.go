package scale

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/usage"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/tools/internal/course"
)

// bench is one world on one layout and core count. Its regions run as fast as they go for a
// stretch of ticks and then wait, so that stretches of different worlds can follow back to back.
type bench struct {
	options       *Options
	rules         *world.Rules
	courseMap     course.Map
	cores         int
	columns, rows int
	mesh          *mesh.Mesh
	epoch         time.Time
	failure       atomic.Pointer[error]

	// The regions read stretch after receiving from resume, and it changes only while all wait.
	stretch *stretch
	resume  []chan struct{}
	waiting sync.WaitGroup
	stop    context.CancelFunc
	running sync.WaitGroup
}

// stretch is the measurement of some consecutive ticks.
type stretch struct {
	first world.Tick
	// samples are by region, then tick.
	samples [][]sample
	started time.Duration
	cpu     time.Duration
	allocs  uint64
}

// sample is one tick of one region.
type sample struct {
	// serial is the work that only the region's goroutine can do, and shared what any core can.
	ended, serial, shared           time.Duration
	snapshots, visible, bytes, wait int
}

func newBench(options *Options, cores, regions int) (*bench, error) {
	rules := options.Program.Rules()
	b := &bench{options: options, rules: rules, cores: cores, epoch: time.Now()}
	b.courseMap = course.Map{Bounds: rules.Grid.Bounds, CellSize: rules.Grid.CellSize, ViewDistance: rules.Avatar.ViewDistance, Period: rules.Period}
	b.columns, b.rows = space.Shape(rules.Grid.Cells, regions)
	layout, err := space.Even(rules.Grid.Cells, b.columns, b.rows)
	if err != nil {
		return nil, err
	}
	b.mesh = mesh.New(options.Program, mesh.Options{
		Layout: layout, CommandQueue: options.Players, Now: func() int64 { return int64(time.Since(b.epoch)) },
		Hooks: mesh.Hooks{
			Tick:  b.record,
			Fault: func(f core.Fault) { b.check(fmt.Errorf("tick %d: %s %s: %s", f.Tick, f.Kind, f.Entity, f.Cause)) },
		},
	})
	for range layout.Blocks {
		b.resume = append(b.resume, make(chan struct{}, 1))
	}
	return b, b.populate()
}

func (b *bench) populate() error {
	random := rand.New(rand.NewPCG(b.rules.Seed, 0))
	for i := range b.options.Players {
		name := fmt.Sprint("player", i)
		row := b.rules.NewAvatar(name)
		if b.options.Pattern == bot.Crowd {
			out := geom.Heading(2 * math.Pi * random.Float64()).Scale(0.9 * b.courseMap.ViewDistance * math.Sqrt(random.Float64()))
			row.Head().Pos = b.courseMap.CrowdSpot(0).Add(out)
		}
		p := newPlayer(b, row.Head().ID)
		session := door.NewSession(b.rules, row.Head().ID, nil)
		p.line = session.Connect(p)
		if err := b.mesh.Join(core.Join{Row: row, Name: name, New: true}, session); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) check(err error) {
	if err != nil {
		b.failure.CompareAndSwap(nil, new(err))
	}
}

// run takes the world through that many more ticks.
func (b *bench) run(ticks int) (*stretch, error) {
	s := &stretch{first: b.mesh.Tick() + 1}
	for range b.resume {
		s.samples = append(s.samples, make([]sample, ticks))
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(b.cores))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.stretch, s.started, s.cpu = s, time.Since(b.epoch), usage.CPU()
	b.waiting.Add(len(b.resume))
	if b.stop == nil {
		ctx, stop := context.WithCancel(context.Background())
		b.stop = stop
		b.running.Go(func() { b.mesh.Run(ctx, nil) })
	} else {
		b.release()
	}
	b.waiting.Wait()
	s.cpu = usage.CPU() - s.cpu
	runtime.ReadMemStats(&after)
	s.allocs = after.Mallocs - before.Mallocs
	if err := b.failure.Load(); err != nil {
		return nil, *err
	}
	return s, nil
}

func (b *bench) release() {
	for _, resume := range b.resume {
		resume <- struct{}{}
	}
}

// record runs on the regions' goroutines.
func (b *bench) record(r *mesh.Report) {
	if b.stretch == nil {
		return
	}
	samples, i := b.stretch.samples[r.Region], int(r.Tick-b.stretch.first)
	samples[i] = sample{
		ended: time.Since(b.epoch), serial: r.Simulate + r.Publish, shared: r.Replicate,
		snapshots: r.Views.Snapshots, visible: r.Views.Visible, bytes: r.Views.Bytes, wait: r.Views.LongestWait,
	}
	if i == len(samples)-1 {
		b.waiting.Done()
		<-b.resume[r.Region]
	}
}

func (b *bench) close() {
	if b.stop != nil {
		b.stretch = nil
		b.stop()
		b.release()
		b.running.Wait()
		b.stop = nil
	}
}

// tickTimes returns the wall time of each tick: from the last region's end of one to that of the next.
func (s *stretch) tickTimes() []time.Duration {
	times, previous := make([]time.Duration, len(s.samples[0])), s.started
	for i := range times {
		ended := previous
		for _, region := range s.samples {
			ended = max(ended, region[i].ended)
		}
		times[i], previous = ended-previous, ended
	}
	return times
}
