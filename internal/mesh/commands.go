package mesh

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Command runs on a region's goroutine between two ticks. It must not block.
type Command func(s *Station)

type queued struct {
	run Command
	at  int64
}

// commands is a station's queue of commands.
type commands struct {
	mailbox *handoff.Mailbox[queued]
	// entering counts the calls of Enqueue that are under way, so that closing loses none.
	entering atomic.Int32
	closed   atomic.Bool
	dropped  atomic.Int64
}

// Enqueue queues a command without blocking. Once it has returned nil the command will run, even
// if the world is stopping. Any goroutine may call it.
func (s *Station) Enqueue(command Command) error {
	c := &s.commands
	c.entering.Add(1)
	defer c.entering.Add(-1)
	if c.closed.Load() {
		return ErrStopped
	}
	if !c.mailbox.Push(queued{command, s.mesh.options.Now()}) {
		c.dropped.Add(1)
		return ErrQueueFull
	}
	return nil
}

// Do queues a command and waits until it has run. If ctx ends first, it may still run later.
func (s *Station) Do(ctx context.Context, command Command) error {
	done := make(chan struct{})
	if err := s.Enqueue(func(s *Station) { command(s); close(done) }); err != nil {
		return err
	}
	return await(ctx, done)
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Visit runs code as an entity on the coming tick. It may only be called from a command.
func (s *Station) Visit(visit core.Visit) { s.intake.Visits = append(s.intake.Visits, visit) }

// runCommands runs those that are queued now, so that a steady stream cannot hold up the tick.
func (s *Station) runCommands(now int64) {
	c := &s.commands
	s.report.QueueDepth, s.report.CommandsDropped = c.mailbox.Len(), int(c.dropped.Swap(0))
	for range s.report.QueueDepth {
		if command, ok := c.mailbox.Pop(); ok {
			s.report.CommandWaits = append(s.report.CommandWaits, time.Duration(max(now-command.at, 0)))
			command.run(s)
		}
	}
}

// close refuses further commands and runs those that are still queued.
func (s *Station) close() {
	s.commands.closed.Store(true)
	for s.commands.entering.Load() > 0 {
		runtime.Gosched()
	}
	s.runCommands(s.mesh.options.Now())
}

// AtOneTick runs a command on every station as each finishes one and the same tick, and waits for
// them all. The calls are concurrent.
func (m *Mesh) AtOneTick(ctx context.Context, command Command) error {
	var remaining atomic.Int32
	remaining.Store(int32(len(m.stations)))
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	done := make(chan struct{})
	err := m.stations[0].Enqueue(func(s *Station) {
		if m.last.Load() != 0 {
			cancel(ErrStopped)
			return
		}
		s.agreed = append(s.agreed, func(s *Station) {
			if command(s); remaining.Add(-1) == 0 {
				close(done)
			}
		})
	})
	if err != nil {
		return err
	}
	return await(ctx, done)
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
