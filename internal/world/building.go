package world

import (
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// IsBuilding reports whether the kind's entities are obstacles.
func (k *Kind) IsBuilding() bool { return k.Obstacle != terrain.Obstacle{} }

// ObstacleAt returns the obstacle of a building. It rounds the yaw as the wire does, so that clients turn it alike.
func (k *Kind) ObstacleAt(pos geom.Vec3, yaw float64) terrain.Obstacle {
	return k.Obstacle.At(pos, AngleOf(yaw).Radians())
}
