package node

import (
	"fmt"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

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
