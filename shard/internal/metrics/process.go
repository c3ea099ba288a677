package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/network"
)

// Sources are read at each scrape, on any goroutine. Each reads as zero until it is replaced, which
// must be done before Handler serves.
type Sources struct {
	Links             func() network.LinkStats
	LogDropped        func() uint64
	CertificateExpiry func() time.Time
	DurableLag        func() time.Duration
	// Sessions returns how many have a connection, and how many wait for one.
	Sessions func() (connected, waiting int)
	// Queued counts the players who wait for a place.
	Queued func() int
	// Quarantined counts what awaits the operator, and Abandoned the calls of game code that were given up and still run.
	Quarantined, Abandoned func() int
}

// process exports what belongs to no region.
type process struct {
	Sources
	clock                                        atomic.Pointer[engine.Clock]
	nodes, recoveredAt, recording                prometheus.Gauge
	layoutChanges, recoveries, recordingFailures prometheus.Counter
}

func (p *process) export(r registry) {
	p.Sources = Sources{
		Links: func() network.LinkStats { return network.LinkStats{} }, LogDropped: func() uint64 { return 0 },
		CertificateExpiry: func() time.Time { return time.Unix(0, 0) }, Sessions: func() (int, int) { return 0, 0 },
		DurableLag:  func() time.Duration { return 0 },
		Quarantined: func() int { return 0 }, Abandoned: func() int { return 0 }, Queued: func() int { return 0 },
	}
	p.nodes = r.gauge("nodes", "Nodes that tick in the world.")
	p.layoutChanges = r.counter("layout_changes_total", "New layouts that took effect, automatic or by hand.")
	p.recoveries = r.counter("recoveries_total", "Times that the world was recovered after a node or a lone server had failed.")
	p.recoveredAt = r.gauge("last_recovery_timestamp_seconds", "When that last happened, or 0.")
	p.recording = r.gauge("recording", "1 while the world is being recorded.")
	p.recordingFailures = r.counter("recording_failures_total", "Recordings that stopped before the world did.")

	for i, state := range []string{"connected", "waiting"} {
		promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{
			Name: prefix + "sessions", Help: "Sessions, by whether their player is connected or awaited.", ConstLabels: prometheus.Labels{"state": state},
		}, func() float64 { connected, waiting := p.Sessions(); return float64([...]int{connected, waiting}[i]) })
	}
	r.gaugeFunc("login_queue", "Players who wait for a place on this server.", func() float64 { return float64(p.Queued()) })
	r.gaugeFunc("quarantined", "Entities, players, filters and hooks whose code did not return, and that await the operator.",
		func() float64 { return float64(p.Quarantined()) })
	r.gaugeFunc("abandoned_calls", "Calls of game code that were given up and still run.", func() float64 { return float64(p.Abandoned()) })
	const links = "Bytes exchanged with other nodes, after compression."
	r.counterFunc("link_bytes_total", links, prometheus.Labels{"direction": "in"}, func() uint64 { return p.Links().CompressedIn })
	r.counterFunc("link_bytes_total", links, prometheus.Labels{"direction": "out"}, func() uint64 { return p.Links().CompressedOut })
	r.counterFunc("log_dropped_total", "Lines that were left out of the log, since nothing was reading it.", nil, func() uint64 { return p.LogDropped() })
	r.gaugeFunc("durable_lag_seconds", "Game time since the last tick that would survive a crash.", func() float64 { return p.DurableLag().Seconds() })
	r.gaugeFunc("certificate_expiry_timestamp_seconds", "When the certificate that players are shown expires.",
		func() float64 { return float64(p.CertificateExpiry().Unix()) })
}

// Recovered counts a recovery.
func (p *process) Recovered() {
	p.recoveries.Inc()
	p.recoveredAt.SetToCurrentTime()
}

// RecordingStarted notes that the world is being recorded.
func (p *process) RecordingStarted() { p.recording.Set(1) }

// RecordingFailed notes that the recording has stopped, and the world goes on.
func (p *process) RecordingFailed() {
	p.recording.Set(0)
	p.recordingFailures.Inc()
}
