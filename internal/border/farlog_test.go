package border_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
)

func TestFarLogOpensATickOnceAllHavePublishedWhatIsDue(t *testing.T) {
	b := border.NewFarLog(2, 10, 3)
	if !b.Open(12) || b.Open(13) || len(b.AppendDue(nil, 12)) != 0 {
		t.Fatal("only the first three ticks should be open, with nothing due")
	}
	far := &border.Far{}
	if b.Publish(1, 10, far) || b.Publish(1, 11, nil) || b.Open(13) {
		t.Fatal("one region's entries completed a tick")
	}
	if !b.Publish(0, 10, nil) || !b.Open(13) || b.Open(14) {
		t.Fatal("the last entry should open one tick")
	}
	if due := b.AppendDue(nil, 13); len(due) != 1 || due[0] != far {
		t.Fatalf("due: %v", due)
	}
}

func TestFarLogDeliversEveryFarEntryToEveryRegionAfterTheDelay(t *testing.T) {
	const regions, first, delay, ticks = 6, 1<<32 - 5, 2, 2000
	b := border.NewFarLog(regions, first, delay)
	var group sync.WaitGroup
	for region := range regions {
		group.Go(func() {
			for tick := world.Tick(first); tick < first+ticks; tick++ {
				for !b.Open(tick) {
					runtime.Gosched()
				}
				due := b.AppendDue(nil, tick)
				for _, far := range due {
					if far.Tick != tick-delay {
						t.Errorf("an entry of tick %d was due on %d", far.Tick, tick)
					}
				}
				if tick >= first+delay && len(due) != regions*2/3 {
					t.Errorf("%d entries were due on tick %d", len(due), tick)
				}
				var far *border.Far
				if (tick+world.Tick(region))%3 != 0 {
					far = &border.Far{Stamp: border.Stamp{Tick: tick}}
				}
				b.Publish(region, tick, far)
			}
		})
	}
	group.Wait()
}
