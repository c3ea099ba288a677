// Package balance makes regions follow the load. The policy is two pure functions from loads to a
// layout: Place shares the world among nodes, and Plan cuts each node's area into regions.
// A Balancer measures a running engine, applies the plans, and takes operators' orders.
package balance

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// What a region costs on each tick besides its own cells, in nanoseconds.
	ghostCost, regionCost = 150, 20_000

	// A step must gain this share of its regions' cost per core.
	splitShare, mergeShare, moveShare = 0.10, 0.10, 0.04
	// leastGain, in nanoseconds of a tick, keeps an idle world from being split and nudged.
	leastGain = 50_000
	// reluctance multiplies what the first step of a plan must gain. Plans go on to the lower bar,
	// so a settled layout is well clear of the higher one, and noise does not reach it.
	reluctance = 2.5

	// fewestRegions keeps handoffs in a small world, so that a game is tested with them.
	fewestRegions = 4
	mostRegions   = 1024
	mostPasses    = 32
)

// Load is what one column of cells holds. It is a plain value.
type Load struct {
	X, Y int32
	// Cost is its part of a tick, on one core.
	Cost     time.Duration
	Entities int
}

// Problem is all that the policy knows. Plan and Place do not change it.
type Problem struct {
	Layout grid.Layout
	// Loads are those of the occupied cells, in any order. A cell may come more than once.
	Loads []Load
	// Pinned regions keep their blocks.
	Pinned []grid.RegionID
	// NextID is above every id that a region has ever had.
	NextID grid.RegionID
	Cores  int
	// Halo is how far a region keeps ghosts, and MinCells its shortest side, both in cells.
	Halo     float64
	MinCells int
}

// planner is a layout on its way to a better one.
type planner struct {
	Problem
	terrain terrain
	blocks  []grid.Block
	// costs are by block, and total is their tally.
	costs []float64
	total tally
	steps []layoutlog.Step
}

// tally adds up the costs of regions.
type tally struct{ sum, squares float64 }

func tallyOf(costs ...float64) (t tally) {
	for _, c := range costs {
		t.sum, t.squares = t.sum+c, t.squares+c*c
	}
	return t
}

// Plan returns the next layout and the steps that lead to it, or the same layout and none.
// Each step lowers one score of the whole layout, so under a steady load none is ever undone.
// Every cell stays on its node.
func Plan(problem Problem) (grid.Layout, []layoutlog.Step) {
	p := planner{Problem: problem, terrain: newTerrain(problem.Loads, problem.Halo), blocks: slices.Clone(problem.Layout.Blocks)}
	for _, b := range p.blocks {
		p.costs = append(p.costs, p.terrain.cost(b.Rect))
	}
	p.total = tallyOf(p.costs...)
	for range mostPasses {
		before := len(p.steps)
		for _, try := range []func(int){p.merge, p.move, p.split} {
			for _, block := range slices.Clone(p.blocks) {
				if i := indexOf(p.blocks, block.ID); i >= 0 && !p.pinned(i) {
					try(i)
				}
			}
		}
		if len(p.steps) == before {
			break
		}
	}
	if len(p.steps) == 0 {
		return problem.Layout, nil
	}
	return successor(problem.Layout, p.blocks), p.steps
}

func successor(old grid.Layout, blocks []grid.Block) grid.Layout {
	slices.SortFunc(blocks, func(a, b grid.Block) int { return cmp.Compare(a.ID, b.ID) })
	return grid.Layout{Version: old.Version + 1, Blocks: blocks, Nodes: old.Nodes}
}

func indexOf(blocks []grid.Block, id grid.RegionID) int {
	return slices.IndexFunc(blocks, func(b grid.Block) bool { return b.ID == id })
}

func (p *planner) pinned(i int) bool { return slices.Contains(p.Pinned, p.blocks[i].ID) }

// score estimates a tick: the work spread evenly over the cores, and then the wait for the region
// that happens to finish last, which is more likely to be a large one.
func (p *planner) score(t tally) float64 {
	cores := float64(p.Cores)
	return t.sum/cores + (1-1/cores)*t.squares/t.sum
}

