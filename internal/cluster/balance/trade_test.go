package balance_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

func TestANewNodeTakesItsShareAndLittleElseMoves(t *testing.T) {
	for name, loads := range map[string][]balance.Load{"empty": nil, "full": town(-32, -32, 64, 16)} {
		t.Run(name, func(t *testing.T) {
			p, nodes := newProblem(64, 2, 2, 1, loads), alike(12, 4)
			p.Layout = balance.Spread(p.Layout, nodes[:1])
			for count := 2; count <= len(nodes); count++ {
				before := p.Layout
				steps := place(&p, nodes[:count], true)
				expectFair(t, p, nodes[:count], 0.7, 1.3)
				if share := moved(before, p.Layout); share > 2.2/float64(count) {
					t.Errorf("%.2f of the world moved for node %d", share, count)
				}
				if !slices.ContainsFunc(steps, func(s layoutlog.Step) bool { return s.Why == nodes[count-1].String()+" has joined" }) {
					t.Errorf("the steps are %+v", steps)
				}
				rest(t, &p, nodes[:count], true)
			}
		})
	}
}

func TestManyNodesCanComeAtOnce(t *testing.T) {
	p, nodes := newProblem(200, 2, 2, 1), alike(40, 4)
	p.Layout = balance.Spread(p.Layout, nodes[:1])
	place(&p, nodes, true)
	expectFair(t, p, nodes, 0.7, 1.35)
}

func TestTheRegionsOfANodeThatHasGoneStayNearby(t *testing.T) {
	p, nodes := newProblem(96, 32, 32, 1, town(-48, -48, 96, 16)), alike(26, 4)
	p.Layout = balance.Spread(p.Layout, nodes[:25])
	before, rest := p, slices.Delete(slices.Clone(nodes), 12, 13)
	place(&p, rest[:24], false)
	expectFair(t, p, rest[:24], 0.8, 1.35)
	if share := moved(before.Layout, p.Layout); share > 2.0/25 {
		t.Errorf("%.2f of the world moved", share)
	}

	p = before
	steps := place(&p, rest, false)
	if len(steps) != 1 || !strings.HasSuffix(steps[0].What, "to node n26") {
		t.Errorf("a node that takes another's place led to %+v", steps)
	}
}

func TestAChangeOfNodesIsAStepEvenIfNoRegionMoves(t *testing.T) {
	p, nodes := newProblem(8, 1, 1, 1), alike(2, 1)
	p.Layout = balance.Spread(p.Layout, nodes[:1])
	for _, c := range []struct {
		nodes []balance.Node
		what  string
	}{
		{nodes, "added node n2 without regions"},
		{[]balance.Node{nodes[1], nodes[0]}, "reordered the nodes, with node n2 first"},
		{nodes[:1], "went from 2 nodes to 1"},
	} {
		if steps := place(&p, c.nodes, false); len(steps) != 1 || steps[0].What != c.what || steps[0].Action != "assign" {
			t.Errorf("want %q, got %+v", c.what, steps)
		}
	}
	if _, steps := balance.Place(newProblem(8, 2, 2, 1), []balance.Node{{Cores: 2}}, true); steps != nil {
		t.Errorf("a process on its own has %+v", steps)
	}
}

func TestACrowdDrawsNodesFromAfar(t *testing.T) {
	p, nodes := newProblem(1000, 8, 8, 1, town(-500, -500, 60, 200)), alike(16, 4)
	p.Layout = balance.Spread(p.Layout, nodes)
	rest(t, &p, nodes, true)
	expectFair(t, p, nodes, 0.6, 1.4)
}

func TestACrowdIsSharedOnlyIfItCostsMoreThanItsGhosts(t *testing.T) {
	for factor, shared := range map[time.Duration]bool{1: false, 20: true} {
		crowd := town(-30, -30, 4, 500)
		for i := range crowd {
			crowd[i].Cost *= factor
		}
		p, nodes := newProblem(100, 2, 2, 1, crowd), alike(2, 1)
		p.Layout = balance.Spread(p.Layout, nodes)
		if rest(t, &p, nodes, true); slices.Min(fairness(p, nodes)) > 0 != shared {
			t.Errorf("at %d times the cost, the nodes share it as %.2f", factor, fairness(p, nodes))
		}
	}
}

func TestAnAreaInTwoPartsIsMended(t *testing.T) {
	p, nodes := newProblem(8, 4, 1, 1), alike(2, 1)
	p.Layout = balance.Spread(p.Layout, nodes)
	p.Layout.Blocks[0].Node, p.Layout.Blocks[2].Node = 2, 1
	place(&p, nodes, false)
	if counts := areas(p.Layout); counts[1] != 1 || counts[2] != 1 {
		t.Errorf("the layout is %v", p.Layout)
	}
}

func TestNoiseLeavesSettledNodesAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, count := range []int{2, 3, 9} {
		p, nodes := newProblem(60, 2, 2, 1, town(-30, -30, 60, 16)), alike(count, 4)
		rest(t, &p, nodes, true)
		exact := p.Loads
		for range 20 {
			noise := map[grid.NodeID]float64{}
			for _, n := range nodes {
				noise[n.ID] = 0.92 + 0.16*random.Float64()
			}
			p.Loads = slices.Clone(exact)
			for i, l := range exact {
				p.Loads[i].Cost = time.Duration(float64(l.Cost) * noise[p.Layout.Blocks[p.Layout.IndexOf(grid.Cell{X: l.X, Y: l.Y})].Node])
			}
			if steps := place(&p, nodes, true); steps != nil {
				t.Fatalf("on %d nodes: %+v", count, steps)
			}
		}
	}
}

func TestNodesFollowAWanderingCrowdAndLeaveNoTrail(t *testing.T) {
	p, nodes := newProblem(100, 2, 2, 1), alike(3, 2)
	most, worst := 0, 0.0
	for step := range 300 {
		at := float64(step) / 25
		p.Loads = town(int32(35*math.Sin(at))-12, int32(35*math.Sin(1.37*at))-12, 24, 40)
		place(&p, nodes, true)
		apply(&p)
		most, worst = max(most, len(p.Layout.Blocks)), max(worst, slices.Max(fairness(p, nodes)))
	}
	p.Loads = nil
	rest(t, &p, nodes, true)
	if most > 60 || worst > 1.6 || len(p.Layout.Blocks) > 16 {
		t.Errorf("there were up to %d regions and %.2f of a node's due, and %d regions are left", most, worst, len(p.Layout.Blocks))
	}
}
