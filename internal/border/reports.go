package border

import (
	"encoding/binary"
	"errors"
	"maps"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Reported has the strings and components that one region has lately reported to other nodes, so that a
// report carries only those that have changed. The sender and each receiver keep one, and must put every
// entry through it, in order. The zero value is empty. One goroutine at a time may use it.
type Reported struct {
	last  map[world.ID]reported
	swept world.Tick
}

type reported struct {
	extra *world.Extra
	life  life
	tick  world.Tick
}

// life must be the same for one report to build on another. A patch cannot say that a component is as new
// again, as it is after a second login, or left out, as it can be under another owner.
type life struct {
	kind    uint8
	owner   world.ID
	arrived world.Tick
}

func lifeOf(row world.Row) life { return life{row.Head().Kind, row.Head().Owner, row.Meta().Arrived} }

// forgetAfter is how many ticks an entity is remembered without a report.
const forgetAfter = 4 * world.ReportEvery

// extra returns what the last report on an entity had, or nil.
func (m *Reported) extra(row world.Row, kind *world.Kind) *world.Extra {
	id := row.Head().ID
	if m == nil || !kind.HasExtra() || m.last[id].life != lifeOf(row) {
		return nil
	}
	return m.last[id].extra
}

func (m *Reported) note(row world.Row, kind *world.Kind, tick world.Tick) {
	if m == nil || !kind.HasExtra() {
		return
	}
	if m.last == nil {
		m.last = map[world.ID]reported{}
	}
	m.last[row.Head().ID] = reported{row.Extra, lifeOf(row), tick}
}

// sweep depends on the entries alone, so both ends forget the same.
func (m *Reported) sweep(tick world.Tick) {
	if m != nil && tick >= m.swept+forgetAfter {
		m.swept = tick
		maps.DeleteFunc(m.last, func(_ world.ID, r reported) bool { return r.tick+forgetAfter < tick })
	}
}

// AppendReports completes what AppendHead wrote. With a nil earlier, each report is whole.
func (f *Far) AppendReports(data []byte, rules *world.Rules, earlier *Reported) []byte {
	earlier.sweep(f.Tick)
	return codec.AppendList(data, f.Reports, func(data []byte, r *world.Report) []byte {
		data = codec.AppendU64(codec.AppendU64(codec.AppendU64(data, r.Owner), r.Entity), r.AsOf)
		if data = append(binary.AppendUvarint(data, uint64(r.Side)), byte(r.Gone)); r.Gone != 0 {
			return data
		}
		kind := rules.KindOf(r.Row)
		patched := kind.Ghost(r.Row, earlier.extra(r.Row, kind))
		earlier.note(r.Row, kind, f.Tick)
		return rules.AppendRow(data, patched)
	})
}

func (f *Far) readReports(r *codec.Reader, rules *world.Rules, earlier *Reported) {
	earlier.sweep(f.Tick)
	f.Reports = codec.ReadList(r, func(r *codec.Reader) world.Report {
		report := world.Report{Owner: world.ID(r.U64()), Entity: world.ID(r.U64()), AsOf: world.Tick(r.U64())}
		if report.Side, report.Gone = world.Side(r.Uvarint()), world.Reason(r.U8()); report.Gone != 0 {
			return report
		}
		rows := rules.ReadGhosts(r)
		if rows.Len() != 1 {
			r.Fail(errors.New("a report must have exactly one entity"))
		}
		for row := range rows.All(rules) {
			if kind := rules.KindOf(row); kind.HasExtra() {
				row.Extra = kind.Merge(earlier.extra(row, kind), row.Extra)
				earlier.note(row, kind, f.Tick)
			}
			report.Row = row
		}
		return report
	})
}
