package handoff

import (
	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// ID names an entity. It is region.ID.
type ID = ident.ID

// Tick numbers the steps of a world. It is region.Tick.
type Tick = ident.Tick

// Region names a region, as "regions" lists it.
type Region = grid.RegionID

// Cause is why an entity changed regions.
type Cause string

// The causes of a handoff.
const (
	Walked     Cause = "walked"
	Teleported Cause = "teleported"
	Rebalanced Cause = "rebalanced"
)

// Record describes one handoff. It is a plain value.
type Record struct {
	// Tick is the first whose frame has the entity under its new owner.
	Tick   Tick   `json:"tick"`
	Entity ID     `json:"entity"`
	Kind   string `json:"kind"`
	From   Region `json:"from"`
	To     Region `json:"to"`
	// Epoch is the entity's ownership epoch, which every handoff raises by one.
	Epoch  uint64 `json:"epoch"`
	Reason Cause  `json:"reason"`
	// LatencyMicros runs from the old owner's sending to the new owner's taking over.
	// For a teleport it includes the ticks in transit.
	LatencyMicros int64   `json:"latency_us"`
	X             float64 `json:"x"`
	Y             float64 `json:"y"`
}
