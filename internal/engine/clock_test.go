package engine_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
)

const period = 33 * time.Millisecond

func TestHazardStalledRegionCausesNoBurst(t *testing.T) {
	for _, columns := range []int{2, 12} {
		synctest.Test(t, func(t *testing.T) {
			ended := make([][]time.Time, columns)
			m := newEngine(t, columns, 1, engine.Options{CommandQueue: 64, Hooks: engine.Hooks{Tick: func(r *engine.Report) {
				ended[r.Region] = append(ended[r.Region], time.Now())
			}}})
			populate(t, m, 40)
			clock, stalled := engine.NewClock(m), m.Runners()[1]
			stop := start(t, m, clock)
			time.Sleep(time.Second)
			must(t, stalled.Enqueue(func(*engine.Runner) { time.Sleep(2 * time.Second) }))
			time.Sleep(time.Second)
			accepted, ran := 0, 0
			for range 1000 {
				if stalled.Enqueue(func(*engine.Runner) { ran++ }) == nil {
					accepted++
				}
			}
			time.Sleep(3 * time.Second)
			load, stopped := clock.Load(), time.Now()
			stop()

			if load.MissedTicks < 59 || load.MissedTicks > 61 || load.SnapshotShare != 1 || load.GameSpeed != 1 {
				t.Errorf("%d regions: after a stall of 60 ticks the load is %+v", columns, load)
			}
			if accepted != 64 || ran != 64 {
				t.Errorf("%d commands were accepted during the stall and %d ran, want 64", accepted, ran)
			}
			// The tick that was under way may end just before the next, but no third may follow.
			for region, times := range ended {
				for n := 2; n < len(times) && times[n].Before(stopped); n++ {
					if gap := times[n].Sub(times[n-2]); gap < period {
						t.Fatalf("region %d of %d ended three ticks within %v, up to tick %d", region, columns, gap, n+1)
					}
				}
			}
			audited(t, m, 40)
		})
	}
}

func TestOverloadThinsSnapshotsThenSlowsTimeAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var perSnapshot, perTick atomic.Int64
		m := newEngine(t, 1, 1, engine.Options{CommandQueue: 64, Hooks: engine.Hooks{
			Tick: func(*engine.Report) { time.Sleep(time.Duration(perTick.Load())) },
		}})
		sinks := populate(t, m, 40)
		for _, s := range sinks {
			s.cost = func() { time.Sleep(time.Duration(perSnapshot.Load())) }
		}
		clock := engine.NewClock(m)
		start(t, m, clock)
		// measure returns the rate of game time, and the share of snapshots sent, once they settle.
		measure := func(snapshot, tick time.Duration) (speed, share float64) {
			perSnapshot.Store(int64(snapshot))
			perTick.Store(int64(tick))
			time.Sleep(5 * time.Second)
			first, sent := m.Tick(), int64(0)
			for _, s := range sinks {
				s.snapshots.Store(0)
			}
			time.Sleep(100 * period)
			for _, s := range sinks {
				sent += s.snapshots.Load()
			}
			ticks := float64(m.Tick() - first)
			return ticks / 100, float64(sent) / ticks / float64(len(sinks))
		}
		if speed, share := measure(1500*time.Microsecond, 0); speed < 0.99 || share > 0.6 || share < 0.3 || clock.Load().GameSpeed != 1 {
			t.Errorf("with costly snapshots, game time runs at %.2f with %.2f of them: %+v", speed, share, clock.Load())
		}
		speed, share := measure(0, 2*period)
		if told := 1 - float64(sinks[0].slowdown.Load())/256; speed < 0.49 || speed > 0.51 || share > 0.26 || told < 0.45 || told > 0.55 {
			t.Errorf("with a costly tick, game time runs at %.2f with %.2f of snapshots, and clients are told %.2f", speed, share, told)
		}
		// Avatars in transit are sent nothing, so the share stays a little below 1.
		speed, share = measure(0, 0)
		if load := clock.Load(); speed < 0.99 || speed > 1.01 || share < 0.85 || load.SnapshotShare != 1 || load.GameSpeed != 1 {
			t.Errorf("afterwards, game time runs at %.2f with %.2f of snapshots: %+v", speed, share, load)
		}
	})
}

func TestLoadIsTrueWithinAFewTicksOfAWorldThatCrawls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newEngine(t, 1, 1, engine.Options{Hooks: engine.Hooks{Tick: func(*engine.Report) { time.Sleep(50 * period) }}})
		clock := engine.NewClock(m)
		start(t, m, clock)
		time.Sleep(40 * period)
		if load := clock.Load(); load.GameSpeed > 0.03 {
			t.Errorf("during the first tick the load is %+v", load)
		}
		time.Sleep(5 * 50 * period)
		for range 100 {
			if load := clock.Load(); load.GameSpeed < 0.019 || load.GameSpeed > 0.021 || load.SnapshotShare != 0.25 || !load.Slowed() {
				t.Fatalf("at a fiftieth of its speed the load is %+v", load)
			}
			time.Sleep(period)
		}
	})
}
