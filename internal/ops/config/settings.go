package config

import (
	"cmp"
	"math"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Settings returns what regions need to know of the configuration.
func (c Config) Settings() world.Settings {
	w, cell := c.World, c.CellSize()
	return world.Settings{
		Seed: w.Seed, Period: w.Tick, Margin: w.HandoffMargin, FarTicks: world.Tick(w.FarTicks),
		Grid:         grid.NewGrid(w.Width, w.Depth, w.Height, cell, cmp.Or(w.CellHeight, cell)),
		ViewDistance: c.Interest.ViewDistance, LeaveFactor: c.Interest.LeaveFactor, MaxVisible: c.Interest.MaxVisible,
		Sphere: c.Interest.Shape == "sphere", ViewHeight: c.Interest.ViewHeight,
		Tolerance: c.Replication.Tolerance, SnapshotEvery: c.Replication.SnapshotEvery,
		MaxBytesPerSecond: c.Replication.MaxBytesPerSecond, SaveEvery: c.Store.SaveEvery,
	}
}

// standardNeighbours is how many others a player of the standard workload has within view.
const standardNeighbours = 50

// WorkloadSide returns the side of the square world in which that many players have the density
// of the standard workload.
func (c Config) WorkloadSide(players int) float64 {
	return c.Interest.ViewDistance * math.Sqrt(float64(players)*math.Pi/standardNeighbours)
}

// Workload returns the settings of the standard workload for that many players: a flat square
// world of the right density, and nothing in it but them.
func (c Config) Workload(players int) world.Settings {
	c.World.Width, c.World.Depth, c.World.Height = c.WorkloadSide(players), c.WorkloadSide(players), 0
	settings := c.Settings()
	settings.Scenario = &world.Scenario{}
	return settings
}
