package balance

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A change of layout rebuilds the regions that it touches while the world waits. Sleepers lengthen that wait and
// add nothing to a tick, so a world of a million would stand for seconds to gain a millisecond that it can spare.

// manySleepers take about a tick to rebuild.
const manySleepers = 25_000

// regionLoad is one region as a whole. It is a plain value.
type regionLoad struct {
	Block  grid.Block
	Work   time.Duration
	Asleep int
}

// notWorthRebuilding returns the regions with many sleepers, for as long as no region and no node needs over half of a tick.
func notWorthRebuilding(regions []regionLoad, nodes []Node, period time.Duration) (ids []grid.RegionID) {
	for _, node := range nodes {
		var work time.Duration
		for _, r := range regions {
			if r.Block.Node == node.ID {
				work += r.Work
			}
		}
		if work > period/2*time.Duration(max(node.Cores, 1)) {
			return nil
		}
	}
	if slices.ContainsFunc(regions, func(r regionLoad) bool { return r.Work > period/2 }) {
		return nil
	}
	for _, r := range regions {
		if r.Asleep >= manySleepers {
			ids = append(ids, r.Block.ID)
		}
	}
	return ids
}
