package audit

import (
	"fmt"
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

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
	// Spaces counts those that were checked, if the game has several. Unchecked says why each other was not.
	Spaces    int      `json:"spaces,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"`
}

// AddSpace adds the verdict on one space, which it may change, to that on several.
func (r *Result) AddSpace(id world.SpaceID, verdict Result) {
	for i, problem := range verdict.Problems {
		verdict.Problems[i] = fmt.Sprintf("in %s at tick %d: %s", id, verdict.Tick, problem)
	}
	r.add(&verdict)
	r.Spaces, r.Entities, r.Lost = r.Spaces+1, r.Entities+verdict.Entities, r.Lost+verdict.Lost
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
	return Combine(rules, []Part{Condense(rules, censuses, nil)})
}

// Part is one node's share of an audit: its verdict on what it can judge alone, and the little
// that the rest needs. It is a plain value.
type Part struct {
	Verdict Result
	// Expected is the balance of its regions' ledgers.
	Expected int
	IDs      []world.ID
	// Edges have only the owned entities near another node, and the ghosts whose owner is not here.
	Edges []Census
}

// Condense judges the censuses of one node's regions. elsewhere are the other nodes' blocks.
func Condense(rules *world.Rules, censuses []Census, elsewhere []grid.Block) Part {
	p := Part{Verdict: Result{Tick: censuses[0].Tick}}
	r, owners := &p.Verdict, map[world.ID]*Entry{}
	claim := func(c *Census, e *Entry, published *Entry) {
		if _, taken := owners[e.ID]; taken {
			r.note(&r.Duplicates, 1, "%s has a second owner in region %d", e.ID, c.Block.ID)
			return
		}
		owners[e.ID], p.IDs = published, append(p.IDs, e.ID)
		if e.Avatar {
			r.Players++
		}
	}
	for i := range censuses {
		c := &censuses[i]
		for j := range c.Owned {
			claim(c, &c.Owned[j], &c.Owned[j])
		}
		for j := range c.Travelling {
			claim(c, &c.Travelling[j], nil)
		}
		r.InTransit, r.Ghosts = r.InTransit+len(c.Travelling), r.Ghosts+len(c.Ghosts)
		p.Expected += int(c.Ledger.Born - c.Ledger.Died)
	}
	ownedSets := ownedSetsOf(censuses)
	for i := range censuses {
		c := &censuses[i]
		edge := Census{Block: c.Block, Owned: ownedSets[i].near(rules, elsewhere)}
		for _, ghost := range c.Ghosts {
			if owner, here := owners[ghost.ID]; here {
				r.checkGhost(c, ghost, owner)
			} else {
				edge.Ghosts = append(edge.Ghosts, ghost)
			}
		}
		r.checkHalo(rules, c, ownedSets[:i], ownedSets[i+1:])
		p.Edges = append(p.Edges, edge)
	}
	return p
}

// Combine finishes an audit from the parts of all nodes, taken at one tick.
func Combine(rules *world.Rules, parts []Part) Result {
	r := Result{Tick: parts[0].Verdict.Tick, Problems: []string{}}
	var expected int
	for i := range parts {
		r.add(&parts[i].Verdict)
		r.Entities, expected = r.Entities+len(parts[i].IDs), expected+parts[i].Expected
	}
	if len(parts) > 1 {
		r.checkOwners(parts)
	}
	switch {
	case r.Entities < expected:
		r.note(&r.Lost, expected-r.Entities, "the ledger has %d entities and the regions %d", expected, r.Entities)
	case r.Entities > expected:
		r.note(&r.Duplicates, r.Entities-expected, "the ledger has %d entities and the regions %d", expected, r.Entities)
	}
	r.checkEdges(rules, parts)
	return r
}

func (r *Result) add(part *Result) {
	r.Players, r.InTransit, r.Ghosts = r.Players+part.Players, r.InTransit+part.InTransit, r.Ghosts+part.Ghosts
	r.Duplicates, r.StaleGhosts = r.Duplicates+part.Duplicates, r.StaleGhosts+part.StaleGhosts
	r.Problems = append(r.Problems, part.Problems[:min(len(part.Problems), maxProblems-len(r.Problems))]...)
}

