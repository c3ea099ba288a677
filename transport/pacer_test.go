package transport_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/transport/client"
)

func TestTickIsCalledForTicksWithoutASnapshotAndNoOftenerThanTheServerTicks(t *testing.T) {
	cfg := settings(t)
	cfg.Replication.SnapshotEvery = 4
	options := start(t, cfg).options("ann")
	var calls, first client.Tick
	options.Handlers.Tick = func(r *client.Replica) {
		if calls++; first == 0 {
			first = r.Tick()
		}
		const mayRunAhead = 8 + 3*12 + 2 // ticks without a snapshot, more of them at rest, and the lead
		if ticks := r.Tick() - first + 1; calls > ticks+mayRunAhead {
			t.Errorf("%d calls in %d ticks", calls, ticks)
		}
	}
	until(t, login(t, client.Dial, options), "there are more calls than snapshots", func(r *client.Replica) bool {
		return int(calls) > r.Stats().Snapshots+50
	})
}
