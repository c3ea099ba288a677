package handoff_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/handoff"
)

type entry struct{ Tick handoff.Tick }

func TestFarLogDeliversRestoredEntriesOnTheirOwnTick(t *testing.T) {
	log, restored := handoff.NewFarLog[entry](1, 10, 3), &entry{8}
	log.Restore(8, restored)
	for tick, want := range map[handoff.Tick][]*entry{10: nil, 11: {restored}, 12: nil} {
		if due := log.AppendDue(nil, tick); !slices.Equal(due, want) {
			t.Errorf("due on tick %d: %v", tick, due)
		}
	}
}

func TestFarLogOpensATickOnceAllHavePublishedWhatIsDue(t *testing.T) {
	b := handoff.NewFarLog[entry](2, 10, 3)
	if !b.Open(12) || b.Open(13) || len(b.AppendDue(nil, 12)) != 0 {
		t.Fatal("only the first three ticks should be open, with nothing due")
	}
	far := &entry{}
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

func TestFarLogDeliversEveryEntryToEveryRegionAfterTheDelay(t *testing.T) {
	const regions, first, delay, ticks = 6, 1<<32 - 5, 2, 2000
	b := handoff.NewFarLog[entry](regions, first, delay)
	var group sync.WaitGroup
	for region := range regions {
		group.Go(func() {
			for tick := handoff.Tick(first); tick < first+ticks; tick++ {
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
				var far *entry
				if (tick+handoff.Tick(region))%3 != 0 {
					far = &entry{tick}
				}
				b.Publish(region, tick, far)
			}
		})
	}
	group.Wait()
}
