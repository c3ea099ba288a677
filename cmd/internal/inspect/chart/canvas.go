package chart

import (
	"math"
	"strings"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// The lines that leave a character, and their weights.
const up, down, left, right, light, heavy = 0, 1, 2, 3, 1, 2

// junctions are indexed by the weights of the four lines, as digits in base 3 with up the lowest.
var junctions = []rune(" ╵╹╷│╿╻╽┃╴┘┚┐┤┦┒┧┨╸┙┛┑┥┩┓┪┫╶└┖┌├┞┎┟┠─┴┸┬┼╀┰╁╂╾┵┹┭┽╃┱╅╉╺┕┗┍┝┡┏┢┣╼┶┺┮┾╄┲╆╊━┷┻┯┿╇┳╈╋")

type character struct {
	lines [4]uint8
	// text, unless it is zero, is shown in place of the lines.
	text  rune
	style Style
}

type canvas struct {
	cells         grid.Rect
	width, height int
	grid          [][]character
}

func newCanvas(cells grid.Rect, scale float64) *canvas {
	c := &canvas{
		cells: cells,
		// Only a world too thin to hold a label is stretched.
		width:  max(roundUp(float64(cells.Columns())*scale), labelColumns),
		height: max(roundUp(float64(cells.Rows())*scale/characterAspect), labelRows),
	}
	for range c.height + 1 {
		c.grid = append(c.grid, make([]character, c.width+1))
	}
	return c
}

// roundUp does not take the error of a division for a part of one more character.
func roundUp(characters float64) int { return int(math.Ceil(characters - 1e-6)) }

// place returns the characters at a block's corners.
func (c *canvas) place(r grid.Rect) (x0, y0, x1, y1 int) {
	x := func(cell int32) int { return int(cell-c.cells.MinX) * c.width / c.cells.Columns() }
	y := func(cell int32) int { return int(cell-c.cells.MinY) * c.height / c.cells.Rows() }
	return x(r.MinX), y(r.MinY), x(r.MaxX), y(r.MaxY)
}

// outline also draws a rectangle without area, as a line.
func (c *canvas) outline(r grid.Rect, weight uint8, style Style) {
	stroke := func(x, y, direction int) {
		at := &c.grid[y][x]
		at.lines[direction], at.style = max(at.lines[direction], weight), style
	}
	x0, y0, x1, y1 := c.place(r)
	for x := x0; x < x1; x++ {
		for _, y := range []int{y0, y1} {
			stroke(x, y, right)
			stroke(x+1, y, left)
		}
	}
	for y := y0; y < y1; y++ {
		for _, x := range []int{x0, x1} {
			stroke(x, y, down)
			stroke(x, y+1, up)
		}
	}
}

// words are one line of a label. Each of its runes is one column wide.
type words struct {
	text  string
	style Style
}

// write centres lines in a block, and reports whether they fitted.
func (c *canvas) write(r grid.Rect, lines []words) bool {
	x0, y0, x1, y1 := c.place(r)
	width, height := x1-x0-1, y1-y0-1
	for _, line := range lines {
		if len(lines) > height || len([]rune(line.text)) > width {
			return false
		}
	}
	for i, line := range lines {
		text := []rune(line.text)
		row := c.grid[y0+1+(height-len(lines))/2+i][x0+1+(width-len(text))/2:]
		for j := range text {
			row[j].text, row[j].style = text[j], line.style
		}
	}
	return true
}

func (c *canvas) rows(paint func(Style, string) string) (rows []string) {
	for _, characters := range c.grid {
		var row, run strings.Builder
		for x, at := range characters {
			if at.text == 0 {
				at.text = junctions[at.lines[up]+3*at.lines[down]+9*at.lines[left]+27*at.lines[right]]
			}
			if run.WriteRune(at.text); x+1 == len(characters) || characters[x+1].style != at.style {
				row.WriteString(paint(at.style, run.String()))
				run.Reset()
			}
		}
		rows = append(rows, row.String())
	}
	return rows
}
