package region

import (
	"fmt"
	"runtime/debug"

	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/frame"
	"github.com/worldmesh/worldmesh/internal/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// announce says which code the next calls of run or runAlone are for.
func (r *region) announce(phase core.Phase, kind *world.Kind) {
	r.phase = phase
	r.activity.Begin(r.tick, phase, kind)
}

// run calls game code as an owned entity. It reports false if the entity is done for this tick.
func (r *region) run(h frame.Handle, fn func(*Ctx)) bool {
	draft := r.frame.Draft(h)
	if s := draft.Scratch(); s.Faulted || s.Fate == world.Despawned || s.Fate == world.LoggedOut {
		return false
	}
	r.enter(h, draft, r.frame.Row(h).Head().Pos, fn)
	return true
}

// runAlone calls game code without an entity. id seeds its randomness and the ids of its spawns.
func (r *region) runAlone(id ID, at Vec3, fn func(*Ctx)) {
	clear(r.nobody)
	*r.nobody.Head() = world.Head{ID: id, Body: Body{Pos: at}}
	r.enter(0, r.nobody, at, fn)
}

func (r *region) enter(h frame.Handle, draft world.Draft, anchor Vec3, fn func(*Ctx)) {
	defer func() {
		if cause := recover(); cause != nil {
			r.fault(h, draft, fmt.Sprint("panic: ", cause), debug.Stack())
		}
	}()
	r.activity.Step(draft.Head().ID)
	c := &r.ctx
	c.Body, c.handle, c.draft, c.anchor, c.lag, c.found = &draft.Head().Body, h, draft, anchor, 0, c.found[:0]
	fn(c)
}

// fault undoes an entity's whole tick: its state goes back to what was published, what it sent is
// withheld, and the events that it took are returned. So a fault neither makes nor loses an item.
func (r *region) fault(h frame.Handle, draft world.Draft, cause string, stack []byte) {
	fault := core.Fault{Entity: draft.Head().ID, Tick: r.tick, Cause: cause, Stack: stack}
	if h != 0 {
		fault.Kind = r.frame.Kind(h).Name
		draft.Revert(r.frame.Row(h))
	}
	scratch := draft.Scratch()
	if scratch.Faulted = true; scratch.Fate != world.LoggedOut {
		scratch.Fate = 0
	}
	r.faulted[fault.Entity] = true
	r.outcome.Faults = append(r.outcome.Faults, fault)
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
