package region

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/rangefilter"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// The region that owns an entity works out which sides see it, once for each side. Its halo has every
// viewpoint that could, so no two regions report the same entity. Players nearby get the answer with the
// entity's ghost on every tick, and the others by the far path. None of it is part of the world's state.

// vision is a region's memory for that. A game without viewpoints and landmarks has none.
type vision struct {
	hasViewpoints bool
	viewpoints    []viewpoint
	// landed have come into the world since the last look.
	landed []frame.Handle
	// seen are this tick's sightings of the region's own entities, and inFrame those of the whole frame.
	seen    []sighting
	inFrame []world.Sighting
	// marks[place] is epoch for the index entries that need no further look from the current side.
	marks []uint32
	epoch uint32
	spans []frame.Span
}

type viewpoint struct {
	side  world.Side
	entry *frame.IndexEntry
}

type sighting struct {
	world.Sighting
	handle frame.Handle
	// at is where the entity stood when the tick began.
	at Vec3
}

func newVision(rules *world.Rules) *vision {
	if rules.LongestSight() == 0 && rules.FarthestLandmark() == 0 {
		return nil
	}
	return &vision{hasViewpoints: rules.LongestSight() > 0}
}

// look finds who sees the region's entities in the last frame, and reports those to the sides that are due.
// It must come before any commit.
func (r *region) look() {
	v, f := r.vision, r.frame
	if v == nil {
		return
	}
	v.seen = v.seen[:0]
	for _, kind := range r.rules.Kinds {
		if kind.IsLandmark() {
			for h := range f.Owned(kind) {
				r.noteSighting(h, world.AllSides)
			}
		}
	}
	if v.hasViewpoints {
		r.lookFromViewpoints()
	}
	v.landed = v.landed[:0]
	r.reportSightings()
}

// noteLanding is for each entity that comes into the world. v may be nil.
func (v *vision) noteLanding(h frame.Handle) {
	if v != nil {
		v.landed = append(v.landed, h)
	}
}

func (r *region) noteSighting(h frame.Handle, side world.Side) {
	head := r.frame.Row(h).Head()
	r.vision.seen = append(r.vision.seen, sighting{world.Sighting{ID: head.ID, Side: side}, h, head.Pos})
}

func (r *region) lookFromViewpoints() {
	v, f := r.vision, r.frame
	v.viewpoints = v.viewpoints[:0]
	add := func(entry *frame.IndexEntry) {
		if side := f.Row(entry.Handle).Head().Side(); side != 0 {
			v.viewpoints = append(v.viewpoints, viewpoint{side, entry})
		}
	}
	for i, awake := 0, f.Awake(); i < len(awake); i++ {
		if r.rules.Kinds[awake[i].Kind].Sight > 0 {
			add(&awake[i])
		}
	}
	for _, kind := range r.rules.Kinds {
		if kind.Sight > 0 {
			for h := range f.Sleeping(kind) {
				add(&f.Index[f.Place[h]])
			}
		}
	}
	slices.SortFunc(v.viewpoints, func(a, b viewpoint) int { return cmp.Compare(a.side, b.side) })
	for rest := v.viewpoints; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].side == rest[0].side {
			n++
		}
		r.lookFromSide(rest[:n])
		rest = rest[n:]
	}
}

func (r *region) lookFromSide(viewpoints []viewpoint) {
	v, f := r.vision, r.frame
	if v.epoch++; len(v.marks) < len(f.Index) || v.epoch == 0 {
		v.marks, v.epoch = make([]uint32, len(f.Index)*5/4, len(f.Index)*5/4+rangefilter.Padding), 1
	}
	for _, from := range viewpoints {
		r.lookFrom(from)
	}
	// Those that have just landed are in no frame yet, and may already multicast.
	for _, h := range v.landed {
		if f.Place[h] == 0 && f.Owns(h) && slices.ContainsFunc(viewpoints, func(from viewpoint) bool { return r.sees(from, h) }) {
			r.noteSighting(h, viewpoints[0].side)
		}
	}
}

