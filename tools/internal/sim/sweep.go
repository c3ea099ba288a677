package sim

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/worldmesh/worldmesh/internal/base/ident"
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
	for chain := uint64(0); sweep.Seeds < seeds && sweep.Failed == nil; game.Settings.Seed++ {
		hash, err := sweep.runNamingPanics(ctx, game, options)
		if err != nil {
			return nil, fmt.Errorf("seed %d: %w", game.Settings.Seed, err)
		}
		chain = ident.Mix(chain, hash, 0, 0)
		if sweep.Hash = hashText(chain); sweep.Violations > 0 {
			sweep.Failed = new(game.Settings.Seed)
		}
		sweep.Seeds++
		progress(sweep.Seeds)
	}
	return sweep, nil
}

// runNamingPanics keeps a bug in the server from ending a sweep without naming its seed.
func (s *Sweep) runNamingPanics(ctx context.Context, game Game, options Options) (hash uint64, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return s.run(ctx, game, options)
}
