package admin

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

const period = 100 * time.Millisecond

var twoRegions = grid.Layout{Blocks: []grid.Block{
	{ID: 0, Rect: grid.Rect{MinX: -4, MinY: -4, MaxY: 4}}, {ID: 1, Rect: grid.Rect{MinY: -4, MaxX: 4, MaxY: 4}},
}}

func newMonitor(dropped func()) *Monitor {
	m := NewMonitor(twoRegions, period, dropped)
	m.serve(0, 1)
	return m
}

// handlerOf serves an engine that never ticks, so that the test is all that reports to the monitor.
// What it sends to other nodes is lost.
func handlerOf(t *testing.T, m *Monitor, stuck func() error) http.Handler {
	t.Helper()
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "hero", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	still := engine.New(program, engine.Options{Layout: m.roster.Load().layout, CommandQueue: 16, Link: lost{}})
	endpoint := rpc.NewEndpoint(rpc.Options{Engine: still, Name: func(grid.NodeID) string { return "a" }, Send: lost{}.Send})
	generation := NewGeneration(GenerationOptions{
		Engine: still, Endpoint: endpoint, Monitor: m, Stuck: stuck, Balancer: balance.New(still, balance.Options{Endpoint: endpoint}),
		Process: func() adminapi.Process { return adminapi.Process{} }, PlayerName: func(world.ID) string { return "" },
	})
	return Handler(Options{
		OpenToWatch: true, Spaces: MainAlone(still.Rules(), func() *Generation { return generation }),
		Metrics: http.NotFoundHandler(), Ready: func(context.Context) error { return stuck() },
	})
}

type lost struct{ engine.Link }

func (lost) Send(grid.NodeID, []byte) {}

func summaryOf(m *Monitor, window, bounce time.Duration) adminapi.Summary {
	found := m.history.within(filter{}, window)
	found.Age = time.Since(m.started)
	return summarise([]excerpt{found}, period, bounce)
}

func TestProbesTellAnOverloadedWorldFromOneThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stuck error
		m := NewMonitor(twoRegions, period, nil)
		handler := handlerOf(t, m, func() error { return stuck })
		for _, step := range []struct {
			silence        time.Duration
			stuck          error
			health, readyz int
		}{
			{20 * time.Second, nil, 200, 200},
			{4 * time.Second, errors.New("stuck"), 200, 503},
			{6 * time.Second, errors.New("stuck"), 503, 503},
			{61 * time.Second, nil, 503, 503},
			{0, nil, 200, 200},
		} {
			m.Tick(&engine.Report{Index: 1})
			time.Sleep(step.silence)
			m.Tick(&engine.Report{Index: 0})
			stuck = step.stuck
			for path, want := range map[string]int{healthPath: step.health, readyPath: step.readyz} {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "GET", "http://localhost"+path, nil))
				if w.Code != want {
					t.Errorf("%s in %+v: %d %s", path, step, w.Code, w.Body)
				}
			}
		}
	})
}

func TestRegionTimesAreOfRecentTicks(t *testing.T) {
	m := newMonitor(nil)
	describe := func(i int) adminapi.Region {
		return m.roster.Load().pulses[i].describe(grid.Block{ID: grid.RegionID(i)}, period, []string{"move"})
	}
	m.Tick(&engine.Report{Index: 1, Simulate: time.Hour})
	for i := range regionTicks {
		m.Tick(&engine.Report{Index: 1, Tick: 9, Entities: 3, Players: 2, Ghosts: 1, Publish: time.Duration(i+1) * time.Millisecond})
	}
	got := describe(1)
	want := adminapi.Region{ID: 1, Tick: 9, Entities: 3, Players: 2, Ghosts: 1, TickMsMean: 128.5, TickMsP99: 254, Load: 1.285, Phases: got.Phases}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := describe(0); !reflect.DeepEqual(got, adminapi.Region{}) {
		t.Errorf("a region that has not ticked is %+v", got)
	}
	for _, scale := range []time.Duration{time.Millisecond, 3 * time.Millisecond} {
		m.Tick(&engine.Report{PhaseNanos: []int64{int64(scale)}, Simulate: 3 * scale, Publish: 3 * scale, Replicate: 4 * scale})
	}
	phases := []adminapi.Phase{{Name: "move", Ms: 2}, {Name: stages[0], Ms: 4}, {Name: "publish", Ms: 6}, {Name: "replicate", Ms: 8}}
	if got := describe(0).Phases; !reflect.DeepEqual(got, phases) {
		t.Errorf("the phases are %v", got)
	}
}

