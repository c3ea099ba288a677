package mesh

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Regions agree on a tick without a barrier: the first station names one that is FarTicks ahead
// of its own, which no other can have reached.

// AtOneTick runs a command on every station as each finishes one and the same tick, and waits for
// them all. The calls are concurrent.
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
	if err := m.AtOneTick(ctx, func(s *Station) { answers()[s.index] = ask(s) }); err != nil {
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
	var agenda *[]Command
	if s.agreed != nil {
		agenda, s.agreed = new(s.agreed), nil
	}
	s.mesh.agendaOf(s.horizon()).Store(agenda)
}
