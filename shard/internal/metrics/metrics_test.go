package metrics

import (
	"context"
	"errors"
	"maps"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

var testRules = &world.Rules{
	Spaces:   []*world.Space{{Name: world.MainSpace}},
	Settings: world.Settings{Period: 33 * time.Millisecond, FarTicks: 8},
	Phases:   []string{"events", "combat"},
	Kinds:    []*world.Kind{{Name: "player"}, {Name: "wolf"}},
	Services: []*world.Service{{Name: "mail"}},
}

func fullReport(id grid.RegionID, tick world.Tick) *engine.Report {
	return &engine.Report{
		Index: int(id), Tick: tick, Late: 4 * time.Second, Simulate: time.Second, Publish: 2 * time.Second, Replicate: 3 * time.Second,
		PhaseNanos: []int64{25e7, 5e8}, Entities: 5, KindEntities: []int{3, 2}, Players: 6, Ghosts: 7, Asleep: 26,
		CommandWaits: []time.Duration{time.Millisecond, 33 * time.Millisecond}, QueueDepth: 8, CommandsDropped: 9,
		Inputs: 10, SkippedInputs: 11, DroppedRelays: 12, DeadLetters: 13, Conflicts: 14,
		Views: replication.Stats{
			Snapshots: 15, Visible: 16, Datagrams: 17, Bytes: 18, NoticeBytes: 19, KindBytes: []int{20, 21},
			Postponed: 22, LongestWait: 1000, Stalled: 23, DroppedNotices: 24, FilterPanics: 25,
		},
	}
}

// scrape returns the value of each series.
func scrape(t *testing.T, m *Metrics) map[string]float64 {
	t.Helper()
	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "GET", "/metrics", nil))
	values := map[string]float64{}
	for line := range strings.Lines(w.Body.String()) {
		if i := strings.LastIndexByte(line, ' '); line[0] != '#' {
			values[line[:i]], _ = strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
		}
	}
	return values
}

func expect(t *testing.T, m *Metrics, want map[string]float64) {
	t.Helper()
	got := scrape(t, m)
	for series, value := range want {
		if v, ok := got[prefix+series]; !ok || v != value {
			t.Errorf("%s is %v (exported: %t), want %v", series, v, ok, value)
		}
	}
}

func TestEachPartOfAReportHasItsSeries(t *testing.T) {
	m := New(testRules, &protocol.Traffic{})
	m.Tick(fullReport(3, 77))
	expect(t, m, map[string]float64{
		"tick": 77, "tick_seconds_sum": 6, "tick_lateness_seconds_sum": 4, "over_budget_ticks_total": 1, "tick_period_seconds": 0.033,
		`stage_seconds_sum{stage="simulate"}`: 1, `stage_seconds_sum{stage="publish"}`: 2, `stage_seconds_sum{stage="replicate"}`: 3,
		`phase_seconds_sum{phase="events"}`: 0.25, `phase_seconds_sum{phase="combat"}`: 0.5,
		"regions": 1, `entities{kind="player"}`: 3, `entities{kind="wolf"}`: 2, "players": 6, "ghosts": 7, "entities_asleep": 26, "command_queue_depth": 8, "commands_drained_total": 2,
		`command_wait_seconds_bucket{le="0.0005"}`: 0, `command_wait_seconds_bucket{le="0.001"}`: 1, `command_wait_seconds_bucket{le="0.033"}`: 2,
		`dropped_total{queue="commands"}`: 9, "inputs_total": 10, `dropped_total{queue="inputs"}`: 11, `dropped_total{queue="relays"}`: 12,
		"dead_letters_total": 13, "ownership_conflicts_total": 14, "snapshots_total": 15, "snapshot_visible_total": 16,
		"snapshot_datagrams_total": 17, `sent_bytes_total{message="snapshot"}`: 18, "snapshot_notice_bytes_total": 19,
		`snapshot_entity_bytes_total{kind="player"}`: 20, `snapshot_entity_bytes_total{kind="wolf"}`: 21, "updates_postponed_total": 22,
		"update_wait_seconds_sum": 33, "snapshots_stalled_total": 23, `dropped_total{queue="notices"}`: 24, "filter_panics_total": 25,
	})
}