func TestANodeWithoutRegionsTicksToo(t *testing.T) {
	m := NewMonitor(twoRegions, period, nil)
	m.serve(5, 0) // which has yet to join
	m.Tick(&engine.Report{Tick: 3})
	m.Rearranged(grid.Layout{Blocks: twoRegions.Blocks, Nodes: []grid.NodeID{0, 5}}, 4)
	m.Tick(&engine.Report{Tick: 4})
	if r := m.roster.Load(); r.tick() != 4 || len(r.blocks) != 1 || !r.blocks[0].Vacant() {
		t.Errorf("it is at tick %d with %v", r.tick(), r.blocks)
	}
}

func TestHooksDoNotAllocateOrWait(t *testing.T) {
	m := newMonitor(func() {})
	m.history.mu.Lock()
	defer m.history.mu.Unlock()
	report := &engine.Report{Index: 1, PhaseNanos: []int64{1}}
	if n := testing.AllocsPerRun(2*traceQueue, func() { m.Tick(report); m.Handoff(handoff.Record{}) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAPositionKeepsWhatWasHeldBackForASlowerNode(t *testing.T) {
	m := NewMonitor(twoRegions, period, nil)
	for tick := range world.Tick(4) {
		m.Handoff(handoff.Record{Tick: tick})
	}
	f := follower{position: position{Cursors: map[grid.NodeID]cursor{}}}
	found := m.history.after(filter{}, cursor{}, endOfTime)
	found.Through = 1
	sent := f.take([]rpc.Answer[excerpt]{{Value: found}})
	m.Handoff(handoff.Record{Tick: 4})
	from, err := parsePosition(f.encode())
	if err != nil {
		t.Fatal(err)
	}
	if rest := m.history.after(filter{}, from.Cursors[0], from.Through).Handoffs; len(sent) != 2 || len(rest) != 3 || rest[0].Tick != 2 {
		t.Errorf("%d were sent, and then come %+v", len(sent), rest)
	}
}

func TestASlowFollowerIsToldWhatItMissed(t *testing.T) {
	dropped := 0
	m := NewMonitor(twoRegions, period, func() { dropped++ })
	m.history.init(4, 8)
	at := m.history.recent(filter{}, 0).End
	// Each round overfills the mailbox by one, and the three overfill the history by four.
	for tick := range world.Tick(15) {
		if m.Handoff(handoff.Record{Tick: tick}); tick%5 == 4 {
			m.history.drain()
		}
	}
	f := follower{position: position{Cursors: map[grid.NodeID]cursor{0: at}}}
	read := func() []adminapi.Event {
		found := m.history.after(filter{}, f.Cursors[0], endOfTime)
		found.Through = 15
		return f.take([]rpc.Answer[excerpt]{{Value: found}})
	}
	events := read()
	if dropped != 3 || len(events) != 9 || events[0].Missed != 7 || events[1].Handoff.Tick != 5 || events[8].Handoff.Tick != 13 {
		t.Errorf("%d dropped, and the events are %+v", dropped, events)
	}
	if events = read(); len(events) > 0 {
		t.Errorf("then came %+v", events)
	}
}

// pipeListener serves one connection that has no buffer, so an unread write blocks at once.
type pipeListener struct {
	net.Listener
	conns chan net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l.conns); return nil }

func TestAFollowerThatStopsReadingHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMonitor(twoRegions, period, func() { t.Error("a handoff was dropped") })
		m.history.init(4, 8)
		ctx, cancel := context.WithCancel(t.Context())
		go m.Run(ctx)
		near, far := net.Pipe()
		defer func() { _ = near.Close() }()
		listener := pipeListener{conns: make(chan net.Conn, 1)}
		listener.conns <- far
		server := &http.Server{Handler: handlerOf(t, m, nil), ReadHeaderTimeout: time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
		go func() { _ = server.Serve(listener) }()
		if _, err := near.Write([]byte("GET " + adminapi.PathFollow + " HTTP/1.1\r\nHost: localhost\r\n\r\n")); err != nil {
			t.Fatal(err)
		}
		for range 100 {
			m.Handoff(handoff.Record{})
			time.Sleep(period)
		}
		cancel()
		patience, stop := context.WithTimeout(t.Context(), 2*time.Second)
		defer stop()
		if err := server.Shutdown(patience); err != nil {
			t.Errorf("the stream outlived its context: %v", err)
		}
	})
}

