package shard

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
)

func TestServiceThatHangsDelaysNoOtherAndEachOfItsCallsIsAnsweredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, refuse := make(chan struct{}), func(err error) []byte { return []byte(err.Error()) }
		deaf := &world.Service{Name: "deaf", Refuse: refuse, Serve: func(context.Context, []byte) ([]byte, error) { <-release; return nil, nil }}
		quick := &world.Service{Name: "quick", Refuse: refuse, Serve: func(context.Context, []byte) ([]byte, error) { return []byte("done"), nil }}
		rules := &world.Rules{Services: []*world.Service{deaf, quick}}
		var mu sync.Mutex
		answers := map[string]int{}
		s := newServices(rules.Services, metrics.New(rules, &protocol.Traffic{}), func(_ tickio.Call, payload []byte) error {
			mu.Lock()
			defer mu.Unlock()
			answers[string(payload)]++
			return nil
		})
		go s.run(t.Context())
		want := func(when string, done, busy, timedOut int) {
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			if answers["done"] != done || answers[errServiceBusy.Error()] != busy || answers[errServiceTimeout.Error()] != timedOut || answers[""] > 0 {
				t.Errorf("%s the answers are %v", when, answers)
			}
		}
		for range 1000 {
			s.queue(tickio.Call{Service: deaf})
		}
		synctest.Wait()
		s.queue(tickio.Call{Service: quick})
		want("at once", 1, 0, 0)
		time.Sleep(serviceTimeout + 2*time.Second)
		want("after the timeout", 1, 1000-serviceWorkers, serviceWorkers)
		close(release)
		want("once the service has come back", 1, 1000-serviceWorkers, serviceWorkers)
		s.finish(t.Context())
	})
}
