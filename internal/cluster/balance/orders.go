package balance

import (
	"context"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Refusal is why an operator's order cannot be carried out, and what to do instead.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

const byHand = "an operator asked for it"

func find(layout grid.Layout, id grid.RegionID) (int, error) {
	i := indexOf(layout.Blocks, id)
	if i < 0 {
		return 0, refuse(`there is no region %d; "regions" lists them`, id)
	}
	return i, nil
}

// Split cuts a region in two and pins both parts, of which the larger keeps the id. Without an
// axis it cuts the longer side, and without at, in the middle.
func (b *Balancer) Split(ctx context.Context, id grid.RegionID, axis Axis, at *int32) (layoutlog.Change, error) {
	return b.change(ctx, true, func(old grid.Layout) (grid.Layout, []layoutlog.Step, error) {
		i, err := find(old, id)
		if err != nil {
			return old, nil, err
		}
		if len(old.Blocks) >= mostRegions {
			return old, nil, refuse("there are %d regions already; merge some first", len(old.Blocks))
		}
		axis, at, err := chooseCut(old.Blocks[i], axis, at, int32(b.options.MinCells))
		if err != nil {
			return old, nil, err
		}
		kept, given := axis.Cut(old.Blocks[i].Rect, at)
		if given.Area() > kept.Area() {
			kept, given = given, kept
		}
		blocks := append(slices.Clone(old.Blocks), grid.Block{ID: b.nextID(), Rect: given, Node: old.Blocks[i].Node})
		blocks[i].Rect = kept
		step := splitStep(id, b.nextID(), axis, at)
		step.Why = byHand
		return successor(old, blocks), []layoutlog.Step{step}, nil
	})
}

func chooseCut(block grid.Block, axis Axis, at *int32, least int32) (Axis, int32, error) {
	switch {
	case axis == "" && at != nil:
		return "", 0, refuse("a place to cut needs an axis; give x or y too")
	case axis == "" && block.Rows() > block.Columns():
		axis = Y
	case axis == "":
		axis = X
	case axis != X && axis != Y:
		return "", 0, refuse("there is no axis %q; use x or y", axis)
	}
	low, high := axis.Span(block.Rect)
	switch {
	case high-low < 2*least:
		return "", 0, refuse("region %d is %dx%d cells, too small to cut on %s into parts of %d; split another, or lower world.min_region_cells",
			block.ID, block.Columns(), block.Rows(), axis, least)
	case at == nil:
		return axis, (low + high) >> 1, nil
	case *at < low+least || *at > high-least:
		return "", 0, refuse("region %d cannot be cut at %s=%d; use a cell from %d to %d", block.ID, axis, *at, low+least, high-least)
	}
	return axis, *at, nil
}

// Merge makes one pinned region of two, which has the id of the first.
func (b *Balancer) Merge(ctx context.Context, kept, gone grid.RegionID) (layoutlog.Change, error) {
	return b.change(ctx, true, func(old grid.Layout) (grid.Layout, []layoutlog.Step, error) {
		i, err := find(old, kept)
		if err != nil {
			return old, nil, err
		}
		j, err := find(old, gone)
		if err != nil {
			return old, nil, err
		}
		union, filled := Union(old.Blocks[i].Rect, old.Blocks[j].Rect)
		switch {
		case i == j:
			return old, nil, refuse("region %d cannot be merged with itself; name two regions", kept)
		case !filled:
			return old, nil, refuse("regions %d and %d do not form a rectangle; name two that share a whole side", kept, gone)
		}
		blocks := slices.Clone(old.Blocks)
		blocks[i].Rect = union
		step := mergeStep(gone, kept)
		step.Why = byHand
		return successor(old, slices.Delete(blocks, j, j+1)), []layoutlog.Step{step}, nil
	})
}

// Pin keeps the policy from changing a region, or lets it again.
func (b *Balancer) Pin(ctx context.Context, id grid.RegionID, pinned bool) error {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.turn.Release(1)
	if _, err := find(b.engine.Layout(), id); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pins = slices.DeleteFunc(b.pins, func(other grid.RegionID) bool { return other == id }); pinned {
		b.pins = append(b.pins, id)
	}
	return nil
}
