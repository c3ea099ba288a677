package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/tools/internal/diff"
)

// What the server promises of a view. They are stated again here, so that a change there is noticed.
const (
	// A full view is chosen again every reselectEvery, and keeps an entity unless another is
	// nearer than incumbency times its distance.
	reselectEvery = 200 * time.Millisecond
	incumbency    = 0.79
	// rounding is the most that the wire's precision moves a position.
	rounding     = 1.0 / world.Precision
	yawTolerance = 2.1 * math.Pi / 180
)

// viewChecker judges the looks of one connection, in order. Some things may be wrong for a few
// snapshots, such as a kind that is refreshed seldom, so it counts how long each has been.
type viewChecker struct {
	name   string
	avatar world.ID
	// snapshot is that of the last look, and shown what it had in view.
	snapshot int
	shown    []*entity
	// mine are those of shown that were the player's.
	mine map[world.ID]bool
	// distant are those of shown that may have been in view by reports alone, and judged the tick of that look.
	distant, nextDistant map[world.ID]bool
	judged               world.Tick
	// kinds is memory for a look's counts.
	kinds []kindCount
	// steady is the tick since which every snapshot has been judged.
	steady world.Tick
	// crowded is the last snapshot on which the view was full, or may have been.
	crowded      int
	lapses, next map[lapse]int
}

// lapse is something that is wrong unless it is soon put right.
type lapse struct {
	id   world.ID
	what string
}

func newViewChecker(name string, avatar world.ID) viewChecker {
	return viewChecker{
		name: name, avatar: avatar, mine: map[world.ID]bool{}, distant: map[world.ID]bool{}, nextDistant: map[world.ID]bool{},
		lapses: map[lapse]int{}, next: map[lapse]int{},
	}
}

// viewCheck is the judging of one look.
type viewCheck struct {
	*viewChecker
	look      *look
	reference *referenceWorld
	result    *Result
	self      *entity
	// follows is set if the snapshot before this one was judged too.
	follows bool
	// contestants counts by kind what has lately been reported to the player, once that is needed.
	contestants []int
}

func (v *viewChecker) judge(l *look, reference *referenceWorld, result *Result) {
	t := viewCheck{viewChecker: v, look: l, reference: reference, result: result, self: reference.byID[v.avatar], follows: l.snapshot == v.snapshot+1}
	if !t.follows {
		clear(v.lapses)
		v.shown, v.crowded, v.steady = nil, l.snapshot-1, reference.tick
	}
	reference.looks++
	v.kinds = append(v.kinds[:0], make([]kindCount, len(reference.rules.Kinds))...)
	before := v.shown
	for _, e := range before {
		e.shownBefore = reference.looks
	}
	v.shown = make([]*entity, 0, len(l.sightings))
	for i := range l.sightings {
		t.judgeSighting(&l.sightings[i])
	}
	t.judgeCap()
	t.judgeDropped(before)
	clear(v.mine)
	for i := range l.sightings {
		if s := &l.sightings[i]; s.mine {
			v.mine[s.id] = true
		}
	}
	t.judgeMissing()
	t.judgeMissingDistant()
	clear(v.distant)
	v.distant, v.nextDistant, v.judged = v.nextDistant, v.distant, reference.tick
	clear(v.lapses)
	v.snapshot, v.lapses, v.next = l.snapshot, v.next, v.lapses
}

func (t *viewCheck) violate(format string, args ...any) {
	t.result.violate(t.reference.tick, "view", "%s "+format, append([]any{t.name}, args...)...)
}

func (t *viewCheck) describe(e *entity) string {
	return fmt.Sprintf("%s %s, %.0f units away", e.kind.Name, e.id, e.pos.Dist(t.self.pos))
}

func (t *viewCheck) reselectTicks() int { return max(int(reselectEvery/t.reference.rules.Period), 1) }

// lasts notes a lapse, and reports whether it has outlived something that is done every period ticks.
func (t *viewCheck) lasts(e *entity, what string, period int) bool {
	l := lapse{e.id, what}
	t.next[l] = t.lapses[l] + 1
	return t.next[l]*t.reference.rules.SnapshotEvery >= period
}

func (t *viewCheck) judgeSighting(s *sighting) {
	e, rules := t.reference.byID[s.id], t.reference.rules
	if e != nil {
		e.shown, t.shown = t.reference.looks, append(t.shown, e)
	}
	switch {
	case t.judgeDistant(s, e):
	case s.mine && (e == nil || s.kind == e.kind.Name && !t.reference.within(t.self, e, rules.LeaveFactor, 0)):
		t.judgeReport(s)
	case e != nil && (s.kind != e.kind.Name || s.mine != (e.owner == t.avatar)):
		t.violate("has the wrong kind or owner for %s", t.describe(e))
	case e == nil:
		t.violate("sees %s %s, which is not in the world", s.kind, s.id)
	case s.mine:
		t.judgeState(s, e, e.fields)
	default:
		t.judgePresence(e)
		t.judgeState(s, e, t.fieldsFor(e))
	}
}

// fieldsFor returns an entity's fields as the player should have them.
func (t *viewCheck) fieldsFor(e *entity) fields {
	switch {
	case e.owner == t.avatar:
		return e.fields
	case e.team != 0 && e.team == t.self.team:
		return e.forTeam
	}
	return e.public
}

