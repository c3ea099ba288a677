package region

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// Capsule is the space that a sphere passes through on its way along a line. It is a plain value.
type Capsule struct {
	From, To Vec3
	Radius   float64
	// Rewind tests against where targets stood that many ticks earlier, for kinds with
	// KindOptions.Rewind. It is limited to 400 ms. Ctx.Lag gives what a player saw.
	Rewind int
	// Through lets a sweep pass the obstacles of Ctx.Terrain.
	Through bool
}

// Sweep returns the other entities within reach that touch the capsule, in the order in which it passes
// them. A building counts with its obstacle, and any other with its sphere. The capsule ends where its line
// meets Ctx.Terrain, and hits nothing that is behind an obstacle. The positions are the rewound ones.
// Otherwise it is like Within.
func (c *Ctx) Sweep(capsule Capsule, kinds ...AnyKind) []Other {
	r, start, rewind := c.region, len(c.found), min(max(capsule.Rewind, 0), c.region.rules.MaxRewind)
	blocks, stop := r.rules.Terrain != nil && !capsule.Through, terrain.Hit{}
	if blocks {
		mustBeValid(cmp.Or(checkVec3("the start of a sweep", capsule.From), checkVec3("the end of a sweep", capsule.To)))
		if hit, stopped := c.Terrain().Cast(capsule.From, capsule.To, 0); stopped {
			stop, capsule.To = hit, hit.Pos
		}
	}
	widest := capsule.To.Dist(capsule.From)/2 + capsule.Radius + r.largestRadius + float64(rewind)*(r.rules.MaxStep+1)
	if r.rules.Overhang > 0 {
		widest += r.rules.Overhang + 1 + max(r.rules.Grid.Bounds.Max.Z, capsule.From.Z, capsule.To.Z) // a building has no top
	}
	c.scan(capsule.at(0.5), widest, kinds, func(entry *frame.IndexEntry) {
		kind, row := r.rules.Kinds[entry.Kind], r.frame.Row(entry.Handle)
		body := Body{Pos: kind.Rewind(row, r.frame.Tick, rewind), Yaw: row.Head().Yaw}
		along, touches := capsule.touch(kind, &body)
		if stops := row.Head().ID == stop.Entity; touches || stops {
			other := otherOf(row, r)
			if other.Pos = body.Pos; stops || !blocks || !c.isCovered(&other, capsule.at(along)) {
				c.found = append(c.found, other)
			}
		}
	})
	hits := slices.Clip(c.found[start:])
	passes := func(other *Other) float64 {
		if other.ID == stop.Entity {
			return 1
		}
		if kind := r.rules.KindOf(other.row); kind.IsBuilding() {
			if along, enters := kind.ObstacleAt(other.Pos, other.Yaw).Touch(capsule.From, capsule.To, 0); enters {
				return along
			}
		}
		return capsule.along(other.Pos)
	}
	slices.SortFunc(hits, func(a, b Other) int { return cmp.Or(cmp.Compare(passes(&a), passes(&b)), cmp.Compare(a.ID, b.ID)) })
	return hits
}

// touch reports whether the capsule touches an entity, and at what fraction of its way.
func (c *Capsule) touch(kind *world.Kind, body *Body) (along float64, touches bool) {
	if kind.IsBuilding() {
		return kind.ObstacleAt(body.Pos, body.Yaw).Touch(c.From, c.To, c.Radius)
	}
	along = c.along(body.Pos)
	return along, body.Pos.Dist(c.at(along)) <= c.Radius+kind.Radius
}

// along returns the fraction of the way at which the capsule's line passes p.
func (c *Capsule) along(p Vec3) float64 {
	axis := c.To.Sub(c.From)
	if axis == (Vec3{}) {
		return 0
	}
	return p.Sub(c.From).Dot(axis) / axis.Dot(axis)
}

// at returns the point of the capsule's line that is nearest to a fraction of the way.
func (c *Capsule) at(along float64) Vec3 { return c.From.Lerp(c.To, min(max(along, 0), 1)) }

// isCovered reports whether an obstacle lies between a point and what a sweep touches from there.
func (c *Ctx) isCovered(other *Other, from Vec3) bool {
	to := other.Pos
	if kind := c.region.rules.KindOf(other.row); kind.IsBuilding() {
		// A little short of its nearest point, where the next wall of a row would count as cover.
		o := kind.ObstacleAt(other.Pos, other.Yaw)
		way := o.Bounds().Grow(-o.Radius).Clamp(from.Flat()).Sub(from.Flat())
		to = from.Add(way.Limit(max(o.Distance(from)-1, 0)))
	}
	ground := c.terrainWithout(other.ID)
	_, covered := ground.Cast(from, to, 0)
	return covered
}
