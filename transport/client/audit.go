package client

import (
	"fmt"
	"math"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// audit is the state behind view errors: what a client can prove wrong by itself.
type audit struct {
	// unsettled counts down the datagrams after one that was missing or cut short.
	unsettled int
	// evicted is set from a despawn for the view cap until the end of its tick.
	evicted bool
}

const (
	// settleDatagrams is more than the server sends without hearing back. After that many it has
	// made up for a loss, however slow the link or thin the snapshots.
	settleDatagrams = 32
	// rounding covers the wire's precision at both ends of a comparison.
	rounding = 1
)

// calm reports whether the replica is sure to have all that the server knows of it.
func (r *Replica) calm() bool { return r.audit.unsettled == 0 }

func (r *Replica) viewError(format string, args ...any) {
	r.stats.ViewErrors++
	if r.handlers.ViewError != nil {
		r.handlers.ViewError(fmt.Errorf("tick %d: %s", r.tick, fmt.Sprintf(format, args...)))
	}
}

func (r *Replica) checkHeader(header *protocol.Header, tick Tick, first, teleported bool) {
	expected := r.ack.Seq + 1
	if first {
		expected = protocol.FirstSeq
	}
	if r.stats.Lost += int(header.Seq - expected); header.Incomplete {
		r.stats.Incomplete++
	}
	if r.audit.unsettled = max(r.audit.unsettled-1, 0); header.Seq != expected || header.Incomplete {
		r.audit.unsettled = settleDatagrams
	}
	if first || teleported {
		return
	}
	if tick < r.tick {
		r.viewError("a newer snapshot is of the earlier tick %d", tick)
	} else if moved := header.Pos.Sub(r.header.Pos).Vec3().Len(); moved > r.world.MaxStep*float64(tick-r.tick)+rounding {
		r.viewError("the avatar jumped %.0f units without a teleport", moved)
	}
}

// checkMove holds a keyframe against the one before. Either may be an extrapolation, off by the
// tolerance, and for a distant entity by as far as it goes while a report travels.
func (r *Replica) checkMove(e *Entity, to *world.Motion) {
	if e.count == 0 {
		return
	}
	from := &e.motion
	ticks := float64(to.Tick - from.Tick)
	if e.Mine || e.kind.Distant {
		ticks += 2 * float64(3*r.world.FarTicks+3*world.ReportEvery)
	}
	if moved := to.Pos.Sub(from.Pos).Vec3().Len(); moved > r.world.MaxStep*ticks+2*r.world.Tolerance+rounding {
		r.viewError("%s %s jumped %.0f units without a teleport", e.Kind, e.ID, moved)
	}
}

func (r *Replica) checkDespawn(e *Entity, reason Reason) {
	fits := reason > ReasonReset // it is of a later server
	switch reason {
	case ReasonOutOfRange:
		fits = (!e.Mine || e.kind.OwnerSeesNearOnly) && (e.kind.Distant || r.mayBeOutOfRange(e))
	case ReasonOverCap:
		fits = !e.Mine || e.kind.Distant && e.kind.OwnerSeesNearOnly
		// A kind's budget and the contest among reports can leave room in the view.
		r.audit.evicted = r.audit.evicted || !e.kind.Distant && e.kind.MaxVisible == 0
	case ReasonOutOfSight:
		fits = e.kind.Distant && (!e.Mine || e.kind.OwnerSeesNearOnly)
	case ReasonFiltered:
		fits = !e.Mine && e.kind.Filtered
	case ReasonDespawned, ReasonOwnerChanged:
		fits = !e.kind.Avatar
	case ReasonLoggedOut:
		fits = e.kind.Avatar
	case ReasonTeleported:
		fits = true
	}
	if !fits || e == r.Self() {
		r.viewError("%s %s, %.0f units away, was despawned for the reason %q", e.Kind, e.ID, e.Pos().Dist(r.Body().Pos), reason)
	}
}

// mayBeOutOfRange reports whether an entity can have been beyond the leave radius since its last
// keyframe. Normally its extrapolation was within the tolerance a snapshot ago. After a
// disturbance, all that is sure is how fast anything can move.
func (r *Replica) mayBeOutOfRange(e *Entity) bool {
	apart, ticks := e.Pos().Sub(r.Body().Pos), r.clock.gap
	if !r.calm() {
		apart, ticks = e.motion.Pos.Sub(r.header.Pos).Vec3(), float64(r.tick-e.motion.Tick)
	}
	doubt := r.world.Tolerance + 2*r.world.MaxStep*ticks + rounding
	leave := e.kind.ViewDistance * r.world.LeaveFactor
	if r.world.Sphere {
		return apart.Len()+doubt > leave
	}
	return apart.Flat().Len()+doubt > leave ||
		r.world.ViewHeight > 0 && math.Abs(apart.Z)+doubt > r.world.ViewHeight*r.world.LeaveFactor
}

// checkCap makes sure that a view which lost something to the cap is full.
func (r *Replica) checkCap() {
	if r.audit.evicted && r.calm() && r.Len() < r.world.MaxVisible {
		r.viewError("an entity was despawned for the view cap, with %d of %d in view", r.Len(), r.world.MaxVisible)
	}
	r.audit.evicted = false
}
