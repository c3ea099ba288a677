package sim

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/harness/steering"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
)

const (
	// firstTick is just below where a counter of 16 or 32 bits wraps.
	firstTick world.Tick = 1<<32 - 20

	leastCells = 32
	// neighbours is how many others an entity has within view at the standard density.
	neighbours = 50
	// A world has leastSites clusters, and one more for each perSite of its population.
	leastSites, perSite = 3, 250
	// emptiness is the world's area over that of its clusters.
	emptiness = 5
)

// Each use of the seed draws from a stream of its own, so that none shifts another.
const (
	sitesStream = iota
	_           // the streams keep their numbers, so that a seed keeps its hash
	playerStream
	qualityStream
	downStream
	upStream
	layoutStream
	clusterStream
)

func newRandom(seed, stream, n uint64) *rand.Rand {
	return rand.New(rand.NewPCG(ident.Mix(seed, stream, n, 0), ident.Mix(seed, stream, n, 1)))
}

// stage returns the settings of the world that is simulated. No layout has a say in them.
func stage(settings world.Settings, options *Options) world.Settings {
	population := float64(options.Players + options.Monsters)
	area := population / neighbours * math.Pi * settings.ViewDistance * settings.ViewDistance
	old := settings.Grid
	side := 2 * math.Ceil(max(math.Sqrt(emptiness*area)/old.CellSize, leastCells)/2) * old.CellSize
	settings.Grid = grid.NewGrid(side, side, 0, old.CellSize, old.CellHeight)
	settings.Grid.Bounds.Max.Z = old.Bounds.Max.Z

	scenario := &world.Scenario{Monsters: options.Monsters}
	if options.Pattern == bot.Crowd {
		ground := steering.Map{Bounds: settings.Grid.Bounds, Period: settings.Period}
		scenario.Sites, scenario.SiteRadius = []geom.Vec3{ground.CrowdSpot(firstTick)}, math.Sqrt(area/math.Pi)
	} else {
		sites := leastSites + int(population)/perSite
		scenario.SiteRadius = math.Sqrt(area / float64(sites) / math.Pi)
		scenario.Sites = placeSites(&settings.Grid, sites, scenario.SiteRadius, newRandom(settings.Seed, sitesStream, 0))
	}
	settings.Scenario, settings.CheckViews = scenario, true
	return settings
}

// usualShapes are the layouts whose corners and borders get clusters. With 1x1 they fall anywhere.
var usualShapes = []Shape{{2, 2}, {3, 5}, {8, 8}, {1, 1}}

// placeSites puts the first clusters on corners and later ones on borders, apart if there is room.
func placeSites(grid *grid.Grid, count int, radius float64, random *rand.Rand) []geom.Vec3 {
	const tries = 30
	line := func(low int32, cells, runtimes int, onBorder bool) float64 {
		if runtimes > 1 && onBorder {
			return float64(int(low)+(1+random.IntN(runtimes-1))*cells/runtimes) * grid.CellSize
		}
		return (float64(low) + float64(cells)*random.Float64()) * grid.CellSize * 0.8 // clear of the edge
	}
	var sites []geom.Vec3
	for i := range count {
		shape, corner := usualShapes[i%len(usualShapes)], i < len(usualShapes)
		var site geom.Vec3
		for range tries {
			upright := random.IntN(2) == 0
			site.X = line(grid.Cells.MinX, grid.Cells.Columns(), shape.Columns, corner || upright)
			site.Y = line(grid.Cells.MinY, grid.Cells.Rows(), shape.Rows, corner || !upright)
			if !slices.ContainsFunc(sites, func(other geom.Vec3) bool { return other.Dist(site) < 2*radius }) {
				break
			}
		}
		sites = append(sites, site)
	}
	return sites
}

// startOf returns a place on the ground in the nth player's cluster.
func startOf(scenario *world.Scenario, n int, random *rand.Rand) geom.Vec3 {
	offset := geom.Heading(2 * math.Pi * random.Float64()).Scale(scenario.SiteRadius * math.Sqrt(random.Float64()))
	return scenario.Sites[n%len(scenario.Sites)].Add(offset)
}
