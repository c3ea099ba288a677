package balance_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// cluster returns nodes with the ids from 1 on and those cores.
func cluster(cores ...int) (nodes []balance.Node) {
	for i, c := range cores {
		nodes = append(nodes, balance.Node{ID: grid.NodeID(i + 1), Cores: c, Name: fmt.Sprint("n", i+1)})
	}
	return nodes
}

func alike(count, cores int) []balance.Node { return cluster(slices.Repeat([]int{cores}, count)...) }

// place takes a problem to its next placement, as a Balancer does.
func place(p *balance.Problem, nodes []balance.Node, split bool) (steps []layoutlog.Step) {
	p.Cores = 0
	for _, n := range nodes {
		p.Cores += n.Cores
	}
	p.Layout, steps = balance.Place(*p, nodes, split)
	for _, step := range steps {
		for _, id := range step.Regions {
			p.NextID = max(p.NextID, id+1)
		}
	}
	return steps
}

// rest alternates Place and Plan until neither has anything to do.
func rest(t rapid.TB, p *balance.Problem, nodes []balance.Node, split bool) {
	for range 12 {
		steps := place(p, nodes, split)
		if placed := p.Layout; split {
			steps = append(steps, apply(p)...)
			if moved(placed, p.Layout) > 0 || !slices.Equal(placed.Nodes, p.Layout.Nodes) {
				t.Fatalf("Plan changed the nodes' areas from %v to %v", placed, p.Layout)
			}
		}
		if steps == nil {
			return
		}
	}
	t.Fatal("the layout does not come to rest")
}

// moved returns the share of the world that is on another node.
func moved(before, after grid.Layout) float64 {
	cells := 0
	for _, a := range before.Blocks {
		for _, b := range after.Blocks {
			if a.Node != b.Node {
				cells += a.Intersect(b.Rect).Area()
			}
		}
	}
	return float64(cells) / float64(extent(before).Area())
}

// areas counts the connected areas of each node.
func areas(layout grid.Layout) map[grid.NodeID]int {
	counts, seen := map[grid.NodeID]int{}, map[grid.RegionID]bool{}
	var visit func(a grid.Block)
	visit = func(a grid.Block) {
		seen[a.ID] = true
		wider, taller := a.Rect, a.Rect
		wider.MinX, wider.MaxX, taller.MinY, taller.MaxY = a.MinX-1, a.MaxX+1, a.MinY-1, a.MaxY+1
		for _, b := range layout.Blocks {
			if b.Node == a.Node && wider.Intersect(b.Rect).Area()+taller.Intersect(b.Rect).Area() > 0 && !seen[b.ID] {
				visit(b)
			}
		}
	}
	for _, b := range layout.Blocks {
		if !seen[b.ID] {
			counts[b.Node]++
			visit(b)
		}
	}
	return counts
}

// fairness returns what each node has of the work, or of an empty world's area, over what is its due.
func fairness(p balance.Problem, nodes []balance.Node) (ratios []float64) {
	work, total, cores := map[grid.NodeID]float64{}, 0.0, 0.0
	for _, l := range p.Loads {
		work[p.Layout.Blocks[p.Layout.IndexOf(grid.Cell{X: l.X, Y: l.Y})].Node] += float64(l.Cost)
	}
	for _, b := range p.Layout.Blocks {
		if p.Loads == nil {
			work[b.Node] += float64(b.Area())
		}
	}
	for _, n := range nodes {
		total, cores = total+work[n.ID], cores+float64(n.Cores)
	}
	for _, n := range nodes {
		ratios = append(ratios, work[n.ID]/total*cores/float64(n.Cores))
	}
	return ratios
}

func expectFair(t *testing.T, p balance.Problem, nodes []balance.Node, least, most float64) {
	t.Helper()
	ratios := fairness(p, nodes)
	if slices.Min(ratios) < least || slices.Max(ratios) > most {
		t.Errorf("in %d regions, the nodes have %.2f of their due", len(p.Layout.Blocks), ratios)
	}
}

func TestSpreadGivesEveryNodeOneArea(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newProblem(60, rapid.IntRange(1, 12).Draw(t, "columns"), rapid.IntRange(1, 12).Draw(t, "rows"), 1)
		nodes, blocks := cluster(rapid.SliceOfN(rapid.IntRange(0, 16), 1, 20).Draw(t, "cores")...), slices.Clone(p.Layout.Blocks)
		layout := balance.Spread(p.Layout, nodes)
		if err := layout.Check(extent(p.Layout)); err != nil || layout.Version != p.Layout.Version || !slices.Equal(blocks, p.Layout.Blocks) {
			t.Fatalf("%v: %v", layout, err)
		}
		counts := areas(layout)
		for i, n := range nodes {
			if counts[n.ID] > 1 || layout.Nodes[i] != n.ID || len(counts) != min(len(nodes), len(blocks)) {
				t.Fatalf("the nodes have %v areas in %v", counts, layout)
			}
		}
	})
}

