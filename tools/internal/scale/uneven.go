package scale

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Uneven is a world that is mostly empty, for the automatic layout. It is a plain value.
type Uneven struct {
	// Program is the game, compiled for that world.
	Program tickio.Program
	// Towns share the players equally, and keep them.
	Towns    []geom.Box
	MinCells int
}

// Settling is how the automatic layout fared. It is a plain value.
type Settling struct {
	// SettledSeconds is the game time of the last of the Changes that came before the measurement.
	SettledSeconds float64 `json:"settled_s"`
	Changes        int     `json:"layout_changes"`
	// LaterChanges came during the measurement.
	LaterChanges int `json:"later_layout_changes"`
	// OverEven is the tick time over that of the best even layout of the ordinary world.
	OverEven float64 `json:"tick_over_even"`
}

// settleTime is the game time that the automatic layout gets before it is measured.
const settleTime = 10 * time.Second

// Corner turns the standard workload's world into one of 16 times the area, and returns the corner
// that has the size of the old one.
func Corner(settings *world.Settings) []geom.Box {
	size := settings.Grid.Bounds.Size()
	settings.Grid = grid.NewGrid(4*size.X, 4*size.Y, 0, settings.Grid.CellSize, settings.Grid.CellHeight)
	return []geom.Box{{Min: settings.Grid.Bounds.Min, Max: settings.Grid.Bounds.Min.Add(size)}}
}

// Towns turns the standard workload's world into one of 1,000 x 1,000 cells, and returns three
// towns in it that together have the area of the old one.
func Towns(settings *world.Settings) (towns []geom.Box) {
	size, side := settings.Grid.Bounds.Size().Scale(1/math.Sqrt(3)), 1000*settings.Grid.CellSize
	settings.Grid = grid.NewGrid(side, side, 0, settings.Grid.CellSize, settings.Grid.CellHeight)
	for _, at := range []geom.Vec3{{X: -0.41, Y: -0.37}, {X: -0.17, Y: -0.23}, {X: 0.29, Y: 0.11}} {
		towns = append(towns, geom.Box{Min: at.Scale(side), Max: at.Scale(side).Add(size)})
	}
	return towns
}

// settle returns the uneven world, started on the layout that a server starts on, after settleTime.
// Its balancer runs until ctx ends.
func settle(ctx context.Context, options *Options, cores int, balancers *sync.WaitGroup) (*bench, error) {
	options.Progress("%s of game time on the automatic layout", settleTime)
	b, err := newBench(options, options.Uneven, cores, max(2*cores, 4))
	if err != nil {
		return nil, err
	}
	b.balancer = balance.New(b.engine, balance.Options{Automatic: true, Cores: cores, MinCells: options.Uneven.MinCells})
	balancers.Go(func() { b.balancer.Run(ctx) })
	for end := world.Tick(b.rules.Ticks(settleTime)); err == nil && b.engine.Tick() < end; {
		_, err = b.run(min(options.warmUpTicks(), int(end-b.engine.Tick())))
		err = cmp.Or(err, ctx.Err())
	}
	options.gatherPages()
	return b, err
}

// settling sums up the changes of layout, given the measured rounds and those of the even layout.
func (b *bench) settling(stretches, even []*stretch) *Settling {
	s := &Settling{OverEven: round(1 / speedup(stretches, even))}
	for _, change := range b.balancer.Changes() {
		at := time.Duration(change.Tick-1) * b.rules.Period
		if change.Tick < stretches[0].first {
			s.Changes, s.SettledSeconds = s.Changes+1, round(at.Seconds())
		} else {
			s.LaterChanges++
		}
		for _, step := range change.Steps {
			b.options.Progress("  %s at %.1f s: %s: %s", coreCount(b.cores), at.Seconds(), step.What, step.Why)
		}
	}
	return s
}
