package replication

import (
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// A state message carries an entity's values: its components and large fields. The client applies it
// together with the first snapshot that names it, so what it shows is of one tick, if two things hold:
//
//   - A pass that sends anything sends every change to values that the client has. Those are never put
//     off, so only the window holds them back.
//   - The message repeats what a lost snapshot would leave out of step with them: despawns, and the
//     small fields of the same entities and of the player's own.
//
// Only an entity that the client has not been told of can wait: see firstsight.go.

// splitStateAbove keeps a message within what a client and a link take, however much has changed.
const splitStateAbove = 1 << 20

// stateWriter is a Worker's memory for state messages.
type stateWriter struct {
	// sent has the protocol.SentComponents of each kind, or nil if there are none.
	sent [][]*world.Component
	// public tells by kind whether any of those has a field for everyone or a team. It is nil if no kind's has.
	public []bool
	// globals are the protocol.SentGlobals.
	globals []*world.Global

	// view is being sent the message of tick, through to.
	view    *View
	tick    world.Tick
	to      Listener
	message []byte

	// changed are the announced entries with new values, and unseen those that wait for their first.
	changed []subject
	unseen  []ranked
	// unconfirmed has, by slot, the tick after which the client may lack small fields.
	unconfirmed map[uint16]world.Tick
	entries     []byte
}

// subject is an entity in view.
type subject struct {
	slot uint16
	row  world.Row
	as   access
	// told is the tick up to which the client has its values.
	told world.Tick
}

func newStateWriter(rules *world.Rules) *stateWriter {
	s, needed := &stateWriter{sent: make([][]*world.Component, len(rules.Kinds)), unconfirmed: map[uint16]world.Tick{}}, false
	public := make([]bool, len(rules.Kinds))
	for i, kind := range rules.Kinds {
		if sent := protocol.SentComponents(kind); len(sent) > 1 || sent[0] != nil {
			s.sent[i], needed = sent, true
		}
		public[i] = slices.ContainsFunc(kind.Components, func(c *world.Component) bool { return c.Public || c.ForTeam })
	}
	if slices.Contains(public, true) {
		s.public = public
	}
	if s.globals = protocol.SentGlobals(rules); !needed && len(s.globals) == 0 {
		return nil
	}
	return s
}

// subject returns the entity in a slot. Its row is zero if there is none, or no report on it yet.
func (v *View) subject(f *frame.Frame, i uint16) subject {
	switch e := v.entries[i]; {
	case e&tracked != 0:
		return subject{i, f.Row(e.handle()), v.slots[i].access, v.toldOf(i)}
	case e&owned != 0:
		o := v.ownedEntityIn(int(i))
		return subject{i, o.row(f), v.slots[i].access, o.told}
	}
	return subject{}
}

// toldOf returns the tick up to which the client has been sent the values of a tracked entry.
func (v *View) toldOf(i uint16) world.Tick {
	if v.entries[i]&pending == 0 { // which spares a look at the slot
		return v.told
	}
	return v.told - world.Tick(v.slots[i].behind)
}

// sendState sends the pass's state message, if there is anything for it. It takes out of w.dirty the
// entries that it spawns or puts off, and reports whether there are any of the latter.
func (w *Worker) sendState(v *View, f *frame.Frame, to Listener) (waiting bool) {
	s := w.state
	s.changed, s.unseen = s.changed[:0], s.unseen[:0]
	for _, i := range w.dirty {
		// Most have only moved, or are another's and have nothing public.
		if e := v.entries[i]; i == 0 || e&owned != 0 || s.public != nil && s.mayHaveNews(e, f, v.toldOf(i)) {
			s.sort(v, f, i)
		}
		if w.hasReports {
			v.slots[i].behind = 0
		}
	}
	if unseen := s.unseen; len(unseen) > 0 {
		w.dirty = slices.DeleteFunc(w.dirty, func(i uint16) bool {
			if len(unseen) == 0 || unseen[0].slot != i {
				return false
			}
			unseen = unseen[1:]
			return true
		})
	}
	missed, told := v.missed, v.told
	v.told, v.missed = f.Tick, nil
	if len(s.changed)+len(s.unseen) == 0 && !v.owesDespawn() && !s.globalsChanged(f, told) {
		v.download = nil
		return false
	}
	s.view, s.tick, s.to = v, f.Tick, to
	s.message = protocol.AppendStateHeader(s.message[:0], v.lastState+1, f.Tick)
	w.repeatDespawns(v)
	s.writeGlobals(f, told)
	w.repeatFields(v, f)
	for _, changed := range s.changed {
		s.writeChanges(changed, missed[changed.slot])
	}
	waiting = w.writeFirstSights(v, f)
	s.flush()
	clear(s.changed)
	if s.view, s.to = nil, nil; cap(s.message)+cap(s.entries) > 4*splitStateAbove {
		s.message, s.entries = nil, nil
	}
	return waiting
}

// missedChange is the first change to an entity's values while the window is full, and the row that it leads
// to. A component forgets its edits within a second. Without this, one that takes longer to download
// and keeps changing would be sent whole again and again.
type missedChange struct {
	blocks [][]byte
	row    world.Row
}

// noteMissed takes the place of sendState while the window is full.
func (w *Worker) noteMissed(v *View, f *frame.Frame) {
	s := w.state
	for _, i := range w.dirty {
		it := v.subject(f, i)
		if it.row.IsZero() || v.entries[i]&announced == 0 || v.missed[i] != nil || !s.hasChanges(it) {
			continue
		}
		if v.missed == nil {
			v.missed = map[uint16]*missedChange{}
		}
		v.missed[i] = &missedChange{row: it.row.Clone()}
		for number, c := range s.components(it) {
			v.missed[i].blocks = append(v.missed[i].blocks, s.appendChanges(nil, it, number, c))
		}
	}
}

func (s *stateWriter) writeChanges(it subject, missed *missedChange) {
	if missed == nil {
		for number, c := range s.components(it) {
			s.message = s.appendChanges(s.message, it, number, c)
			s.split()
		}
		return
	}
	for _, block := range missed.blocks {
		s.message = append(s.message, block...)
		s.split()
	}
	s.writeDifferences(it, missed.row)
}

func (s *stateWriter) mayHaveNews(e entry, f *frame.Frame, told world.Tick) bool {
	return e&tracked != 0 && s.public[f.Kind(e.handle()).Index] && (e&announced == 0 || f.Row(e.handle()).Meta().FieldsChanged > told)
}

// sort lists a dirty entry as changed or as unseen, if it is either.
func (s *stateWriter) sort(v *View, f *frame.Frame, i uint16) {
	e := v.entries[i]
	var o *ownedEntity
	if e&owned != 0 {
		if o = v.ownedEntityIn(int(i)); e&announced != 0 && o.fieldsChanged <= o.told {
			return
		}
	}
	it := v.subject(f, i)
	if it.row.IsZero() {
		return
	}
	if o != nil {
		o.told = o.asOf
	}
	if e&announced == 0 && s.weigh(it) > 0 {
		s.unseen = append(s.unseen, ranked{slot: i})
	} else if e&announced != 0 && s.hasChanges(it) {
		s.changed = append(s.changed, it)
	}
}

// sendsValuesOf reports whether the client may have values of the entity in a slot.
func (s *stateWriter) sendsValuesOf(v *View, i int) bool {
	e, f := v.entries[i], v.frame
	if e&owned != 0 || s.public == nil || e.handle() == 0 {
		return e&owned != 0 || s.public != nil
	}
	return slices.ContainsFunc(f.Kind(e.handle()).Components, func(c *world.Component) bool {
		if !c.Public && !c.ForTeam {
			return false
		}
		blob := f.Row(e.handle()).Blob(c)
		return blob.Hash != 0 || blob.Changed != 0
	})
}

// owesDespawn reports whether the client may still show values that are no longer kept up to date. If
// only a snapshot took them away, its loss could leave an item both there and wherever it goes next.
func (v *View) owesDespawn() bool {
	return slices.ContainsFunc(v.leaving, func(i uint16) bool { return v.entries[i]&(leftWithValues|leftInState) == leftWithValues })
}

func (w *Worker) repeatDespawns(v *View) {
	s := w.state
	for _, i := range v.leaving {
		if v.entries[i]&leftInState == 0 {
			// The snapshot's notices would come after their sources had gone.
			s.message, v.notices = append(s.message, v.notices...), v.notices[:0]
			s.message = v.appendDespawn(s.message, int(i))
			v.entries[i] |= leftInState
		}
	}
}

// repeatFields writes the small fields that are unconfirmed, of the player's own entities in range and
// of those whose values have changed.
func (w *Worker) repeatFields(v *View, f *frame.Frame) {
	s := w.state
	clear(s.unconfirmed)
	for _, changed := range s.changed {
		s.unconfirmed[changed.slot] = f.Tick
	}
	note := func(i uint16, since world.Tick) {
		if known, listed := s.unconfirmed[i]; listed {
			s.unconfirmed[i] = min(known, since)
		} else if i == 0 || v.entries[i]&(announced|owned) == announced|owned && v.ownedEntityIn(int(i)).near {
			s.unconfirmed[i] = since
		}
	}
	for _, record := range v.log {
		note(record.slot, record.since)
	}
	for _, i := range w.dirty {
		note(i, v.since(int(i)))
	}
	for _, i := range slices.Sorted(maps.Keys(s.unconfirmed)) {
		switch it, since := v.subject(f, i), s.unconfirmed[i]; {
		case it.row.IsZero():
		case v.entries[i]&confirmed == 0:
			w.writeSpawn(v, it)
		case i == 0: // every message has had the avatar's
			w.writeFields(it, max(since, v.stateTick))
		default:
			w.writeFields(it, since)
		}
	}
}

// writeSpawn makes an entry confirmed at once, since no later snapshot is applied without the message.
func (w *Worker) writeSpawn(v *View, it subject) {
	s := w.state
	s.message = w.appendEntity(s.message, it.row, &logged{slot: it.slot, op: protocol.OpSpawn}, s.tick, &world.Point{}, it.as)
	v.entries[it.slot] |= announced | confirmed
}

func (w *Worker) writeFields(it subject, since world.Tick) {
	s, kind := w.state, w.rules.KindOf(it.row)
	if fields := w.fieldsToSend(kind, it.row, &logged{since: since}, it.as); fields != 0 {
		s.message = protocol.AppendRecordStart(s.message, int(it.slot), protocol.OpUpdate|protocol.HasFields)
		s.message = w.appendFields(s.message, kind, it.row, fields)
	}
}

// flush sends the message unless it is empty, and begins the next.
func (s *stateWriter) flush() {
	if v := s.view; len(s.message) > protocol.StateHeaderBytes {
		v.lastState, v.stateOpen, v.stateSeq, v.stateTick = v.lastState+1, true, v.nextSeq, s.tick
		s.to.SendState(s.message, v.lastState)
		s.message = protocol.AppendStateHeader(s.message[:0], v.lastState+1, s.tick)
	}
}

// split may be called between any two records. Snapshots name only the last of a pass's messages.
func (s *stateWriter) split() {
	if len(s.message) > splitStateAbove {
		s.flush()
	}
}
