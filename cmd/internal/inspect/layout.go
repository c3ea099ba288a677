package inspect

import (
	"fmt"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/fieldtable"
)

const maxMapRows = 49

var mapStyles = map[chart.Style]string{
	chart.Title: bold, chart.Node: cyan, chart.Calm: green, chart.Busy: yellow, chart.Full: red,
}

// layout draws the regions to scale, with a legend.
func (p *page) layout(regions []adminapi.Region) {
	if len(regions) == 0 {
		return
	}
	m := chart.Map{
		Regions: regions, Columns: p.columns - 1, Rows: maxMapRows,
		Paint: func(style chart.Style, text string) string { return p.paint(mapStyles[style], text) },
	}
	rows, unlabelled := m.Draw()
	for _, row := range rows {
		p.line("%s", row)
	}
	cells := m.Cells()
	at := func(cell int32) string { return fieldtable.Number(float64(cell) * regions[0].CellSize) }
	p.line("%s", p.paint(dim, fmt.Sprintf("x %s → %s, y %s ↓ %s; %dx%d cells of %s",
		at(cells.MinX), at(cells.MaxX), at(cells.MinY), at(cells.MaxY), cells.Columns(), cells.Rows(), at(1))))
	if m.Clustered() {
		p.line("%s", p.paint(dim, "Heavy lines run between nodes."))
	}
	if unlabelled > 0 {
		p.line("%s too small to label here.", count(unlabelled, "region is", "regions are"))
	}
}
