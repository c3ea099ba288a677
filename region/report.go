package region

import "github.com/worldmesh/worldmesh/internal/world"

// report tells distant players who are online about their entities, as of the last frame. It starts well inside
// the view distance, so that reports are flowing by the time an entity is out of it.
func (r *region) report() {
	f, near := r.frame, r.rules.ViewDistance
	var rows world.Rows
	for h := range f.Attended() {
		row := f.Row(h)
		head := row.Head()
		if (r.tick+Tick(head.Owner))%world.ReportEvery != 0 || f.Place[h] == 0 {
			continue
		}
		// A login takes FarTicks to reach this region, so a new entity's owner may be online already.
		if !f.IsOnline(head.Owner) && r.tick >= row.Meta().Arrived+r.rules.FarTicks {
			f.Unattend(h)
			continue
		}
		owner, within := f.Index[f.Place[f.Lookup(head.Owner)]].Pos, min(near, f.Kind(h).ViewDistance)/2
		if r.rules.ViewHeight > 0 {
			within = min(within, r.rules.ViewHeight/2)
		}
		if owner.Dist(head.Pos) > within {
			rows.Add(f.Kind(h), f.Kind(h).GhostOf(row))
		}
	}
	for row := range rows.All(r.rules) {
		r.far.Reports = append(r.far.Reports, world.Report{Owner: row.Head().Owner, Entity: row.Head().ID, AsOf: f.Tick, Row: row})
	}
}
