package balance

import (
	"cmp"
	"context"
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Reassign shares the regions among the nodes that edit returns, given those that tick now, and
// returns once that is in force. Only the leader can. No other change is under way while edit runs.
func (b *Balancer) Reassign(ctx context.Context, edit func(nodes []grid.NodeID) []grid.NodeID) (layoutlog.Change, error) {
	measured, err := b.measure(ctx)
	if err != nil {
		return layoutlog.Change{}, err
	}
	return b.change(ctx, false, func(old grid.Layout) (grid.Layout, []layoutlog.Step, error) {
		nodes := edit(slices.Clone(old.Members()))
		if slices.Equal(nodes, old.Members()) {
			return old, nil, nil
		}
		layout, steps := Place(b.problem(old, nodes, measured.Loads), b.options.Nodes(nodes), b.options.Automatic)
		return layout, steps, nil
	})
}

// records are what only the leader knows.
type records struct {
	Origin  string
	Pins    []grid.RegionID
	History []layoutlog.Change
}

// HandOver gives the leader the pins and the history, if this node has led and has left the layout.
func (b *Balancer) HandOver(ctx context.Context) error {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.turn.Release(1)
	if kept := (records{b.Origin(), b.Pins(), b.Changes()}); len(kept.Origin)+len(kept.Pins)+len(kept.History) > 0 {
		_, err := b.inheritance.Leader(ctx, kept)
		return err
	}
	return nil
}

func (b *Balancer) inherit(ctx context.Context, old records) (rpc.None, error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer b.turn.Release(1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.origin = cmp.Or(b.origin, old.Origin)
	b.pins, b.history = append(old.Pins, b.pins...), append(old.History, b.history...)
	return false, nil
}
