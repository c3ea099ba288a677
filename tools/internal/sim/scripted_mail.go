package sim

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/localmail"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A node's mail takes as long as the store does, and the hash must not depend on that. So unless nodes fail the
// simulator carries it, after each tick that all spaces have finished.

// scriptedMail implements localmail.Space for one tick of a space.
type scriptedMail struct {
	*generation
	tick world.Tick
}

func (s scriptedMail) Rules() *world.Rules { return s.rules }

func (s scriptedMail) Outgoing() []world.Event {
	defer delete(s.outgoing, s.tick)
	return s.outgoing[s.tick]
}

func (s scriptedMail) Submit(e world.Event) error {
	s.plan(s.tick+s.sim.lead()+1, action{
		at:  func(_ *engine.Engine, runner *engine.Runner) bool { return runner.Block().Contains(s.rules.MailCell()) },
		run: func(m *engine.Engine) error { return m.Submit(e) },
	})
	return nil
}

// Tell drops the notice: it belongs to no tick, so a bot that acted on it would make the hash depend on the layout.
func (s scriptedMail) Tell(tickio.RecordTell) {}

// noteOutgoing keeps the mail that a runner has come to hold on the tick that it has finished.
func (e *generation) noteOutgoing(runner *engine.Runner) {
	if e.rules.Mail == nil || e.options.nodesFail() {
		return
	}
	if e.outgoing == nil {
		e.outgoing = map[world.Tick][]world.Event{}
	}
	if held := runner.Region().Backlog().Outgoing; len(held) > 0 {
		e.outgoing[runner.Tick()] = slices.DeleteFunc(slices.Clone(held), func(letter world.Event) bool { return letter.Sent != runner.Tick() })
	}
}

func (sim *simulator) carryMail(tick world.Tick, all []*generation) {
	if sim.rules.Mail == nil {
		return
	}
	s := &sim.itinerary
	if s.mail == nil {
		var err error
		s.mail, err = localmail.New(sim.program, &localmail.Rows{}, func(f inbox.RecordFault) {
			if sim.options.faulted != nil {
				sim.options.faulted(f.Fault)
			} else {
				sim.result.violate(sim.latest, "game fault", "%s: %s", f.Record, f.Cause)
			}
		})
		sim.fail(err)
	}
	spaces := make([]localmail.Space, len(all))
	for i, e := range all {
		spaces[i] = scriptedMail{e, tick}
	}
	sim.fail(s.mail.Exchange(calendar.Add(time.Duration(tick)*sim.period), spaces))
}
