package scale

import (
	"fmt"
	"math"
	"strings"
)

// The plot's size and margins, in pixels.
const plotWidth, plotHeight, plotLeft, plotRight, plotTop, plotBottom = 640, 400, 60, 40, 64, 50

// SVG plots the speedup against cores, on logarithmic axes, beside perfect scaling.
func (r *Result) SVG() string {
	base := r.Runs[0]
	var measured, projected []plotPoint
	fewest, most, slowest, fastest := base.Cores, 2*base.Cores, 1.0, 2.0
	add := func(list *[]plotPoint, p plotPoint) {
		*list = append(*list, p)
		fewest, most, slowest, fastest = min(fewest, p.cores), max(most, p.cores), min(slowest, p.speedup), max(fastest, p.speedup)
	}
	for _, run := range r.Runs {
		add(&measured, plotPoint{run.Cores, run.Speedup, run.TickMs})
	}
	for _, p := range r.Projections {
		add(&projected, plotPoint{p.Cores, p.Speedup, p.TickMs})
	}
	perfect := func(cores int) plotPoint {
		return plotPoint{cores: cores, speedup: float64(cores) / float64(base.Cores)}
	}
	p := plot{fewest: fewest, most: most, slowest: min(slowest, perfect(fewest).speedup), fastest: max(fastest, perfect(most).speedup)}

	p.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`, plotWidth, plotHeight)
	p.printf(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	p.printf(`<text x="%d" y="26" font-size="16">Speedup by cores, %d players (labels: ms a tick)</text>`, plotLeft, base.Players)
	p.axes()
	p.series(0, "perfect", "#999", "2 4", []plotPoint{perfect(fewest), perfect(most)})
	p.series(2, "projected, not measured", "#c2620a", "7 4", projected)
	p.series(1, "measured", "#1763aa", "none", measured)
	p.printf(`</svg>`)
	return p.svg.String()
}

type plotPoint struct {
	cores           int
	speedup, tickMs float64
}

type plot struct {
	svg              strings.Builder
	fewest, most     int
	slowest, fastest float64
}

func (p *plot) printf(format string, args ...any) { fmt.Fprintf(&p.svg, format+"\n", args...) }

func (p *plot) x(cores int) float64 {
	return plotLeft + (plotWidth-plotLeft-plotRight)*math.Log(float64(cores)/float64(p.fewest))/math.Log(float64(p.most)/float64(p.fewest))
}

func (p *plot) y(speedup float64) float64 {
	return plotHeight - plotBottom - (plotHeight-plotTop-plotBottom)*math.Log(speedup/p.slowest)/math.Log(p.fastest/p.slowest)
}

func (p *plot) axes() {
	for cores := p.fewest; cores <= p.most; cores *= 2 {
		p.printf(`<path d="M%.1f %dV%d" stroke="#e4e4e4"/>`, p.x(cores), plotTop, plotHeight-plotBottom)
		p.printf(`<text x="%.1f" y="%d" text-anchor="middle">%d</text>`, p.x(cores), plotHeight-plotBottom+18, cores)
	}
	for speedup := 1.0; speedup <= p.fastest; speedup *= 2 {
		p.printf(`<path d="M%d %.1fH%d" stroke="#e4e4e4"/>`, plotLeft, p.y(speedup), plotWidth-plotRight)
		p.printf(`<text x="%d" y="%.1f" text-anchor="end">%gx</text>`, plotLeft-10, p.y(speedup)+4, speedup)
	}
	p.printf(`<text x="%d" y="%d" text-anchor="middle">cores</text>`, plotWidth/2, plotHeight-12)
}

// series draws a line and its entry in the legend. Measured labels go above it and others below.
func (p *plot) series(place int, name, colour, dashes string, points []plotPoint) {
	if len(points) == 0 {
		return
	}
	const stroke = `fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`
	at := plotLeft + 110*place
	p.printf(`<path d="M%d 44h24" `+stroke+`/><text x="%d" y="48">%s</text>`, at, colour, dashes, at+30, name)
	var path []string
	for _, point := range points {
		x, y, labelShift := p.x(point.cores), p.y(point.speedup), 18.0
		if path = append(path, fmt.Sprintf("%.1f,%.1f", x, y)); dashes == "none" {
			labelShift = -9
		}
		if point.tickMs > 0 {
			p.printf(`<circle cx="%.1f" cy="%.1f" r="4" fill="%s"/>`, x, y, colour)
			p.printf(`<text x="%.1f" y="%.1f" fill="%s">%.3g</text>`, x+5, y+labelShift, colour, point.tickMs)
		}
	}
	p.printf(`<polyline points="%s" `+stroke+`/>`, strings.Join(path, " "), colour, dashes)
}
