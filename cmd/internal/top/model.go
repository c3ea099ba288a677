package top

import (
	"cmp"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	keptHandoffs = 500
	// rateSamples is how many arrivals the rate of handoffs is taken over.
	rateSamples = 25
)

// model is what is on the screen. Only the program's goroutine uses it.
type model struct {
	world adminapi.Overview
	// trouble is why world is stale, or nil.
	trouble  error
	handoffs []adminapi.Handoff
	flows    []flow

	width, height int
	theme         theme
	// order is the index of the column that sorts the table.
	order    int
	reversed bool
	selected *grid.RegionID
	// frozen is the feed as it was when it was paused.
	frozen []adminapi.Handoff
	paused bool
}

func newModel(world adminapi.Overview, colour bool) *model {
	return &model{world: world, width: 80, height: 24, theme: newTheme(colour)}
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.KeyPressMsg:
		return m, m.press(message.String())
	case fetched:
		if m.trouble = message.err; message.err == nil {
			m.world = message.world
		}
		if m.place(m.world.Regions) < 0 {
			m.selected = nil
		}
	case arrivals:
		if message.restart {
			m.handoffs = nil
		}
		m.handoffs = last(append(m.handoffs, message.handoffs...), keptHandoffs)
		m.flows = last(append(m.flows, message.flow), rateSamples)
	}
	return m, nil
}

func (m *model) press(key string) tea.Cmd {
	switch key {
	case "q", "ctrl+c":
		return tea.Quit
	case "ctrl+z":
		return tea.Suspend
	case "up", "k":
		m.step(-1)
	case "down", "j":
		m.step(1)
	case "pgup":
		m.step(-10)
	case "pgdown":
		m.step(10)
	case "esc":
		m.selected = nil
	case "left", "h":
		m.order, m.reversed = (m.order+len(columns)-1)%len(columns), false
	case "right", "l":
		m.order, m.reversed = (m.order+1)%len(columns), false
	case "r":
		m.reversed = !m.reversed
	case "space":
		m.paused, m.frozen = !m.paused, slices.Clone(m.handoffs)
	}
	return nil
}

func (m *model) step(rows int) {
	regions := m.sorted()
	m.selected = new(regions[min(max(m.place(regions)+rows, 0), len(regions)-1)].ID)
}

// place returns the index of the selected region, or -1.
func (m *model) place(regions []adminapi.Region) int {
	return slices.IndexFunc(regions, func(r adminapi.Region) bool { return m.selected != nil && r.ID == *m.selected })
}

// descending reports whether the greatest comes first, as it does for figures unless they are reversed.
func (m *model) descending() bool { return columns[m.order].figure != m.reversed }

func (m *model) sorted() []adminapi.Region {
	return slices.SortedFunc(slices.Values(m.world.Regions), func(a, b adminapi.Region) int {
		order := columns[m.order].compare(a, b)
		if m.descending() {
			order = -order
		}
		return cmp.Or(order, cmp.Compare(a.ID, b.ID))
	})
}

func (m *model) handoffsPerSecond() float64 {
	var all flow
	for _, f := range m.flows {
		all.fresh, all.span = all.fresh+f.fresh, all.span+f.span
	}
	return float64(all.fresh) / max(all.span, feedEvery).Seconds()
}