func (r *Result) checkOwners(parts []Part) {
	ids := make([]world.ID, 0, r.Entities)
	for i := range parts {
		ids = append(ids, parts[i].IDs...)
	}
	slices.Sort(ids)
	for i := 1; i < len(ids); i++ {
		if ids[i] == ids[i-1] {
			r.Entities--
			r.note(&r.Duplicates, 1, "%s has a second owner on another node", ids[i])
		}
	}
}

func (r *Result) checkEdges(rules *world.Rules, parts []Part) {
	var edges []Census
	for i := range parts {
		edges = append(edges, parts[i].Edges...)
	}
	ownedSets, owners := ownedSetsOf(edges), map[world.ID]*Entry{}
	for _, edge := range edges {
		for i := range edge.Owned {
			owners[edge.Owned[i].ID] = &edge.Owned[i]
		}
	}
	first := 0
	for _, part := range parts {
		for i := range part.Edges {
			edge := &part.Edges[i]
			for _, ghost := range edge.Ghosts {
				r.checkGhost(edge, ghost, owners[ghost.ID])
			}
			r.checkHalo(rules, edge, ownedSets[:first], ownedSets[first+len(part.Edges):])
		}
		first += len(part.Edges)
	}
}

func (r *Result) checkGhost(holder *Census, ghost Entry, owner *Entry) {
	if owner == nil || owner.Digest != ghost.Digest {
		r.note(&r.StaleGhosts, 1, "the ghost of %s in region %d differs from its owner, or has none", ghost.ID, holder.Block.ID)
	}
}

// checkHalo looks for the entities of others that a region should have a ghost of, and has not.
func (r *Result) checkHalo(rules *world.Rules, c *Census, others ...[]ownedSet) {
	ghosts := make(map[world.ID]bool, len(c.Ghosts))
	for _, ghost := range c.Ghosts {
		ghosts[ghost.ID] = true
	}
	halo := rules.Grid.Box(c.Block.Rect).Grow(rules.Halo())
	for _, ownedSets := range others {
		for _, other := range ownedSets {
			if !other.reaches(halo) {
				continue
			}
			for i := range other.entries {
				if e := &other.entries[i]; halo.Covers(e.Pos) && !ghosts[e.ID] {
					r.note(&r.StaleGhosts, 1, "region %d has no ghost of %s, which is in its halo", c.Block.ID, e.ID)
				}
			}
		}
	}
}

// ownedSet is a region's own entities and the box around them, by which distant regions skip them all.
type ownedSet struct {
	entries []Entry
	box     geom.Box
}

func ownedSetsOf(censuses []Census) []ownedSet {
	ownedSets := make([]ownedSet, len(censuses))
	for i := range censuses {
		low, high := geom.Vec3{X: math.Inf(1), Y: math.Inf(1)}, geom.Vec3{X: math.Inf(-1), Y: math.Inf(-1)}
		for _, e := range censuses[i].Owned {
			low.X, low.Y, high.X, high.Y = min(low.X, e.Pos.X), min(low.Y, e.Pos.Y), max(high.X, e.Pos.X), max(high.Y, e.Pos.Y)
		}
		ownedSets[i] = ownedSet{censuses[i].Owned, geom.Box{Min: low, Max: high}}
	}
	return ownedSets
}

func (c ownedSet) reaches(b geom.Box) bool {
	return c.box.Min.X <= b.Max.X && c.box.Max.X >= b.Min.X && c.box.Min.Y <= b.Max.Y && c.box.Max.Y >= b.Min.Y
}

// near returns the entities that any of the blocks could have a ghost of.
func (c ownedSet) near(rules *world.Rules, blocks []grid.Block) (entries []Entry) {
	var boxes []geom.Box
	for _, block := range blocks {
		if box := rules.Grid.Box(block.Rect).Grow(rules.NeighbourDistance()); c.reaches(box) {
			boxes = append(boxes, box)
		}
	}
	for i := 0; len(boxes) > 0 && i < len(c.entries); i++ {
		if slices.ContainsFunc(boxes, func(box geom.Box) bool { return box.Covers(c.entries[i].Pos) }) {
			entries = append(entries, c.entries[i])
		}
	}
	return entries
}
