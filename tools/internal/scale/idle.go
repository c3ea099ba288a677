package scale

import (
	"context"
	"math"
	"time"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Idle is the standard workload in the middle of a world of sleepers, which lie as densely as the players do.
// It is a plain value.
type Idle struct {
	Sleepers int
	// With and Without are the game in that world, with the sleepers and with none.
	With, Without tickio.Program
	// Town is where the players stay.
	Town geom.Box
}

// IdleCosts are what the sleepers add. They are a plain value.
type IdleCosts struct {
	Sleepers int `json:"sleepers"`
	// CoreShare is all the CPU time that they add to a tick, over the period. ViewShare is the part of that
	// which goes into the views of the players who see them.
	CoreShare float64 `json:"sleepers_core_share"`
	ViewShare float64 `json:"sleepers_view_share"`
	// Woken is how many a player or a timer has woken on the last tick.
	Woken int `json:"sleepers_woken_per_tick"`
	// Bytes is the heap that each takes.
	Bytes int `json:"bytes_per_sleeper"`
}

// sleeper has about the state of a simple monster.
type sleeper struct {
	Health int16 `mesh:"all"`
	Home   region.Vec3
	Stirs  region.Timer
}

const (
	// A sleeper's timer wakes it about every stirEvery, and a player from wakeShare of the view distance.
	stirEvery = 10 * time.Minute
	wakeShare = 0.25
	// idleRegions meet in the middle of the town, so that players and sleepers are in halos.
	idleRegions = 4
)

// NewIdle takes the settings of the standard workload for that many players.
func NewIdle(settings world.Settings, players, sleepers int, compile func(world.Settings) (tickio.Program, error)) (idle *Idle, err error) {
	idle = &Idle{Sleepers: sleepers, Town: settings.Grid.Bounds}
	size := idle.Town.Size().Scale(math.Sqrt(max(float64(sleepers)/float64(players), 1)))
	settings.Grid = grid.NewGrid(size.X, size.Y, 0, settings.Grid.CellSize, settings.Grid.CellHeight)
	if settings.Extend = addSleepers(0); err == nil {
		idle.Without, err = compile(settings)
	}
	if settings.Extend = addSleepers(sleepers); err == nil {
		idle.With, err = compile(settings)
	}
	return idle, err
}

func addSleepers(count int) func(game, avatars any) {
	return func(game, _ any) {
		g, _ := game.(*region.Game)
		ground, period := g.World(), g.Ticks(stirEvery)
		sleepers := region.NewKind[sleeper](g, "bench-sleeper", region.KindOptions{})
		sleepers.Each(g.Phase("bench-sleeper"), func(c *region.Ctx, s *sleeper) {
			if !s.Stirs.Started() {
				s.Stirs.Start(c, c.Rand().IntN(period))
			} else if s.Stirs.Fired(c) {
				s.Health++
				s.Stirs.Start(c, period)
			}
			c.Sleep(wakeShare * ground.ViewDistance)
		})
		g.OnStart(func(c *region.Ctx) {
			size := ground.Bounds.Size()
			for range count {
				home := ground.Bounds.Min.Add(region.Vec3{X: size.X * c.Rand().Float64(), Y: size.Y * c.Rand().Float64()})
				sleepers.Spawn(c, region.Body{Pos: home}, sleeper{Home: home})
			}
		})
	}
}

// measureIdle runs the world with its sleepers and without, in turns. All core counts share the two.
func measureIdle(ctx context.Context, options *Options) (result Result, err error) {
	var benches []*bench
	var heap []int
	options.Progress("%d players among %d sleepers: filling the world", options.Players, options.Idle.Sleepers)
	for _, program := range []tickio.Program{options.Idle.Without, options.Idle.With} {
		before := liveBytes()
		b, err := newBench(options, &Uneven{Program: program, Towns: []geom.Box{options.Idle.Town}}, options.Cores[0], idleRegions)
		if err == nil {
			_, err = b.run(options.warmUpTicks() + 2*int(b.rules.FarTicks))
		}
		if err != nil {
			return result, err
		}
		benches, heap = append(benches, b), append(heap, liveBytes()-before)
	}
	options.gatherPages()
	options.Progress("measuring %d ticks on each, in %d rounds", options.Ticks, options.Rounds)
	without, with := benches[0], benches[1]
	var first [][]*stretch
	for _, cores := range options.Cores {
		without.cores, with.cores = cores, cores
		stretches, err := alternate(ctx, benches, options.Rounds, (options.Ticks+options.Rounds-1)/options.Rounds)
		if err != nil {
			return result, err
		}
		if first == nil {
			first = stretches
		}
		run := with.summarise(stretches[1], first[1])
		run.IdleCosts = with.idleCosts(stretches[1], stretches[0])
		run.Bytes = (heap[1] - heap[0]) / options.Idle.Sleepers
		result.Even, result.Runs = append(result.Even, without.summarise(stretches[0], first[0])), append(result.Runs, run)
	}
	return result, nil
}

// idleCosts is given the measured rounds, and those of the world without sleepers.
func (b *bench) idleCosts(stretches, without []*stretch) *IdleCosts {
	var all, views []float64
	for round, s := range stretches {
		played := float64(len(s.samples[0])) * float64(b.rules.Period)
		all = append(all, float64(s.cpu-without[round].cpu)/played)
		views = append(views, (s.viewCPU()-without[round].viewCPU())/played)
	}
	costs := &IdleCosts{CoreShare: round(median(all)), ViewShare: round(median(views))}
	for _, runner := range b.engine.Runners() {
		f := runner.Region().Frame()
		due, _ := f.Woken()
		costs.Sleepers, costs.Woken = costs.Sleepers+f.AsleepCount(), costs.Woken+len(due)
	}
	return costs
}

// viewCPU returns the part of the CPU time that replication has taken, in nanoseconds.
func (s *stretch) viewCPU() float64 {
	var serial, shared time.Duration
	for _, region := range s.samples {
		for _, one := range region {
			serial, shared = serial+one.serial, shared+one.shared
		}
	}
	return float64(s.cpu) * float64(shared) / float64(max(serial+shared, 1))
}
