package top

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

type column struct {
	title string
	// figure is set on what a region's node reports, which a silent one lacks.
	figure  bool
	text    func(adminapi.Region) string
	compare func(a, b adminapi.Region) int
}

func newColumn[T cmp.Ordered](title string, figure bool, of func(adminapi.Region) T, text func(T) string) column {
	return column{
		title, figure,
		func(r adminapi.Region) string { return text(of(r)) },
		func(a, b adminapi.Region) int { return cmp.Compare(of(a), of(b)) },
	}
}

func integer(n int) string { return fmt.Sprint(n) }

var columns = []column{
	newColumn("ID", false, func(r adminapi.Region) int { return int(r.ID) }, integer),
	newColumn("NODE", false, func(r adminapi.Region) string { return r.Node }, cli.Printable),
	newColumn("ENTITIES", true, func(r adminapi.Region) int { return r.Entities }, integer),
	newColumn("PLAYERS", true, func(r adminapi.Region) int { return r.Players }, integer),
	newColumn("GHOSTS", true, func(r adminapi.Region) int { return r.Ghosts }, integer),
	newColumn("P99", true, func(r adminapi.Region) float64 { return r.TickMsP99 }, func(ms float64) string { return chart.Latency(int64(1000 * ms)) }),
	newColumn("LOAD", true, func(r adminapi.Region) float64 { return r.Load }, chart.Percent),
}

const (
	nodeColumn, loadColumn = 1, 6
	// tableWidth is the least that shows every column.
	tableWidth = 51
	maxBar     = 30
)

// widths gives what is to spare to the nodes' names first, and then to a bar of the load.
func (m *model) widths(width int) (widths []int, bar int) {
	widths = []int{4, 7, 10, 9, 8, 7, 6}
	spare := max(width-tableWidth, 0)
	for _, node := range m.world.Nodes {
		widths[nodeColumn] = max(widths[nodeColumn], min(len(node.Name)+2, 7+spare, 22))
	}
	return widths, min(spare-(widths[nodeColumn]-7)-1, maxBar)
}

// table scrolls to keep the selected region in view.
func (m *model) table(width, height int) []string {
	widths, bar := m.widths(width)
	var heading strings.Builder
	for i, c := range columns {
		switch {
		case i != m.order:
			heading.WriteString(m.theme.heading.Render(align(c.title, i, widths)))
		case m.descending():
			heading.WriteString(m.theme.bold.Render(align("▼"+c.title, i, widths)))
		default:
			heading.WriteString(m.theme.bold.Render(align("▲"+c.title, i, widths)))
		}
	}
	lines, regions, room := []string{heading.String()}, m.sorted(), height-1
	if len(regions) > room {
		room--
	}
	first := max(m.place(regions)+1-room, 0)
	for _, r := range regions[first:min(first+room, len(regions))] {
		lines = append(lines, m.row(r, widths, bar))
	}
	if len(regions) > room {
		lines = append(lines, m.theme.faint.Render(fmt.Sprintf("  %d to %d of %d regions", first+1, first+room, len(regions))))
	}
	return lines
}

func align(text string, column int, widths []int) string {
	if column == nodeColumn {
		return "  " + fit(text, widths[column]-2)
	}
	return fmt.Sprintf("%*s", widths[column], text)
}

func (m *model) row(r adminapi.Region, widths []int, bar int) string {
	cells := make([]string, len(columns))
	for i, c := range columns {
		if cells[i] = align(c.text(r), i, widths); c.figure && r.Silent {
			cells[i] = align("-", i, widths)
		}
	}
	load, meter := chart.StyleOf(r.Load), ""
	if bar >= 4 {
		meter = " " + m.meter(r.Load, bar)
	}
	if m.selected != nil && r.ID == *m.selected {
		return m.theme.selected.Render(strings.Join(cells, "")) + meter
	}
	cells[nodeColumn], cells[loadColumn] = m.theme.paint(chart.Node, cells[nodeColumn]), m.theme.paint(load, cells[loadColumn])
	return strings.Join(cells, "") + meter
}

// meter is full at one core.
func (m *model) meter(load float64, width int) string {
	halves := int(math.Ceil(min(load, 1) * float64(2*width)))
	filled := strings.Repeat("━", halves/2) + strings.Repeat("╸", halves%2)
	return m.theme.paint(chart.StyleOf(load), filled) + m.theme.faint.Render(strings.Repeat("┄", width-(halves+1)/2))
}
