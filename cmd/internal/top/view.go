package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

const (
	// Below these nothing useful fits. A map needs minMap columns beside the table.
	minWidth, minHeight, minMap = tableWidth, 12, 15
	// fixedRows are the two of the header, the layout's, the feed's heading and the keys.
	fixedRows = 5
)

func (m *model) View() tea.View {
	view := tea.NewView(m.render())
	view.AltScreen = true
	return view
}

// render returns exactly the screen's rows, none of them wider than it.
func (m *model) render() string {
	if m.width < minWidth || m.height < minHeight {
		return fit(fmt.Sprintf("top needs %dx%d; q quits", minWidth, minHeight), m.width)
	}
	spaces := m.spaces()
	room := m.height - fixedRows - len(spaces)
	regions := m.regions(room * 7 / 10)
	lines := slices.Concat([]string{m.totals(), m.nodes()}, spaces, regions, []string{m.lastChange()}, m.feed(room-len(regions)), []string{m.keys()})
	for i := range lines {
		lines[i] = fit(lines[i], m.width)
	}
	return strings.Join(lines, "\n")
}

func (m *model) totals() string {
	var entities, players int
	for _, node := range m.world.Nodes {
		entities, players = entities+node.Entities, players+node.Players
	}
	figure := func(value any, unit string) string {
		return "  " + m.theme.bold.Render(fmt.Sprint(value)) + " " + m.theme.faint.Render(unit)
	}
	line := m.theme.heading.Render(cli.Printable(m.world.Game)) + figure(players, "players") + figure(entities, "entities") +
		figure(fmt.Sprintf("%.1f", m.handoffsPerSecond()), "handoffs/s")
	return m.spread(line, m.theme.faint.Render(fmt.Sprint("tick ", m.world.Tick)))
}

// spaces returns a row with the one that is shown and the totals of all, if the game has several.
func (m *model) spaces() []string {
	if len(m.world.Spaces) == 0 {
		return nil
	}
	parts := []string{m.theme.faint.Render("in ") + m.theme.bold.Render(cli.Printable(m.world.Space))}
	for _, s := range m.world.Spaces {
		name := cli.Printable(s.Space)
		if s.Instances > 0 {
			name += fmt.Sprintf(" ×%d", s.Instances)
		}
		parts = append(parts, name+m.theme.faint.Render(fmt.Sprintf(" %d players, %s", s.Players, chart.Percent(s.Load))))
	}
	return []string{strings.Join(parts, "   ")}
}

// spread puts a note at the right edge, if there is room.
func (m *model) spread(line, note string) string {
	if gap := m.width - lipgloss.Width(line) - lipgloss.Width(note); gap >= 2 {
		return line + strings.Repeat(" ", gap) + note
	}
	return line
}

// nodes gives way to trouble, which matters more.
func (m *model) nodes() string {
	if m.trouble != nil {
		cause, _, _ := strings.Cut(m.trouble.Error(), ";") // the remedy is for a command that has ended
		return m.theme.alarm.Render("Stale, and retrying: " + cli.Printable(cause))
	}
	var silent, parts []string
	for _, node := range m.world.Nodes {
		name := cli.Printable(node.Name)
		if !node.Answering {
			silent = append(silent, name)
		}
		share := node.Load / float64(max(node.Cores, 1))
		part := m.theme.paint(chart.Node, name) + " " + m.theme.paint(chart.StyleOf(share), chart.Percent(share)) +
			m.theme.faint.Render(fmt.Sprintf(" of %d cores", node.Cores))
		if node.Leader && len(m.world.Nodes) > 1 {
			part += m.theme.faint.Render(", leader")
		}
		parts = append(parts, part)
	}
	if len(silent) > 0 {
		return m.theme.alarm.Render("The world is waiting for " + strings.Join(silent, ", "))
	}
	return strings.Join(parts, "   ")
}

