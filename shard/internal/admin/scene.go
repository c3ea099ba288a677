package admin

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

const (
	// maxDots is how many entities a scene lists. With more it only counts them.
	maxDots = 4000
	// maxBins bounds the bins along a scene's longer side.
	maxBins = 96
	// maxScenes is how many may be under way for one node's viewers. A map asks for two at a time.
	maxScenes = 8
)

// viewport is the part of the world that a scene shows, in square bins from the corner at X, Y.
type viewport struct {
	X, Y, Size    float64
	Columns, Rows int
}

// parseViewport lays bins on a grid of powers of two, so that they keep still while the view moves.
func parseViewport(text string, bounds geom.Box) (viewport, error) {
	if text != "" {
		var v []float64
		for part := range strings.SplitSeq(text, ",") {
			number, err := strconv.ParseFloat(part, 64)
			if err != nil {
				number = math.NaN()
			}
			v = append(v, number)
		}
		if ordered := len(v) == 4 && v[0] <= v[2] && v[1] <= v[3]; !ordered {
			return viewport{}, refuse(http.StatusBadRequest, "view is %q; give the least x and y and then the greatest, such as -500,-500,500,500", text)
		}
		bounds = geom.Box{Min: bounds.Clamp(geom.Vec3{X: v[0], Y: v[1]}), Max: bounds.Clamp(geom.Vec3{X: v[2], Y: v[3]})}
	}
	extent := bounds.Size()
	size := math.Exp2(math.Ceil(math.Log2(max(extent.X, extent.Y, 1) / maxBins)))
	x, y := math.Floor(bounds.Min.X/size)*size, math.Floor(bounds.Min.Y/size)*size
	return viewport{X: x, Y: y, Size: size, Columns: int((bounds.Max.X-x)/size) + 1, Rows: int((bounds.Max.Y-y)/size) + 1}, nil
}

func (v viewport) bin(p geom.Vec3) (index uint16, inside bool) {
	column, row := (p.X-v.X)/v.Size, (p.Y-v.Y)/v.Size
	if column < 0 || row < 0 || column >= float64(v.Columns) || row >= float64(v.Rows) {
		return 0, false
	}
	return uint16(int(row)*v.Columns + int(column)), true
}

// scenePart is what some regions have in a viewport.
type scenePart struct {
	Tick world.Tick
	// Bins has an item for each owned entity. If there are more than maxDots, Regions lacks some or all.
	Bins    []uint16
	Regions []regionDots
}

type regionDots struct {
	Region grid.RegionID
	Owned  []dot
	Ghosts []world.ID
}

type dot struct {
	ID   world.ID
	X, Y float64
	Kind uint8
	// Player is set for an avatar. Only its own node is sure to know it.
	Player string
}

// sketch reads the frame's index, and the entities themselves only if they are few.
func sketch(v viewport, runner *engine.Runner) scenePart {
	f := runner.Region().Frame()
	g := scenePart{Tick: f.Tick}
	for spot := range f.All() {
		if bin, inside := v.bin(spot.Pos); inside && f.Owns(spot.Handle) {
			g.Bins = append(g.Bins, bin)
		}
	}
	if len(g.Bins) > maxDots {
		return g
	}
	dots := regionDots{Region: runner.Block().ID, Owned: make([]dot, 0, len(g.Bins))}
	for spot := range f.All() {
		if _, inside := v.bin(spot.Pos); inside && f.Owns(spot.Handle) {
			id := f.Row(spot.Handle).Head().ID
			dots.Owned = append(dots.Owned, dot{id, spot.Pos.X, spot.Pos.Y, spot.Kind, runner.PlayerName(id)})
		} else if inside {
			dots.Ghosts = append(dots.Ghosts, f.Row(spot.Handle).Head().ID)
		}
	}
	g.Regions = []regionDots{dots}
	return g
}

// joinSketches serves a node for its regions, and the asker for the nodes.
func joinSketches(_ context.Context, _ viewport, parts []scenePart) (all scenePart, _ error) {
	for _, g := range parts {
		all.Tick, all.Bins, all.Regions = g.Tick, append(all.Bins, g.Bins...), append(all.Regions, g.Regions...)
	}
	if len(all.Bins) > maxDots {
		all.Regions = nil
	}
	return all, nil
}

func (e *Generation) scene(r *http.Request) (adminapi.Scene, error) {
	v, err := parseViewport(r.URL.Query().Get("view"), e.Engine.Rules().Grid.Bounds)
	if err == nil && e.sketching.Acquire(r.Context(), 1) != nil {
		err = unavailable(context.Cause(r.Context()))
	}
	if err != nil {
		return adminapi.Scene{}, err
	}
	defer e.sketching.Release(1)
	parts, err := barrier(r.Context(), e, e.scenes, v)
	if err != nil {
		return adminapi.Scene{}, err
	}
	all, _ := joinSketches(r.Context(), v, parts)
	scene := adminapi.Scene{Tick: all.Tick, Count: len(all.Bins)}
	if scene.Count <= maxDots {
		scene.Dots = e.columns(all.Regions, scene.Count, v.Size)
		return scene, nil
	}
	scene.Density = &adminapi.Density{X: v.X, Y: v.Y, Size: v.Size, Columns: v.Columns, Rows: v.Rows, Counts: make([]int, v.Columns*v.Rows)}
	for _, bin := range all.Bins {
		scene.Density.Counts[bin]++
	}
	return scene, nil
}

// columns rounds positions to well under a pixel, which shortens their JSON.
func (e *Generation) columns(regions []regionDots, count int, binSize float64) *adminapi.Dots {
	d := &adminapi.Dots{
		IDs: make([]world.ID, 0, count), X: make([]float64, 0, count), Y: make([]float64, 0, count), Kinds: make([]int, 0, count),
		Owners: make([]grid.RegionID, 0, count), Names: map[int]string{}, Ghosts: map[grid.RegionID][]int{},
	}
	rules, step, index := e.Engine.Rules(), binSize/128, make(map[world.ID]int, count)
	for _, region := range regions {
		for _, dot := range region.Owned {
			if index[dot.ID] = len(d.IDs); rules.Kinds[dot.Kind] == rules.Avatar {
				d.Names[len(d.IDs)] = cmp.Or(dot.Player, e.PlayerName(dot.ID))
			}
			d.IDs, d.Kinds, d.Owners = append(d.IDs, dot.ID), append(d.Kinds, int(dot.Kind)), append(d.Owners, region.Region)
			d.X, d.Y = append(d.X, math.Round(dot.X/step)*step), append(d.Y, math.Round(dot.Y/step)*step)
		}
	}
	for _, region := range regions {
		for _, id := range region.Ghosts {
			if i, owned := index[id]; owned {
				d.Ghosts[region.Region] = append(d.Ghosts[region.Region], i)
			}
		}
	}
	return d
}
