package shard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
)

// Each service has its own queue and its own share of goroutines, so that none can delay another.
const (
	serviceQueue, serviceWorkers = 4096, 64
	// serviceTimeout bounds a call's wait for its turn, and then the call.
	serviceTimeout = 10 * time.Second
)

var (
	errServiceBusy    = errors.New("too many calls to the service are waiting")
	errServiceTimeout = errors.New("the service did not answer in time")
)

// services runs the game's calls to the outside, off the tick.
type services struct {
	queues  map[*world.Service]chan queuedCall
	metrics *metrics.Metrics
	// reply gives the world an answer.
	reply func(call tickio.Call, payload []byte) error
	// open counts the calls that await their answers.
	open atomic.Int32
}

type queuedCall struct {
	tickio.Call
	at time.Time
}

func newServices(declared []*world.Service, m *metrics.Metrics, reply func(tickio.Call, []byte) error) *services {
	s := &services{queues: map[*world.Service]chan queuedCall{}, metrics: m, reply: reply}
	for _, service := range declared {
		s.queues[service] = make(chan queuedCall, serviceQueue)
	}
	return s
}

// queue does not block: a call that finds no room is answered with an error.
func (s *services) queue(call tickio.Call) {
	s.open.Add(1)
	select {
	case s.queues[call.Service] <- queuedCall{call, time.Now()}:
	default:
		s.open.Add(-1)
		s.metrics.Dropped("service_calls")
		_ = s.reply(call, call.Service.Refuse(errServiceBusy)) // a full command queue is counted there
	}
}

// run does not wait for the calls that are open when ctx ends, since one may never return.
func (s *services) run(ctx context.Context) {
	for _, queue := range s.queues {
		go s.dispatch(ctx, queue)
	}
	<-ctx.Done()
}

func (s *services) dispatch(ctx context.Context, queue <-chan queuedCall) {
	for busy := make(chan struct{}, serviceWorkers); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case call := <-queue:
			select {
			case busy <- struct{}{}:
				go func() { s.serve(ctx, call); <-busy }()
			case <-time.After(time.Until(call.at.Add(serviceTimeout))):
				s.answer(ctx, call, call.Service.Refuse(errServiceBusy), errServiceBusy)
			case <-ctx.Done():
			}
		}
	}
}

// serve answers in time even for a service that ignores its context. That keeps its goroutine, so
// a service that hangs cannot pile them up.
func (s *services) serve(ctx context.Context, call queuedCall) {
	bounded, cancel := context.WithTimeout(ctx, serviceTimeout)
	defer cancel()
	// The second after the deadline is for a service that heeds it to give its own error.
	late := time.AfterFunc(serviceTimeout+time.Second, func() {
		s.answer(ctx, call, call.Service.Refuse(errServiceTimeout), errServiceTimeout)
	})
	if payload, err := call.Service.Serve(bounded, call.Request); late.Stop() {
		s.answer(ctx, call, payload, err)
	}
}

func (s *services) answer(ctx context.Context, call queuedCall, payload []byte, err error) {
	defer s.open.Add(-1)
	s.metrics.Service(call.Service.Name, time.Since(call.at), err)
	for errors.Is(s.reply(call.Call, payload), engine.ErrQueueFull) && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// finish waits until every call has been answered, or ctx ends.
func (s *services) finish(ctx context.Context) {
	for s.open.Load() > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}
