package scale

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Projection is an estimate, not a measurement: the tick on a number of cores, from the time that
// each region of a layout for that many takes on one. One other core is busy meanwhile, so it leaves out
// what further cores would add to the contention for memory.
type Projection struct {
	Cores   int     `json:"cores"`
	Layout  string  `json:"layout"`
	TickMs  float64 `json:"projected_tick_ms"`
	Speedup float64 `json:"projected_speedup"`
	// MeasuredMs is the same layout run for real, if the core count was also measured.
	MeasuredMs float64 `json:"measured_tick_ms,omitempty"`
}

// project estimates the asked core counts, and as a check those above 1 that were measured.
func project(ctx context.Context, options *Options, measured []*bench) ([]Projection, error) {
	counts := slices.Concat(options.Project, slices.DeleteFunc(slices.Clone(options.Cores), func(n int) bool { return n == 1 }))
	slices.Sort(counts)
	var projections []Projection
	for _, cores := range slices.Compact(counts) {
		options.Progress("projecting %s", coreCount(cores))
		regions, others := cores, measured[:1]
		if i := slices.Index(options.Cores, cores); i >= 0 {
			regions, others = len(measured[i].engine.Runners()), []*bench{measured[0], measured[i]}
		}
		serial, err := prepare(ctx, options, 1, regions)
		if err != nil {
			return nil, err
		}
		p, err := projectOne(ctx, options, cores, serial[0], others)
		if err != nil {
			return nil, err
		}
		projections = append(projections, p)
	}
	return projections, nil
}

// projectOne times the regions of serial in turns with others: the base, and perhaps the check. A machine's speed drifts,
// so each figure is a ratio to the base within one round.
func projectOne(ctx context.Context, options *Options, cores int, serial *bench, others []*bench) (Projection, error) {
	busy := []*bench{serial}
	if cores > 1 && runtime.NumCPU() > 1 {
		busy = append(busy, others[0])
	}
	var base, projected, measured []float64
	for range options.Rounds {
		regions := stepTogether(busy, options.trialTicks())
		stretches, err := alternate(ctx, others, 1, options.trialTicks())
		if err != nil {
			return Projection{}, err
		} else if err := serial.failure.Load(); err != nil {
			return Projection{}, *err
		}
		baseMs := stretches[0][0].meanMs()
		base, projected = append(base, baseMs), append(projected, regions.scheduledMs(cores)/baseMs)
		measured = append(measured, stretches[len(others)-1][0].meanMs()/baseMs)
	}
	p := Projection{Cores: cores, Layout: serial.shape, TickMs: round(median(projected) * median(base)), Speedup: round(1 / median(projected))}
	if len(others) > 1 {
		p.MeasuredMs = round(median(measured) * median(base))
	}
	return p, nil
}

// stepTogether runs each world on a core of its own, and returns the first one's stretch. Its regions so
// share caches and memory with another core, as they would in a parallel run.
func stepTogether(benches []*bench, ticks int) *stretch {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(len(benches)))
	var running sync.WaitGroup
	for _, b := range benches {
		b.stretch = &stretch{first: b.engine.Tick() + 1}
		b.stretch.grow(len(b.engine.Runners()), ticks)
		running.Go(func() {
			for range ticks {
				b.engine.Step()
			}
		})
	}
	running.Wait()
	return benches[0].stretch
}

// scheduledMs returns the mean tick if each region's own work went to the core with the least so
// far, longest first, and replication were then spread evenly.
func (s *stretch) scheduledMs(cores int) float64 {
	var total time.Duration
	for i := range s.samples[0] {
		var serial []time.Duration
		var shared time.Duration
		for _, region := range s.samples {
			serial, shared = append(serial, region[i].serial), shared+region[i].shared
		}
		slices.Sort(serial)
		loads := make([]time.Duration, cores)
		for _, work := range slices.Backward(serial) {
			loads[slices.Index(loads, slices.Min(loads))] += work
		}
		total += slices.Max(loads) + shared/time.Duration(cores)
	}
	return ms(total) / float64(len(s.samples[0]))
}
