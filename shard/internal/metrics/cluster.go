package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/network"
)

// Watch exports the load and the nodes of a generation's engine from now on.
func (m *Metrics) Watch(world *engine.Engine, clock *engine.Clock) {
	m.clock.Store(clock)
	m.nodes.Set(float64(len(world.Layout().Members())))
	m.ticks.levels.restart(len(world.Runners()), world.Tick())
}

// WatchLinks exports the traffic between nodes from now on.
func (m *Metrics) WatchLinks(stats func() network.LinkStats) { m.links.Store(&stats) }

// Recovered counts a return to the last checkpoint.
func (m *Metrics) Recovered() {
	m.recoveries.Inc()
	m.recoveredAt.SetToCurrentTime()
}

func (m *Metrics) exportCluster() {
	r := m.registry
	m.nodes = promauto.With(r).NewGauge(prometheus.GaugeOpts{Name: prefix + "nodes", Help: "Nodes that tick in the world."})
	m.recoveries = r.counter("recoveries_total", "Times that the world went back to its last checkpoint after a node or a lone server had failed.")
	m.recoveredAt = promauto.With(r).NewGauge(prometheus.GaugeOpts{Name: prefix + "last_recovery_timestamp_seconds", Help: "When that last happened, or 0."})
	read := func(of func(network.LinkStats) uint64) func() uint64 {
		return func() uint64 {
			if stats := m.links.Load(); stats != nil {
				return of((*stats)())
			}
			return 0
		}
	}
	for direction, of := range map[string]func(network.LinkStats) uint64{
		"in": func(s network.LinkStats) uint64 { return s.CompressedIn }, "out": func(s network.LinkStats) uint64 { return s.CompressedOut },
	} {
		r.counterFunc("link_bytes_total", "Bytes exchanged with other nodes, after compression.", prometheus.Labels{"direction": direction}, read(of))
	}
}