// regions puts the map beside the table, in at most that many rows.
func (m *model) regions(height int) []string {
	room := m.width - tableWidth - 1
	if room < minMap {
		return m.table(m.width, height)
	}
	drawing := chart.Map{Regions: m.world.Regions, Columns: room, Rows: height, Fill: true, Paint: m.theme.paint}
	if i := m.place(m.world.Regions); i >= 0 {
		drawing.Selected = &m.world.Regions[i]
	}
	rows, _ := drawing.Draw()
	table := m.table(m.width-lipgloss.Width(rows[0])-1, height)
	return strings.Split(lipgloss.JoinHorizontal(lipgloss.Top, strings.Join(rows, "\n"), " ", strings.Join(table, "\n")), "\n")
}

func (m *model) lastChange() string {
	changes := m.world.Layout.Changes
	if len(changes) == 0 || len(changes[len(changes)-1].Steps) == 0 {
		return ""
	}
	change := changes[len(changes)-1]
	step := change.Steps[len(change.Steps)-1]
	return m.theme.faint.Render(change.Time.Local().Format(time.TimeOnly)) + " " + cli.Printable(step.What) +
		m.theme.faint.Render(": "+cli.Printable(step.Why))
}

// feed returns a heading and that many rows, the newest handoff first.
func (m *model) feed(rows int) []string {
	handoffs, note := m.handoffs, "handoffs"
	if m.selected != nil {
		note = fmt.Sprint("region ", *m.selected)
	}
	if m.paused {
		handoffs, note = m.frozen, note+", paused"
	}
	heading := fmt.Sprintf("%-8s %s %-10s %7s  %sWHO", "TIME", "FROM → TO ", "REASON", "LATENCY", m.route("NODES"))
	lines := []string{m.spread(m.theme.heading.Render(heading), m.theme.faint.Render(note))}
	for i := len(handoffs) - 1; i >= 0 && len(lines) <= rows; i-- {
		if h := &handoffs[i]; m.selected == nil || h.From == *m.selected || h.To == *m.selected {
			lines = append(lines, m.handoff(h))
		}
	}
	if len(lines) == 1 {
		lines = append(lines, m.theme.faint.Render("No handoffs lately."))
	}
	return append(lines, make([]string, rows+1-len(lines))...)
}

func (m *model) handoff(h *adminapi.Handoff) string {
	reason, who := fmt.Sprintf("%-10s", cli.Printable(string(h.Reason))), chart.Who(h.Entity, h.Kind, h.Player)
	if h.Reason != handoff.Walked {
		reason = m.theme.notable.Render(reason)
	}
	if h.Player != "" {
		who = m.theme.player.Render(who)
	}
	route := m.theme.faint.Render(m.route(h.ToNode))
	if h.FromNode != h.ToNode {
		route = m.theme.paint(chart.Node, m.route(h.FromNode+" → "+h.ToNode))
	}
	return fmt.Sprintf("%s %s %s %7s  %s%s", m.theme.faint.Render(h.Time.Local().Format(time.TimeOnly)),
		m.theme.bold.Render(fmt.Sprintf("%4d → %-3d", h.From, h.To)), reason, chart.Latency(h.LatencyMicros), route, who)
}

// route returns a cell of the feed's column of nodes, which only a cluster has.
func (m *model) route(text string) string {
	if len(m.world.Nodes) == 1 {
		return ""
	}
	longest := 0
	for _, node := range m.world.Nodes {
		longest = max(longest, len(node.Name))
	}
	return fit(cli.Printable(text), min(2*longest+3, m.width/5)) + "  "
}

func (m *model) keys() string {
	var parts []string
	for _, key := range [][2]string{{"q", "quit"}, {"←→", "sort"}, {"r", "reverse"}, {"↑↓", "region"}, {"esc", "all"}, {"space", "pause"}} {
		parts = append(parts, m.theme.bold.Render(key[0])+" "+m.theme.faint.Render(key[1]))
	}
	return strings.Join(parts, "  ")
}