// gain returns how much the score falls if some regions are replaced by others.
func (p *planner) gain(old, replacement tally) float64 {
	return p.score(p.total) - p.score(tally{p.total.sum - old.sum + replacement.sum, p.total.squares - old.squares + replacement.squares})
}

// bar returns the gain that makes a step on these regions worth its trouble.
func (p *planner) bar(old tally, share, least float64) float64 {
	bar := max(share*old.sum/float64(p.Cores), least)
	if len(p.steps) == 0 {
		return reluctance * bar
	}
	return bar
}

func (p *planner) took(step layoutlog.Step) {
	p.steps, p.total = append(p.steps, step), tallyOf(p.costs...)
}

func (p *planner) split(i int) {
	if len(p.blocks) >= mostRegions {
		return
	}
	block, old, least := p.blocks[i], tallyOf(p.costs[i]), int32(p.MinCells)
	var best struct {
		axis                Axis
		at                  int32
		gain, before, after float64
	}
	for _, axis := range axes {
		low, high := axis.Span(block.Rect)
		strip := p.terrain.strip(axis, block.Rect)
		for _, at := range cuts(strip.lines, low+least, high-least) {
			before, after := strip.cost(low, at), strip.cost(at, high)
			if gain := p.gain(old, tallyOf(before, after)); gain > best.gain {
				best.axis, best.at, best.gain, best.before, best.after = axis, at, gain, before, after
			}
		}
	}
	if best.gain <= p.bar(old, splitShare, leastGain) {
		return
	}
	kept, given := best.axis.Cut(block.Rect, best.at)
	if best.after > best.before {
		kept, given = given, kept
	}
	step := splitStep(block.ID, p.NextID, best.axis, best.at)
	step.Why = fmt.Sprintf("it had %.0f%% of the work, %s a tick", 100*old.sum/p.total.sum, spell(old.sum))
	p.blocks[i].Rect, p.costs[i] = kept, max(best.before, best.after)
	p.blocks, p.costs = append(p.blocks, grid.Block{ID: p.NextID, Rect: given, Node: block.Node}), append(p.costs, min(best.before, best.after))
	p.NextID++
	p.took(step)
}

func splitStep(id, newID grid.RegionID, axis Axis, at int32) layoutlog.Step {
	return layoutlog.Step{Action: "split", Regions: []grid.RegionID{id, newID}, What: fmt.Sprintf("split %d from %d at %s=%d", newID, id, axis, at)}
}

func mergeStep(gone grid.RegionID, heirs ...grid.RegionID) layoutlog.Step {
	return layoutlog.Step{Action: "merge", Regions: append(slices.Clone(heirs), gone), What: fmt.Sprintf("merged %d into %s", gone, list(heirs))}
}

// border returns the border after block i if it may change, and only for the first block before it.
func (p *planner) border(i int, axis Axis) (Border, bool) {
	b, ok := BorderAfter(p.blocks, i, axis)
	return b, ok && b.Before[0] == i && !slices.ContainsFunc(slices.Concat(b.Before, b.After), p.pinned) && !b.partsNodes(p.blocks)
}

// merge dissolves a block that is alone on its side of a border. It may have several heirs, since
// blocks can come to lie so that no two of them form a rectangle.
func (p *planner) merge(i int) {
	for _, axis := range axes {
		b, ok := p.border(i, axis)
		if !ok || len(p.blocks) <= fewestRegions {
			continue
		}
		gone, heirs := b.Before, b.After
		if len(gone) > 1 || len(heirs) == 1 && p.costs[heirs[0]] <= p.costs[gone[0]] {
			gone, heirs = heirs, gone
		}
		if len(gone) == 1 && p.dissolve(b, gone[0], heirs) {
			return
		}
	}
}

