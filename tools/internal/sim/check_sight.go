package sim

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// This file judges what a view has from reports to its side, and of landmarks.

// recent returns an entity's states that a distant viewer may still have, and the one before those.
func (t *viewCheck) recent(id world.ID) []seenState {
	states, oldest := t.reference.sight.history[id], t.reference.distantTicks(t.self)
	for len(states) > 0 && states[0].tick+oldest+1 < t.reference.tick {
		states = states[1:]
	}
	return states
}

// reportable reports whether the viewer may have been told of a state. They may have moved since.
func (t *viewCheck) reportable(was seenState) bool {
	if slices.Contains(was.sides, t.self.side()) {
		return true
	}
	rules := t.reference.rules
	return was.kind.LandmarkDistance > 0 && slices.ContainsFunc(t.recent(t.avatar), func(self seenState) bool {
		return t.reference.inShape(was.pos.Sub(self.pos), was.kind.LandmarkDistance, rules.LeaveFactor, float64(rules.SnapshotEvery+1)*rules.MaxStep)
	})
}

// judgeDistant reports whether reports account for a sighting. If not, it is judged as one in range.
func (t *viewCheck) judgeDistant(s *sighting, e *entity) bool {
	if t.reference.sight == nil || s.id == t.avatar {
		return false
	}
	kinds := t.reference.rules.Kinds
	kind := kinds[slices.IndexFunc(kinds, func(k *world.Kind) bool { return k.Name == s.kind })]
	// The replay of a recovery leaves reports under way, from before the record began.
	unknown := t.reference.sight.first+t.reference.distantTicks(t.self) > t.reference.tick
	if s.mine && !kind.OwnerSeesNearOnly || e != nil && e.kind != kind || !unknown && !t.wasReported(s, t.recent(s.id)) {
		return false
	}
	t.kinds[kind.Index].reported++
	if e == nil || !t.belongsInRange(e) || kind.RefreshTicks > 1 {
		t.nextDistant[s.id] = true
	} else if !t.isExact(s, e) && !t.wasCrowded(1) && t.lasts(e, "late", 1+t.reference.rules.SnapshotEvery) {
		t.violate("has only late news of %s", t.describe(e))
	}
	return true
}

func (t *viewCheck) belongsInRange(e *entity) bool {
	must, _ := t.reference.inSight(t.self, e)
	return must && t.reference.within(t.self, e, 1, 0) && !hidden(t.self, e)
}

func (t *viewCheck) isExact(s *sighting, e *entity) bool {
	return s.pos.Dist(e.pos) <= t.reference.rules.Tolerance+rounding && s.fields.digest == t.fieldsFor(e).digest
}

// wasReported looks for a recent tick on which the entity was as it is shown, and could be seen.
func (t *viewCheck) wasReported(s *sighting, states []seenState) bool {
	rules, now := t.reference.rules, t.reference.tick
	// What was lost as it went out of range is only made up for by its first report.
	unsteady := t.steady+t.reference.distantTicks(t.self) > now
	for i, was := range slices.Backward(states) {
		then := s.pos.Sub(s.step.Scale(float64(now - was.tick)))
		same := then.Dist(was.pos) <= rules.Tolerance+rounding && sameYaw(s.yaw, was.yaw) && s.mine == (was.owner == t.avatar) && t.hasFieldsOf(s, was)
		if (same || unsteady) && slices.ContainsFunc(states[max(i-1, 0):min(i+rules.SnapshotEvery, len(states))], t.reportable) {
			return true
		}
	}
	return false
}

func (t *viewCheck) hasFieldsOf(s *sighting, was seenState) bool {
	if was.owner == t.avatar {
		return s.fields.digest == was.fields.digest
	}
	// A landmark that waits for its first report stays as it was sent, whatever team the viewer joins.
	return slices.ContainsFunc(t.recent(t.avatar), func(self seenState) bool {
		if self.team != t.self.team && was.kind.LandmarkDistance == 0 {
			return false
		} else if was.team != 0 && was.team == self.team {
			return s.fields.digest == was.forTeam
		}
		return s.fields.digest == was.public
	})
}

// judgeMissingDistant tests every entity in the world for whether reports should have brought it by now.
func (t *viewCheck) judgeMissingDistant() {
	if t.reference.sight == nil {
		return
	}
	rules := t.reference.rules
	// A login must first be known everywhere, and a despawn acknowledged before the next report counts.
	period := int(t.reference.distantTicks(t.self)+rules.FarTicks) + world.ReportEvery + ackSnapshots*rules.SnapshotEvery
	for _, e := range t.reference.all {
		if e.shown == t.reference.looks || e.owner == t.avatar && !e.kind.OwnerSeesNearOnly || !t.surelyReported(e) {
			continue
		}
		if !t.mayLoseContest(e.kind) && t.lasts(e, "unreported", period) {
			t.violate("does not see %s, which is a landmark or in sight of their side", t.describe(e))
		}
	}
}

// surelyReported reports whether an entity out of range has been due to the viewer on each tick since the last snapshot.
func (t *viewCheck) surelyReported(e *entity) bool {
	if !slices.Contains(e.sides, t.self.side()) && e.kind.LandmarkDistance == 0 || t.reference.within(t.self, e, 1, 0) ||
		e.owner != t.avatar && hidden(t.self, e) {
		return false
	}
	states := t.recent(e.id)
	return !slices.ContainsFunc(states[max(len(states)-t.reference.rules.SnapshotEvery, 0):], func(was seenState) bool {
		slack := -float64(t.reference.distantTicks(t.self)) * t.reference.rules.MaxStep // a report is of an earlier place
		landmark := e.kind.LandmarkDistance+slack > 0 && t.reference.inShape(was.pos.Sub(t.self.pos), e.kind.LandmarkDistance+slack, 1, 0)
		return !landmark && !slices.Contains(was.sides, t.self.side())
	})
}

// mayLoseContest reports whether so much has been reported that the cap or a budget can leave out one of a kind.
func (t *viewCheck) mayLoseContest(kind *world.Kind) bool {
	rules := t.reference.rules
	if t.contestants == nil {
		t.contestants = make([]int, len(rules.Kinds))
		for id, states := range t.reference.sight.history {
			if slices.ContainsFunc(t.recent(id), t.reportable) {
				t.contestants[states[0].kind.Index]++
			}
		}
	}
	// The kind gets all that it wants if the cap has room for that many of every kind.
	wanted, needed := t.contestants[kind.Index], 0
	for _, n := range t.contestants {
		needed += min(n, wanted)
	}
	return needed > rules.MaxVisible || kind.MaxVisible > 0 && wanted > kind.MaxVisible
}
