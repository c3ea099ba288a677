// Package loop is what a node's state machines have in place of goroutines, clocks and I/O.
//
// All of them run on one event loop, and never block it. They hand each timer, and each call that
// could block, to a Driver: the server's uses goroutines and the real clock, the simulator's a
// seeded schedule, and a test's writes a transcript.
package loop

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// Driver runs one event loop. Any goroutine may call Post, and only the loop the other methods.
type Driver interface {
	Now() time.Time
	Random() uint64
	// Post runs an event on the loop, after all that were posted before it. It does not block.
	Post(event func())
	// After runs an event on the loop once that much time has passed.
	After(delay time.Duration, event func())
	// Go runs work off the loop, and then done on it. The context of work ends with ctx, or after
	// the timeout unless that is zero.
	Go(ctx context.Context, timeout time.Duration, work func(context.Context) error, done func(error))
	// Repeat calls work now and at that interval until ctx ends, however busy the loop is. work must not block.
	Repeat(ctx context.Context, interval time.Duration, work func())
}

// Scope is a part of a loop that can end. After Close none of its events run, so a state machine
// need not check whether its world still exists. Any goroutine may call Post.
type Scope struct {
	Driver
	ctx   context.Context //nolint:containedctx // it is the scope's own lifetime
	close context.CancelFunc
}

// NewScope returns an open scope.
func NewScope(driver Driver) *Scope {
	s := &Scope{Driver: driver}
	s.ctx, s.close = context.WithCancel(context.Background())
	return s
}

// Close drops the scope's events, and ends the contexts of its work.
func (s *Scope) Close() { s.close() }

// Closed reports that Close has been called.
func (s *Scope) Closed() bool { return s.ctx.Err() != nil }

func (s *Scope) unlessClosed(event func()) func() {
	return func() {
		if s.ctx.Err() == nil {
			event()
		}
	}
}

// Post is that of the Driver.
func (s *Scope) Post(event func()) { s.Driver.Post(s.unlessClosed(event)) }

// After is that of the Driver.
func (s *Scope) After(delay time.Duration, event func()) {
	s.Driver.After(delay, s.unlessClosed(event))
}

// Do is the Driver's Go, for work that ends with the scope.
func (s *Scope) Do(timeout time.Duration, work func(context.Context) error, done func(error)) {
	s.Go(s.ctx, timeout, work, func(err error) { s.unlessClosed(func() { done(err) })() })
}

// When runs an event once a condition holds, which it tests now and then at that interval.
func (s *Scope) When(interval time.Duration, holds func() bool, event func()) {
	if holds() {
		event()
	} else {
		s.After(interval, func() { s.When(interval, holds, event) })
	}
}

// ErrSkipped is the outcome of a job that has not tried, and so shows neither failure nor success.
var ErrSkipped = errors.New("the job had nothing to do")

// Every starts a job once a period, but never while it is still running. It logs only when the job
// begins or stops to fail.
func (s *Scope) Every(period time.Duration, log *slog.Logger, what string, job func(done func(error))) {
	var run func()
	failing := false
	run = func() {
		started := s.Now()
		job(func(err error) {
			failing = logOutcome(log, what, failing, err)
			s.After(max(period-s.Now().Sub(started), 0), run)
		})
	}
	s.After(period, run)
}
