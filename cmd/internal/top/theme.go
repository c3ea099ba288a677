package top

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
)

// theme uses the terminal's own sixteen colours, so it suits a light background as well as a dark one.
type theme struct {
	bold, faint, heading, selected, player, notable, alarm lipgloss.Style
	chart                                                  map[chart.Style]lipgloss.Style
}

func newTheme(colour bool) theme {
	plain := lipgloss.NewStyle()
	in := func(c color.Color) lipgloss.Style {
		if colour {
			return plain.Foreground(c)
		}
		return plain
	}
	return theme{
		bold: plain.Bold(true), faint: plain.Faint(true), heading: in(lipgloss.Blue).Bold(true), selected: plain.Reverse(true),
		player: in(lipgloss.Cyan), notable: in(lipgloss.Yellow), alarm: in(lipgloss.Red).Bold(true),
		chart: map[chart.Style]lipgloss.Style{
			chart.Border: plain.Faint(true), chart.Selected: in(lipgloss.Cyan).Bold(true), chart.Title: plain.Bold(true),
			chart.Node: in(lipgloss.Magenta), chart.Calm: in(lipgloss.Green), chart.Busy: in(lipgloss.Yellow), chart.Full: in(lipgloss.Red),
		},
	}
}

func (t *theme) paint(style chart.Style, text string) string { return t.chart[style].Render(text) }

// fit cuts or pads styled text to a width in columns.
func fit(text string, width int) string {
	if width <= 0 {
		return ""
	}
	if lipgloss.Width(text) > width {
		text = lipgloss.NewStyle().MaxWidth(max(width-1, 1)).Render(text) + strings.Repeat("…", min(width-1, 1))
	}
	return text + strings.Repeat(" ", max(width-lipgloss.Width(text), 0))
}
