package sim

import "slices"

// This file judges how a full view is shared among kinds.

// kindCount is what a view has of one kind, apart from the player's own.
type kindCount struct {
	// capped counts what the view cap applies to. engaged of those are exempt from it, and farthest is the
	// distance of the farthest of the rest.
	capped, engaged int
	farthest        float64
	// reported counts what may be in view by reports, and so may or may not count towards the cap.
	reported int
}

func (t *viewCheck) count(e *entity) {
	k := &t.kinds[e.kind.Index]
	if k.capped++; e.focus == t.avatar {
		k.engaged++
	} else {
		k.farthest = max(k.farthest, e.pos.Dist(t.self.pos))
	}
}

// atCap reports whether the view may have as much as the cap allows.
func (t *viewCheck) atCap() bool {
	total := 0
	for _, k := range t.kinds {
		total += k.capped + k.reported
	}
	return total >= t.reference.rules.MaxVisible
}

// atBudget reports whether the view may have as many of a kind as its budget allows.
func (t *viewCheck) atBudget(kind int) bool {
	budget := t.reference.rules.Kinds[kind].MaxVisible
	return budget > 0 && t.kinds[kind].capped+t.kinds[kind].reported >= budget
}

func (t *viewCheck) judgeCap() {
	rules, total := t.reference.rules, 0
	if t.atCap() {
		t.crowded = t.look.snapshot
	}
	for i, k := range t.kinds {
		if t.atBudget(i) {
			t.crowded = t.look.snapshot
		}
		if k.capped == k.engaged { // which may be more than the kind's share
			continue
		}
		total += k.capped
		if kind := rules.Kinds[i]; kind.MaxVisible > 0 && k.capped > kind.MaxVisible && t.lasts(t.self, "over the budget of "+kind.Name, t.reselectTicks()) {
			t.violate("sees %d of the kind %s, over its budget of %d", k.capped, kind.Name, kind.MaxVisible)
		}
	}
	if total > rules.MaxVisible && t.lasts(t.self, "over the cap", t.reselectTicks()) {
		t.violate("sees %d entities, over the cap of %d", total, rules.MaxVisible)
	}
}

// outranked reports whether an entity's kind has had its share of a full view, and spent it on nearer ones.
func (t *viewCheck) outranked(e *entity) bool {
	own := t.kinds[e.kind.Index]
	hasShare := t.atBudget(int(e.kind.Index)) || t.atCap() && !slices.ContainsFunc(t.kinds, func(other kindCount) bool {
		return other.capped > other.engaged && other.capped > own.capped+own.reported+1
	})
	return hasShare && e.focus != t.avatar && e.pos.Dist(t.self.pos) >= incumbency*own.farthest
}

// wasCrowded reports whether a full view may have put off something that is done every period ticks.
func (t *viewCheck) wasCrowded(period int) bool {
	return t.crowded > 0 && (t.look.snapshot-t.crowded)*t.reference.rules.SnapshotEvery <= period+t.reselectTicks()
}
