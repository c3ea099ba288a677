package engine

import (
	"math/bits"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/tickio"
)

// Command runs on a region's goroutine between two ticks. It must not block.
type Command func(s *Runner)

type queued struct {
	run  Command
	at   int64
	next *queued
}

// commands is a queue of commands for one runner at a time. It is a list that is linked with atomics alone,
// so that neither end waits for the other and an empty one takes no memory.
type commands struct {
	// newest leads to the older ones. It is closedQueue once no more are taken.
	newest           atomic.Pointer[queued]
	waiting, dropped atomic.Int64
	limit            int64
}

var closedQueue = new(queued)

const proposalQueue = 1024

// setLimit rounds up to a power of two.
func (c *commands) setLimit(limit int) { c.limit = 1 << bits.Len(uint(max(limit, 1)-1)) }

func (c *commands) push(command Command, now int64) error {
	if c.waiting.Add(1) > c.limit && c.newest.Load() != closedQueue {
		c.waiting.Add(-1)
		c.dropped.Add(1)
		return ErrQueueFull
	}
	for q := (&queued{run: command, at: now}); ; {
		if q.next = c.newest.Load(); q.next == closedQueue {
			return ErrStopped
		} else if c.newest.CompareAndSwap(q.next, q) {
			return nil
		}
	}
}

// run runs those that are queued now, so that a steady stream cannot hold up the tick.
func (c *commands) run(s *Runner, now int64) {
	if newest := c.newest.Load(); newest != nil && newest != closedQueue {
		c.runFrom(c.newest.Swap(nil), s, now)
	}
}

func (c *commands) runFrom(newest *queued, s *Runner, now int64) {
	var oldest *queued
	for newest != nil && newest != closedQueue {
		newest.next, oldest, newest = oldest, newest, newest.next
		s.report.QueueDepth++
	}
	s.report.CommandsDropped += int(c.dropped.Swap(0))
	for q := oldest; q != nil; q = q.next {
		c.waiting.Add(-1)
		s.report.CommandWaits = append(s.report.CommandWaits, time.Duration(max(now-q.at, 0)))
		q.run(s)
	}
}

// close refuses further commands and runs those that are still queued.
func (c *commands) close(s *Runner) { c.runFrom(c.newest.Swap(closedQueue), s, s.engine.options.Now()) }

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