func (r *region) lookFrom(from viewpoint) {
	v, f, at := r.vision, r.frame, from.entry.Pos
	sight := r.rules.Kinds[from.entry.Kind].Sight
	box, circle := cube(at, sight), rangefilter.Around(at.X, at.Y, sight)
	if !r.rules.Sphere {
		box.Min.Z, box.Max.Z = r.rules.Grid.Bounds.Min.Z, r.rules.Grid.Bounds.Max.Z
	}
	v.spans = f.AppendSpans(v.spans[:0], box)
	for _, span := range v.spans {
		for first := span.Start; first < span.End; first += rangefilter.Run {
			end := min(first+rangefilter.Run, span.End)
			for found := circle.Unmarked(f.X[first:end], f.Y[first:end], v.marks[first:end], v.epoch); found != 0; found &= found - 1 {
				place := int(first) + bits.TrailingZeros64(found)
				if h := f.Index[place].Handle; !f.Owns(h) {
					v.marks[place] = v.epoch
				} else if r.sees(from, h) {
					v.marks[place] = v.epoch
					r.noteSighting(h, from.side)
				}
			}
		}
	}
}

func (r *region) sees(from viewpoint, h frame.Handle) bool {
	eye, kind, head := r.rules.Kinds[from.entry.Kind], r.frame.Kind(h), r.frame.Row(h).Head()
	sight := eye.Sight
	if kind.ViewDistance < r.rules.ViewDistance {
		sight = min(sight, kind.ViewDistance)
	}
	if !r.rules.Within(from.entry.Pos, head.Pos, sight, 1) {
		return false
	}
	// A client must have an obstacle before it walks into it, even one that its neighbours hide.
	return !eye.LineOfSight || head.Side() == from.side || kind.IsBuilding() || r.frame.SeesPoint(from.entry.Handle, head.Pos)
}

func (r *region) reportSightings() {
	f := r.frame
	var rows world.Rows
	first := len(r.far.Reports)
	for _, s := range r.vision.seen {
		if s.Side.ReportsOn(r.tick) && f.Place[s.handle] != 0 && r.needsReport(s) {
			rows.Add(f.Kind(s.handle), f.Kind(s.handle).GhostOf(f.Row(s.handle)))
			r.far.Reports = append(r.far.Reports, world.Report{Side: s.Side, Entity: s.ID, AsOf: f.Tick})
		}
	}
	for row := range rows.All(r.rules) {
		r.far.Reports[first].Row = row
		first++
	}
}

// needsReport spares a side of one player the reports that they cannot use.
func (r *region) needsReport(s sighting) bool {
	f := r.frame
	if s.Side == world.AllSides || s.Side == world.Side(world.Team(s.Side)) {
		return true
	}
	player := f.Index[f.Place[f.Lookup(ID(s.Side))]].Pos
	return f.IsOnline(ID(s.Side)) && !r.rules.InRange(player, s.at, f.Kind(s.handle), 1, 0)
}

// shareSightings sends each sighting where its entity's ghost goes, and tells distant players why what they
// saw has gone. It must come after every commit.
func (r *region) shareSightings() {
	if r.vision == nil {
		return
	}
	f := r.frame
	for _, s := range r.vision.seen {
		if !f.Stays(s.handle) && r.needsReport(s) {
			r.far.Reports = append(r.far.Reports, world.Report{Side: s.Side, Entity: s.ID, AsOf: r.tick, Gone: f.Tombstone(s.handle)})
		}
		if s.Side != world.AllSides {
			r.nearby(s.at, func(_ *neighbour, batch *border.Batch) { batch.Sightings = append(batch.Sightings, s.Sighting) })
		}
	}
}

// publishSightings gives the new frame the region's own sightings and its neighbours'.
func (r *region) publishSightings(batches []*border.Batch) {
	v := r.vision
	if v == nil || !v.hasViewpoints {
		return
	}
	v.inFrame = v.inFrame[:0]
	for i := range v.seen {
		v.inFrame = append(v.inFrame, v.seen[i].Sighting)
	}
	for _, batch := range batches {
		v.inFrame = append(v.inFrame, batch.Sightings...)
	}
	r.frame.SetSightings(v.inFrame)
}
