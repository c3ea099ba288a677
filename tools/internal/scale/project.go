package scale

import (
	"context"
	"slices"
	"time"
)

// Projection is an estimate, not a measurement: the tick on a number of cores, from the time that
// each region of a layout for that many takes on one. It leaves out contention for memory.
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
		stretches, err := alternate(ctx, append(serial, others...), options.Rounds, options.trialTicks())
		if err != nil {
			return nil, err
		}
		tickMs := medianOf(stretches[0], func(s *stretch) float64 { return s.scheduledMs(cores) })
		p := Projection{
			Cores: cores, Layout: serial[0].shape,
			TickMs: round(tickMs), Speedup: round(medianOf(stretches[1], (*stretch).meanMs) / tickMs),
		}
		if len(others) > 1 {
			p.MeasuredMs = round(medianOf(stretches[2], (*stretch).meanMs))
		}
		projections = append(projections, p)
	}
	return projections, nil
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
