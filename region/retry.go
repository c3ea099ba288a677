package region

import (
	"cmp"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// Game code reads only the last frame and writes only its own draft, so an entity's tick can be run
// again until commit. After a fault, running it again finds the inputs and events that cause it, and
// only those are lost. A tick without a fault does none of this.

const (
	// An entity counts as failing once its faults have this many points, with no faultMemory between two.
	failingPoints = 30
	faultMemory   = time.Minute
	// A fault is heavy if it could spare the entity harm: it undoes the tick or turns away another's event.
	lightFault, heavyFault = 1, 10
	// maxTries bounds the search among one entity's events. Those that it does not get to go back.
	maxTries = 256
)

// turn is the code that one entity runs on a tick.
type turn struct {
	handle frame.Handle
	join   *tickio.Join
	visits []tickio.Visit
	// events are indexes into the inbox.
	events []int
	// An avatar that is leaving runs no phases.
	leaving, leaveHook, phases bool
	inputs                     []tickio.PlayerInput
	logout                     *tickio.Logout
	// start is where its outputs begin.
	start outputMark
}

// retryFailed settles the entities that have had a fault. It must come before any commit.
func (r *region) retryFailed(in *tickio.Input) {
	if len(r.faulted) == 0 {
		return
	}
	r.withholdFaulted()
	r.retrying = true
	for _, f := range r.failed {
		r.retry(r.turnOf(f.handle, in), &r.output.Faults[f.index])
	}
	r.retrying, r.failedToLeave = false, nil
	r.activity.End()
}

func (r *region) turnOf(h frame.Handle, in *tickio.Input) turn {
	id, scratch := r.frame.Row(h).Head().ID, r.frame.Draft(h).Scratch()
	leaving := slices.Contains(in.Leaves, id) && !r.isMoving(h)
	t := turn{
		handle: h, leaving: leaving, leaveHook: leaving, phases: !leaving && !r.isMoving(h),
		inputs: in.Inputs[scratch.FirstInput:scratch.EndInput], logout: r.logoutOf(h, in), start: r.markOutputs(),
		visits: slices.DeleteFunc(slices.Clone(in.Visits), func(v tickio.Visit) bool { return v.Entity != id }),
	}
	if i := slices.IndexFunc(in.Joins, func(j tickio.Join) bool { return j.Row.Head().ID == id }); i >= 0 && r.frame.Kind(h) == r.rules.Avatar {
		t.join = &in.Joins[i]
	}
	i, _ := slices.BinarySearchFunc(r.inbox, id, func(e world.Event, id ID) int { return cmp.Compare(e.Target, id) })
	for ; i < len(r.inbox) && r.inbox[i].Target == id; i++ {
		t.events = append(t.events, i)
	}
	return t
}

func (r *region) retry(whole turn, fault *tickio.Fault) {
	h, head := whole.handle, r.frame.Draft(whole.handle).Head()
	kept, ran := r.salvage(whole)
	points := lightFault
	if ran {
		fault.Effect = tickio.CauseSkipped
	}
	if !ran || r.turnedAway(whole, kept) {
		points = heavyFault
	}
	total, before := r.addPoints(h, points)

	switch failing := total == failingPoints; {
	case !ran && whole.join != nil:
		fault.Effect = tickio.JoinRefused
		r.refuse(h)
	case failing && head.IsAvatar() && !whole.leaving:
		fault.Effect = tickio.AvatarRemoved
		whole.leaving, whole.leaveHook, whole.phases, whole.visits, whole.logout = true, true, false, nil, nil
		kept, _ = r.salvage(whole)
		kept.inputs = nil
	case failing && !head.IsAvatar():
		if before < failingPoints {
			fault.Effect = tickio.KeepsFailing
		}
		if !ran { // or nothing could ever hurt it
			whole.phases, whole.visits = false, nil
			kept, _ = r.salvage(whole)
		}
	}
	fault.LostInputs, fault.LostEvents = len(whole.inputs)-len(kept.inputs), len(whole.events)-len(kept.events)
	head.FaultPoints, head.FaultTick = total, uint32(r.tick)
	if whole.leaving {
		r.frame.Draft(h).Scratch().Fate = world.LoggedOut
	}
}

// salvage runs as much of a turn as runs without a fault, and returns that. It reports false, and
// leaves the tick undone, if the turn fails even with no event and no input.
func (r *region) salvage(whole turn) (kept turn, ran bool) {
	for _, i := range whole.events {
		r.taken[i] = false
	}
	t := whole
	t.events, t.inputs, t.leaveHook = nil, nil, false
	bare := t
	if !r.try(t) {
		return bare, false
	}
	// Events come first, so that an input which fails only together with a hit is what gets lost.
	t.events = sift(whole.events, func(events []int) bool { t.events = events; return r.try(t) })
	t.inputs = sift(whole.inputs, func(inputs []tickio.PlayerInput) bool { t.inputs = inputs; return r.try(t) })
	if t.leaveHook = whole.leaveHook; t.leaveHook && r.try(t) {
		return t, true
	}
	if t.leaveHook = false; r.try(t) {
		return t, true
	}
	return bare, false // the code does not do the same thing twice
}

// sift returns the candidates that run together without a fault, in order. Of two that fail only together it
// keeps the first.
func sift[T any](candidates []T, pass func([]T) bool) (kept []T) {
	tries := 0
	var add func(some []T)
	add = func(some []T) {
		if tries++; len(some) == 0 || tries > maxTries {
			return
		}
		if more := slices.Concat(kept, some); pass(more) {
			kept = more
		} else if half := len(some) / 2; half > 0 {
			add(some[:half])
			add(some[half:])
		}
	}
	add(candidates)
	return kept
}

// try runs a turn in place of all earlier tries. If it fails, nothing of it is left.
func (r *region) try(t turn) bool {
	h, draft := t.handle, r.frame.Draft(t.handle)
	r.dropOutputs(t.start)
	delete(r.output.Dismissals, r.frame.Row(h).Head().ID)
	r.frame.Kind(h).Revert(draft, r.frame.Row(h))
	*draft.Scratch(), r.inputs = world.Scratch{EndInput: int32(len(t.inputs))}, t.inputs

	if t.join != nil {
		r.runJoin(h, t.join)
	}
	for _, visit := range t.visits {
		r.runVisit(h, visit)
	}
	taken := make([]bool, len(t.events))
	for n, i := range t.events {
		taken[n] = r.runHandler(h, &r.inbox[i])
	}
	if t.leaveHook {
		r.runLeave(h)
	} else if t.logout != nil {
		r.runStay(h, t.logout)
	}
	for i := 0; t.phases && i < len(r.phases); i++ {
		for _, s := range r.phases[i].steps {
			if s.kind == r.frame.Kind(h) {
				r.announce(tickio.Phase(builtInPhases+i), s.kind)
				r.run(h, s.run)
			}
		}
	}
	r.check(h)

	ok := !draft.Scratch().Faulted
	for n, i := range t.events {
		r.taken[i] = ok && taken[n]
	}
	if !ok {
		r.dropOutputs(t.start)
	}
	return ok
}

// turnedAway reports whether a fault has cost an event that another entity aimed at this one.
func (r *region) turnedAway(whole, kept turn) bool {
	return slices.ContainsFunc(whole.events, func(i int) bool {
		_, was := slices.BinarySearch(kept.events, i)
		return !was && !r.inbox[i].Returned && !r.inbox[i].Broadcast
	})
}

// addPoints returns an entity's points with a fault of this tick, and without.
func (r *region) addPoints(h frame.Handle, points int) (total, before uint8) {
	head := r.frame.Row(h).Head()
	if uint32(r.tick)-head.FaultTick <= uint32(r.rules.Ticks(faultMemory)) {
		before = head.FaultPoints
	}
	return uint8(min(int(before)+points, failingPoints)), before
}

// countLateFault counts a bad number that was found at commit. Its entity is no avatar and had no
// events, so there is nothing to run again.
func (r *region) countLateFault(h frame.Handle) {
	total, before := r.addPoints(h, heavyFault)
	if total == failingPoints && before < failingPoints {
		r.output.Faults[len(r.output.Faults)-1].Effect = tickio.KeepsFailing
	}
	head := r.frame.Draft(h).Head()
	head.FaultPoints, head.FaultTick = total, uint32(r.tick)
}

// refuse takes back the arrival of an avatar whose Join has not run to its end. Its row is half
// made, so nobody gets it.
func (r *region) refuse(h frame.Handle) {
	id := r.frame.Row(h).Head().ID
	r.frame.Disown(h)
	r.frame.MarkRemoved(h, world.LoggedOut, r.tick)
	r.ledger.Died++
	r.far.Logouts, r.output.Refused = append(r.far.Logouts, id), append(r.output.Refused, id)
}

// outputMark is how much game code had produced at some point of a tick.
type outputMark struct{ nearEvents, farEvents, multicasts, tells, spawns, arena int }

func (r *region) markOutputs() outputMark {
	return outputMark{len(r.nearEvents), len(r.farEvents), len(r.multicasts), len(r.tells), len(r.spawns), len(r.arenas[r.tick%2])}
}

// dropOutputs takes back all that has been produced since a mark.
func (r *region) dropOutputs(m outputMark) {
	r.nearEvents, r.farEvents, r.multicasts = r.nearEvents[:m.nearEvents], r.farEvents[:m.farEvents], r.multicasts[:m.multicasts]
	r.tells, r.spawns = r.tells[:m.tells], r.spawns[:m.spawns]
	r.arenas[r.tick%2] = r.arenas[r.tick%2][:m.arena]
}
