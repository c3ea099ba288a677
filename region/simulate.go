package region

import (
	"bytes"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// builtInPhases is how many of Rules.Phases come before the game's.
const builtInPhases = 2

// Simulate implements tickio.Region. Game code reads only the last frame and writes only its own
// draft, so the order in which entities are stepped cannot matter.
func (r *region) Simulate(in *tickio.Input) *tickio.Output {
	r.begin()
	phase, started := 0, r.now()
	endPhase := func() {
		r.activity.End()
		ended := r.now()
		r.output.PhaseNanos[phase], phase, started = ended-started, phase+1, ended
	}

	r.collectSaves()
	endPhase()

	r.frame.WakeDue()
	r.takeShared(in)
	r.admit(in)
	if r.writesGlobals {
		r.writeGlobals(in)
	}
	r.handleEvents()
	r.dismiss(in.Leaves)
	r.askToStay(in.Logouts)
	r.stopMoving()
	endPhase()

	for _, p := range r.phases {
		for i := range p.steps {
			s := &p.steps[i]
			r.announce(tickio.Phase(phase), s.kind)
			for h := range r.frame.Active(s.kind) {
				if r.run(h, s.run); s == r.lastAvatarStep {
					r.check(h) // for checkEarly, while it is in the cache
				}
			}
		}
		endPhase()
	}

	r.checkEarly()
	r.retryFailed(in)
	if r.moveOrders != nil {
		r.settleMoves(in)
	}
	r.report()
	r.look()
	for _, kind := range r.rules.Kinds {
		for h := range r.frame.Active(kind) {
			r.commit(h)
		}
	}
	r.finishMoves()
	r.dispatch(in)
	return &r.output
}

func (r *region) begin() {
	r.tick = r.frame.Tick + 1
	r.arenas[r.tick%2] = r.arenas[r.tick%2][:0]
	r.nearEvents, r.farEvents, r.multicasts = r.nearEvents[:0], r.farEvents[:0], r.multicasts[:0]
	clear(r.spawns)
	r.tells, r.spawns = r.tells[:0], world.Emptied(r.spawns)
	r.failed, r.newcomers = r.failed[:0], r.newcomers[:0]
	r.far = border.Far{Stamp: border.Stamp{Tick: r.tick, From: r.block.ID, Layout: r.layout.Version}}

	clear(r.edits)
	r.edits = r.edits[:0]

	o := &r.output
	o.Saves.Reset()
	clear(o.Arrivals)
	*o = tickio.Output{
		Batches: o.Batches, PhaseNanos: o.PhaseNanos,
		Arrivals: world.Emptied(o.Arrivals), Saves: o.Saves, Tells: o.Tells[:0], Calls: o.Calls[:0],
	}
	for i := range r.neighbours {
		o.Batches[i] = &r.neighbours[i].batches[r.tick%2]
		o.Batches[i].Reset(r.far.Stamp)
	}
}

// saveBuckets spreads the saves over Rules.SaveEvery, so that the store sees an even load.
const saveBuckets = 10

func (r *region) collectSaves() {
	round := Tick(max(r.rules.SaveEvery/r.rules.Period, 1))
	due := 0
	for bucket := range Tick(saveBuckets) {
		if bucket*round/saveBuckets == r.tick%round {
			due |= 1 << bucket
		}
	}
	if due == 0 || r.rules.SaveEvery == 0 {
		return
	}
	for h := range r.frame.Owned(r.rules.Avatar) {
		if row := r.frame.Row(h); due>>(row.Head().ID%saveBuckets)&1 != 0 {
			r.output.Saves.Add(r.rules.Avatar, row)
		}
	}
}

// admit lets in everything in the tick's input.
func (r *region) admit(in *tickio.Input) {
	for _, far := range in.Far {
		r.takeTravellers(far)
	}
	r.admitSpawns(in)
	r.applyQuarantine(in.Quarantine)
	if r.moveOrders != nil {
		r.findMoving(in.Far)
	}
	if len(in.Missed) > 0 {
		r.takeMissed(in.Missed)
		r.forgetMissed(in.Far)
	}
	r.takePresence(in.Far)
	for i := range in.Joins {
		r.admitJoin(&in.Joins[i])
	}
	for _, far := range in.Far {
		r.takeFarEvents(far)
	}
	r.returnUnclaimed(in.Far)
	r.admitDurable(in)

	r.inputs = in.Inputs
	for i := range in.Inputs {
		h := in.Inputs[i].Avatar
		if h == 0 {
			if h = r.frame.Lookup(in.Inputs[i].Landing); !r.frame.Owns(h) {
				continue
			}
		}
		scratch := r.frame.Draft(h).Scratch()
		if scratch.EndInput == 0 {
			scratch.FirstInput = int32(i)
		}
		scratch.EndInput = int32(i + 1)
	}
	for _, visit := range in.Visits {
		if h := r.frame.Lookup(visit.Entity); r.frame.Owns(h) {
			r.runVisit(h, visit)
		}
	}
	if in.Genesis {
		for i, start := range r.space.starts {
			r.announce(tickio.StartHook, nil)
			r.runAlone(ident.OfSpawn(r.rules.Seed, 0, 0, uint32(i)), Vec3{}, start)
		}
	}
	for _, name := range in.Steps {
		r.runOnce(name)
	}
}

func (r *region) admitJoin(join *tickio.Join) {
	kind := r.rules.KindOf(join.Row)
	row := r.keepRow(join.Row)
	row.Head().FaultPoints, row.Head().FaultTick = 0, 0
	kind.StartTimers(&row, r.tick)
	h := r.land(row)
	if h == 0 {
		return
	}
	r.ledger.Born++
	r.output.Arrivals = append(r.output.Arrivals, tickio.Arrival{Handle: h})
	if kind == r.rules.Avatar {
		r.far.Logins = append(r.far.Logins, row.Head().ID)
		if r.skips(row.Head().ID) {
			r.refuse(h)
		} else {
			r.runJoin(h, join)
		}
	}
}

// land takes ownership of an entity that was not in the last frame. It returns zero if it was.
func (r *region) land(row world.Row) frame.Handle {
	h := r.frame.Lookup(row.Head().ID)
	if r.frame.Place[h] != 0 || r.frame.Owns(h) {
		r.output.Conflicts++
		return 0
	}
	h = r.frame.Store(h, row)
	r.frame.Kind(h).Arrive(r.frame.Row(h), r.tick)
	r.vision.noteLanding(h)
	if r.frame.Own(h); row.Head().IsAvatar() {
		*r.rules.WorldBorn(r.frame.Row(h)) = r.frame.Clock.Born
	}
	return h
}

func (r *region) handleEvents() {
	for i := range r.dead {
		e := &r.dead[i]
		if !e.Returned { // its sender is in transit: see sortEvent
			back := e.Back()
			back.Payload = bytes.Clone(e.Payload)
			r.far.Events = append(r.far.Events, back)
			continue
		}
		if r.keepUndelivered(e) {
			continue
		}
		r.output.DeadLetters++
		if hook := r.deadLetters[e.Type]; hook != nil {
			id := ident.OfSpawn(r.rules.Seed^uint64(e.Sender), e.Target, e.Sent, e.Seq)
			r.announce(tickio.DeadLetterHook, nil)
			r.runAlone(id, e.Origin, func(c *Ctx) { hook(c, e) })
		}
	}
	r.dead = r.dead[:0]

	slices.SortFunc(r.inbox, func(a, b world.Event) int {
		if order := a.Compare(&b.EventKey); order != 0 {
			return order
		}
		return bytes.Compare(a.Payload, b.Payload) // two commands can share an EventKey
	})
	r.taken = r.taken[:0]
	for i := range r.inbox {
		r.taken = append(r.taken, r.runHandler(r.frame.Lookup(r.inbox[i].Target), &r.inbox[i]))
	}
}

func (r *region) dismiss(avatars []ID) {
	for _, id := range avatars {
		if h := r.frame.Lookup(id); r.frame.Owns(h) && !r.isMoving(h) {
			r.runLeave(h)
			r.frame.Draft(h).Scratch().Fate = world.LoggedOut
		}
	}
}

func (r *region) runJoin(h frame.Handle, join *tickio.Join) {
	if join.Move != nil {
		r.runArrival(h, join.Move)
	}
	if r.join != nil && (join.Move == nil || join.Move.Logout) {
		r.announce(tickio.JoinHook, r.rules.Avatar)
		r.run(h, func(c *Ctx) { r.join(c, r.login(join)) })
	}
}

func (r *region) runVisit(h frame.Handle, visit tickio.Visit) {
	r.frame.Wake(h)
	r.announce(tickio.TestCode, r.frame.Kind(h))
	r.run(h, func(c *Ctx) { visit.Run(c, c.draft) })
}

// runHandler reports whether the entity has taken the event.
func (r *region) runHandler(h frame.Handle, e *world.Event) bool {
	r.frame.Wake(h)
	kind := r.frame.Kind(h)
	handle := r.handlers[handlerKey{kind.Index, e.Returned, r.handledAs(e)}]
	if handle == nil {
		return false
	}
	r.announce(tickio.EventHandler, kind)
	return r.run(h, func(c *Ctx) { handle(c, e) })
}

func (r *region) runLeave(h frame.Handle) {
	if r.leave != nil {
		r.announce(tickio.LeaveHook, r.rules.Avatar)
		r.run(h, r.leave)
	}
}
