package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// ticks exports the reports of regions.
type ticks struct {
	period time.Duration

	busy, late, commandWait, longestWait prometheus.Observer
	stages, phases                       []prometheus.Observer
	overBudget, droppedNotices           prometheus.Counter
	kindBytes                            []prometheus.Counter
	counts                               []count
	// levels and mainTime are the main space's.
	levels    levels
	mainTime  prometheus.Observer
	spaces    spaces
	highWater atomic.Int64

	// snapshotBytes shares a metric with counts that the transport keeps in traffic.
	snapshotBytes atomic.Uint64
	traffic       *protocol.Traffic
}

// count is a counter that each report adds to.
type count struct {
	prometheus.Counter
	of func(*report) int
}

type report = engine.Report

func newTicks(r registry, rules *world.Rules, kinds []string, dropped labelled[prometheus.Counter], traffic *protocol.Traffic) *ticks {
	stages := []string{"simulate", "publish", "replicate"}
	t := &ticks{
		period: rules.Period, traffic: traffic, droppedNotices: dropped["notices"],

		busy:        r.histogram("tick_seconds", "Time that a region worked on a tick, without waiting.", tickBuckets),
		late:        r.histogram("tick_lateness_seconds", "How long after its time a region began a tick.", tickBuckets),
		commandWait: r.histogram("command_wait_seconds", "Time that a command spent in a region's queue.", commandBuckets),
		longestWait: r.histogram("update_wait_seconds", "The longest that an update had waited, per tick of a region that sent snapshots.", updateBuckets),
		stages:      r.histograms("stage_seconds", "The parts of a region's tick.", tickBuckets, "stage", stages).inOrder(stages),
		phases:      r.histograms("phase_seconds", "The game's phases, which are parts of the simulate stage.", tickBuckets, "phase", rules.Phases).inOrder(rules.Phases),
		overBudget:  r.counter("over_budget_ticks_total", "Ticks on which a region worked for longer than the period."),
		kindBytes:   r.counters("snapshot_entity_bytes_total", "Bytes of snapshots that describe entities.", "kind", kinds).inOrder(kinds),
	}
	t.counts = []count{
		{r.counter("commands_drained_total", "Commands that regions have run."), func(r *report) int { return len(r.CommandWaits) }},
		{r.counter("inputs_total", "Players' inputs that were given to the game."), func(r *report) int { return r.Inputs }},
		{r.counter("dead_letters_total", "Events that neither their target nor their sender could take."), func(r *report) int { return r.DeadLetters }},
		{r.counter("ownership_conflicts_total", "Entities that a region refused because it already had them. Any is a bug in the server."), func(r *report) int { return r.Conflicts }},
		{r.counter("snapshots_total", "Snapshots that were sent."), func(r *report) int { return r.Views.Snapshots }},
		{r.counter("snapshot_visible_total", "Entities in view, summed over snapshots."), func(r *report) int { return r.Views.Visible }},
		{r.counter("snapshot_datagrams_total", "Datagrams that snapshots took."), func(r *report) int { return r.Views.Datagrams }},
		{r.counter("snapshot_notice_bytes_total", "Bytes of snapshots that carry unreliable notices and relays."), func(r *report) int { return r.Views.NoticeBytes }},
		{r.counter("updates_postponed_total", "Updates that did not fit a client's byte budget, and waited."), func(r *report) int { return r.Views.Postponed }},
		{r.counter("snapshots_stalled_total", "Snapshots that were held back because the client had too many unconfirmed."), func(r *report) int { return r.Views.Stalled }},
		{r.counter("filter_panics_total", "Panics in the game's view filters, each of which hid an entity."), func(r *report) int { return r.Views.FilterPanics }},
		{dropped["commands"], func(r *report) int { return r.CommandsDropped }},
		{dropped["inputs"], func(r *report) int { return r.SkippedInputs }},
		{dropped["relays"], func(r *report) int { return r.DroppedRelays }},
		{dropped["notices"], func(r *report) int { return r.Views.DroppedNotices }},
	}
	t.levels.init(world.MainSpace, maxRegions, len(kinds))
	t.spaces.export(r, rules, kinds)
	t.spaces.running.Store(&t.levels, nil)
	t.mainTime = t.spaces.tickTime[world.MainSpace]
	r.gaugeFunc("tick", "The newest tick that a region has finished.", func() float64 { return float64(t.levels.newest.Load()) })
	r.gaugeFunc("command_queue_high_water", "The most commands that have waited for one region.", func() float64 { return float64(t.highWater.Load()) })
	exportTraffic(r, traffic, &t.snapshotBytes)
	return t
}

