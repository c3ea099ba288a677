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
	// A bench has either an engine or instances.
	engine    *engine.Engine
	instances *instances
	epoch     time.Time
	failure   atomic.Pointer[error]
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

func sampleOf(r *engine.Report) sample {
	return sample{
		serial: r.Simulate + r.Publish, shared: r.Replicate,
		snapshots: r.Views.Snapshots, visible: r.Views.Visible, bytes: r.Views.Bytes, wait: r.Views.LongestWait,
	}
}

// add takes in what another sample has sent to clients.
func (s *sample) add(other sample) {
	s.snapshots, s.visible, s.bytes, s.wait = s.snapshots+other.snapshots, s.visible+other.visible, s.bytes+other.bytes, max(s.wait, other.wait)
}

func (b *bench) regions() int {
	if b.engine == nil {
		return len(b.instances.all)
	}
	return len(b.engine.Runners())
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
	engineOptions := b.engineOptions(b.record)
	engineOptions.Layout, engineOptions.Rearranged = layout, b.rearranged
	b.engine = engine.New(program, engineOptions)
	var grounds []steering.Map
	for _, town := range towns {
		grounds = append(grounds, steering.Map{Bounds: town, CellSize: rules.Grid.CellSize, ViewDistance: rules.Avatar.ViewDistance, Period: rules.Period})
	}
	random := rand.New(rand.NewPCG(rules.Seed, 0))
	for i := 0; err == nil && i < options.Players; i++ {
		err = b.join(b.engine, i, &grounds[i%len(grounds)], uneven != nil, random)
	}
	return b, err
}

func (b *bench) engineOptions(record func(*engine.Report)) engine.Options {
	return engine.Options{
		CommandQueue: b.options.Players, Now: func() int64 { return int64(time.Since(b.epoch)) },
		Hooks: engine.Hooks{
			Tick:  record,
			Fault: func(f tickio.Fault) { b.check(fmt.Errorf("tick %d: %s %s: %s", f.Tick, f.Kind, f.Entity, f.Cause)) },
		},
	}
}

// join logs the nth player in. A fenced one starts on their ground, and stays there.
func (b *bench) join(m *engine.Engine, n int, ground *steering.Map, fenced bool, random *rand.Rand) error {
	name := fmt.Sprint("player", n)
	row := b.rules.NewAvatar(name)
	if b.options.Pattern == bot.Crowd {
		out := geom.Heading(2 * math.Pi * random.Float64()).Scale(0.9 * ground.ViewDistance * math.Sqrt(random.Float64()))
		row.Head().Pos = ground.CrowdSpot(0).Add(out)
	}
	p := newPlayer(b, row.Head().ID, ground)
	if fenced {
		size := ground.Bounds.Size()
		p.fence, row.Head().Pos = &ground.Bounds, ground.Bounds.Min.Add(geom.Vec3{X: size.X * random.Float64(), Y: size.Y * random.Float64()})
	}
	session := session.NewSession(m.Rules(), row.Head().ID, nil)
	p.line = session.Connect(p)
	return m.Join(tickio.Join{Row: row, Name: name, New: true}, session)
}

func (b *bench) check(err error) {
	if err != nil {
		b.failure.CompareAndSwap(nil, new(err))
	}
}

// run takes the world through that many more ticks.
func (b *bench) run(ticks int) (*stretch, error) {
	s := &stretch{}
	if s.grow(1, ticks); b.engine != nil {
		s.first = b.engine.Tick() + 1
		s.grow(len(b.engine.Runners()), ticks)
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(b.cores))
	s.allocs = b.mallocs()
	b.stretch, s.started, s.cpu = s, time.Since(b.epoch), procstat.CPU()
	if b.engine != nil {
		b.engine.RunTicks(ticks)
	} else {
		b.instances.run(b, s)
	}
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
	one := sampleOf(r)
	one.ended = time.Since(b.epoch)
	b.stretch.samples[r.Index][r.Tick-b.stretch.first] = one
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
