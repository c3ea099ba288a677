// Package audit judges regions from outside: it hashes the world, and checks that every entity
// has exactly one owner and that every ghost equals it.
package audit

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Census is what one region holds at the end of a tick. It shares no memory with the region.
type Census struct {
	Block                     space.Block
	Tick                      world.Tick
	Owned, Ghosts, Travelling []Entry
	Ledger                    core.Ledger
}

// Entry is one copy of an entity.
type Entry struct {
	ID     world.ID
	Pos    geom.Vec3
	Avatar bool
	// Digest is a hash of the whole row.
	Digest uint64
}

// Take counts a region. It must be called between its ticks.
func Take(region core.Region, block space.Block) Census {
	f, backlog := region.Frame(), region.Backlog()
	c := Census{Block: block, Tick: f.Tick, Ledger: backlog.Ledger}
	for h := range f.AllOwned() {
		c.Owned = append(c.Owned, entryOf(f.Row(h)))
	}
	for _, spot := range f.Spots[1:] {
		if !f.Owns(spot.Handle) {
			c.Ghosts = append(c.Ghosts, entryOf(f.Row(spot.Handle)))
		}
	}
	for _, far := range backlog.Posted {
		if UnderWay(far, f.Tick, f.Rules()) {
			for i := range far.Travellers {
				c.Travelling = append(c.Travelling, entryOf(far.Travellers[i].Row))
			}
		}
	}
	return c
}

func entryOf(row world.Row) Entry {
	head := row.Head()
	return Entry{ID: head.ID, Pos: head.Pos, Avatar: head.IsAvatar(), Digest: xxhash.Sum64(row)}
}

// Result is the verdict on one tick of the whole world.
type Result struct {
	Tick world.Tick `json:"tick"`
	// Entities and Players include those that are in transit.
	Entities  int `json:"entities"`
	Players   int `json:"players"`
	InTransit int `json:"in_transit"`
	Ghosts    int `json:"ghosts"`
	// Duplicates counts owners beyond an entity's first, and entities beyond the ledger's count.
	Duplicates int `json:"duplicates"`
	// Lost is how many fewer entities there are than the ledger of spawns and despawns has.
	Lost int `json:"lost"`
	// StaleGhosts counts ghosts that differ from their owner, have none, or are missing.
	StaleGhosts int `json:"stale_ghosts"`
	// Problems describes the first few violations.
	Problems []string `json:"problems"`
}

// Violations returns how many things are wrong.
func (r *Result) Violations() int { return r.Duplicates + r.Lost + r.StaleGhosts }

const maxProblems = 10

func (r *Result) note(counter *int, n int, format string, args ...any) {
	if *counter += n; len(r.Problems) < maxProblems {
		r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	}
}

// Judge checks the censuses of all regions, taken at one tick.
func Judge(rules *world.Rules, censuses []Census) Result {
	r := Result{Tick: censuses[0].Tick, Problems: []string{}}
	owners := map[world.ID]*Entry{}
	claim := func(c *Census, e *Entry, published *Entry) {
		if _, taken := owners[e.ID]; taken {
			r.note(&r.Duplicates, 1, "%s has a second owner in region %d", e.ID, c.Block.ID)
			return
		}
		owners[e.ID] = published
		if e.Avatar {
			r.Players++
		}
	}
	var expected int
	for i := range censuses {
		c := &censuses[i]
		for j := range c.Owned {
			claim(c, &c.Owned[j], &c.Owned[j])
		}
		for j := range c.Travelling {
			claim(c, &c.Travelling[j], nil)
		}
		r.InTransit += len(c.Travelling)
		expected += int(c.Ledger.Born - c.Ledger.Died)
	}
	switch r.Entities = len(owners); {
	case r.Entities < expected:
		r.note(&r.Lost, expected-r.Entities, "the ledger has %d entities and the regions %d", expected, r.Entities)
	case r.Entities > expected:
		r.note(&r.Duplicates, r.Entities-expected, "the ledger has %d entities and the regions %d", expected, r.Entities)
	}
	for i := range censuses {
		r.checkGhosts(rules, censuses, i, owners)
	}
	return r
}

func (r *Result) checkGhosts(rules *world.Rules, censuses []Census, index int, owners map[world.ID]*Entry) {
	c := &censuses[index]
	r.Ghosts += len(c.Ghosts)
	ghosts := make(map[world.ID]bool, len(c.Ghosts))
	for _, ghost := range c.Ghosts {
		if ghosts[ghost.ID] = true; owners[ghost.ID] == nil || owners[ghost.ID].Digest != ghost.Digest {
			r.note(&r.StaleGhosts, 1, "the ghost of %s in region %d differs from its owner, or has none", ghost.ID, c.Block.ID)
		}
	}
	halo := rules.Grid.Box(c.Block.Rect).Grow(rules.Halo())
	for i := range censuses {
		for j := 0; i != index && j < len(censuses[i].Owned); j++ {
			if e := &censuses[i].Owned[j]; halo.Covers(e.Pos) && !ghosts[e.ID] {
				r.note(&r.StaleGhosts, 1, "region %d has no ghost of %s, which is in its halo", c.Block.ID, e.ID)
			}
		}
	}
}
