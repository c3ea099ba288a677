package world

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// Sleep says whether an entity is asleep, and from how far away another wakes it. Zero is awake. When a timer
// wakes it follows from its state, so that is not stored.
type Sleep float64

// SleepWithin returns the Sleep of an entity that is woken from within radius, or with zero by nothing near.
func SleepWithin(radius float64) Sleep {
	if radius > 0 {
		return Sleep(radius)
	}
	return -1
}

// Asleep reports whether the entity sleeps.
func (s Sleep) Asleep() bool { return s != 0 }

// Radius is the inverse of SleepWithin.
func (s Sleep) Radius() float64 { return max(float64(s), 0) }

// Rest makes the keyframe that of an entity which stands still, unless it already is.
func (t *Meta) Rest(tick Tick, pos Point, yaw Angle) {
	t.trend = trend{inertia: t.trend.inertia}
	if m := &t.Motion; m.Pos != pos || m.Vel != (Point{}) || m.Yaw != yaw {
		*m = Motion{Tick: tick, Pos: pos, Yaw: yaw}
	}
}

// RemembersMoves reports whether Rewind could put an entity anywhere but where it stands.
func (k *Kind) RemembersMoves(row Row) bool {
	return slices.ContainsFunc(k.History(row), func(b byte) bool { return b != 0 })
}

// NextTimer returns the first tick after now on which a timer in an entity's state or components is due, or zero.
func (k *Kind) NextTimer(row Row, now Tick, scratch *[]byte) (next Tick) {
	if !k.hasTimers {
		return 0
	}
	visit := func(t *schema.Type, value []byte) {
		if t.Base != schema.Timer {
			return
		}
		if due := Tick(t.Uint(value)); due > now && (next == 0 || due < next) {
			next = due
		}
	}
	*scratch = k.PackState((*scratch)[:0], row)
	k.State.Leaves(*scratch, visit)
	for _, c := range k.withTimers {
		c.Type.Leaves(row.Blob(c).Data, visit)
	}
	return next
}
