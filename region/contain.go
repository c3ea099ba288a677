package region

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// announce says which code the next calls of run or runAlone are for.
func (r *region) announce(phase tickio.Phase, kind *world.Kind) {
	r.phase = phase
	r.activity.Begin(r.tick, phase, kind)
}

// run calls game code as an owned entity. It reports false if the entity is done for this tick.
func (r *region) run(h frame.Handle, fn func(*Ctx)) bool {
	draft := r.frame.Draft(h)
	if s := draft.Scratch(); s.Faulted || s.Asleep || s.Fate == world.Despawned || s.Fate == world.LoggedOut {
		return false
	}
	r.enter(h, draft, r.frame.Row(h).Head().Pos, fn)
	return true
}

// runAlone calls game code without an entity. id seeds its randomness and the ids of its spawns.
func (r *region) runAlone(id ID, at Vec3, fn func(*Ctx)) { r.runAloneAs(id, id, at, fn) }

// runAloneAs is runAlone for a call that quarantine knows by another id.
func (r *region) runAloneAs(known, id ID, at Vec3, fn func(*Ctx)) {
	clear(r.nobody)
	*r.nobody.Head() = world.Head{ID: id, Body: Body{Pos: at}}
	if r.skips(known) {
		r.fault(0, r.nobody, tickio.Fault{Phase: r.phase.Name(r.rules), Cause: "it is skipped, since it is in quarantine"})
		return
	}
	r.enter(0, r.nobody, at, func(c *Ctx) { r.activity.Step(known); fn(c) })
}

func (r *region) enter(h frame.Handle, draft world.Draft, anchor Vec3, fn func(*Ctx)) {
	defer func() {
		cause := recover()
		if r.activity.ExitIfInterrupted(); cause != nil {
			r.fault(h, draft, tickio.Fault{Phase: r.phase.Name(r.rules), Cause: fmt.Sprint("panic: ", cause), Stack: gameStack()})
		}
	}()
	r.activity.Step(draft.Head().ID)
	c := &r.ctx
	c.Body, c.handle, c.draft, c.anchor, c.lag, c.found = &draft.Head().Body, h, draft, anchor, 0, c.found[:0]
	if fn(c); r.loggingOut {
		r.finishLogout(c)
	}
	if len(r.views) > 0 {
		r.checkViews()
	}
}

// fault undoes an entity's whole tick: its state goes back to what was published, and what it sent
// is withheld. So a fault neither makes nor loses an item. retry.go then runs what it can again.
func (r *region) fault(h frame.Handle, draft world.Draft, fault tickio.Fault) {
	scratch := draft.Scratch()
	scratch.Faulted, scratch.Changed, scratch.Fate, scratch.LastEdit = true, false, 0, 0
	r.loggingOut = false
	r.repairViews()
	if h != 0 {
		r.frame.Kind(h).Revert(draft, r.frame.Row(h))
	}
	if r.retrying {
		return
	}
	if fault.Entity, fault.Tick = draft.Head().ID, r.tick; h != 0 {
		fault.Kind = r.frame.Kind(h).Name
		r.failed = append(r.failed, failure{h, len(r.output.Faults)})
	}
	r.faulted[fault.Entity] = true
	r.output.Faults = append(r.output.Faults, fault)
}

// failure is an entity that has had a fault on this tick, and the index of that in the output.
type failure struct {
	handle frame.Handle
	index  int
}

// maxStack is how many calls of a panic are looked at.
const maxStack = 32

// gameStack returns the game's own calls that have led to the panic which is being recovered.
func gameStack() (stack tickio.Stack) {
	var callers [maxStack]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	ours := reflect.TypeFor[region]().PkgPath() + "."
	for more := true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); f.Function == ours+"(*region).enter" {
			break
		}
		if !strings.HasPrefix(f.Function, ours) && !strings.HasPrefix(f.Function, "runtime.") {
			stack = append(stack, tickio.StackFrame{Function: f.Function, Source: fmt.Sprint(f.File, ":", f.Line)})
		}
	}
	return stack
}

// checkEarly checks the entities whose tick may have to be run again, since at commit it is too late for that.
func (r *region) checkEarly() {
	if r.lastAvatarStep == nil {
		for h := range r.frame.Owned(r.rules.Avatar) {
			r.check(h)
		}
	}
	for i := range r.inbox {
		r.check(r.frame.Lookup(r.inbox[i].Target))
	}
}

// check makes a bad value in an entity's draft its fault, and notes whether its state has changed.
func (r *region) check(h frame.Handle) {
	kind, row, draft := r.frame.Kind(h), r.frame.Row(h), r.frame.Draft(h)
	scratch := draft.Scratch()
	if scratch.Checked || scratch.Faulted {
		return
	}
	scratch.Checked, scratch.Changed = true, kind.Differs(draft, row)
	err := checkBody(&draft.Head().Body)
	if err == nil && scratch.Changed {
		err = kind.CheckDraft(draft, row, &r.buffers)
	}
	if err == nil && scratch.LastEdit != 0 {
		err = r.packEdits(row, draft)
	}
	if err != nil {
		r.fault(h, draft, tickio.Fault{Cause: err.Error()})
	}
}

// mustBeValid makes a bad argument the fault of the entity that passed it.
func mustBeValid(err error) {
	if err != nil {
		panic(err)
	}
}

func checkBody(b *Body) error {
	if inRange(b.Pos) && inRange(b.Vel) && schema.InRange(b.Yaw) {
		return nil
	}
	return fmt.Errorf("the body %+v has a part that is not a number within ±%g", *b, schema.Limit)
}

func checkVec3(what string, v Vec3) error {
	if inRange(v) {
		return nil
	}
	return fmt.Errorf("%s, %v, has a part that is not a number within ±%g", what, v, schema.Limit)
}

func inRange(v Vec3) bool { return schema.InRange(v.X) && schema.InRange(v.Y) && schema.InRange(v.Z) }