func (p *planner) dissolve(b Border, gone int, heirs []int) bool {
	to, high := b.Axis.Span(p.blocks[gone].Rect)
	if to == b.At {
		to = high
	}
	old, costs, ids := []float64{p.costs[gone]}, []float64{}, []grid.RegionID{}
	for _, i := range heirs {
		old, costs, ids = append(old, p.costs[i]), append(costs, p.terrain.cost(b.moved(p.blocks[i].Rect, to))), append(ids, p.blocks[i].ID)
	}
	before, after := tallyOf(old...), tallyOf(costs...)
	if p.gain(before, after) <= p.bar(before, mergeShare, 0) {
		return false
	}
	step := mergeStep(p.blocks[gone].ID, ids...)
	step.Why = fmt.Sprintf("that cuts their work from %s a tick to %s", spell(before.sum), spell(after.sum))
	for n, i := range heirs {
		p.costs[i] = costs[n]
	}
	b.Move(p.blocks, to)
	p.blocks, p.costs = slices.Delete(p.blocks, gone, gone+1), slices.Delete(p.costs, gone, gone+1)
	p.took(step)
	return true
}

func (p *planner) move(i int) {
	for _, axis := range axes {
		if b, ok := p.border(i, axis); ok {
			p.moveBorder(b)
		}
	}
}

func (p *planner) moveBorder(b Border) {
	members := slices.Concat(b.Before, b.After)
	first, last := b.Range(p.blocks, int32(p.MinCells))
	var strips []strip
	var occupied []int32
	for _, i := range members {
		low, high := b.Axis.Span(p.blocks[i].Rect)
		strip := p.terrain.strip(b.Axis, b.Axis.with(p.blocks[i].Rect, min(low, first), max(high, last)))
		strips, occupied = append(strips, strip), append(occupied, strip.lines...)
	}
	costsAt := func(at int32) (costs []float64) {
		for n, i := range members {
			costs = append(costs, strips[n].cost(b.Axis.Span(b.moved(p.blocks[i].Rect, at))))
		}
		return costs
	}
	old, to := costsAt(b.At), b.At
	most := p.bar(tallyOf(old...), moveShare, leastGain)
	slices.Sort(occupied)
	for _, at := range cuts(slices.Compact(occupied), first, last) {
		if gain := p.gain(tallyOf(old...), tallyOf(costsAt(at)...)); gain > most {
			to, most = at, gain
		}
	}
	if to == b.At {
		return
	}
	step, costs := layoutlog.Step{Action: "move"}, costsAt(to)
	for n, i := range members {
		step.Regions, p.costs[i] = append(step.Regions, p.blocks[i].ID), costs[n]
	}
	step.What = fmt.Sprintf("moved the border of %s from %s=%d to %d", list(step.Regions), b.Axis, b.At, to)
	step.Why = fmt.Sprintf("the busiest goes from %s a tick to %s", spell(slices.Max(old)), spell(slices.Max(costs)))
	if slices.Max(costs) >= slices.Max(old) {
		step.Why = fmt.Sprintf("that shortens a tick by about %s", spell(most))
	}
	b.Move(p.blocks, to)
	p.took(step)
}

// cuts returns the places from first to last that are worth a border: the middle of each gap
// between the occupied lines, which are in order, and both ends.
func cuts(occupied []int32, first, last int32) []int32 {
	if first > last {
		return nil
	}
	var places []int32
	for i := 1; i < len(occupied); i++ {
		if at := (occupied[i-1] + 1 + occupied[i]) >> 1; at > first && at < last {
			places = append(places, at)
		}
	}
	return append(places, first, last)
}

func spell(nanos float64) string { return fmt.Sprintf("%.2f ms", nanos/1e6) }

// list returns ids as in "1, 2 and 3".
func list(ids []grid.RegionID) string {
	text := fmt.Sprint(ids[0])
	if len(ids) == 1 {
		return text
	}
	for _, id := range ids[1 : len(ids)-1] {
		text += fmt.Sprint(", ", id)
	}
	return fmt.Sprint(text, " and ", ids[len(ids)-1])
}
