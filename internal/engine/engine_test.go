package engine_test

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
)

func TestEnqueueReportsAFullQueueAndRunsTheRestInOrder(t *testing.T) {
	var report engine.Report
	m := newEngine(t, 1, 1, engine.Options{Hooks: engine.Hooks{Tick: func(r *engine.Report) { report = *r }}})
	s, ran := m.Runners()[0], 0
	for n := range 65536 {
		must(t, s.Enqueue(func(*engine.Runner) {
			if ran == n {
				ran++
			}
		}))
	}
	if err := s.Enqueue(func(*engine.Runner) { t.Error("a refused command ran") }); !errors.Is(err, engine.ErrQueueFull) {
		t.Fatalf("one more gave %v", err)
	}
	m.Step()
	if ran != 65536 || report.QueueDepth != 65536 || report.CommandsDropped != 1 {
		t.Errorf("%d ran in order, of a depth of %d with %d dropped", ran, report.QueueDepth, report.CommandsDropped)
	}
	must(t, s.Enqueue(func(*engine.Runner) {}))
}

func TestACommandRunsBetweenTwoTicks(t *testing.T) {
	m := newEngine(t, 2, 1, engine.Options{})
	s := m.Runners()[1]
	start(t, m, nil)
	var between bool
	done := make(chan struct{})
	must(t, s.Enqueue(func(s *engine.Runner) { between = !s.Begun(); close(done) }))
	<-done
	if !between {
		t.Error("the command did not run between two ticks")
	}
}

func TestStoppingRunsEveryCommandThatWasAccepted(t *testing.T) {
	for range 20 {
		m := newEngine(t, 3, 1, engine.Options{CommandQueue: 64})
		var accepted, ran atomic.Int64
		var producers sync.WaitGroup
		for _, s := range m.Runners() {
			producers.Go(func() {
				for {
					switch err := s.Enqueue(func(*engine.Runner) { ran.Add(1) }); {
					case err == nil:
						accepted.Add(1)
					case errors.Is(err, engine.ErrStopped):
						return
					default:
						runtime.Gosched()
					}
				}
			})
		}
		takeCensus := censusTaker(m)
		stop := start(t, m, nil)
		for accepted.Load() < 200 {
			runtime.Gosched()
		}
		stop()
		if producers.Wait(); ran.Load() != accepted.Load() {
			t.Fatalf("%d commands were accepted and %d ran", accepted.Load(), ran.Load())
		}
		if _, err := takeCensus(t.Context()); !errors.Is(err, engine.ErrStopped) {
			t.Fatalf("after the stop, a barrier query gave %v", err)
		}
	}
}

func TestABarrierQuerySeesAConsistentWorldWhileItRuns(t *testing.T) {
	m := newEngine(t, 12, 1, engine.Options{CommandQueue: 64})
	populate(t, m, 40)
	takeCensus := censusTaker(m)
	start(t, m, nil)
	for range 10 {
		censuses, err := takeCensus(t.Context())
		must(t, err)
		for _, c := range censuses {
			if c.Tick != censuses[0].Tick {
				t.Fatalf("the ticks %d and %d are mixed", c.Tick, censuses[0].Tick)
			}
		}
		if result := audit.Judge(m.Rules(), censuses); result.Violations() > 0 || result.Players != 40 {
			t.Fatalf("the audit: %+v", result)
		}
	}
}

func TestRegionsDriftApartByTheFarDelayAndNoMore(t *testing.T) {
	m := newEngine(t, 12, 1, engine.Options{CommandQueue: 1})
	runners := m.Runners()
	for moved := true; moved; { // all but the first go as far as they can
		moved = false
		for _, s := range runners[1:] {
			if !s.Ready() {
				continue
			}
			if moved = true; s.Begun() {
				s.Finish()
			} else {
				s.Begin()
			}
		}
	}
	for i, s := range runners[1:] {
		if want := min(world.Tick(i), m.Rules().FarTicks); s.Tick() != want {
			t.Errorf("%d regions from a stalled one, the tick is %d, want %d", i+1, s.Tick(), want)
		}
	}
}