func TestSpreadFollowsTheCores(t *testing.T) {
	for _, nodes := range [][]balance.Node{alike(3, 2), cluster(2, 8, 4, 2), alike(64, 4), alike(100, 4)} {
		p := newProblem(96, 32, 32, 1)
		p.Layout = balance.Spread(p.Layout, nodes)
		expectFair(t, p, nodes, 0.85, 1.15)
		if steps := place(&p, nodes, false); steps != nil {
			t.Errorf("%d nodes then led to %+v", len(nodes), steps)
		}
	}
}

func TestNodesComeAndGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		p, split := randomProblem(random), rapid.Bool().Draw(t, "split")
		for id := range p.NextID {
			if random.IntN(8) == 0 {
				p.Pinned = append(p.Pinned, id)
			}
		}
		all := cluster(rapid.SliceOfN(rapid.IntRange(1, 8), 8, 8).Draw(t, "cores")...)
		for range 4 {
			nodes := rapid.SliceOfNDistinct(rapid.SampledFrom(all), 1, 6, func(n balance.Node) grid.NodeID { return n.ID }).Draw(t, "nodes")
			before, blocks := p, slices.Clone(p.Layout.Blocks)
			steps := place(&p, nodes, split)
			if again, _ := balance.Place(before, nodes, split); !reflect.DeepEqual(again, p.Layout) || !slices.Equal(blocks, before.Layout.Blocks) {
				t.Fatal("one problem gave two placements, or was changed")
			}
			checkPlacement(t, before, p.Layout, nodes, split)
			checkSteps(t, before, p.Layout, steps)
			rest(t, &p, nodes, split)
			if random.IntN(2) == 0 {
				side := extent(p.Layout)
				p.Loads = town(side.MinX+random.Int32N(int32(side.Columns())-5), side.MinY+random.Int32N(int32(side.Rows())-5), 6, random.IntN(200))
			}
		}
	})
}

func checkPlacement(t *rapid.T, before balance.Problem, after grid.Layout, nodes []balance.Node, split bool) {
	if err := after.Check(extent(before.Layout)); err != nil {
		t.Fatal(err)
	}
	counts := areas(after)
	for i, n := range nodes {
		if after.Nodes[i] != n.ID || len(after.Nodes) != len(nodes) || counts[n.ID] > 1 {
			t.Fatalf("the nodes have %v areas in %v", counts, after)
		}
	}
	if before.Pinned == nil && len(counts) < min(len(nodes), len(after.Blocks)) {
		t.Errorf("a node has nothing in %v", after)
	}
	for _, b := range after.Blocks {
		if min(b.Columns(), b.Rows()) < before.MinCells {
			t.Errorf("%+v is too small", b)
		}
	}
	for _, old := range before.Layout.Blocks {
		b, pinned := blockOf(after, old.ID), slices.Contains(before.Pinned, old.ID)
		if (pinned || !split) && b.Rect != old.Rect || pinned && after.Has(old.Node) && b.Node != old.Node {
			t.Errorf("%+v became %+v", old, b)
		}
	}
}

func blockOf(layout grid.Layout, id grid.RegionID) grid.Block {
	return layout.Blocks[slices.IndexFunc(layout.Blocks, func(b grid.Block) bool { return b.ID == id })]
}

func checkSteps(t *rapid.T, before balance.Problem, after grid.Layout, steps []layoutlog.Step) {
	if same := reflect.DeepEqual(before.Layout, after); same != (steps == nil) || !same && after.Version != before.Layout.Version+1 {
		t.Fatalf("%+v led from %v to %v", steps, before.Layout, after)
	}
	fresh, assigned := before.NextID, map[grid.RegionID]bool{}
	for _, step := range steps {
		if step.What == "" || step.Why == "" || step.Regions == nil || step.Action == "split" && step.Regions[1] != fresh {
			t.Errorf("with %d the next id, a step is %+v", fresh, step)
		}
		if step.Action == "split" {
			fresh++
			continue
		}
		for _, id := range step.Regions {
			assigned[id] = true
		}
	}
	for _, b := range after.Blocks {
		old := before.Layout.Blocks[before.Layout.IndexOf(grid.Cell{X: b.MinX, Y: b.MinY})]
		if assigned[b.ID] != (old.Node != b.Node) {
			t.Errorf("%+v became %+v by %+v", old, b, steps)
		}
	}
}

func BenchmarkPlace(b *testing.B) {
	nodes := alike(101, 32)
	even := newProblem(320, 32, 32, 1, town(-160, -160, 320, 16))
	even.Layout = balance.Spread(even.Layout, nodes[:100])
	corner := even
	corner.Loads = town(-160, -160, 100, 160)
	for _, c := range []struct {
		name    string
		problem balance.Problem
		nodes   int
	}{{"settled", even, 100}, {"a node comes", even, 101}, {"a node goes", even, 99}, {"all go to a corner", corner, 100}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				balance.Place(c.problem, nodes[:c.nodes], true)
			}
		})
	}
}
