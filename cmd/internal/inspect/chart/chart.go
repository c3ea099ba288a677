// Package chart is how the inspectors and top show a world in characters.
package chart

import (
	"fmt"
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// A character is about twice as tall as it is wide.
	characterAspect = 2
	// A region of labelColumns by labelRows has room for its id and load, with its borders.
	labelColumns, labelRows = 6, 3
	// The map's longer side is easyColumns wide, or as tall, unless its labels need more.
	easyColumns = 36
	// nodeColumns is how much of a node's name a map grows for.
	nodeColumns = 10
)

// Style is the role of a piece of a map. It is a plain value.
type Style int

// Calm, Busy and Full are those of loads.
const (
	Plain Style = iota
	Border
	NodeBorder
	Selected
	Title
	Node
	Calm
	Busy
	Full
)

// StyleOf returns the style of a load.
func StyleOf(load float64) Style {
	switch {
	case load < 0.5:
		return Calm
	case load < 0.75:
		return Busy
	}
	return Full
}

// Map is a layout drawn to scale, with X to the right and Y down. It is a plain value.
type Map struct {
	// Regions must not be empty.
	Regions []adminapi.Region
	// Columns and Rows are the room. The map takes only what its labels need, unless Fill is set.
	Columns, Rows int
	Fill          bool
	Selected      *adminapi.Region
	Paint         func(Style, string) string
}

// Cells returns the whole world's.
func (m Map) Cells() grid.Rect {
	cells := m.Regions[0].Rect
	for _, r := range m.Regions {
		cells = grid.Rect{
			MinX: min(cells.MinX, r.Rect.MinX), MinY: min(cells.MinY, r.Rect.MinY),
			MaxX: max(cells.MaxX, r.Rect.MaxX), MaxY: max(cells.MaxY, r.Rect.MaxY),
		}
	}
	return cells
}

// Clustered reports whether the regions are on several nodes, which the map then shows.
func (m Map) Clustered() bool {
	return slices.ContainsFunc(m.Regions, func(r adminapi.Region) bool { return r.Node != m.Regions[0].Node })
}

// Draw returns rows of equal width, and how many regions were too small for a label.
func (m Map) Draw() (rows []string, unlabelled int) {
	c, clustered := newCanvas(m.Cells(), m.scale()), m.Clustered()
	for _, r := range m.Regions {
		c.outline(r.Rect, light, Border)
	}
	for i, r := range m.Regions {
		for _, other := range m.Regions[:i] {
			if side, touches := sharedSide(r.Rect, other.Rect); touches && r.Node != other.Node {
				c.outline(side, heavy, NodeBorder)
			}
		}
	}
	if m.Selected != nil {
		c.outline(m.Selected.Rect, light, Selected)
	}
	for _, r := range m.Regions {
		if !slices.ContainsFunc(labels(r, clustered), func(lines []words) bool { return c.write(r.Rect, lines) }) {
			unlabelled++
		}
	}
	return c.rows(m.Paint), unlabelled
}

func sharedSide(a, b grid.Rect) (side grid.Rect, touches bool) {
	side = grid.Rect{MinX: max(a.MinX, b.MinX), MinY: max(a.MinY, b.MinY), MaxX: min(a.MaxX, b.MaxX), MaxY: min(a.MaxY, b.MaxY)}
	return side, side.MinX <= side.MaxX && side.MinY <= side.MaxY
}

// scale returns how many columns a cell takes: enough to label every region, if that fits.
func (m Map) scale() float64 {
	cells, clustered := m.Cells(), m.Clustered()
	width, depth := float64(cells.Columns()), float64(cells.Rows())
	most := min(float64(max(m.Columns-1, 2))/width, float64(max(m.Rows-1, 1))*characterAspect/depth)
	if m.Fill {
		return most
	}
	var needed float64
	for _, r := range m.Regions {
		columns, rows := labelColumns, labelRows
		if clustered {
			columns, rows = max(columns, min(len(r.Node), nodeColumns)+1), rows+1
		}
		needed = max(needed, float64(columns)/float64(r.Rect.Columns()), float64(rows*characterAspect)/float64(r.Rect.Rows()))
	}
	scale := max(needed, easyColumns/max(width, depth))
	// Equal regions look equal if a cell is a whole number of characters.
	if whole := math.Floor(scale/characterAspect) * characterAspect; whole >= needed {
		scale = whole
	}
	return min(scale, most)
}

// labels returns what could be written in a region, the fullest first.
func labels(r adminapi.Region, clustered bool) (choices [][]words) {
	id, load, style := fmt.Sprint(r.ID), Percent(r.Load), StyleOf(r.Load)
	if r.Silent {
		load, style = "?", Full
	}
	if node := cli.Printable(r.Node); clustered {
		choices = [][]words{
			{{"#" + id, Title}, {node, Node}, {load, style}},
			{{"#" + id + " " + load, style}, {node, Node}},
		}
	}
	return append(choices,
		[]words{{"#" + id, Title}, {load, style}}, []words{{"#" + id + " " + load, style}}, []words{{"#" + id, style}}, []words{{id, style}})
}
