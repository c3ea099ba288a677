// Package layoutlog describes the changes that the balancer has made to a world's layout. It is apart
// from package balance so that clients of the admin API do not import the engine.
package layoutlog

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Change is one new layout. It is never written once it has been made.
type Change struct {
	// Tick is the layout's first.
	Tick    world.Tick `json:"tick"`
	Time    time.Time  `json:"time"`
	Version uint64     `json:"version"`
	// Regions is how many there were afterwards.
	Regions int    `json:"regions"`
	Manual  bool   `json:"manual"`
	Steps   []Step `json:"steps"`
}

// Step is one split, merge, border move or assignment to a node. It is a plain value.
type Step struct {
	// Action is "split", "merge", "move" or "assign".
	Action string `json:"action"`
	// Regions are all that the step touched, whether they were there before it or after.
	Regions []grid.RegionID `json:"regions"`
	What    string          `json:"what"`
	Why     string          `json:"why"`
}