// judgePresence asks whether something that is not the player's own belongs in view.
func (t *viewCheck) judgePresence(e *entity) {
	rules := t.reference.rules
	t.count(e)
	switch _, inSight := t.reference.inSight(t.self, e); {
	case !inSight:
		t.violate("sees %s, which no viewpoint of their side does", t.describe(e))
	case hidden(t.self, e):
		t.violate("sees %s, which the filter hides", t.describe(e))
	case t.reference.within(t.self, e, 1, 0):
	case t.follows && e.shownBefore != t.reference.looks:
		t.violate("was shown %s, which is beyond the view distance", t.describe(e))
	case t.reference.within(t.self, e, rules.LeaveFactor, 0):
	case t.lasts(e, "lingering", e.kind.RefreshTicks) || !t.reference.within(t.self, e, rules.LeaveFactor, rules.MaxStep):
		t.violate("still sees %s, which is beyond the leave radius", t.describe(e))
	}
}

func (t *viewCheck) judgeState(s *sighting, e *entity, want fields) {
	tolerance := t.reference.rules.Tolerance
	if e == t.self {
		tolerance = 0
	}
	switch {
	case s.pos.Dist(e.pos) > tolerance+rounding:
		t.violate("has the position of %s, off by %.1f", t.describe(e), s.pos.Dist(e.pos))
	case !sameYaw(s.yaw, e.yaw):
		t.violate("has the yaw of %s, as %.3f in place of %.3f", t.describe(e), s.yaw, e.yaw)
	case s.fields.digest != want.digest:
		sent := t.reference.sent[e.kind.Index]
		decode := func(wire []byte) []byte {
			r := codec.NewReader(wire)
			return sent.ReadWire(&r, nil, math.MaxInt32)
		}
		field, has, wants := diff.Values(sent, "", decode(s.fields.wire), decode(want.wire))
		t.violate("has the field %s of %s, as %s in place of %s", field, t.describe(e), has, wants)
	}
}

func sameYaw(a, b float64) bool {
	return math.Abs(a-b) <= yawTolerance || math.Abs(math.Remainder(a-b, 2*math.Pi)) <= yawTolerance
}

// judgeReport asks whether a distant owned entity is shown as it was on one recent tick. News that
// was lost or put off as it went out of range is only made up for by its first report.
func (t *viewCheck) judgeReport(s *sighting) {
	oldest := t.reference.reportTicks(t.self)
	for _, was := range slices.Backward(t.reference.past[s.id]) {
		if was.tick+oldest < t.reference.tick {
			break
		} else if t.steady+oldest > t.reference.tick {
			return
		}
		then := s.pos.Sub(s.step.Scale(float64(t.reference.tick - was.tick)))
		if was.owner == t.avatar && then.Dist(was.pos) <= t.reference.rules.Tolerance+rounding && sameYaw(s.yaw, was.yaw) && s.fields.digest == was.fields.digest {
			return
		}
	}
	t.violate("sees their own %s %s as it has not been in the last %d ticks", s.kind, s.id, oldest)
}

// judgeDropped asks whether what has left the view had a reason to.
func (t *viewCheck) judgeDropped(before []*entity) {
	for _, e := range before {
		if e.shown == t.reference.looks || e.tick != t.reference.tick || e.owner == t.avatar || t.mine[e.id] || t.crowded == t.look.snapshot {
			continue
		}
		if t.distant[e.id] || max(e.changedTeam, t.self.changedTeam) > t.judged {
			continue
		}
		if inSight, _ := t.reference.inSight(t.self, e); inSight && t.reference.within(t.self, e, t.reference.rules.LeaveFactor, 0) && !hidden(t.self, e) {
			t.violate("lost sight of %s, which is within the leave radius", t.describe(e))
		}
	}
}

// judgeMissing tests every entity in the world for whether it should be in view.
func (t *viewCheck) judgeMissing() {
	x, y, reach := t.self.pos.X, t.self.pos.Y, t.reference.rules.LeaveDistance()
	for i, at := range t.reference.ground {
		if dx, dy := at[0]-x, at[1]-y; dx*dx+dy*dy <= reach*reach {
			if e := t.reference.all[i]; e.shown != t.reference.looks && t.overdue(e) {
				t.violateMissing(e)
			}
		}
	}
	for _, e := range t.reference.ownedEntities[t.avatar] {
		// It may first have to be despawned, if it has teleported, and that be acknowledged.
		period := int(t.reference.reportTicks(t.self)) + ackSnapshots*t.reference.rules.SnapshotEvery
		if e.shown != t.reference.looks && t.lasts(e, "unreported", period) {
			t.violate("does not see their own %s", t.describe(e))
		}
	}
}

func (t *viewCheck) violateMissing(e *entity) {
	if k := t.kinds[e.kind.Index]; t.crowded == t.look.snapshot {
		t.violate("does not see %s, though their full view has something of its kind %.0f units away, among %d", t.describe(e), k.farthest, k.capped)
	} else {
		t.violate("does not see %s", t.describe(e))
	}
}

// overdue reports whether an entity that is not in view should be by now.
func (t *viewCheck) overdue(e *entity) bool {
	mine := e.owner == t.avatar
	if !t.reference.within(t.self, e, 1, 0) || slices.ContainsFunc(t.look.dropped, func(d drop) bool { return d.id == e.id }) {
		return false
	}
	period := 1
	if !mine {
		inSight, _ := t.reference.inSight(t.self, e)
		if period = e.kind.RefreshTicks; !inSight || t.outranked(e) || hidden(t.self, e) {
			return false
		}
	}
	if t.wasCrowded(period) {
		period += t.reselectTicks()
	}
	return t.lasts(e, "missing", period)
}
