package replication

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Reports sorts the far log's reports to sides, once for all the views of a region. Only the region's
// goroutine may use it.
type Reports struct {
	rules                       *world.Rules
	hasViewpoints, hasLandmarks bool
	// sent is the tick on which those that are due were made.
	sent  world.Tick
	lists map[world.Side]*reportList
	gone  map[world.Side][]*world.Report
}

// reportList is all that one side was told of on one tick. Views share it, so it is not written once
// one has it.
type reportList struct {
	side world.Side
	asOf world.Tick
	// items are in order of X and then id once sorted is set, which no layout changes.
	items  []reported
	sorted bool
}

// reported repeats what a view needs to pass over an entity without reading its row.
type reported struct {
	id, owner world.ID
	pos       geom.Vec3
	kind      uint8
	row       world.Row
}

func reportedOf(row world.Row) reported {
	head := row.Head()
	return reported{head.ID, head.Owner, head.Pos, head.Kind, row}
}

// NewReports returns nil for a game without viewpoints and landmarks.
func NewReports(rules *world.Rules) *Reports {
	if rules.LongestSight() == 0 && rules.FarthestLandmark() == 0 {
		return nil
	}
	return &Reports{
		rules: rules, hasViewpoints: rules.LongestSight() > 0, hasLandmarks: rules.FarthestLandmark() > 0,
		lists: map[world.Side]*reportList{}, gone: map[world.Side][]*world.Report{},
	}
}

// Load takes the entries that are due on tick, and reports whether any view may have something to hear.
func (r *Reports) Load(due []*border.Far, tick world.Tick) bool {
	clear(r.lists)
	clear(r.gone)
	if tick <= r.rules.FarTicks {
		return false
	}
	r.sent = tick - r.rules.FarTicks
	for _, far := range due {
		for i := range far.Reports {
			switch report := &far.Reports[i]; {
			case report.Side == 0:
			case report.Gone != 0:
				r.gone[report.Side] = append(r.gone[report.Side], report)
			default:
				list := r.listOf(report.Side)
				list.items = append(list.items, reportedOf(report.Row))
			}
		}
	}
	return r.hasViewpoints || len(r.gone) > 0 || world.AllSides.ReportsOn(r.sent)
}

func (r *Reports) listOf(side world.Side) *reportList {
	list := r.lists[side]
	if list == nil {
		list = &reportList{side: side, asOf: r.sent - 1}
		r.lists[side] = list
	}
	return list
}

// Tell gives a view what was loaded for it. avatar is its avatar.
func (r *Reports) Tell(v *View, avatar world.Row) {
	if r.hasLandmarks {
		r.tell(v, fromLandmarks, world.AllSides)
	}
	if r.hasViewpoints {
		r.tell(v, fromSide, avatar.Head().Side())
	}
}

func (r *Reports) tell(v *View, from source, side world.Side) {
	for _, report := range r.gone[side] {
		v.hearGone(report)
	}
	if !side.ReportsOn(r.sent) {
		return
	}
	list := r.listOf(side)
	if !list.sorted {
		list.sorted = true
		slices.SortFunc(list.items, func(a, b reported) int { return cmp.Or(cmp.Compare(a.pos.X, b.pos.X), cmp.Compare(a.id, b.id)) })
	}
	v.distantView().heard[from], v.hasNews = list, true
}

// between returns the items whose X is from low to high.
func (l *reportList) between(low, high float64) []reported {
	first, _ := slices.BinarySearchFunc(l.items, low, func(r reported, x float64) int { return cmp.Compare(r.pos.X, x) })
	end := first
	for end < len(l.items) && l.items[end].pos.X <= high {
		end++
	}
	return l.items[first:end]
}
