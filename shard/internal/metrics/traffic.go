package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/replication"
)

// views exports what regions send to clients.
type views struct {
	period time.Duration
	// bytes shares a metric with counts that the transport keeps.
	bytes atomic.Uint64
	// unsent counts the notices that the transport has dropped since the last tick.
	unsent      *atomic.Uint64
	kindBytes   []prometheus.Counter
	longestWait prometheus.Observer

	snapshots, visible, datagrams, noticeBytes       prometheus.Counter
	postponed, stalled, filterPanics, droppedNotices prometheus.Counter
}

func (v *views) export(r registry, period time.Duration, kinds []string, droppedNotices prometheus.Counter) {
	v.period, v.droppedNotices = period, droppedNotices
	v.snapshots = r.counter("snapshots_total", "Snapshots that were sent.")
	v.visible = r.counter("snapshot_visible_total", "Entities in view, summed over snapshots.")
	v.datagrams = r.counter("snapshot_datagrams_total", "Datagrams that snapshots took.")
	v.kindBytes = r.counters("snapshot_entity_bytes_total", "Bytes of snapshots that describe entities.", "kind", kinds).inOrder(kinds)
	v.noticeBytes = r.counter("snapshot_notice_bytes_total", "Bytes of snapshots that carry unreliable notices and relays.")
	v.postponed = r.counter("updates_postponed_total", "Updates that did not fit a client's byte budget, and waited.")
	v.longestWait = r.histogram("update_wait_seconds", "The longest that an update had waited, per tick of a region that sent snapshots.", updateBuckets)
	v.stalled = r.counter("snapshots_stalled_total", "Snapshots that were held back because the client had too many unconfirmed.")
	v.filterPanics = r.counter("filter_panics_total", "Panics in the game's view filters, each of which hid an entity.")
}

func (v *views) record(s *replication.Stats) {
	if s.Snapshots > 0 {
		v.longestWait.Observe((time.Duration(s.LongestWait) * v.period).Seconds())
	}
	v.bytes.Add(uint64(s.Bytes))
	for kind, n := range s.KindBytes {
		add(v.kindBytes[kind], n)
	}
	add(v.snapshots, s.Snapshots)
	add(v.visible, s.Visible)
	add(v.datagrams, s.Datagrams)
	add(v.noticeBytes, s.NoticeBytes)
	add(v.postponed, s.Postponed)
	add(v.stalled, s.Stalled)
	add(v.filterPanics, s.FilterPanics)
	if add(v.droppedNotices, s.DroppedNotices); v.unsent.Load() > 0 {
		add(v.droppedNotices, int(v.unsent.Swap(0)))
	}
}

func exportTraffic(r registry, t *protocol.Traffic, v *views) {
	v.unsent = &t.DroppedNotices
	family := func(name, help, label string, series map[string]*atomic.Uint64) {
		for value, count := range series {
			r.counterFunc(name, help, prometheus.Labels{label: value}, count.Load)
		}
	}
	family("received_bytes_total", "Payload from clients.", "message",
		map[string]*atomic.Uint64{"input": &t.InputBytes, "request": &t.RequestBytes, "relay": &t.RelayBytes})
	family("sent_bytes_total", "Payload to clients.", "message",
		map[string]*atomic.Uint64{"snapshot": &v.bytes, "stream": &t.MessageBytes})
	family("packets_total", "UDP packets.", "direction",
		map[string]*atomic.Uint64{"in": &t.PacketsIn, "out": &t.PacketsOut})
	family("packet_bytes_total", "Bytes of UDP packets, with QUIC's share.", "direction",
		map[string]*atomic.Uint64{"in": &t.WireBytesIn, "out": &t.WireBytesOut})
	r.counterFunc("snapshot_datagrams_dropped_total", "Datagrams that a connection had no room for.", nil, t.DroppedSnapshots.Load)
}
