package region

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Other is another entity as it was at the end of the last tick, whichever region owns it.
// Kind.Read and Component.Read return its state. It is valid until the function that obtained it returns.
type Other struct {
	ID ID
	// Owner is the player to whom it belongs, or zero. An avatar owns itself.
	Owner ID
	Team  Team
	Body

	row world.Row
	// reader is the region whose game code has found it, or nil in a filter.
	reader *region
}

func otherOf(row world.Row, reader *region) Other {
	head := row.Head()
	return Other{ID: head.ID, Owner: head.Owner, Team: Team(head.Team), Body: head.Body, row: row, reader: reader}
}

// Is reports whether the entity is of a kind.
func (o Other) Is(kind AnyKind) bool { return !o.row.IsZero() && o.row.Head().Kind == kind.index() }

// Find returns the entity with that id, if it is within reach.
func (c *Ctx) Find(id ID) (Other, bool) {
	c.region.activity.ExitIfInterrupted()
	h := c.region.findNear(id, c.anchor)
	if h == 0 || c.handle == 0 {
		return Other{}, false
	}
	return otherOf(c.region.frame.Row(h), c.region), true
}

// findNear returns the handle of a published entity that is within reach of from, or else zero.
func (r *region) findNear(id ID, from Vec3) frame.Handle {
	entry := &r.frame.Index[r.frame.Place[r.frame.Lookup(id)]]
	if !r.reaches(from, entry.Pos) {
		return 0
	}
	return entry.Handle
}

func (r *region) reaches(from, to Vec3) bool {
	apart := to.Sub(from)
	return apart.Dot(apart) <= r.rules.Reach*r.rules.Reach
}

// Within returns the other entities that are within radius of centre, and within reach.
// If kinds are given, it returns only those. The order is the same in every layout.
// The slice is valid until the calling function returns.
func (c *Ctx) Within(centre Vec3, radius float64, kinds ...AnyKind) []Other {
	start, sleepers := len(c.found), false
	c.scan(centre, radius, kinds, func(entry *frame.IndexEntry) {
		row := c.region.frame.Row(entry.Handle)
		c.found, sleepers = append(c.found, otherOf(row, c.region)), sleepers || row.Head().Sleep.Asleep()
	})
	if sleepers {
		c.sortFound(c.found[start:])
	}
	return slices.Clip(c.found[start:])
}

// foundRow is a result of a query, with what it is sorted by.
type foundRow struct {
	cell grid.Key
	id   ID
	row  world.Row
}

// sortFound gives results the order that they would have if all were awake: by cell, then id.
func (c *Ctx) sortFound(found []Other) {
	c.sorted = c.sorted[:0]
	for i := range found {
		c.sorted = append(c.sorted, foundRow{c.region.rules.Grid.CellOf(found[i].Pos).Key(), found[i].ID, found[i].row})
	}
	slices.SortFunc(c.sorted, func(a, b foundRow) int { return cmp.Or(cmp.Compare(a.cell, b.cell), cmp.Compare(a.id, b.id)) })
	for i := range found {
		found[i] = otherOf(c.sorted[i].row, c.region)
	}
}

// Nearest returns the nearest of the entities that Within would return and accept agrees to.
// A nil accept agrees to all.
func (c *Ctx) Nearest(centre Vec3, radius float64, accept func(Other) bool, kinds ...AnyKind) (Other, bool) {
	var nearest Other
	for _, other := range c.Within(centre, radius, kinds...) {
		if (nearest.ID == 0 || other.Pos.Dist(centre) < nearest.Pos.Dist(centre)) && (accept == nil || accept(other)) {
			nearest = other
		}
	}
	return nearest, nearest.ID != 0
}

// scan visits what a query can see. The reach applies in every layout, so that a region with the
// whole world finds no more than one with only a halo.
func (c *Ctx) scan(centre Vec3, radius float64, kinds []AnyKind, visit func(*frame.IndexEntry)) {
	c.region.activity.ExitIfInterrupted()
	mustBeValid(checkVec3("the centre of a query", centre))
	if c.handle == 0 || !(radius >= 0) {
		return
	}
	r := c.region
	var wanted [4]uint64
	for _, kind := range kinds {
		wanted[kind.index()/64] |= 1 << (kind.index() % 64)
	}
	reach, query := cube(c.anchor, r.rules.Reach), cube(centre, radius)
	c.spans = r.frame.AppendSpans(c.spans[:0], geom.Box{Min: reach.Clamp(query.Min), Max: reach.Clamp(query.Max)})
	for _, span := range c.spans {
		entries := r.frame.Index[span.Start:span.End]
		for i := range entries {
			entry := &entries[i]
			if apart := entry.Pos.Sub(centre); apart.Dot(apart) <= radius*radius &&
				(len(kinds) == 0 || wanted[entry.Kind/64]>>(entry.Kind%64)&1 != 0) &&
				entry.Handle != c.handle && r.reaches(c.anchor, entry.Pos) {
				visit(entry)
			}
		}
	}
}

// cube returns a box around a sphere, a little wider so that rounding cannot cut the sphere.
func cube(centre Vec3, radius float64) geom.Box {
	half := Vec3{X: radius + 0.01, Y: radius + 0.01, Z: radius + 0.01}
	return geom.Box{Min: centre.Sub(half), Max: centre.Add(half)}
}
