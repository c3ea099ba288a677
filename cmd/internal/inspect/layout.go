package inspect

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/space"
)

const (
	// A character is about twice as tall as it is wide.
	characterAspect = 2
	// A region of labelColumns by labelRows has room for its id and load, with its borders.
	labelColumns, labelRows = 6, 3
	// The map's longer side is easyColumns wide, or as tall, unless its labels need more.
	easyColumns = 36
	maxMapRows  = 48
)

// layout draws the regions to scale, with X to the right and Y down.
func (p *page) layout(regions []adminapi.Region) {
	if len(regions) == 0 {
		return
	}
	cells := regions[0].Rect
	for _, r := range regions {
		cells = space.Rect{
			MinX: min(cells.MinX, r.Rect.MinX), MinY: min(cells.MinY, r.Rect.MinY),
			MaxX: max(cells.MaxX, r.Rect.MaxX), MaxY: max(cells.MaxY, r.Rect.MaxY),
		}
	}
	c := newCanvas(cells, scaleOf(regions, cells, p.columns))
	for _, r := range regions {
		c.outline(r.Rect)
	}
	unlabelled := 0
	for _, r := range regions {
		if !c.label(r, p.screen) {
			unlabelled++
		}
	}
	for _, row := range c.rows() {
		p.line("%s", row)
	}
	at := func(cell int32) string { return number(float64(cell) * regions[0].CellSize) }
	p.line("%s", p.paint(dim, fmt.Sprintf("x %s → %s, y %s ↓ %s; %dx%d cells of %s",
		at(cells.MinX), at(cells.MaxX), at(cells.MinY), at(cells.MaxY), cells.Columns(), cells.Rows(), at(1))))
	if unlabelled > 0 {
		p.line("%s too small to label here.", count(unlabelled, "region is", "regions are"))
	}
}

// scaleOf returns how many columns a cell takes: enough to label every region, if that fits.
func scaleOf(regions []adminapi.Region, cells space.Rect, columns int) float64 {
	width, depth := float64(cells.Columns()), float64(cells.Rows())
	var needed float64
	for _, r := range regions {
		needed = max(needed, labelColumns/float64(r.Rect.Columns()), labelRows*characterAspect/float64(r.Rect.Rows()))
	}
	scale := max(needed, easyColumns/max(width, depth))
	// Equal regions look equal if a cell is a whole number of characters.
	if whole := math.Floor(scale/characterAspect) * characterAspect; whole >= needed {
		scale = whole
	}
	return min(scale, float64(max(columns-2, 2))/width, maxMapRows*characterAspect/depth)
}

// The lines that leave a character, as bits of an index into junctions.
const (
	up = 1 << iota
	down
	left
	right
)

var junctions = []rune(" │││─┘┐┤─└┌├─┴┬┼")

type canvas struct {
	cells         space.Rect
	width, height int
	lines         [][]uint8
	// labels replace the characters under them. All but a label's first hold an empty string.
	labels map[[2]int]string
}

func newCanvas(cells space.Rect, scale float64) *canvas {
	c := &canvas{
		cells: cells, labels: map[[2]int]string{},
		// Only a world too thin to hold a label is stretched.
		width:  max(roundUp(float64(cells.Columns())*scale), labelColumns),
		height: max(roundUp(float64(cells.Rows())*scale/characterAspect), labelRows),
	}
	for range c.height + 1 {
		c.lines = append(c.lines, make([]uint8, c.width+1))
	}
	return c
}

// roundUp does not take the error of a division for a part of one more character.
func roundUp(characters float64) int { return int(math.Ceil(characters - 1e-6)) }

// place returns the characters at a block's corners.
func (c *canvas) place(r space.Rect) (x0, y0, x1, y1 int) {
	x := func(cell int32) int { return int(cell-c.cells.MinX) * c.width / c.cells.Columns() }
	y := func(cell int32) int { return int(cell-c.cells.MinY) * c.height / c.cells.Rows() }
	return x(r.MinX), y(r.MinY), x(r.MaxX), y(r.MaxY)
}

func (c *canvas) outline(r space.Rect) {
	x0, y0, x1, y1 := c.place(r)
	for x := x0; x < x1; x++ {
		for _, y := range []int{y0, y1} {
			c.lines[y][x] |= right
			c.lines[y][x+1] |= left
		}
	}
	for y := y0; y < y1; y++ {
		for _, x := range []int{x0, x1} {
			c.lines[y][x] |= down
			c.lines[y+1][x] |= up
		}
	}
}

// label writes as much about a region as fits in it, and reports whether that was anything.
func (c *canvas) label(r adminapi.Region, s screen) bool {
	x0, y0, x1, y1 := c.place(r.Rect)
	width, height := x1-x0-1, y1-y0-1
	id, load := fmt.Sprint(r.ID), percent(r.Load)
	choices := [][]string{{"#" + id, load}, {"#" + id + " " + load}, {"#" + id}, {id}}
	fits := slices.IndexFunc(choices, func(texts []string) bool {
		return len(texts) <= height && !slices.ContainsFunc(texts, func(text string) bool { return len(text) > width })
	})
	if fits < 0 {
		return false
	}
	for i, text := range choices[fits] {
		x, y := x0+1+(width-len(text))/2, y0+1+(height-len(choices[fits]))/2+i
		for j := range len(text) {
			c.labels[[2]int{x + j, y}] = ""
		}
		style := bold
		if i == len(choices[fits])-1 {
			style = loadColour(r.Load)
		}
		c.labels[[2]int{x, y}] = s.paint(style, text)
	}
	return true
}

func loadColour(load float64) string {
	switch {
	case load < 0.5:
		return green
	case load < 0.75:
		return yellow
	}
	return red
}

func (c *canvas) rows() []string {
	var rows []string
	for y, lines := range c.lines {
		var row strings.Builder
		for x, directions := range lines {
			if text, labelled := c.labels[[2]int{x, y}]; labelled {
				row.WriteString(text)
			} else {
				row.WriteRune(junctions[directions])
			}
		}
		rows = append(rows, row.String())
	}
	return rows
}