func TestRunGivesTheSameWorldAndSnapshotsAsStep(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4)) // so that there is a worker pool on any machine
	const players = 600
	for _, columns := range []int{2, 12} {
		reached := make(chan struct{})
		m := newEngine(t, columns, 1, engine.Options{CommandQueue: 1024, Hooks: engine.Hooks{Tick: func(r *engine.Report) {
			if r.Region == 0 && r.Tick == 30 {
				close(reached)
			}
		}}})
		got := populate(t, m, players)
		stop := start(t, m, nil)
		<-reached
		stop()

		stepped := newEngine(t, columns, 1, engine.Options{CommandQueue: 1024})
		want := populate(t, stepped, players)
		for stepped.Tick() < m.Tick() {
			stepped.Step()
		}
		if audited(t, m, players) != audited(t, stepped, players) {
			t.Errorf("%d regions: the hashes differ on tick %d", columns, m.Tick())
		}
		for i := range got {
			if got[i].digest != want[i].digest {
				t.Fatalf("%d regions: player %d was sent other snapshots", columns, i)
			}
		}
	}
}

func TestEveryAvatarIsOfferedForSavingOnceARoundInTenBuckets(t *testing.T) {
	saves, buckets := map[world.ID]int{}, map[world.Tick]bool{}
	var m *engine.Engine
	jumped := map[world.ID]bool{}
	m = newEngine(t, 4, 2, engine.Options{CommandQueue: 256, Hooks: engine.Hooks{Saves: func(rows *world.Rows, tick world.Tick) {
		buckets[tick] = true
		for row := range rows.All(m.Rules()) {
			saves[row.Head().ID]++
		}
	}}})
	populate(t, m, 200)
	for range 1 + 30 { // joining, then store.save_every
		m.Step()
		for _, s := range m.Runners() {
			for _, traveller := range audit.Take(s.Region(), s.Block()).Travelling {
				jumped[traveller.ID] = true
			}
		}
	}
	for id, n := range saves {
		if delete(jumped, id); n != 1 {
			t.Errorf("%s was offered %d times", id, n)
		}
	}
	if len(saves)+len(jumped) != 200 || len(buckets) != 10 {
		t.Errorf("%d avatars were offered on %d ticks, and %d were in transit", len(saves), len(buckets), len(jumped))
	}
}

func TestTheAuditCatchesPlantedFaults(t *testing.T) {
	for name, c := range map[string]struct {
		tamper func(*border.Batch)
		count  func(*audit.Result) int
	}{
		"a lost transfer":  {func(b *border.Batch) { b.Transfers = nil }, func(r *audit.Result) int { return r.Lost }},
		"a missing ghost":  {func(b *border.Batch) { b.Ghosts.Reset() }, func(r *audit.Result) int { return r.StaleGhosts }},
		"an altered ghost": {alterGhost, func(r *audit.Result) int { return r.StaleGhosts }},
	} {
		m := newEngine(t, 12, 2, engine.Options{CommandQueue: 64, Tamper: c.tamper})
		populate(t, m, 100)
		var censuses []audit.Census
		for range 20 {
			m.Step()
		}
		for _, s := range m.Runners() {
			censuses = append(censuses, audit.Take(s.Region(), s.Block()))
		}
		if result := audit.Judge(m.Rules(), censuses); c.count(&result) == 0 || len(result.Problems) == 0 {
			t.Errorf("%s: %+v", name, result)
		}
		censuses[0].Owned = append(censuses[0].Owned, censuses[1].Owned...)
		if result := audit.Judge(m.Rules(), censuses); len(censuses[1].Owned) == 0 || result.Duplicates < len(censuses[1].Owned) {
			t.Errorf("%d second owners: %+v", len(censuses[1].Owned), result)
		}
	}
}

func alterGhost(b *border.Batch) {
	if b.Ghosts.Len() > 0 {
		world.RowAt(b.Ghosts.Bytes(), nil).Head().Yaw++
	}
}
