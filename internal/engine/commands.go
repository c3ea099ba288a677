package engine

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/tickio"
)

// Command runs on a region's goroutine between two ticks. It must not block.
type Command func(s *Runner)

type queued struct {
	run Command
	at  int64
}

// commands is a queue of commands for one runner at a time.
type commands struct {
	mailbox *handoff.Mailbox[queued]
	// entering counts the pushes that are under way, so that closing loses none.
	entering atomic.Int32
	closed   atomic.Bool
	dropped  atomic.Int64
}

const proposalQueue = 1024

func (c *commands) push(command Command, now int64) error {
	c.entering.Add(1)
	defer c.entering.Add(-1)
	if c.closed.Load() {
		return ErrStopped
	}
	if !c.mailbox.Push(queued{command, now}) {
		c.dropped.Add(1)
		return ErrQueueFull
	}
	return nil
}

// run runs those that are queued now, so that a steady stream cannot hold up the tick.
func (c *commands) run(s *Runner, now int64) {
	waiting := c.mailbox.Len()
	s.report.QueueDepth += waiting
	s.report.CommandsDropped += int(c.dropped.Swap(0))
	for range waiting {
		if command, ok := c.mailbox.Pop(); ok {
			s.report.CommandWaits = append(s.report.CommandWaits, time.Duration(max(now-command.at, 0)))
			command.run(s)
		}
	}
}

// close refuses further commands and runs those that are still queued.
func (c *commands) close(s *Runner) {
	c.closed.Store(true)
	for c.entering.Load() > 0 {
		runtime.Gosched()
	}
	c.run(s, s.engine.options.Now())
}

// Enqueue queues a command without blocking. Once it has returned nil the command will run, even
// if the world is stopping. Any goroutine may call it.
func (s *Runner) Enqueue(command Command) error {
	return s.commands.push(command, s.engine.options.Now())
}

// Visit runs code as an entity on the coming tick. It may only be called from a command.
func (s *Runner) Visit(visit tickio.Visit) { s.input.Visits = append(s.input.Visits, visit) }

func (s *Runner) runCommands(now int64) {
	s.report.CommandWaits, s.report.QueueDepth, s.report.CommandsDropped = s.report.CommandWaits[:0], 0, 0
	s.commands.run(s, now)
	// A join that was routed by the layout before is passed on, as soon as there is room for it.
	s.strays = slices.DeleteFunc(s.strays, func(join tickio.Join) bool { return s.engine.route(join) == nil })
	if s.place == 0 {
		if remote := s.engine.remote; remote != nil {
			remote.retry()
		}
		s.engine.proposals.run(s, now)
		s.announce()
	}
}
