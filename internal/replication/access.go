package replication

import (
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// access is which of an entity's fields a client is sent. Each level has those of the levels before it.
// An entity keeps one level from its spawn to its despawn, so a change sends it anew.
type access uint8

const (
	asStranger access = iota
	asTeammate
	asOwner
)

func (w *Worker) accessTo(v *View, row world.Row) access {
	switch head := row.Head(); {
	case head.Owner == v.avatar:
		return asOwner
	case head.Team != 0 && head.Side() == w.side && w.rules.KindOf(row).HasTeamFields:
		return asTeammate
	}
	return asStranger
}

// accessChange returns why the entity in a slot must be sent anew as row, or zero.
func (w *Worker) accessChange(v *View, i int, row world.Row) world.Reason {
	switch was, now := v.slots[i].access, w.accessTo(v, row); {
	case was == now:
		return 0
	case was == asOwner || now == asOwner:
		return world.OwnerChanged
	}
	return world.TeamChanged
}

// reviewTeams dismisses what the player may no longer have as it was sent, since they or it have changed teams.
func (w *Worker) reviewTeams(v *View, f *frame.Frame) {
	review := func(i int) {
		if e := v.entries[i]; i != 0 && e&tracked != 0 && f.Kind(e.handle()).HasTeamFields {
			if reason := w.accessChange(v, i, f.Row(e.handle())); reason != 0 {
				w.dismiss(v, i, reason)
			}
		}
	}
	switch {
	case v.side != w.side:
		v.side = w.side
		v.leaveSide()
		for i := range v.entries {
			review(i)
		}
	case w.hasTeamFields:
		for n := len(w.dirty) - 1; n >= 0; n-- {
			review(int(w.dirty[n]))
		}
	}
}

// needsSighting reports whether a player sees an entity in range only if a viewpoint of their side does.
func (w *Worker) needsSighting(side world.Side, kind *world.Kind, row world.Row) bool {
	return w.fog && !kind.IsLandmark() && row.Head().Side() != side
}

func (w *Worker) inSight(f *frame.Frame, kind *world.Kind, h frame.Handle) bool {
	return !w.fog || f.Seen(h, w.side) || !w.needsSighting(w.side, kind, f.Row(h))
}
