// Package scale measures how the tick scales with cores. It runs the real regions, mailboxes,
// interest, snapshot encoding and acknowledgements, without sockets and as fast as they go.
package scale

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/hugepage"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// Options configure the benchmark.
type Options struct {
	// Program is the game, compiled for the standard workload of Players.
	Program  tickio.Program
	NewBrain func() bot.Brain
	Players  int
	Pattern  bot.Pattern
	// Uneven, if set, is measured on the automatic layout, in turns with the ordinary world.
	Uneven *Uneven
	// Instanced, if set, is the game with AddInstances. Its instances are measured in turns with the ordinary world.
	Instanced tickio.Program
	// Idle, if set, is measured in place of the ordinary world.
	Idle *Idle
	// Cores are the core counts to measure, and Project those to estimate.
	Cores, Project []int
	// Ticks are measured at each core count, in that many Rounds.
	Ticks, Rounds int
	// HugePages is the server's setting.
	HugePages bool
	Progress  func(format string, args ...any)
}

// Result is the outcome of the benchmark.
type Result struct {
	Runs []Run `json:"runs"`
	// Even has the runs of the ordinary world, if Runs are those of an uneven one, of a crowd, of instances or of sleepers.
	Even        []Run        `json:"even_runs,omitempty"`
	Projections []Projection `json:"projections,omitempty"`
}

// Run is the measurement at one core count. TickMs, CPUMicros and Speedup are medians over rounds.
type Run struct {
	Cores   int    `json:"cores"`
	Players int    `json:"players"`
	Regions int    `json:"regions"`
	Layout  string `json:"layout"`

	TickMs    float64 `json:"tick_ms"`
	TickMsP99 float64 `json:"tick_ms_p99"`
	CPUMicros float64 `json:"cpu_us_per_player_tick"`
	// Speedup is over the first core count.
	Speedup float64 `json:"speedup"`

	VisibleMean   float64 `json:"visible_mean"`
	AllocsPerTick float64 `json:"allocs_per_tick"`
	PayloadBytes  float64 `json:"payload_bytes_per_player_s"`
	// LongestWaitMs is the longest that any change to a visible entity was put off.
	LongestWaitMs float64 `json:"longest_wait_ms"`
	// OverOpen is the CPU time of a player in a crowd or an instance over that of one in the open world.
	OverOpen float64 `json:"cpu_over_open_world,omitempty"`

	*Settling
	*InstanceCosts
	*IdleCosts
}

// trialRounds is how many stretches a layout's trial has.
const trialRounds = 3

// warmUpTicks fill the views and bring every buffer to its size. A huge world gets fewer of them,
// and of trialTicks, since each takes long.
func (o *Options) warmUpTicks() int { return min(max(3_000_000/o.Players, 30), 60) }

// gatherPages does once what a server does every few seconds.
func (o *Options) gatherPages() {
	if o.HugePages {
		hugepage.Gather()
	}
}

// trialTicks is the length of a trial's stretch.
func (o *Options) trialTicks() int { return min(max(300_000/o.Players, 3), 10) }

// Measure runs the benchmark.
func Measure(ctx context.Context, options Options) (Result, error) {
	if options.Idle != nil {
		return measureIdle(ctx, &options)
	}
	var benches []*bench
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer func() {
		for _, b := range benches {
			b.close()
		}
	}()
	ordinary, crowd := options, options.Pattern == bot.Crowd
	if crowd {
		ordinary.Pattern = bot.Roam
	}
	for _, cores := range options.Cores {
		best, err := bestLayout(ctx, &ordinary, cores)
		if err != nil {
			return Result{}, err
		}
		benches = append(benches, best)
	}
	even := benches
	other := settle
	if options.Instanced != nil {
		other = newInstances
	} else if crowd {
		other = func(ctx context.Context, options *Options, cores int, _ *sync.WaitGroup) (*bench, error) {
			return bestLayout(ctx, options, cores)
		}
	}
	for i := 0; (options.Uneven != nil || options.Instanced != nil || crowd) && i < len(even); i++ {
		b, err := other(ctx, &options, even[i].cores, &running)
		if err != nil {
			return Result{}, err
		}
		benches = append(benches, b)
	}
	options.Progress("measuring %d ticks on each, in %d rounds", options.Ticks, options.Rounds)
	stretches, err := alternate(ctx, benches, options.Rounds, (options.Ticks+options.Rounds-1)/options.Rounds)
	if err != nil {
		return Result{}, err
	}
	var result Result
	for i, b := range even {
		result.Runs = append(result.Runs, b.summarise(stretches[i], stretches[0]))
	}
	if len(benches) > len(even) {
		result.Even, result.Runs = result.Runs, nil
	}
	for i, b := range benches[len(even):] {
		own := stretches[len(even)+i]
		run := b.summarise(own, stretches[len(even)])
		switch {
		case b.instances != nil:
			run.InstanceCosts, run.OverOpen = &b.instances.costs, cpuRatio(own, stretches[i])
		case crowd:
			run.OverOpen = cpuRatio(own, stretches[i])
		default:
			run.Layout, run.Settling = "automatic", b.settling(own, stretches[i])
		}
		result.Runs = append(result.Runs, run)
	}
	if crowd {
		even = benches[len(even):] // which is what to project
	}
	if len(options.Project) > 0 {
		result.Projections, err = project(ctx, &options, even)
	}
	return result, err
}

