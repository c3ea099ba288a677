package region

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/region/geom"
)

// This file is the way of a new entity from its spawner into the world. internal/world/spawn.go has its event.

// spawn is an entity that game code has asked for on this tick.
type spawn struct {
	row world.Row
	// seq numbers it among its spawner's outputs, with world.PlayerSeq set for an avatar's.
	seq uint32
	// near is set if its spawner's region can create it at once. inReach spares it the far path.
	near, inReach bool
}

// placeSpawns sends each of the tick's spawns on its way. That depends only on distance, so it takes as long
// in every layout.
func (r *region) placeSpawns() {
	for _, s := range r.spawns {
		row := s.value.row
		switch {
		case s.value.near:
			if h := r.land(row); h != 0 {
				r.ledger.Born++
				r.share(h, r.frame.Row(h), Vec3{}, nil)
			}
		case !s.value.inReach && r.rules.KindOf(row).Tile == 0:
			r.ledger.Born++
			r.far.Travellers = append(r.far.Travellers, border.Transfer{Row: row})
		default:
			e := r.rules.SpawnEvent(world.EventKey{Sender: s.by.id, Sent: r.tick, Seq: s.value.seq}, row, r.packed[:0])
			r.packed, e.Payload = e.Payload, r.keep(e.Payload)
			r.post(output[world.Event]{s.by, e}, s.value.inReach)
		}
	}
}

func (r *region) post(e output[world.Event], near bool) {
	if near {
		r.nearEvents = append(r.nearEvents, e)
	} else {
		r.farEvents = append(r.farEvents, e)
	}
}

func (r *region) isSpawn(e *world.Event) bool {
	return !e.Returned && r.rules.Events[e.Type].Role == world.RoleSpawn
}

// holdSpawn keeps a near spawn for the next tick, if this region is its home.
func (r *region) holdSpawn(e *world.Event) {
	if r.isHomeOf(e) {
		r.held.put(*e)
	}
}

// admitSpawns creates the entities whose events are due, in order of sending and sender, and refuses those
// whose tile is taken.
func (r *region) admitSpawns(in *tickio.Input) {
	due := r.held.takeSpawns()
	for i := 0; r.rules.LargestTile > 0 && i < len(in.Far); i++ {
		for j := range in.Far[i].Events {
			if e := &in.Far[i].Events[j]; r.isSpawn(e) && r.isHomeOf(e) {
				due = append(due, *e)
			}
		}
	}
	if len(due) == 0 {
		return
	}
	slices.SortFunc(due, func(a, b world.Event) int {
		return cmp.Or(cmp.Compare(a.Sent, b.Sent), cmp.Compare(a.Sender, b.Sender), cmp.Compare(a.Seq, b.Seq))
	})
	// granted has this tick's winners, which are in no frame yet, by the largest tile that holds them.
	granted := map[Vec3][]world.Row{}
	for i := range due {
		e := &due[i]
		row := r.rules.SpawnedRow(e)
		if r.rules.KindOf(row).Tile > 0 {
			if r.isTaken(row, granted[e.Origin.Flat()]) {
				r.post(output[world.Event]{author{at: e.Origin}, e.Back()}, r.findNear(e.Sender, e.Origin) != 0)
				continue
			}
			granted[e.Origin.Flat()] = append(granted[e.Origin.Flat()], row)
		}
		if r.land(row) != 0 {
			r.ledger.Born++
		}
	}
}

// isTaken reports whether a claim overlaps the tile of any entity in the last frame, or of any of granted.
func (r *region) isTaken(claim world.Row, granted []world.Row) bool {
	kind, pos := r.rules.KindOf(claim), claim.Head().Pos
	if slices.ContainsFunc(granted, func(other world.Row) bool {
		return world.TilesOverlap(kind, pos, r.rules.KindOf(other), other.Head().Pos)
	}) {
		return true
	}
	column := geom.Box{Min: pos.Flat(), Max: Vec3{X: pos.X, Y: pos.Y, Z: r.rules.Grid.Bounds.Max.Z}}.Grow(r.rules.LargestTile)
	r.ctx.spans = r.frame.AppendSpans(r.ctx.spans[:0], column)
	return slices.ContainsFunc(r.ctx.spans, func(span frame.Span) bool {
		return slices.ContainsFunc(r.frame.Index[span.Start:span.End], func(entry frame.IndexEntry) bool {
			other := r.rules.Kinds[entry.Kind]
			return other.Tile > 0 && world.TilesOverlap(kind, pos, other, entry.Pos)
		})
	})
}