func TestCallsAreCountedInSeriesThatAlreadyExist(t *testing.T) {
	var traffic protocol.Traffic
	m := New(testRules, &traffic)
	before := scrape(t, m)
	traffic.RequestBytes.Store(31)
	traffic.WireBytesOut.Store(32)
	m.Tick(fullReport(9, 1))
	m.Handoff(handoff.Record{Reason: handoff.Teleported, LatencyMicros: 250_000})
	m.Fault(tickio.Fault{Kind: "wolf"})
	m.Fault(tickio.Fault{})
	m.Refused("full")
	m.Refused("text from a client")
	m.Dropped("trace")
	m.Store("save", time.Second, nil)
	m.Store("save", time.Second, errors.New("down"))
	m.Service("mail", time.Second, errors.New("down"))
	m.Sessions = func() (int, int) { return 3, 4 }
	expect(t, m, map[string]float64{
		`received_bytes_total{message="request"}`: 31, `packet_bytes_total{direction="out"}`: 32,
		`handoffs_total{reason="teleported"}`: 1, `handoff_latency_seconds_sum{reason="teleported"}`: 0.25,
		`faults_total{kind="wolf"}`: 1, `faults_total{kind="other"}`: 1, `refusals_total{reason="full"}`: 1, `refusals_total{reason="other"}`: 1,
		`dropped_total{queue="trace"}`: 1, `store_seconds_sum{operation="save"}`: 2, `store_errors_total{operation="save"}`: 1,
		`service_seconds_sum{service="mail"}`: 1, `service_errors_total{service="mail"}`: 1,
		`sessions{state="connected"}`: 3, `sessions{state="waiting"}`: 4,
	})
	if !slices.Equal(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(scrape(t, m)))) {
		t.Error("the set of series has changed")
	}
	if problems, err := testutil.GatherAndLint(m.registry); err != nil || len(problems) > 0 {
		t.Errorf("%v, %v", problems, err)
	}
}

func TestLevelsAddUpTheRegionsThatStillTick(t *testing.T) {
	m := New(testRules, &protocol.Traffic{})
	m.Tick(&engine.Report{Index: 4000, Tick: 1, KindEntities: []int{1000}, QueueDepth: 500})
	var regions sync.WaitGroup
	for id := range grid.RegionID(8) {
		regions.Go(func() {
			for tick := range world.Tick(100) {
				m.Tick(fullReport(id, tick+1))
			}
		})
	}
	scrape(t, m)
	regions.Wait()
	expect(t, m, map[string]float64{"regions": 8, `entities{kind="player"}`: 24, "command_queue_depth": 64, "command_queue_high_water": 500, "inputs_total": 8000})
}

func TestHooksDoNotAllocate(t *testing.T) {
	m, report := New(testRules, &protocol.Traffic{}), fullReport(0, 1)
	if n := testing.AllocsPerRun(100, func() {
		m.Tick(report)
		m.Handoff(handoff.Record{Reason: handoff.Walked})
		m.Dropped("trace")
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAnOverloadedWorldShowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := config.Default().Settings()
		program, err := tickio.Compile("test", settings, func(g *region.Game) error {
			players := region.NewKind[struct{}](g, "player", region.KindOptions{})
			players.Avatar(region.AvatarHooks[struct{}]{})
			players.Each(g.Phase("dawdle"), func(*region.Ctx, *struct{}) { time.Sleep(2 * settings.Period) })
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		layout, _ := grid.Even(settings.Grid.Cells, 2, 2)
		m := New(program.Rules(), &protocol.Traffic{})
		running := engine.New(program, engine.Options{Layout: layout, Now: func() int64 { return time.Now().UnixNano() }, Hooks: engine.Hooks{Tick: m.Tick}})
		if _, err := local.Join(running, tickio.Join{Name: "alice"}, client.Handlers{}); err != nil {
			t.Fatal(err)
		}
		clock := engine.NewClock(running)
		m.Watch(running, clock)
		expect(t, m, map[string]float64{"snapshot_share_ratio": 1, "game_speed_ratio": 1, "missed_ticks_total": 0})
		ctx, cancel := context.WithCancel(t.Context())
		var world sync.WaitGroup
		world.Go(func() { running.Run(ctx, clock) })
		defer world.Wait()
		defer cancel()
		time.Sleep(10 * time.Second)

		expect(t, m, map[string]float64{"regions": 4, "players": 1, "snapshot_share_ratio": 0.25})
		got := scrape(t, m)
		if speed := got[prefix+"game_speed_ratio"]; speed < 0.45 || speed > 0.55 {
			t.Errorf("ticks take twice their time, and the game speed is %v", speed)
		}
		for _, series := range []string{"missed_ticks_total", "over_budget_ticks_total", `phase_seconds_sum{phase="dawdle"}`, `sent_bytes_total{message="snapshot"}`} {
			if got[prefix+series] == 0 {
				t.Errorf("%s is zero", series)
			}
		}
	})
}

func BenchmarkTick(b *testing.B) {
	m, report := New(testRules, &protocol.Traffic{}), fullReport(0, 1)
	for b.Loop() {
		m.Tick(report)
	}
}