// prepare returns a warmed-up world for each distinct layout of about those many regions.
func prepare(ctx context.Context, options *Options, cores int, regionCounts ...int) (benches []*bench, err error) {
	for _, regions := range regionCounts {
		b, err := newBench(options, nil, cores, regions)
		if err == nil && slices.ContainsFunc(benches, func(o *bench) bool { return o.shape == b.shape }) {
			continue
		}
		if err == nil {
			benches = append(benches, b)
			_, err = b.run(options.warmUpTicks())
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	options.gatherPages()
	return benches, nil
}

// bestLayout tries a few layouts. More regions balance better and fit a cache better, but have
// more ghosts.
func bestLayout(ctx context.Context, options *Options, cores int) (*bench, error) {
	options.Progress("%d players on %s: trying layouts", options.Players, coreCount(cores))
	benches, err := prepare(ctx, options, cores, cores, 2*cores, max(4*cores, options.Players/2500/cores*cores))
	if err != nil {
		return nil, err
	}
	stretches, err := alternate(ctx, benches, trialRounds, options.trialTicks())
	if err != nil {
		return nil, err
	}
	best, least := benches[0], math.Inf(1)
	for i, b := range benches {
		ms := medianOf(stretches[i], (*stretch).meanMs)
		if options.Progress("  %s: %.2f ms a tick", b.shape, ms); ms < least {
			best, least = b, ms
		}
	}
	return best, nil
}

func coreCount(n int) string {
	if n == 1 {
		return "1 core"
	}
	return fmt.Sprint(n, " cores")
}

// alternate runs the worlds in turns, so that a noisy machine slows them all alike.
func alternate(ctx context.Context, benches []*bench, rounds, ticks int) ([][]*stretch, error) {
	runtime.GC() // of what building the worlds left behind
	stretches := make([][]*stretch, len(benches))
	for range rounds {
		for i, b := range benches {
			s, err := b.run(ticks)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			stretches[i] = append(stretches[i], s)
		}
	}
	return stretches, nil
}

func (b *bench) summarise(stretches, base []*stretch) Run {
	var times []time.Duration
	var total sample
	var allocs uint64
	for _, s := range stretches {
		times = append(times, s.tickTimes()...)
		allocs += s.allocs
		for _, one := range slices.Concat(s.samples...) {
			total.add(one)
		}
	}
	slices.Sort(times)
	players, ticks := float64(b.options.Players), float64(len(times))
	return Run{
		Cores: b.cores, Players: b.options.Players, Regions: b.regions(), Layout: b.shape,
		TickMs:    round(medianOf(stretches, (*stretch).meanMs)),
		TickMsP99: round(ms(times[(len(times)*99-1)/100])),
		CPUMicros: round(medianOf(stretches, func(s *stretch) float64 { return ms(s.cpu) * 1000 / players / float64(len(s.samples[0])) })),
		Speedup:   round(speedup(stretches, base)),

		VisibleMean:   round(float64(total.visible) / float64(max(total.snapshots, 1))),
		AllocsPerTick: round(float64(allocs) / max(ticks-float64(len(stretches)), float64(len(stretches)))),
		PayloadBytes:  round(float64(total.bytes) / players / ticks / b.rules.Period.Seconds()),
		LongestWaitMs: ms(time.Duration(total.wait) * b.rules.Period),
	}
}

// speedup returns how much faster than base some stretches were: the median over their rounds.
func speedup(stretches, base []*stretch) float64 {
	var speedups []float64
	for round, s := range stretches {
		speedups = append(speedups, base[round].meanMs()/s.meanMs())
	}
	return median(speedups)
}

// cpuRatio returns the CPU time of some stretches over that of base: the median over their rounds.
func cpuRatio(stretches, base []*stretch) float64 {
	var ratios []float64
	for round, s := range stretches {
		ratios = append(ratios, float64(s.cpu)/float64(max(base[round].cpu, 1)))
	}
	return round(median(ratios))
}

func (s *stretch) meanMs() float64 {
	var sum time.Duration
	for _, t := range s.tickTimes() {
		sum += t
	}
	return ms(sum) / float64(len(s.samples[0]))
}

func medianOf(stretches []*stretch, of func(*stretch) float64) float64 {
	values := make([]float64, len(stretches))
	for i, s := range stretches {
		values[i] = of(s)
	}
	return median(values)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func round(v float64) float64 { return math.Round(v*1000) / 1000 }
