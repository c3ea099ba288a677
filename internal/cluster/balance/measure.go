package balance

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// A region's cost is the median of its last ticks: of meteredTicks, or of at least leastTicks
	// if the layout is younger than that.
	meteredTicks, leastTicks = 32, 12
	// Where any other entity weighs 1, an avatar weighs avatarWeight, and 1 more for every
	// visiblePerWeight entities that it sees.
	avatarWeight, visiblePerWeight = 2, 12
)

// meter is a ring of one region's last ticks. Only that region's goroutine uses it.
type meter struct {
	work  [meteredTicks]time.Duration
	ticks int
}

// median reorders the ring, so it is for a copy.
func (m *meter) median() time.Duration {
	ticks := m.work[:min(m.ticks, meteredTicks)]
	slices.Sort(ticks)
	return ticks[len(ticks)/2]
}

// reading is one region at the end of a tick. Its ghosts and cells leave out sleepers, which cost nothing.
// It shares no memory with the region.
type reading struct {
	meter  meter
	block  grid.Block
	ghosts int
	asleep int
	cells  []cell
}

type cell struct {
	grid.Cell
	// all includes ghosts, and owned includes avatars.
	all, owned, avatars int32
}

// measurement is the loads of some regions, and the fewest ticks that any is taken over.
type measurement struct {
	Loads   []Load
	Regions []regionLoad
	Ticks   int
}

// measure returns the loads of the whole world.
func (b *Balancer) measure(ctx context.Context) (measurement, error) {
	answers, err := b.loads.Take(ctx, false)
	all := measurement{Ticks: math.MaxInt}
	for _, a := range answers {
		all = measurement{append(all.Loads, a.Value.Loads...), append(all.Regions, a.Value.Regions...), min(all.Ticks, a.Value.Ticks)}
	}
	return all, err
}

func (b *Balancer) sum(_ context.Context, _ rpc.None, readings []reading) (measurement, error) {
	m := measurement{Ticks: readings[0].meter.ticks}
	for i := range readings {
		r := &readings[i]
		m.Loads, m.Regions = r.appendLoads(m.Loads, b.engine.Rules()), append(m.Regions, regionLoad{r.block, r.meter.median(), r.asleep})
	}
	return m, nil
}

func (b *Balancer) read(_ rpc.None, s *engine.Runner) reading {
	f, m := s.Region().Frame(), b.meters[s.Block().ID]
	r := reading{meter: *m, block: s.Block(), ghosts: len(f.Awake()) - (f.OwnedCount() - f.AsleepCount())}
	r.asleep, r.cells = f.AsleepCount(), make([]cell, 0, len(f.Cells))
	avatar := f.Rules().Avatar.Index
	for _, occupied := range f.Cells {
		c := cell{Cell: occupied.Key.Cell(), all: occupied.End - occupied.Start}
		for _, spot := range f.Index[occupied.Start:occupied.End] {
			if f.Owns(spot.Handle) {
				if c.owned++; spot.Kind == avatar {
					c.avatars++
				}
			}
		}
		if c.owned > 0 {
			r.cells = append(r.cells, c)
		}
	}
	return r
}

// appendLoads shares out the region's work among its cells, less what the policy will add back.
func (r *reading) appendLoads(loads []Load, rules *world.Rules) []Load {
	work := float64(r.meter.median())
	work = max(work-regionCost-ghostCost*float64(r.ghosts), work/4)

	radius := rules.Avatar.ViewDistance / rules.Grid.CellSize
	cellsInView := math.Pi * radius * radius
	weigh := func(c cell) float64 {
		visible := min(float64(c.all)*cellsInView, float64(rules.MaxVisible))
		return float64(c.owned-c.avatars) + float64(c.avatars)*(avatarWeight+visible/visiblePerWeight)
	}
	var total float64
	for _, c := range r.cells {
		total += weigh(c)
	}
	for _, c := range r.cells {
		loads = append(loads, Load{X: c.X, Y: c.Y, Cost: time.Duration(work * weigh(c) / total), Entities: int(c.owned)})
	}
	return loads
}
