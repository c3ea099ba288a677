package top

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

var styling = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// worldGrid is a world of side by side regions on two nodes, in which a higher id has more entities.
func worldGrid(t *testing.T, side int) adminapi.Overview {
	t.Helper()
	layout, err := grid.Even(grid.Rect{MaxX: 32, MaxY: 32}, side, side)
	if err != nil {
		t.Fatal(err)
	}
	world := adminapi.Overview{Game: "test", Tick: 77, Nodes: []adminapi.Node{
		{Name: "a", Leader: true, Answering: true}, {Name: "a-node-with-a-very-long-name.example", Answering: true},
	}}
	for i, block := range layout.Blocks {
		world.Regions = append(world.Regions, adminapi.Region{
			ID: block.ID, Rect: block.Rect, Node: world.Nodes[i%2].Name, Entities: 100 + i, Load: float64(i) / 3, TickMsP99: 1.5,
		})
	}
	return world
}

func crossing(player string, from, to grid.RegionID) adminapi.Handoff {
	return adminapi.Handoff{Player: player, Record: handoff.Record{From: from, To: to, Reason: handoff.Walked}}
}

func (m *model) text() string { return styling.ReplaceAllString(m.render(), "") }

func (m *model) send(messages ...tea.Msg) {
	for _, message := range messages {
		if code, ok := message.(rune); ok {
			message = tea.KeyPressMsg{Code: code}
		}
		m.Update(message)
	}
}

func want(t *testing.T, m *model, pattern string, present bool) {
	t.Helper()
	if regexp.MustCompile(pattern).MatchString(m.text()) != present {
		t.Errorf("%s should be there: %v\n%s", pattern, present, m.text())
	}
}

func TestEverySizeIsFilledAndNeverExceeded(t *testing.T) {
	for _, side := range []int{1, 2, 16} {
		m := newModel(worldGrid(t, side), true)
		for range 100 {
			m.send(arrivals{handoffs: []adminapi.Handoff{crossing(strings.Repeat("世界", 20), 0, 1)}})
		}
		for _, size := range [][2]int{{80, 24}, {0, 0}, {1, 1}, {50, 30}, {51, 12}, {66, 12}, {67, 13}, {200, 12}, {80, 70}, {250, 70}} {
			m.send(tea.WindowSizeMsg{Width: size[0], Height: size[1]}, tea.KeyPgDown)
			width, height := lipgloss.Size(m.render())
			if fits := size[0] >= minWidth && size[1] >= minHeight; width != size[0] || fits && height != size[1] || !fits && height != 1 {
				t.Errorf("%d regions on %v take %dx%d:\n%s", side*side, size, width, height, m.text())
			}
		}
	}
}

func TestAllOfItIsThereAt80By24(t *testing.T) {
	m := newModel(worldGrid(t, 2), true)
	m.send(arrivals{handoffs: []adminapi.Handoff{crossing("alice", 0, 1)}, flow: flow{fresh: 1, span: 200 * time.Millisecond}})
	for _, part := range []string{`#0 +┃ +#1`, `▲ID +NODE +ENTITIES +PLAYERS +GHOSTS +P99 +LOAD`, `3 +a-nod\S*… +103 .* 100%`, `0 → 1 +walked .* alice`, `5.0 handoffs/s`, `space pause`} {
		want(t, m, part, true)
	}
}

func TestSortingAndSelecting(t *testing.T) {
	m := newModel(worldGrid(t, 8), true)
	m.send(arrivals{handoffs: []adminapi.Handoff{crossing("alice", 0, 1), crossing("bob", 62, 63)}})
	want(t, m, `(?s) 100 .* 101 .*1 to 11 of 64 regions`, true)
	m.send(tea.KeyRight, tea.KeyRight)
	want(t, m, `(?s)▼ENTITIES.* 163 .* 162 `, true)
	m.send(tea.KeyDown)
	want(t, m, `(?s)WHO +region 63.*bob`, true)
	want(t, m, `alice`, false)
	m.send('r')
	want(t, m, `(?s)▲ENTITIES.* 162 .* 163 .*54 to 64 of 64 regions`, true)
	m.send(fetched{world: worldGrid(t, 2)}) // in which there is no region 63
	want(t, m, `(?s)bob.*alice`, true)
}

func TestPausingHoldsTheFeed(t *testing.T) {
	m := newModel(worldGrid(t, 2), true)
	m.send(tea.KeySpace, arrivals{handoffs: []adminapi.Handoff{crossing("alice", 0, 1)}})
	want(t, m, `alice`, false)
	m.send(tea.KeySpace)
	want(t, m, `alice`, true)
}

func TestNoColourAndNamesAsText(t *testing.T) {
	coloured := regexp.MustCompile(`\x1b\[(\d+;)*[349]\d[;m]`)
	for _, colour := range []bool{true, false} {
		m := newModel(worldGrid(t, 2), colour)
		m.send(tea.KeyDown, arrivals{handoffs: []adminapi.Handoff{crossing("\x1b[31meve\n", 0, 1)}}, fetched{err: errors.New("\x1b[2J")})
		if coloured.MatchString(m.render()) != colour || strings.Contains(m.text(), "\x1b") {
			t.Errorf("with colour %v: %q", colour, m.render())
		}
		want(t, m, `\\x1b\[31meve\\n`, true)
	}
}

func TestASilentNodeIsNamed(t *testing.T) {
	world := worldGrid(t, 2)
	world.Nodes[0].Answering, world.Regions[0].Silent = false, true
	want(t, newModel(world, true), `(?s)waiting for a\b.* 0 +a +- +- +- +- +-`, true)
}

// era is a server's world: nil stands for none.
type era struct {
	player string
	ended  chan struct{}
}

func TestItOutlastsTheServersRecovery(t *testing.T) {
	var current atomic.Pointer[era]
	current.Store(&era{"alice", make(chan struct{})})
	world := worldGrid(t, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(adminapi.Header, adminapi.Version)
		switch e, out := current.Load(), json.NewEncoder(w); {
		case e == nil:
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = out.Encode(adminapi.Failure{Error: "it is recovering; try again"})
		case r.URL.Path == adminapi.PathOverview:
			_ = out.Encode(world)
		default:
			_ = out.Encode(adminapi.Event{Handoff: new(crossing(e.player, 0, 1)), Earlier: true})
			_ = http.NewResponseController(w).Flush()
			select {
			case <-e.ended:
			case <-r.Context().Done():
			}
		}
	}))
	defer server.Close()
	client := adminapi.NewClient(server.Listener.Addr().String(), "")
	defer client.Close()

	var screen atomic.Value
	m, done := newModel(world, true), make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		done <- run(ctx, client, m, tea.WithInput(nil), tea.WithOutput(io.Discard), tea.WithWindowSize(80, 24),
			tea.WithFilter(func(_ tea.Model, message tea.Msg) tea.Msg { screen.Store(m.text()); return message }))
	}()
	await := func(present, absent string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			if text := fmt.Sprint(screen.Load()); strings.Contains(text, present) && !strings.Contains(text, absent) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("still waiting for %q without %q:\n%s", present, absent, text)
			}
		}
	}
	await("alice", "Stale")
	close(current.Swap(nil).ended)
	await("Stale, and retrying: it is recovering", "try again")
	current.Store(&era{"bob", make(chan struct{})})
	await("bob", "alice")
	await("0.0 handoffs/s", "Stale")
	if cancel(); <-done != nil {
		t.Error("an interrupt is no failure")
	}
}
