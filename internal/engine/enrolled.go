package engine

import "github.com/worldmesh/worldmesh/internal/world/grid"

// Hears reports whether frames of another node still reach this one. They do for a while after it has left the layout.
func (m *Engine) Hears(node grid.NodeID) bool { return m.options.Link.Enrolled(node) }
