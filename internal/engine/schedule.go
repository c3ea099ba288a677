package engine

import (
	"sync"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Regions agree on a tick without stopping: the leader's first runner names one that is FarTicks
// ahead of its own, which no other can have reached. If all are on its node, it sees how far they are,
// and a barrier query need not wait that long.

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

// schedule holds what every runner is to do when it has finished a tick. Any goroutine may use it.
type schedule struct {
	mu    sync.Mutex
	ticks [][]Command
	// reached is the latest tick that a runner has finished.
	reached world.Tick
}

func (s *schedule) at(tick world.Tick) *[]Command { return &s.ticks[tick%world.Tick(len(s.ticks))] }

// finish returns the commands of a tick, to which none is added from then on.
func (s *schedule) finish(tick world.Tick) []Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reached = max(s.reached, tick)
	return *s.at(tick)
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
	var soon []barrier
	if len(s.top.layout.Members()) == 1 {
		soon, barriers = barriers, nil
	}
	if m.remote != nil {
		m.remote.sendSchedule(s, barriers, announced)
	}
	_ = m.setSchedule(s.horizon(), barriers) // Barrier has checked the topics
	m.scheduleSoon(s.Tick(), soon)
}

// scheduleSoon adds barrier queries to the first tick after one that no runner of this node has finished.
func (m *Engine) scheduleSoon(after world.Tick, barriers []barrier) {
	if len(barriers) == 0 {
		return
	}
	m.schedule.mu.Lock()
	defer m.schedule.mu.Unlock()
	tick := max(after, m.schedule.reached) + 1
	commands, _ := m.prepareAll(barriers, tick) // Barrier has checked the topics
	*m.schedule.at(tick) = append(*m.schedule.at(tick), commands...)
}

func (m *Engine) setSchedule(tick world.Tick, barriers []barrier) error {
	commands, err := m.prepareAll(barriers, tick)
	if err != nil {
		return err
	}
	m.schedule.mu.Lock()
	defer m.schedule.mu.Unlock()
	*m.schedule.at(tick) = commands
	return nil
}

func (m *Engine) prepareAll(barriers []barrier, tick world.Tick) (commands []Command, err error) {
	for _, s := range barriers {
		command, err := m.prepare(s, tick)
		if err != nil {
			return nil, err
		}
		commands = append(commands, command)
	}
	return commands, nil
}
