package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

var errUnloadable = errors.New("the world's checkpoint cannot be loaded, and is left as it is")

// load returns what to carry on from, given the stored checkpoint or why that is unreadable, and
// makes options begin there. Without a State, it is a new world. cold is set if an operator has
// started the world, and unset in a recovery, which all nodes must begin alike whatever their flags.
func (n *Node) load(ctx context.Context, data []byte, err error, cold bool, options *engine.Options) (*checkpoint.Checkpoint, error) {
	last, fresh := &checkpoint.Checkpoint{}, cold && n.options.Config.Store.Fresh
	switch {
	case err != nil || data == nil:
	case fresh:
		last, err = checkpoint.Characters(n.rules, data)
	default:
		last, err = n.decode(data)
	}
	switch {
	case errors.As(err, new(patch.Refusal)):
		return nil, fmt.Errorf("%w: %w", errUnloadable, err)
	case err != nil && !fresh:
		return nil, fmt.Errorf("%w: %w; --fresh starts a new world instead", errUnloadable, err)
	case err != nil:
		n.log.Warn("the old world's checkpoint cannot be loaded, so characters go back to their own last saves", "error", err)
		last = &checkpoint.Checkpoint{}
	case fresh && last.State != nil:
		// With longer ticks the calendar's count is behind the old world's, and no tick may come twice.
		options.First, last.State = max(options.First, last.State.Tick+1), nil
	}
	if err := n.checkSaves(ctx, last, n.options.Config.Store.Resize || !cold); err != nil {
		return nil, err
	}
	options.State = last.State
	n.resumeLayout(&last.Layout, cold, options)
	return last, nil
}

func (n *Node) decode(data []byte) (*checkpoint.Checkpoint, error) {
	last, notes, err := checkpoint.Decode(n.rules, data)
	if err != nil {
		return nil, err
	}
	names, taken := map[world.ID]string{}, map[string]bool{}
	for _, row := range last.State.Entities(n.rules) {
		if head := row.Head(); head.IsAvatar() {
			name := last.Names[head.ID]
			if name == "" || taken[name] {
				return nil, fmt.Errorf("it does not give the avatar %s a player of its own", head.ID)
			}
			names[head.ID], taken[name] = name, true
		}
	}
	last.Names = names
	for _, note := range notes {
		n.log.Info("loading the checkpoint: " + note)
	}
	return last, nil
}

const automaticLayout = "automatic"

// resumeLayout puts the saved layout in place of the even one in options. If it no longer applies,
// saved is left with nothing but the even one's origin.
func (n *Node) resumeLayout(saved *checkpoint.Layout, cold bool, options *engine.Options) {
	origin := automaticLayout
	if columns, rows, err := config.ParseRegions(n.options.Config.World.Regions); err == nil {
		origin = fmt.Sprintf("%dx%d", columns, rows)
	}
	layout := grid.Layout{Version: options.Layout.Version, Blocks: saved.Blocks}
	fits := saved.CellSize == n.rules.Grid.CellSize && layout.Check(n.rules.Grid.Cells) == nil
	// Leaving out --regions asks for no layout in particular, so it undoes nobody's pins.
	wanted := !cold || origin == saved.Origin || origin == automaticLayout && len(saved.Pins) > 0
	if !fits || !wanted {
		if len(saved.Pins) > 0 {
			n.log.Info("the saved layout and its pins are replaced, since world.regions or the grid has changed", "pins", len(saved.Pins))
		}
		*saved = checkpoint.Layout{Origin: origin}
		return
	}
	if cold {
		saved.Origin = origin
	}
	options.Layout = balance.Spread(layout, n.membership.Nodes(options.Layout.Nodes))
}
