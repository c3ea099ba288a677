package inspect

// These tests are of what is drawn. The commands are tested against a running world in
// shard/internal/admin.

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

func narrowPage() *page { return &page{screen: screen{columns: 80}} }

func checkFits(t *testing.T, p *page, rows int) {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(p.String(), "\n"), "\n")
	if len(lines) > rows {
		t.Errorf("%d rows, and there is room for %d", len(lines), rows)
	}
	for _, line := range lines {
		if utf8.RuneCountInString(line) > p.columns {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestAnUnevenLayoutIsDrawnToScale(t *testing.T) {
	p := narrowPage()
	p.layout([]adminapi.Region{
		{ID: 0, Rect: grid.Rect{MinX: -3, MinY: -1, MaxX: 1, MaxY: 1}, Load: 0.5, CellSize: 100},
		{ID: 1, Rect: grid.Rect{MinX: 1, MinY: -1, MaxX: 3, MaxY: 0}, Load: 1.25},
		{ID: 7, Rect: grid.Rect{MinX: 1, MinY: 0, MaxX: 2, MaxY: 1}, Load: 0.004},
		{ID: 12, Rect: grid.Rect{MinX: 2, MinY: 0, MaxX: 3, MaxY: 1}, Load: 0.1},
	})
	const want = `
┌───────────────────────┬───────────┐
│                       │    #1     │
│          #0           │   125%    │
│          50%          ├─────┬─────┤
│                       │ #7  │ #12 │
│                       │0.4% │ 10% │
└───────────────────────┴─────┴─────┘
x -300 → 300, y -100 ↓ 100; 6x2 cells of 100
`
	if got := "\n" + p.String(); got != want {
		t.Errorf("got:%s", got)
	}
}

func TestBordersBetweenNodesAreHeavyAndASilentNodeShows(t *testing.T) {
	p := narrowPage()
	p.layout([]adminapi.Region{
		{ID: 0, Node: "a", Rect: grid.Rect{MaxX: 2, MaxY: 1}, Load: 0.5, CellSize: 100},
		{ID: 1, Node: "a", Rect: grid.Rect{MinY: 1, MaxX: 2, MaxY: 2}, Load: 0.25},
		{ID: 2, Node: "b", Rect: grid.Rect{MinX: 2, MaxX: 5, MaxY: 2}, Silent: true},
	})
	p.nodes([]adminapi.Node{
		{Name: "a", Leader: true, Answering: true, Regions: 2, Entities: 30, Players: 4, Tick: 9, Load: 0.75, Process: adminapi.Process{
			Peer: "10.0.0.1:7790", Address: "10.0.0.1:7777", Admin: "10.0.0.1:7780", Connections: 3, UptimeSeconds: 200_000,
		}},
		{Name: "b", Regions: 1},
	})
	const want = `
┌───────────────┰───────────────────────┐
│      #0       ┃                       │
│       a       ┃                       │
│      50%      ┃          #2           │
├───────────────┨           b           │
│      #1       ┃           ?           │
│       a       ┃                       │
│      25%      ┃                       │
└───────────────┸───────────────────────┘
x 0 → 500, y 0 ↓ 200; 5x2 cells of 100
Heavy lines run between nodes.
NODE  REGIONS  ENTITIES  PLAYERS  CONNECTIONS  TICK  LOAD  UPTIME
a     2        30        4        3            9     75%   2d07h
b     1        -         -        -            -     -     not answering

NODE  PLAYERS' ADDRESS  ADMIN          PEER           ROLE
a     10.0.0.1:7777     10.0.0.1:7780  10.0.0.1:7790  leader
b     -                 -              -              member

The world waits for a silent node, and removes it after cluster.failure_timeout.
`
	if got := "\n" + p.String(); got != want {
		t.Errorf("got:%s", got)
	}
}

func TestEveryLayoutFitsEightyColumns(t *testing.T) {
	for _, c := range []struct{ width, depth, columns, rows, labels int }{
		{8, 8, 1, 1, 1}, {8, 8, 8, 8, 64}, {84, 84, 8, 8, 64}, {32, 32, 3, 5, 15}, {10, 10, 8, 8, 64}, {48, 12, 12, 3, 36},
		{1e6, 2, 2, 1, 2}, {2, 1e6, 1, 2, 2}, {64, 64, 64, 64, 0},
	} {
		layout, err := grid.Even(grid.Rect{MaxX: int32(c.width), MaxY: int32(c.depth)}, c.columns, c.rows)
		if err != nil {
			t.Fatal(err)
		}
		var regions []adminapi.Region
		for _, block := range layout.Blocks {
			regions = append(regions, adminapi.Region{ID: block.ID, Rect: block.Rect, CellSize: 3000, Load: 0.12})
		}
		p := narrowPage()
		p.layout(regions)
		checkFits(t, p, maxMapRows+2)
		if n := strings.Count(p.String(), "12%"); n != c.labels || strings.Contains(p.String(), "too small") != (c.labels == 0) {
			t.Errorf("%+v: %d labels", c, n)
		}
	}
}

func TestALiveSummaryFitsTheScreen(t *testing.T) {
	s := adminapi.Summary{Seconds: 60, Count: 60000, PerSecond: 1000, BounceSeconds: 3, Bouncing: 400, Untraced: 1}
	for i := range 112 {
		s.Borders = append(s.Borders, adminapi.Border{
			A: 54, B: 62, Reason: handoff.Teleported, Count: 20000 - 170*i, AToB: 10000, BToA: 10000, PerSecond: 333.3,
			Latency: adminapi.Latency{P50: 999, P99: 264000},
		})
	}
	s.Bouncers = make([]adminapi.Bouncer, 10)
	p := narrowPage()
	p.summary(&s, adminapi.Query{}, 23)
	checkFits(t, p, 23)
	if text := p.String(); !strings.Contains(text, "and 102 quieter") || !strings.Contains(text, "and 396 more") {
		t.Error("it does not say what it left out")
	}
}

func TestHandoffLinesFitAndKeepNamesAsText(t *testing.T) {
	p := narrowPage()
	p.handoffHeading()
	for _, micros := range []int64{0, 999, 98999, 9999999, 64e6} {
		p.handoff(&adminapi.Handoff{Record: handoff.Record{
			Tick: 9999999999, Kind: "monster", From: 63, To: 55, Epoch: 12345, Reason: handoff.Teleported, LatencyMicros: micros,
		}})
	}
	p.handoff(&adminapi.Handoff{Player: "\x1b[2J\u202eeve\n"})
	checkFits(t, p, 7)
	if !strings.Contains(p.String(), `\x1b[2J\u202eeve\n`) {
		t.Error("the name was not escaped")
	}
}
