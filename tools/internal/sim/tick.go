package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// This file is what a generation does before and after each tick of a region.

type action struct {
	// at chooses a runner as the engine will, by the layout that is in force when the time comes.
	at  func(m *engine.Engine, runner *engine.Runner) bool
	run func(m *engine.Engine) error
}

func (e *generation) addHooks(hooks engine.Hooks) engine.Hooks {
	// A node's own outbox takes as long as the store does, and the hash must not depend on that.
	if !e.options.nodesFail() {
		hooks.Call = func(call tickio.Call) { e.called = append(e.called, call) }
	}
	settled := hooks.Settled
	hooks.Settled = func(event world.Event) {
		if settled != nil {
			settled(event)
		}
		if e.rules.Events[event.Type].Role == world.RoleReply {
			e.result.Replies++
		}
	}
	hooks.Handoff = func(record handoff.Record) {
		if record.Tick > e.judged { // a node that has left may be later than that: see tickState.untraced
			m := e.stateAt(record.Tick)
			m.handoffs = append(m.handoffs, record)
		}
	}
	hooks.Fault = func(f tickio.Fault) {
		if e.options.faulted != nil {
			e.options.faulted(f)
		} else {
			e.result.violate(f.Tick, "game fault", "%s %s: %s", f.Kind, f.Entity, f.Cause)
		}
		if p := e.players[f.Entity]; p != nil && (f.Effect == tickio.AvatarRemoved || f.Effect == tickio.JoinRefused) {
			p.throwOut(f.Tick)
		}
		if all := e.logouts[f.Entity]; f.Effect == tickio.JoinRefused && e.options.nodesFail() {
			e.logouts[f.Entity] = slices.Clip(all[:len(all)-1]) // it has not come in after all
		}
	}
	hooks.Tick = func(r *engine.Report) {
		if r.Conflicts > 0 {
			e.result.violate(r.Tick, "conflict", "region %d refused %d entities that it already had", r.Region, r.Conflicts)
		}
		if r.Views.FilterPanics > 0 {
			e.result.violate(r.Tick, "game fault", "a filter panicked in region %d", r.Region)
		}
	}
	return hooks
}

func (e *generation) stateAt(tick world.Tick) *tickState {
	if e.states[tick] == nil {
		e.states[tick] = &tickState{rules: e.rules, tick: tick}
	}
	return e.states[tick]
}

func (e *generation) spareSightings() (sightings []sighting) {
	if last := len(e.spare) - 1; last >= 0 {
		sightings, e.spare = e.spare[last].sightings[:0], e.spare[:last]
	}
	return sightings
}

func (e *generation) begin(ctx context.Context, m *engine.Engine, runner *engine.Runner) error {
	tick := runner.Tick() + 1
	if tick > e.begun {
		e.begun = tick
		e.answerCalls(ctx)
	}
	var others []action
	for _, a := range e.planned[tick] {
		if !a.at(m, runner) {
			others = append(others, a)
		} else if err := a.run(m); errors.Is(err, engine.ErrQueueFull) {
			return fmt.Errorf("%s: the game calls services too often for the simulator: make fewer calls on one tick", describeTick(tick))
		} else if err != nil {
			return err
		}
	}
	if e.planned[tick] = others; others == nil {
		delete(e.planned, tick)
	}
	runner.Begin()
	e.planReturns()
	return nil
}

func (e *generation) planReturns() { e.leaving = slices.DeleteFunc(e.leaving, (*player).planReturn) }

// plan runs an action just before a runner begins a tick. So that the runner cannot have begun
// it already, the tick must be at least FarTicks after the one whose Begin led to the action.
func (e *generation) plan(tick world.Tick, a action) { e.planned[tick] = append(e.planned[tick], a) }

// answerCalls serves the calls of the last tick that every region must have finished, so that they can be
// served in an order that no layout changes, which a service with a memory needs.
func (e *generation) answerCalls(ctx context.Context) {
	made := e.begun - e.rules.FarTicks - 1
	calls := e.calls[made]
	delete(e.calls, made)
	slices.SortFunc(calls, func(a, b tickio.Call) int { return a.Reply.Compare(&b.Reply.EventKey) })
	for _, call := range calls {
		key := hashText(xxhash.Sum64(call.Reply.Append(nil))) + hashText(e.rules.Seed)
		payload, err := call.Service.Serve(world.WithCallKey(ctx, key), call.Request) // the payload carries the error
		if errors.Is(err, world.ErrRetry) {
			e.calls[e.begun] = append(e.calls[e.begun], call)
			continue
		}
		home := e.rules.HomeOf(&call.Reply)
		e.plan(e.begun, action{
			at:  func(_ *engine.Engine, runner *engine.Runner) bool { return runner.Block().Contains(home) },
			run: func(m *engine.Engine) error { return m.Reply(call, payload) },
		})
	}
}

// finished takes what a runner holds after a tick, and lets its players act.
func (e *generation) finished(owner *engine.Engine, runner *engine.Runner) error {
	m := e.stateAt(runner.Tick())
	if len(e.called) > 0 {
		e.calls[m.tick], e.called = append(e.calls[m.tick], e.called...), nil
	}
	e.noteOutgoing(runner)
	e.result.MaxDrift = max(e.result.MaxDrift, int(m.tick-e.judged-1))
	m.take(runner, e.options.Compare != Shape{})
	for p := range e.playersAt(runner) {
		var err error
		if e.naming(func() { err = p.play(m, owner) }); err != nil {
			return fmt.Errorf("%s: the bot of %s: %w", describeTick(m.tick), p.name, err)
		}
	}
	return nil
}

// playersAt yields those whose avatars a runner owns, between its ticks.
func (e *generation) playersAt(runner *engine.Runner) iter.Seq[*player] {
	return func(yield func(*player) bool) {
		f := runner.Region().Frame()
		for h := range f.Owned(e.rules.Avatar) {
			if p := e.players[f.Row(h).Head().ID]; p != nil && !yield(p) {
				return
			}
		}
	}
}
