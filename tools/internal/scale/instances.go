package scale

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/steering"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// partySize is how many players an instance has.
const partySize = 5

// instancedSpace is added to the game.
const instancedSpace = "bench-instance"

// AddInstances gives the game an instanced space, which is so small that a party sees all of its members.
func AddInstances(settings *world.Settings) {
	size := 0.7 * settings.ViewDistance
	settings.Extend = func(game, _ any) {
		g, _ := game.(*region.Game)
		g.Space(instancedSpace, region.SpaceOptions{Size: size, Instanced: true})
	}
}

// InstanceCosts compare instances with the open world. They are a plain value.
type InstanceCosts struct {
	Instances int `json:"instances"`
	// EmptyBytes is the heap and stack of a running instance without players. StartMicros runs from asking for an
	// instance to the end of its first tick, and is the median.
	EmptyBytes  int     `json:"empty_instance_bytes"`
	StartMicros float64 `json:"instance_start_us"`
}

// instances are many one-region worlds. As on a server each has a goroutine, which sleeps between its ticks.
// All take a tick before any takes the next, so that none has a cache to itself.
type instances struct {
	all   []*instance
	tick  sync.WaitGroup
	costs InstanceCosts
}

type instance struct {
	engine *engine.Engine
	due    chan struct{}
	// total is the sum of the current stretch.
	total sample
}

func newInstance(program tickio.Program, key int, options engine.Options) (*engine.Engine, error) {
	in, err := program.In(world.SpaceID{Name: instancedSpace, Instance: strconv.Itoa(key)}, 1)
	if err == nil {
		options.Layout, err = grid.Even(in.Rules().Grid.Cells, 1, 1)
	}
	if err != nil {
		return nil, err
	}
	return engine.New(in, options), nil
}

// newInstances returns a warmed-up bench, whose goroutines run until it is closed.
func newInstances(ctx context.Context, options *Options, cores int, running *sync.WaitGroup) (*bench, error) {
	count := (options.Players + partySize - 1) / partySize
	options.Progress("%d instances on %s", count, coreCount(cores))
	set := &instances{costs: InstanceCosts{Instances: count}}
	b := &bench{options: options, rules: options.Instanced.Rules(), cores: cores, shape: "instances", epoch: time.Now(), instances: set}
	if err := set.measureEmpty(ctx, options.Instanced); err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(b.rules.Seed, 0))
	for key := range count {
		in := &instance{due: make(chan struct{}, 1)}
		var err error
		if in.engine, err = newInstance(options.Instanced, key, b.engineOptions(func(r *engine.Report) { in.total.add(sampleOf(r)) })); err != nil {
			return nil, err
		}
		rules := in.engine.Rules()
		ground := &steering.Map{Bounds: rules.Grid.Bounds, CellSize: rules.Grid.CellSize, ViewDistance: rules.Avatar.ViewDistance, Period: rules.Period}
		for i := key * partySize; i < min((key+1)*partySize, options.Players); i++ {
			if err := b.join(in.engine, i, ground, true, random); err != nil {
				return nil, err
			}
		}
		set.all = append(set.all, in)
	}
	for _, in := range set.all {
		running.Go(func() {
			for range in.due {
				in.engine.Step()
				set.tick.Done()
			}
		})
	}
	if _, err := b.run(options.warmUpTicks()); err != nil {
		b.close()
		return nil, err
	}
	options.gatherPages()
	return b, nil
}

// close ends the goroutines of a bench's instances, if it has any.
func (b *bench) close() {
	for i := 0; b.instances != nil && i < len(b.instances.all); i++ {
		close(b.instances.all[i].due)
	}
}

// run puts the totals of all instances into the stretch's first sample.
func (set *instances) run(b *bench, s *stretch) {
	for i := range s.samples[0] {
		set.tick.Add(len(set.all))
		for _, in := range set.all {
			in.due <- struct{}{}
		}
		set.tick.Wait()
		if s.samples[0][i].ended = time.Since(b.epoch); i == 0 && len(s.samples[0]) > 1 {
			s.allocs = b.mallocs()
		}
	}
	for _, in := range set.all {
		s.samples[0][0].add(in.total)
		in.total = sample{}
	}
}

// emptyInstances is how many are measured together, which evens out the steps in which memory is counted.
const emptyInstances = 100

// measureEmpty starts instances as a server does, with a clock each.
func (set *instances) measureEmpty(ctx context.Context, program tickio.Program) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	before, starts := liveBytes(), make([]time.Duration, emptyInstances)
	for key := range starts {
		asked, ticked := time.Now(), make(chan struct{})
		m, err := newInstance(program, key, engine.Options{Hooks: engine.Hooks{Tick: func(r *engine.Report) {
			if r.Tick == 1 {
				starts[key] = time.Since(asked)
				close(ticked)
			}
		}}})
		if err != nil {
			return err
		}
		running.Go(func() { m.Run(ctx, engine.NewClock(m)) })
		<-ticked
	}
	set.costs.EmptyBytes = (liveBytes() - before) / emptyInstances
	slices.Sort(starts)
	set.costs.StartMicros = round(1000 * ms(starts[len(starts)/2]))
	return ctx.Err()
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first may only have finished a cycle that was under way
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}
