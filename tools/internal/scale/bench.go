package scale

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/steering"
	"github.com/worldmesh/worldmesh/internal/ops/procstat"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// bench is one world on one layout and core count. Its regions run as fast as they go for a
// stretch of ticks and then wait, so that stretches of different worlds can follow back to back.
type bench struct {
	options *Options
	rules   *world.Rules
	cores   int
	shape   string
	engine  *engine.Engine
	epoch   time.Time
	failure atomic.Pointer[error]
	// stretch changes only while no region runs.
	stretch *stretch
	memory  runtime.MemStats
	// balancer is set only for the automatic layout.
	balancer *balance.Balancer
}

// stretch is the measurement of some consecutive ticks.
type stretch struct {
	first world.Tick
	// samples are by place in the layout, then tick. They are zero while a place has no region.
	samples [][]sample
	started time.Duration
	cpu     time.Duration
	// allocs leaves out the first of several ticks, in which the regions' goroutines are started.
	allocs uint64
}

// sample is one tick of one region.
type sample struct {
	// serial is the work that only the region's goroutine can do, and shared what any core can.
	ended, serial, shared           time.Duration
	snapshots, visible, bytes, wait int
}

// newBench makes the uneven world, or the ordinary one if that is nil.
func newBench(options *Options, uneven *Uneven, cores, regions int) (*bench, error) {
	program, towns := options.Program, []geom.Box{options.Program.Rules().Grid.Bounds}
	if uneven != nil {
		program, towns = uneven.Program, uneven.Towns
	}
	rules := program.Rules()
	columns, rows := grid.Shape(rules.Grid.Cells, regions)
	b := &bench{options: options, rules: rules, cores: cores, shape: fmt.Sprintf("%dx%d", columns, rows), epoch: time.Now()}
	layout, err := grid.Even(rules.Grid.Cells, columns, rows)
	if err != nil {
		return nil, err
	}
	b.engine = engine.New(program, engine.Options{
		Layout: layout, CommandQueue: options.Players, Now: func() int64 { return int64(time.Since(b.epoch)) },
		Hooks: engine.Hooks{
			Tick:       b.record,
			Rearranged: b.rearranged,
			Fault:      func(f tickio.Fault) { b.check(fmt.Errorf("tick %d: %s %s: %s", f.Tick, f.Kind, f.Entity, f.Cause)) },
		},
	})
	var grounds []steering.Map
	for _, town := range towns {
		grounds = append(grounds, steering.Map{Bounds: town, CellSize: rules.Grid.CellSize, ViewDistance: rules.Avatar.ViewDistance, Period: rules.Period})
	}
	return b, b.populate(grounds, uneven != nil)
}

func (b *bench) populate(grounds []steering.Map, fenced bool) error {
	random := rand.New(rand.NewPCG(b.rules.Seed, 0))
	for i := range b.options.Players {
		name := fmt.Sprint("player", i)
		row, ground := b.rules.NewAvatar(name), &grounds[i%len(grounds)]
		if b.options.Pattern == bot.Crowd {
			out := geom.Heading(2 * math.Pi * random.Float64()).Scale(0.9 * ground.ViewDistance * math.Sqrt(random.Float64()))
			row.Head().Pos = ground.CrowdSpot(0).Add(out)
		}
		p := newPlayer(b, row.Head().ID, ground)
		if fenced {
			size := ground.Bounds.Size()
			p.fence, row.Head().Pos = &ground.Bounds, ground.Bounds.Min.Add(geom.Vec3{X: size.X * random.Float64(), Y: size.Y * random.Float64()})
		}
		session := session.NewSession(b.rules, row.Head().ID, nil)
		p.line = session.Connect(p)
		if err := b.engine.Join(tickio.Join{Row: row, Name: name, New: true}, session); err != nil {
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
	s := &stretch{first: b.engine.Tick() + 1}
	s.grow(len(b.engine.Runners()), ticks)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(b.cores))
	s.allocs = b.mallocs()
	b.stretch, s.started, s.cpu = s, time.Since(b.epoch), procstat.CPU()
	b.engine.RunTicks(ticks)
	s.cpu = procstat.CPU() - s.cpu
	s.allocs = b.mallocs() - s.allocs
	if err := b.failure.Load(); err != nil {
		return nil, *err
	}
	return s, nil
}

func (b *bench) mallocs() uint64 {
	runtime.ReadMemStats(&b.memory)
	return b.memory.Mallocs
}

// grow gives the stretch samples for that many regions.
func (s *stretch) grow(regions, ticks int) {
	for len(s.samples) < regions {
		s.samples = append(s.samples, make([]sample, ticks))
	}
}

// record runs on the regions' goroutines.
func (b *bench) record(r *engine.Report) {
	b.stretch.samples[r.Index][r.Tick-b.stretch.first] = sample{
		ended: time.Since(b.epoch), serial: r.Simulate + r.Publish, shared: r.Replicate,
		snapshots: r.Views.Snapshots, visible: r.Views.Visible, bytes: r.Views.Bytes, wait: r.Views.LongestWait,
	}
	if s := b.stretch; r.Index == 0 && r.Tick == s.first && len(s.samples[0]) > 1 {
		s.allocs = b.mallocs()
	}
	if b.balancer != nil {
		b.balancer.Tick(r)
	}
}

func (b *bench) rearranged(layout grid.Layout, _ world.Tick) {
	b.stretch.grow(len(layout.Blocks), len(b.stretch.samples[0]))
	b.balancer.Rearranged(layout)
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