func (t *ticks) record(r *report) {
	t.observe(r)
	t.mainTime.Observe(r.Busy().Seconds())
	t.count(r)
	t.levels.record(r)
}

func (t *ticks) observe(r *report) {
	t.busy.Observe(r.Busy().Seconds())
	t.late.Observe(r.Late.Seconds())
	if r.Busy() > t.period {
		t.overBudget.Inc()
	}
	for i, took := range [...]time.Duration{r.Simulate, r.Publish, r.Replicate} {
		t.stages[i].Observe(took.Seconds())
	}
	for i, nanos := range r.PhaseNanos {
		t.phases[i].Observe(time.Duration(nanos).Seconds())
	}
	for _, wait := range r.CommandWaits {
		t.commandWait.Observe(wait.Seconds())
	}
	if r.Views.Snapshots > 0 {
		t.longestWait.Observe((time.Duration(r.Views.LongestWait) * t.period).Seconds())
	}
}

func (t *ticks) count(r *report) {
	for _, c := range t.counts {
		add(c.Counter, c.of(r))
	}
	for kind, n := range r.Views.KindBytes {
		add(t.kindBytes[kind], n)
	}
	if unsent := &t.traffic.DroppedNotices; unsent.Load() > 0 {
		add(t.droppedNotices, int(unsent.Swap(0)))
	}
	if r.Views.Bytes > 0 {
		t.snapshotBytes.Add(uint64(r.Views.Bytes))
	}
	raise(&t.highWater, int64(r.QueueDepth))
}

func exportTraffic(r registry, t *protocol.Traffic, snapshotBytes *atomic.Uint64) {
	family := func(name, help, label string, series map[string]*atomic.Uint64) {
		for value, count := range series {
			r.counterFunc(name, help, prometheus.Labels{label: value}, count.Load)
		}
	}
	family("received_bytes_total", "Payload from clients.", "message",
		map[string]*atomic.Uint64{"input": &t.InputBytes, "request": &t.RequestBytes, "relay": &t.RelayBytes})
	family("sent_bytes_total", "Payload to clients.", "message",
		map[string]*atomic.Uint64{"snapshot": snapshotBytes, "stream": &t.MessageBytes})
	family("packets_total", "UDP packets and WebSocket messages.", "direction",
		map[string]*atomic.Uint64{"in": &t.PacketsIn, "out": &t.PacketsOut})
	family("packet_bytes_total", "Bytes of UDP packets, with QUIC's share, and of WebSocket messages.", "direction",
		map[string]*atomic.Uint64{"in": &t.WireBytesIn, "out": &t.WireBytesOut})
	r.counterFunc("snapshot_datagrams_relayed_total", "Datagrams that came from another node for a client of this one.", nil, t.RelayedSnapshots.Load)
	r.counterFunc("transfer_invitations_total", "Times that a client was asked to connect to its avatar's node.", nil, t.Invitations.Load)
	r.counterFunc("transfers_total", "Connections that were transferred to this node.", nil, t.Transfers.Load)
	r.counterFunc("snapshot_datagrams_dropped_total", "Datagrams that a connection had no room for.", nil, t.DroppedSnapshots.Load)
}
