package balance_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const playerCost = 1500 * time.Nanosecond

// town returns side x side cells with that many players in each.
func town(x, y, side int32, players int) (loads []balance.Load) {
	for i := range side * side {
		loads = append(loads, balance.Load{X: x + i%side, Y: y + i/side, Cost: time.Duration(players) * playerCost, Entities: players})
	}
	return loads
}

func newProblem(side int32, columns, rows, cores int, loads ...[]balance.Load) balance.Problem {
	layout, _ := grid.Even(grid.Rect{MinX: -side / 2, MinY: -side / 2, MaxX: side / 2, MaxY: side / 2}, columns, rows)
	return balance.Problem{
		Layout: layout, Loads: slices.Concat(loads...), NextID: grid.RegionID(len(layout.Blocks)), Cores: cores, Halo: 1.2, MinCells: 2,
	}
}

func extent(layout grid.Layout) grid.Rect {
	all := layout.Blocks[0].Rect
	for _, b := range layout.Blocks {
		all, _ = balance.Union(all, b.Rect)
	}
	return all
}

// apply takes a problem to its next layout, as a Balancer does.
func apply(p *balance.Problem) (steps []layoutlog.Step) {
	p.Layout, steps = balance.Plan(*p)
	for _, step := range steps {
		p.NextID = max(p.NextID, slices.Max(step.Regions)+1)
	}
	return steps
}

func busiestShare(p balance.Problem) float64 {
	costs, total := make([]float64, len(p.Layout.Blocks)), 0.0
	for _, l := range p.Loads {
		costs[p.Layout.IndexOf(grid.Cell{X: l.X, Y: l.Y})] += float64(l.Cost)
		total += float64(l.Cost)
	}
	return slices.Max(costs) / total
}

// randomProblem has a few towns of any size and density.
func randomProblem(random *rand.Rand) balance.Problem {
	side := []int32{8, 40, 1000}[random.IntN(3)]
	p := newProblem(side, 1+random.IntN(4), 1+random.IntN(4), 1<<random.IntN(5))
	for range random.IntN(5) {
		size := 1 + random.Int32N(min(side, 20))
		p.Loads = append(p.Loads, town(random.Int32N(side-size+1)-side/2, random.Int32N(side-size+1)-side/2, size, 1+random.IntN(60))...)
	}
	return p
}

func TestEveryPlanIsAValidLayoutAndAFixedPoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		p := randomProblem(random)
		p.MinCells, p.Halo = rapid.IntRange(1, 2).Draw(t, "least"), rapid.Float64Range(0.1, 3).Draw(t, "halo")
		p.Pinned = rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 15), func(n int) grid.RegionID { return grid.RegionID(n) }), 0, 3).Draw(t, "pins")
		p.Pinned = slices.DeleteFunc(p.Pinned, func(id grid.RegionID) bool { return id >= p.NextID })
		before, blocks := p, slices.Clone(p.Layout.Blocks)
		steps := apply(&p)

		if err := p.Layout.Check(extent(before.Layout)); err != nil || !slices.Equal(blocks, before.Layout.Blocks) {
			t.Fatalf("%v, from %v", err, before.Layout)
		}
		if len(p.Layout.Blocks) < min(len(blocks), 4) || p.Layout.Version != before.Layout.Version+uint64(min(len(steps), 1)) {
			t.Errorf("%v became %v", before.Layout, p.Layout)
		}
		for _, b := range p.Layout.Blocks {
			if min(b.Columns(), b.Rows()) < p.MinCells {
				t.Errorf("%+v is too small", b)
			}
		}
		for _, id := range p.Pinned {
			if !slices.Contains(p.Layout.Blocks, blocks[id]) {
				t.Errorf("the pinned %+v is not in %v", blocks[id], p.Layout)
			}
		}
		fresh := before.NextID
		for _, step := range steps {
			if step.What == "" || step.Why == "" || step.Action == "split" && step.Regions[1] != fresh {
				t.Errorf("with %d the next id, a step is %+v", fresh, step)
			}
			fresh = max(fresh, slices.Max(step.Regions)+1)
		}
		if again, _ := balance.Plan(before); !reflect.DeepEqual(again, p.Layout) {
			t.Error("one problem gave two plans")
		}
		if more := apply(&p); more != nil {
			t.Errorf("the same load then led to %+v", more)
		}
	})
}

