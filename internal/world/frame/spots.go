package frame

import (
	"math"

	"github.com/worldmesh/worldmesh/internal/base/rangefilter"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Only this file writes Frame.Place, so that Frame.Spots agrees with it.

func (f *Frame) setPlace(entry *IndexEntry, place int32) {
	f.Place[entry.Handle] = place
	spot := &f.Spots[entry.Handle]
	spot.X, spot.Y, spot.Place, spot.Changed, spot.Sure = float32(entry.Pos.X), float32(entry.Pos.Y), place, entry.Changed, f.sure[entry.Kind]
}

func (f *Frame) clearPlace(h Handle) { f.Place[h], f.Spots[h] = 0, rangefilter.Spot{} }

// sureDistance is zero for a kind that can leave a view for another reason than its distance on the ground.
func sureDistance(rules *world.Rules, kind *world.Kind) uint16 {
	if heightCounts := !rules.Grid.Flat() && (rules.Sphere || rules.ViewHeight > 0); heightCounts || kind.Filter != nil || rules.Avatar.Sight > 0 {
		return 0
	}
	return uint16(min(kind.ViewDistance*rules.LeaveFactor, math.MaxUint16))
}
