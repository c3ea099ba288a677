// Package audit judges regions from outside: it hashes the world, and checks that every entity
// has exactly one owner and that every ghost equals it.
package audit

import (
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Census is what one region holds at the end of a tick. It shares no memory with the region.
type Census struct {
	Block                     grid.Block
	Tick                      world.Tick
	Owned, Ghosts, Travelling []Entry
	Ledger                    tickio.Ledger
}

// Entry is one copy of an entity.
type Entry struct {
	ID     world.ID
	Pos    geom.Vec3
	Avatar bool
	// Digest is a hash of all that a ghost has.
	Digest uint64
}

// Take counts a region. It must be called between its ticks.
func Take(region tickio.Region, block grid.Block) Census {
	f, backlog := region.Frame(), region.Backlog()
	c := Census{Block: block, Tick: f.Tick, Ledger: backlog.Ledger}
	for h := range f.AllOwned() {
		c.Owned = append(c.Owned, entryOf(f.Rules(), f.Row(h)))
	}
	for spot := range f.All() {
		if !f.Owns(spot.Handle) {
			c.Ghosts = append(c.Ghosts, entryOf(f.Rules(), f.Row(spot.Handle)))
		}
	}
	for _, far := range backlog.Published {
		if UnderWay(far, f.Tick, f.Rules()) {
			for i := range far.Travellers {
				c.Travelling = append(c.Travelling, entryOf(f.Rules(), far.Travellers[i].Row))
			}
		}
	}
	return c
}

func entryOf(rules *world.Rules, row world.Row) Entry {
	head := row.Head()
	return Entry{ID: head.ID, Pos: head.Pos, Avatar: head.IsAvatar(), Digest: rules.KindOf(row).GhostHash(row)}
}
