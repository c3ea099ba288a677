package shard

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
)

// eventLoop implements loop.Driver with goroutines and the real clock.
type eventLoop struct {
	mu     sync.Mutex
	events []func()
	wake   chan struct{}
}

func newEventLoop() *eventLoop { return &eventLoop{wake: make(chan struct{}, 1)} }

func (l *eventLoop) Now() time.Time { return time.Now() }
func (l *eventLoop) Random() uint64 { return rand.Uint64() }

// Post needs no bound: each event answers a connection, a timer or a request, and those have theirs.
func (l *eventLoop) Post(event func()) {
	l.mu.Lock()
	l.events = append(l.events, event)
	l.mu.Unlock()
	wait.Signal(l.wake)
}

func (l *eventLoop) After(delay time.Duration, event func()) {
	time.AfterFunc(delay, func() { l.Post(event) })
}

func (l *eventLoop) Go(ctx context.Context, timeout time.Duration, work func(context.Context) error, done func(error)) {
	go func() {
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		err := work(ctx)
		l.Post(func() { done(err) })
	}()
}

func (l *eventLoop) Repeat(ctx context.Context, interval time.Duration, work func()) {
	go func() {
		for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
			work()
		}
	}()
}

// run runs the events until ctx ends.
func (l *eventLoop) run(ctx context.Context) {
	var due []func()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		}
		l.mu.Lock()
		due, l.events = l.events, due[:0]
		l.mu.Unlock()
		for _, event := range due {
			event()
		}
		clear(due)
	}
}
