package handoff

import "github.com/worldmesh/worldmesh/region/geom"

// Territory is where a region keeps the entities that it owns: its own area, and a margin around
// that. The margin stops an entity that paces along a border from changing owner on every step.
// It is a plain value.
type Territory struct{ box geom.Box }

// NewTerritory returns the territory of the region that covers area.
func NewTerritory(area geom.Box, margin float64) Territory { return Territory{area.Grow(margin)} }

// Keeps reports whether an entity at pos stays with its owner. If not, it is handed to the region
// whose own area holds pos.
func (t *Territory) Keeps(pos geom.Vec3) bool { return t.box.Covers(pos) }

// NextEpoch returns the epoch that an entity has under its next owner. An entity starts with epoch
// zero, and only the region that holds its highest epoch may write it.
func NextEpoch(epoch uint64) uint64 { return epoch + 1 }

// Stale reports whether a region that knows an entity by epoch known must refuse a copy with epoch
// received. A ghost may repeat the epoch. A transfer of ownership must raise it, so that no
// transfer is taken twice.
func Stale(known, received uint64, transfer bool) bool {
	return received < known || transfer && received == known
}
