package sim

import (
	"context"
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// The server's balancer goes by measured times, which a simulated run does not have. So a nodeRuntime
// places regions by area, and with Options.Rebalance changes the layout at random.

// Layout implements node.Runtime. The node asks for it as it encodes its part of a checkpoint.
func (t *nodeRuntime) Layout() checkpoint.Layout {
	t.sim.trigger.reached(duringCheckpoint, t.machine, nil)
	return checkpoint.Layout{Origin: t.sim.config.World.Regions, CellSize: t.generation.rules.Grid.CellSize, Blocks: t.engine.Layout().Blocks}
}

// canPlan reports that no change of layout is under way.
func (t *nodeRuntime) canPlan() bool {
	return !t.generation.shuffler.pending && t.engine.Layout().Version >= t.generation.version && t.generation.last != nil
}

func (t *nodeRuntime) leads() bool { return t.engine.Layout().Leader() == t.engine.Node() }

// Reassign implements node.Runtime.
func (t *nodeRuntime) Reassign(ctx context.Context, edit func([]grid.NodeID) []grid.NodeID) error {
	e, f := t.generation, t.sim
	t.reassigning++
	err := t.await(ctx, t.canPlan)
	if t.reassigning--; err != nil {
		return err
	} else if !t.leads() {
		return engine.ErrOutdated
	}
	old := t.engine.Layout()
	nodes := edit(slices.Clone(old.Nodes))
	if slices.Equal(nodes, old.Nodes) {
		return nil
	}
	problem := balance.Problem{Layout: old, NextID: e.shuffler.nextID, MinCells: 1, Halo: f.rules.Halo() / f.rules.Grid.CellSize}
	described := t.world.DescribeNodes(nodes)
	for _, node := range described {
		problem.Cores += node.Cores
	}
	next, _ := balance.Place(problem, described, f.options.Rebalance)
	f.fail(t.propose(next))
	for _, node := range old.Nodes {
		if !slices.Contains(nodes, node) {
			f.trigger.reached(duringDrain, e.runtimes[node].machine, t.machine)
		}
	}
	return t.await(ctx, func() bool { return t.engine.Layout().Version > old.Version })
}

// shuffle proposes the next random layout, if it is time for one.
func (t *nodeRuntime) shuffle() error {
	e := t.generation
	if !e.options.Rebalance || !t.leads() || !t.canPlan() || t.reassigning > 0 || t.node.Leaving() || !e.shuffler.ready(t.tick) {
		return nil
	}
	return t.propose(e.shuffler.next(t.engine.Layout(), e.last, &e.rules.Grid))
}

// propose asks the leader's engine for a layout, which is pending until it has landed.
func (t *nodeRuntime) propose(layout grid.Layout) error {
	e := t.generation
	e.shuffler.reserveIDs(layout)
	e.next, e.shuffler.pending = layout, true
	return t.engine.Propose(layout, func(_ world.Tick, err error) {
		if err != nil {
			e.result.violate(e.judged, "layout", "version %d was refused: %v", layout.Version, err)
		}
	})
}

// await polls a condition on the simulated clock.
func (t *nodeRuntime) await(ctx context.Context, holds func() bool) (err error) {
	for err == nil && !holds() {
		err = sleep(ctx, t.sim.period/4)
	}
	return err
}