func TestSummary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMonitor(twoRegions, period, nil)
		m.Handoff(handoff.Record{Entity: 9, From: 0, To: 1, Reason: handoff.Walked}) // falls out of the window
		m.history.drain()
		time.Sleep(time.Minute)
		for _, r := range []handoff.Record{
			{Entity: 1, Tick: 100, Epoch: 1, From: 0, To: 1, Reason: handoff.Walked, LatencyMicros: 10},
			{Entity: 1, Tick: 130, Epoch: 2, From: 1, To: 0, Reason: handoff.Walked, LatencyMicros: 20}, // a bounce
			{Entity: 1, Tick: 131, Epoch: 3, From: 0, To: 1, Reason: handoff.Walked, LatencyMicros: 30}, // another
			{Entity: 1, Tick: 162, Epoch: 4, From: 1, To: 0, Reason: handoff.Walked, LatencyMicros: 40}, // too late
			{Entity: 2, Tick: 100, Epoch: 1, From: 0, To: 1, Reason: handoff.Walked, LatencyMicros: 900},
			{Entity: 2, Tick: 101, Epoch: 2, From: 1, To: 2, Reason: handoff.Walked, LatencyMicros: 5},       // onwards
			{Entity: 2, Tick: 110, Epoch: 3, From: 2, To: 1, Reason: handoff.Teleported, LatencyMicros: 8e5}, // not on foot
		} {
			m.Handoff(r)
		}
		want := adminapi.Summary{
			Seconds: 10, Count: 7, PerSecond: 0.7, BounceSeconds: 3, Bouncing: 1,
			Borders: []adminapi.Border{
				{A: 0, B: 1, Reason: handoff.Walked, Count: 5, AToB: 3, BToA: 2, PerSecond: 0.5, Latency: adminapi.Latency{P50: 30, P99: 900}, Bounces: 2},
				{A: 1, B: 2, Reason: handoff.Walked, Count: 1, AToB: 1, PerSecond: 0.1, Latency: adminapi.Latency{P50: 5, P99: 5}},
				{A: 1, B: 2, Reason: handoff.Teleported, Count: 1, BToA: 1, PerSecond: 0.1, Latency: adminapi.Latency{P50: 8e5, P99: 8e5}},
			},
			Bouncers: []adminapi.Bouncer{{Entity: 1, Bounces: 2, A: 0, B: 1}},
		}
		if got := summaryOf(m, 10*time.Second, 3*time.Second); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

func TestARateCoversOnlyTheTimeThatIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMonitor(twoRegions, period, nil)
		m.history.init(4, 8)
		for second := 1; second <= 20; second++ {
			m.Handoff(handoff.Record{})
			m.history.drain()
			time.Sleep(time.Second)
			if s := summaryOf(m, time.Hour, time.Second); s.PerSecond != 1 || s.Count != min(second, 8) {
				t.Fatalf("after %d s: %+v", second, s)
			}
		}
	})
}

// MainAlone returns the Spaces of a game that has only the main one.
func MainAlone(rules *world.Rules, current func() *Generation) *Spaces {
	return &Spaces{SpacesOptions: SpacesOptions{Rules: rules, Generation: func(world.SpaceID) *Generation { return current() }}}
}
