package mesh

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Regions agree on a tick without a barrier: the leader's first station names one that is FarTicks
// ahead of its own, which no other can have reached.

// AtOneTick runs a command on every station as each finishes one and the same tick, and waits for
// them all. The calls are concurrent. It is for a process that runs the world alone: see Survey.
func (m *Mesh) AtOneTick(ctx context.Context, command Command) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var ran atomic.Int32
	done := make(chan struct{})
	err := m.propose(cancel, func(first *Station) {
		first.agreed = append(first.agreed, func(s *Station) {
			if command(s); int(ran.Add(1)) == len(m.Stations()) {
				close(done)
			}
		})
	})
	if err != nil {
		return err
	}
	return await(ctx, done)
}

// Gather is AtOneTick for a question. It returns the answers in the order of that tick's layout.
func Gather[T any](ctx context.Context, m *Mesh, ask func(*Station) T) ([]T, error) {
	answers := sync.OnceValue(func() []T { return make([]T, len(m.Stations())) })
	if err := m.AtOneTick(ctx, func(s *Station) { answers()[s.place] = ask(s) }); err != nil {
		return nil, err
	}
	return answers(), nil
}

// propose has the first station run a command, unless the world is stopping by then.
func (m *Mesh) propose(refused func(error), command Command) error {
	return m.proposals.push(func(first *Station) {
		if m.last.Load() != 0 {
			refused(ErrStopped)
		} else {
			command(first)
		}
	}, m.options.Now())
}

// horizon returns the earliest tick that no station can have begun. Between its ticks a station
// knows it, since none can get FarTicks ahead of what it has posted.
func (s *Station) horizon() world.Tick { return s.Tick() + 1 + s.mesh.rules.FarTicks }

func (m *Mesh) agendaOf(tick world.Tick) *atomic.Pointer[[]Command] {
	return &m.agenda[tick%world.Tick(len(m.agenda))]
}

// announce puts what has been agreed on the agenda. Only the first station calls it.
func (s *Station) announce() {
	m := s.mesh
	if !s.top.leads {
		m.forwardSurveys(s.top)
		return
	}
	var surveys []survey
	var announced *change
	c := m.change.Load()
	if c != nil && c.after == s.horizon() {
		announced = c
	}
	// The nodes that will be there after a change would not hear of a survey that is announced now.
	if c == nil || announced != nil {
		surveys, m.surveys = m.surveys, nil
	}
	if m.port != nil {
		m.port.sendAgenda(s, surveys, announced)
	}
	_ = m.setAgenda(s.horizon(), s.agreed, surveys) // Survey has checked the topics
	s.agreed = nil
}

func (m *Mesh) setAgenda(tick world.Tick, commands []Command, surveys []survey) error {
	for _, s := range surveys {
		command, err := m.prepare(s, tick)
		if err != nil {
			return err
		}
		commands = append(commands, command)
	}
	var agenda *[]Command
	if commands != nil {
		agenda = new(commands)
	}
	m.agendaOf(tick).Store(agenda)
	return nil
}
