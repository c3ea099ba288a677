package sim

import (
	"context"
	"fmt"
	"runtime/debug"
)

// Sweep is what the runs of several seeds found. It belongs to the caller of RunSeeds.
type Sweep struct {
	// Result adds up the runs. Its Hash covers them all, and its Entities and Comparison are the last's.
	*Result
	Seeds int `json:"seeds"`
	// Failed is the seed that had a violation, and so ended the sweep, or nil.
	Failed *uint64 `json:"failed_seed"`
}

// RunSeeds runs that many seeds, from the game's own upwards, until one has a violation. progress
// is called after each with how many are done.
func RunSeeds(ctx context.Context, game Game, options Options, seeds int, progress func(done int)) (*Sweep, error) {
	if seeds < 1 {
		return nil, fmt.Errorf("--seeds is %d: use at least 1", seeds)
	} else if err := options.check(&game.Settings); err != nil {
		return nil, err
	}
	sweep := &Sweep{Result: newResult()}
	for ; sweep.Seeds < seeds && sweep.Failed == nil; game.Settings.Seed++ {
		result, err := runNamingPanics(ctx, game, options)
		if err != nil {
			return nil, fmt.Errorf("seed %d: %w", game.Settings.Seed, err)
		}
		if sweep.include(result); result.Violations > 0 {
			sweep.Failed = new(game.Settings.Seed)
		}
		sweep.Seeds++
		progress(sweep.Seeds)
	}
	return sweep, nil
}

// runNamingPanics keeps a bug in the server from ending a sweep without naming its seed.
func runNamingPanics(ctx context.Context, game Game, options Options) (result *Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return Run(ctx, game, options)
}

func (r *Result) include(run *Result) {
	r.extendHash(run.chain)
	r.add(run.Violations, run.Problems...)
	r.Entities, r.Comparison, r.MaxDrift = run.Entities, run.Comparison, max(r.MaxDrift, run.MaxDrift)
	addCounts(r.counts(), run.counts())
	addNamed(r.Notices, run.Notices)
	if c := run.Cluster; c != nil {
		if r.Cluster == nil {
			r.Cluster = newCluster(c.Nodes)
		}
		addCounts(r.Cluster.counts(), c.counts())
		addNamed(r.Cluster.Faults, c.Faults)
		addNamed(r.Cluster.Aimed, c.Aimed)
	}
}

func (r *Result) counts() []*int {
	return []*int{
		&r.Ticks, &r.Handoffs, &r.LayoutChanges, &r.Rebalanced, &r.Teleports, &r.Logins, &r.Logouts, &r.Reconnects, &r.Replies,
		&r.Stalls, &r.LostDatagrams, &r.ViewsChecked, &r.ViewsSkipped, &r.StarvedViews,
	}
}

func (c *Cluster) counts() []*int {
	return []*int{
		&c.Handoffs, &c.Takeovers, &c.Frames, &c.Checkpoints, &c.Joins, &c.Drains,
		&c.Recoveries, &c.RolledBack, &c.Orphaned, &c.FencedWrites, &c.FencedFrames, &c.LostAnswers,
	}
}

func addCounts(sums, counts []*int) {
	for i, count := range counts {
		*sums[i] += *count
	}
}

func addNamed(sums, counts map[string]int) {
	for name, count := range counts {
		sums[name] += count
	}
}
