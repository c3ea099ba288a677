package engine

import (
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Regions agree on a tick without stopping: the leader's first runner names one that is FarTicks
// ahead of its own, which no other can have reached.

// propose has the first runner run a command, unless the world is stopping by then.
func (m *Engine) propose(refused func(error), command Command) error {
	return m.proposals.push(func(first *Runner) {
		if m.last.Load() != 0 {
			refused(ErrStopped)
		} else {
			command(first)
		}
	}, m.options.Now())
}

// horizon returns the earliest tick that no runner can have begun. Between its ticks a runner
// knows it, since none can get FarTicks ahead of what it has published to the far log.
func (s *Runner) horizon() world.Tick { return s.Tick() + 1 + s.engine.rules.FarTicks }

func (m *Engine) scheduleOf(tick world.Tick) *atomic.Pointer[[]Command] {
	return &m.schedule[tick%world.Tick(len(m.schedule))]
}

// announce adds the waiting barrier queries to the schedule. Only the first runner calls it.
func (s *Runner) announce() {
	m := s.engine
	if !s.top.leads {
		m.forwardBarriers(s.top)
		return
	}
	var barriers []barrier
	var announced *change
	c := m.change.Load()
	if c != nil && c.after == s.horizon() {
		announced = c
	}
	// The nodes that will be there after a change would not hear of a barrier query that is announced now.
	if c == nil || announced != nil {
		barriers, m.barriers = m.barriers, nil
	}
	if m.remote != nil {
		m.remote.sendSchedule(s, barriers, announced)
	}
	_ = m.setSchedule(s.horizon(), barriers) // Barrier has checked the topics
}

func (m *Engine) setSchedule(tick world.Tick, barriers []barrier) error {
	var commands []Command
	for _, s := range barriers {
		command, err := m.prepare(s, tick)
		if err != nil {
			return err
		}
		commands = append(commands, command)
	}
	var schedule *[]Command
	if commands != nil {
		schedule = new(commands)
	}
	m.scheduleOf(tick).Store(schedule)
	return nil
}
