package replication

import (
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// ListenToNewcomers passes on the multicasts of entities that are in range, and too new for the view
// to have decided on them. They have no slot, so even an unreliable one goes by the stream, unless
// the view is full. It must be called after Listen and before Update.
func (w *Worker) ListenToNewcomers(v *View, f *frame.Frame, to Listener) {
	self := f.Row(v.self)
	if self.Meta().Arrived != v.arrived {
		return
	}
	for _, row := range f.Newcomers {
		head, kind := row.Head(), w.rules.KindOf(row)
		period := kind.RefreshTicks + bit(w.fog) // a sighting is of the tick before
		if v.full {
			period += w.reselectTicks()
		}
		mine := head.Owner == v.avatar
		if row.Meta().Arrived+world.Tick(period) <= v.updated+1 || mine && !kind.OwnerSeesNearOnly ||
			!w.rules.InRange(self.Head().Pos, head.Pos, kind, 1, 0) || v.Sees(head.ID) ||
			kind.Filter != nil && !mine && !w.runFilter(f.Tick, kind, self, row) {
			continue
		}
		if side := self.Head().Side(); !mine && w.needsSighting(side, kind, row) && !f.SeenByID(head.ID, side) {
			continue
		}
		notices := f.NoticesOf(head.ID)
		for i := range notices {
			if n := &notices[i]; n.Reliable {
				w.buffer = protocol.AppendNotice(w.buffer[:0], f.Tick, n)
				to.SendNotice(w.buffer, f.Tick, n.Order)
			} else if !v.full {
				w.spillNotice(v, f, n, to)
			}
		}
	}
}
