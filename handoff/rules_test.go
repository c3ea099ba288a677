package handoff_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/region/geom"
)

func TestAnEntityThatPacesAlongABorderKeepsItsOwner(t *testing.T) {
	west := handoff.NewTerritory(geom.Box{Max: geom.Vec3{X: 100, Y: 100}}, 10)
	for x, want := range map[float64]bool{99: true, 101: true, 109: true, 111: false} {
		if got := west.Keeps(geom.Vec3{X: x, Y: 50}); got != want {
			t.Errorf("with the border at 100 and a margin of 10, Keeps(%g) is %t", x, got)
		}
	}
}

func TestOldGhostsAndRepeatedTransfersAreStale(t *testing.T) {
	const known = 4
	for _, c := range []struct {
		received        uint64
		ghost, transfer bool
	}{{known - 1, true, true}, {known, false, true}, {handoff.NextEpoch(known), false, false}} {
		if ghost, transfer := handoff.Stale(known, c.received, false), handoff.Stale(known, c.received, true); ghost != c.ghost || transfer != c.transfer {
			t.Errorf("epoch %d after %d: stale as a ghost %t, as a transfer %t", c.received, known, ghost, transfer)
		}
	}
}
