// Package metrics exports what a server does to Prometheus. docs/metrics.md is its reference.
//
// Every label's values are fixed when the server starts, and every series exists from then on.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

var (
	refusalReasons = []string{
		"invalid_input", "input_queue_full", "relay_queue_full", "protocol", "version", "denied", "session_ended",
		"full", "unavailable", "unreadable", "too_slow", "replaced", "stale_write", "invalid_save",
		"request_queue_full", "flood", "origin", "plaintext", "unproven_address", "handshakes", "logins", "address_logins",
		"connections", "address_connections", "kicked", "banned",
	}
	// The regions report the last four queues themselves.
	queues          = []string{"journal", "service_calls", "trace", "commands", "inputs", "relays", "notices"}
	storeOperations = []string{"account", "locate", "claim", "save", "renew", "release", "checkpoint", "journal"}
	handoffReasons  = []string{string(handoff.Walked), string(handoff.Teleported), string(handoff.Rebalanced)}
)

// Metrics are those of one server. Any goroutine may use them, and no method that records
// takes a lock or allocates.
type Metrics struct {
	registry registry
	ticks    *ticks
	process
	outboxLevels

	handoffs, faults, refusals, dropped labelled[prometheus.Counter]
	storeErrors, serviceErrors          labelled[prometheus.Counter]
	handoffTime, storeTime, serviceTime labelled[prometheus.Observer]
}

// New returns the metrics of a world, in a registry of their own.
func New(rules *world.Rules, traffic *protocol.Traffic) *Metrics {
	r := registry{prometheus.NewRegistry()}
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	var kinds, services []string
	for _, kind := range rules.Kinds {
		kinds = append(kinds, kind.Name)
	}
	for _, service := range rules.Services {
		services = append(services, service.Name)
	}
	m := &Metrics{
		registry: r,
		handoffs: r.counters("handoffs_total", "Entities that changed regions.", "reason", handoffReasons),
		faults:   r.counters("faults_total", "Failures of game code, each of which undid an entity's tick.", "kind", withOther(kinds)),
		refusals: r.counters("refusals_total", "Inputs, logins, connections and saves that were refused.", "reason", withOther(refusalReasons)),
		dropped:  r.counters("dropped_total", "Items that a bounded queue had no room for.", "queue", withOther(queues)),
		handoffTime: r.histograms("handoff_latency_seconds", "Time from the old owner's sending to the new owner's taking over.",
			handoffBuckets, "reason", handoffReasons),
		storeTime:     r.histograms("store_seconds", "Time that calls to the store took.", callBuckets, "operation", withOther(storeOperations)),
		storeErrors:   r.counters("store_errors_total", "Calls to the store that failed.", "operation", withOther(storeOperations)),
		serviceTime:   r.histograms("service_seconds", "Time that calls to the game's services took.", callBuckets, "service", withOther(services)),
		serviceErrors: r.counters("service_errors_total", "Calls to the game's services that failed.", "service", withOther(services)),
	}
	m.ticks = newTicks(r, rules, kinds, m.dropped, traffic)
	m.exportLoad(rules.Period)
	m.export(r)
	m.exportOutbox(r)
	return m
}

func (m *Metrics) exportLoad(period time.Duration) {
	load := func() engine.Load {
		if clock := m.clock.Load(); clock != nil {
			return clock.Load()
		}
		return engine.Load{SnapshotShare: 1, GameSpeed: 1}
	}
	r := m.registry
	r.gaugeFunc("tick_period_seconds", "The time that one tick may take.", period.Seconds)
	r.gaugeFunc("snapshot_share_ratio", "The part of snapshots that is sent. Below 1 under overload.", func() float64 { return load().SnapshotShare })
	r.gaugeFunc("game_speed_ratio", "Game time per real time. Below 1 once fewer snapshots are not enough.", func() float64 { return load().GameSpeed })
	r.counterFunc("missed_ticks_total", "Ticks' worth of time that the world has lost.", nil, func() uint64 { return load().MissedTicks })
}

// Watch exports the load and the nodes of a generation's engine from now on.
func (m *Metrics) Watch(world *engine.Engine, clock *engine.Clock) {
	m.clock.Store(clock)
	m.nodes.Set(float64(len(world.Layout().Members())))
	m.ticks.levels.restart(len(world.Runners()), world.Tick())
}

// Tick records one tick of one region.
func (m *Metrics) Tick(report *engine.Report) { m.ticks.record(report) }

// Handoff records a handoff.
func (m *Metrics) Handoff(record handoff.Record) {
	if count, known := m.handoffs[string(record.Reason)]; known {
		count.Inc()
		m.handoffTime[string(record.Reason)].Observe(float64(record.LatencyMicros) / 1e6)
	}
}

// Rearranged records a change of layout, while no region runs.
func (m *Metrics) Rearranged(world *engine.Engine) {
	m.layoutChanges.Inc()
	m.nodes.Set(float64(len(world.Layout().Members())))
	m.ticks.levels.resize(len(world.Runners()))
}

// Fault counts a failure of game code.
func (m *Metrics) Fault(fault tickio.Fault) { m.faults.of(fault.Kind).Inc() }

// Refused counts a refusal. A reason that is not in refusalReasons counts as "other".
func (m *Metrics) Refused(reason string) { m.refusals.of(reason).Inc() }

// Dropped counts an item that a queue had no room for.
func (m *Metrics) Dropped(queue string) { m.dropped.of(queue).Inc() }

// Store records a call to the store.
func (m *Metrics) Store(operation string, took time.Duration, err error) {
	m.storeTime.of(operation).Observe(took.Seconds())
	if err != nil {
		m.storeErrors.of(operation).Inc()
	}
}

// Service records a call to one of the game's services.
func (m *Metrics) Service(name string, took time.Duration, err error) {
	m.serviceTime.of(name).Observe(took.Seconds())
	if err != nil {
		m.serviceErrors.of(name).Inc()
	}
}

// Handler serves the metrics to Prometheus.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry.Registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}
