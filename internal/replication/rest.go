package replication

import (
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// A view in which nothing has changed for a while is at rest, and its snapshots say so. Once the client has
// acknowledged one of those, it is sent only one in each protocol.RestInterval. So silence never hides a loss.

// restAfter is how many passes without a change put a view at rest. Shorter pauses are a part of play.
const restAfter = 15

// restState is valid while View.unchanged is above zero. It does not go to another node, where the count starts again.
type restState struct {
	pose pose
	// The client must acknowledge the datagram awaited or a later one, which confirms input, before any is left out.
	hasInput, acknowledged bool
	input, awaited         uint16
}

// pose is what a header says of an avatar that stands still.
type pose struct {
	pos                 world.Point
	yaw                 world.Angle
	teleports, slowdown uint8
}

// AtRest reports whether the last pass found the view at rest.
func (v *View) AtRest() bool { return v.unchanged == restAfter }

// Stalled reports whether the client has stopped acknowledging snapshots.
func (v *View) Stalled() bool { return v.stalled() }

// flushUnchanged ends a pass that has only its header to send, to a client that can rest.
func (w *Worker) flushUnchanged(v *View, f *frame.Frame, header *protocol.Header, noticed bool, sink Sink) {
	r, wasAtRest := &v.rest, v.AtRest()
	if v.countUnchanged(f, header); !v.AtRest() {
		w.flush(v, f, sink, false)
		return
	}
	if !wasAtRest || noticed || r.hasInput != header.HasInput || r.input != header.Input {
		r.hasInput, r.input, r.awaited, r.acknowledged = header.HasInput, header.Input, v.nextSeq, false
	}
	r.acknowledged = r.acknowledged || protocol.After(v.unresolved, r.awaited)
	// All views take the same tick, since a server that wakes for each packet spends more on it.
	every := protocol.RestTicks(w.rules.Period)
	if r.acknowledged && f.Tick-v.updated <= f.Tick%world.Tick(every) {
		w.Stats.Snapshots--
		w.Stats.Visible -= v.others
		return
	}
	w.buffer = protocol.AppendRest(w.buffer, every)
	w.flush(v, f, sink, false)
	v.budget.timedAt = 0 // its acknowledgement can wait for a second, which is no sign of congestion
}

func (v *View) countUnchanged(f *frame.Frame, header *protocol.Header) {
	switch now := (pose{header.Pos, header.Yaw, header.Teleports, header.Slowdown}); {
	case header.HasState || header.Vel != (world.Point{}):
		v.unchanged = 0
	case v.unchanged == 0 || now != v.rest.pose:
		v.unchanged, v.rest.pose = 1, now
	case v.unchanged == restAfter-1 && v.seesMotion(f):
		v.unchanged = 1
	default:
		v.unchanged = min(v.unchanged+1, restAfter)
	}
}

// seesMotion reports whether the client is extrapolating an entity, which takes no records.
func (v *View) seesMotion(f *frame.Frame) bool {
	for i := 1; i < len(v.entries); i++ {
		if row := v.subject(f, uint16(i)).row; !row.IsZero() && row.Meta().Motion.Vel != (world.Point{}) {
			return true
		}
	}
	return false
}
