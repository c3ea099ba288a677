package sim

import (
	"bytes"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// sharedState is one region's copy of what all must read alike on a tick.
type sharedState struct {
	globals []*world.Blob
	clock   world.Clock
}

func sharedStateOf(f *frame.Frame) sharedState { return sharedState{slices.Clone(f.Globals), f.Clock} }

// readGlobals returns each global's fields in wire form, as the client's public API gives them.
func (c *connection) readGlobals() (all [][]byte) {
	for _, g := range c.player.generation.rules.Globals {
		var wire []byte
		for name, record := range c.replica.Globals() {
			if name != g.Name {
				continue
			}
			for field, value := range record.Fields() {
				f := g.Type.Field(field)
				packed, _ := f.AppendValue(nil, value, true) // which the comparison then finds wanting
				wire = f.AppendWire(wire, packed)
			}
		}
		all = append(all, wire)
	}
	return all
}

// checkShared holds every region and every client that should be up to date against the first region.
func (c *checkers) checkShared(m *tickState) {
	first := m.shared[0]
	for _, other := range m.shared[1:] {
		if other.clock != first.clock {
			c.result.violate(m.tick, "clock", "one region has %+v, and another %+v", first.clock, other.clock)
		}
	}
	for i, g := range c.rules.Globals {
		if slices.ContainsFunc(m.shared, func(s sharedState) bool { return !bytes.Equal(s.globals[i].Data, first.globals[i].Data) }) {
			c.result.violate(m.tick, "global", "the regions differ in %q", g.Name)
		}
		var want []byte
		for f, value := range g.Type.FieldValues(first.globals[i].Data) {
			if f.Audience == schema.Everyone {
				want = f.AppendWire(want, value)
			}
		}
		for j := range m.looks {
			if l := &m.looks[j]; !bytes.Equal(l.globals[i], want) {
				c.result.violate(m.tick, "global", "%s has another %q than the server", l.viewer.name, g.Name)
			}
		}
	}
}
