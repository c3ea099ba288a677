package shard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
)

const (
	serviceQueue, serviceWorkers = 4096, 64
	serviceTimeout               = 10 * time.Second
)

var errServicesBusy = errors.New("too many calls to services are waiting")

// services runs the game's calls to the outside, off the tick.
type services struct {
	calls   chan core.Call
	metrics *metrics.Metrics
	// open counts the calls that await their answers.
	open atomic.Int32
}

func newServices(m *metrics.Metrics) *services {
	return &services{calls: make(chan core.Call, serviceQueue), metrics: m}
}

// queue does not block: a call that finds no room is answered with an error.
func (s *services) queue(world *mesh.Mesh, call core.Call) {
	select {
	case s.calls <- call:
		s.open.Add(1)
	default:
		s.metrics.Dropped("service_calls")
		_ = world.Reply(call, call.Service.Refuse(errServicesBusy)) // a full command queue is counted there
	}
}

func (s *services) run(ctx context.Context, world *mesh.Mesh) {
	if len(world.Rules().Services) == 0 {
		return
	}
	var workers sync.WaitGroup
	for range serviceWorkers {
		workers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case call := <-s.calls:
					s.serve(ctx, world, call)
					s.open.Add(-1)
				}
			}
		})
	}
	workers.Wait()
}

// finish waits until every call has been answered, or ctx ends.
func (s *services) finish(ctx context.Context) {
	for s.open.Load() > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *services) serve(ctx context.Context, world *mesh.Mesh, call core.Call) {
	bounded, cancel := context.WithTimeout(ctx, serviceTimeout)
	defer cancel()
	started := time.Now()
	payload, err := call.Service.Serve(bounded, call.Request)
	s.metrics.Service(call.Service.Name, time.Since(started), err)
	for errors.Is(world.Reply(call, payload), mesh.ErrQueueFull) && ctx.Err() == nil {
		time.Sleep(world.Rules().Period)
	}
}