// Noise is by region, as it is when measured: noise by cell would average out.
func TestNoiseLeavesASettledLayoutAlone(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := randomProblem(random)
		if apply(&p) == nil {
			continue // it is where it began, which may be just short of a change
		}
		exact := p.Loads
		for round := range 10 {
			noise := make([]float64, len(p.Layout.Blocks))
			for i := range noise {
				noise[i] = 0.8 + 0.4*random.Float64()
			}
			p.Loads = slices.Clone(exact)
			for i, l := range exact {
				p.Loads[i].Cost = time.Duration(float64(l.Cost) * noise[p.Layout.IndexOf(grid.Cell{X: l.X, Y: l.Y})])
			}
			if steps := apply(&p); steps != nil {
				t.Errorf("seed %d, round %d, %d cores: %+v", seed, round, p.Cores, steps[0])
				break
			}
		}
	}
}

func TestACrowdedCornerIsSharedAmongTheCores(t *testing.T) {
	for _, cores := range []int{2, 8} {
		p := newProblem(100, 2, 2, cores, town(-50, -50, 25, 16))
		if apply(&p); busiestShare(p) > 0.8/float64(cores) || len(p.Layout.Blocks) > 8*cores {
			t.Errorf("on %d cores one of %d regions has %.2f of the work", cores, len(p.Layout.Blocks), busiestShare(p))
		}
	}
}

func TestWhatCannotGainIsNotSplit(t *testing.T) {
	ghostly := town(-50, -50, 8, 200)
	for i := range ghostly {
		ghostly[i].Cost /= 100
	}
	for name, p := range map[string]balance.Problem{
		"one core":                   newProblem(100, 2, 2, 1, town(-50, -50, 25, 16)),
		"an idle world":              newProblem(100, 2, 2, 8, town(-50, -50, 5, 1)),
		"one cell":                   newProblem(100, 2, 2, 8, town(-25, -25, 1, 5000)),
		"ghosts that cost more":      newProblem(100, 2, 2, 2, ghostly),
		"an even load on even parts": newProblem(24, 2, 2, 2, town(-12, -12, 24, 16)),
	} {
		if steps := apply(&p); steps != nil {
			t.Errorf("%s: %+v", name, steps)
		}
	}
}

func TestABorderGoesMidwayBetweenTowns(t *testing.T) {
	p := newProblem(1000, 1, 1, 2, town(-400, 0, 1, 500), town(199, 0, 1, 600))
	apply(&p)
	want := []grid.Block{{ID: 0, Rect: grid.Rect{MinX: -100, MinY: -500, MaxX: 500, MaxY: 500}}, {ID: 1, Rect: grid.Rect{MinX: -500, MinY: -500, MaxX: -100, MaxY: 500}}}
	if !slices.Equal(p.Layout.Blocks, want) {
		t.Errorf("got %+v", p.Layout.Blocks)
	}
}

func TestAWanderingCrowdLeavesNoTrailOfRegions(t *testing.T) {
	p, actions := newProblem(60, 2, 2, 4), map[string]bool{}
	for step := range 600 {
		at := float64(step) / 12
		p.Loads = town(int32(22*math.Sin(at))-5, int32(22*math.Sin(1.37*at))-5, 10, 40)
		for _, step := range apply(&p) {
			actions[step.Action] = true
		}
		if len(p.Layout.Blocks) > 24 || busiestShare(p) > 0.4 {
			t.Fatalf("on step %d one of %d regions has %.2f of the work", step, len(p.Layout.Blocks), busiestShare(p))
		}
	}
	p.Loads = nil
	if apply(&p); len(actions) != 3 || len(p.Layout.Blocks) != 4 {
		t.Errorf("after %v, the empty world has %v", actions, p.Layout.Blocks)
	}
}

func BenchmarkPlan(b *testing.B) {
	for name, side := range map[string]int32{"100 cells a side": 100, "1,000,000 cells a side": 1_000_000} {
		p := newProblem(side, 8, 8, 32, town(-50, -50, 50, 16), town(20, 20, 25, 16))
		apply(&p)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				balance.Plan(p)
			}
		})
	}
}
