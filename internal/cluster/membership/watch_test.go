package membership

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

func (*testNode) Ended(uint64) (time.Duration, bool) { return 0, false }
func (*testNode) Exists(uint64) bool                 { return false }

func TestAFailedLinkThatTheWorldDoesNotUseIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids := []grid.NodeID{1, 3, 5, 7, 9}
		n := newTestNodeAmong(t, 1, ids)
		e := n.generation.Load()
		// The neighbours are heard in every interval, and the others in their turn.
		pass := func(period time.Duration, cutOff grid.NodeID) {
			for turn := range int(period / n.Interval()) {
				time.Sleep(n.Interval())
				for i, id := range ids {
					if id != cutOff && (n.beside(i) || i == turn%len(ids)) {
						n.hear(id, e.generationID, beat{})
					}
				}
				e.tick, e.ticked = n.engine.Tick(), time.Now() // the world goes on
				n.Beat()
			}
		}
		if pass(3*testTimeout, 0); !n.watch.quiet || len(n.silent(0)) > 0 {
			t.Fatalf("with all links working, the alarm is raised or nodes %v count as silent", n.silent(0))
		}
		if pass(2*testTimeout, 5); !slices.Equal(n.silent(0), []grid.NodeID{5}) {
			t.Errorf("nodes %v count as silent, want 5", n.silent(0))
		}
	})
}
