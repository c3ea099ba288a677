package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
)

func named(name string) fault {
	all := slices.Concat(mildFaults, harshFaults)
	return all[slices.IndexFunc(all, func(f fault) bool { return f.name == name })]
}

// later runs a step of a round after some ticks.
func (s *faultInjector) later(ticks int, step func()) {
	s.schedule(s.lasts(time.Duration(ticks)*s.period), nil, step)
}

// betweenCheckpoints runs a round once the journal has ticks that no checkpoint has.
func betweenCheckpoints(nodes int, round func(s *faultInjector)) Options {
	var wait func(s *faultInjector)
	wait = func(s *faultInjector) {
		if s.store.saved > 0 && s.latest == s.store.saved+8 {
			round(s)
		} else {
			s.schedule(s.lasts(s.period/4), nil, func() { wait(s) })
		}
	}
	options := script(nodes, true, wait)
	options.lone, options.Players = nodes == 1, 6
	return options
}

func TestACrashLosesAtMostThreeTicks(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		for _, kind := range []string{"crash", "crash of the leader", "crash of all"} {
			c := runClean(t, meadow{}.game(2), betweenCheckpoints(nodes, func(s *faultInjector) { s.inject(named(kind), s.anywhere()) })).Cluster
			if c.Recoveries != 1 || c.RolledBack > promisedTicks || c.Replayed < 8-promisedTicks {
				t.Errorf("%s on %d nodes: %+v", kind, nodes, c)
			}
		}
	}
}

func TestASecondCrashReplaysBothGenerations(t *testing.T) {
	c := runClean(t, meadow{}.game(2), betweenCheckpoints(3, func(s *faultInjector) {
		s.store.journal.checkpointsFullUntil = s.lasts(6 * s.timeout)
		s.crash(target{victim: s.machines[0]})
		s.later(3*timeoutTicks, func() { s.crash(target{victim: s.machines[1]}) })
	})).Cluster
	if c.Recoveries != 2 || c.RolledBack > 2*promisedTicks || c.Replayed < 2*8+timeoutTicks {
		t.Errorf("got %+v", c)
	}
}

func TestANodeThatWakesAfterTheSealCannotAppend(t *testing.T) {
	options := betweenCheckpoints(3, func(s *faultInjector) {
		s.aim(aim{step: duringAppend}, func(at target) { s.deny(at.victim, 3*s.timeout); s.pause(at.victim, 3*s.timeout) })
	})
	// Whether the pause comes before the store has the entry is up to the seed.
	for seed := range uint64(20) {
		if c := runClean(t, meadow{}.game(seed), options).Cluster; c.SealedAppends > 0 && c.Replayed > 0 {
			return
		}
	}
	t.Error("no seed has got there")
}

func TestARunWithoutCrashesIsReplayedToo(t *testing.T) {
	steps := 0
	drifting, options := meadow{mischief: func(c *region.Ctx, _ *moth, _ *meadow) { steps++; c.Yaw = float64(steps) / 1e6 }}, onNodes(2)
	options.Ticks = 20
	if r := run(t, drifting.game(1), options); r.Violations != 1 || !strings.Contains(r.Problems[0], "comes out differently in a replay") {
		t.Errorf("the problems are %q", r.Problems)
	}
}

func TestAFullBufferIsDroppedAndACrashThenGoesBackToTheGap(t *testing.T) {
	c := runClean(t, meadow{}.game(2), betweenCheckpoints(3, func(s *faultInjector) {
		s.cutStore(s.machines[:1], 2*bufferTicks*s.period)
		s.store.journal.checkpointsFullUntil = s.lasts(4 * bufferTicks * s.period)
		s.later(3*bufferTicks, func() { s.crash(s.anywhere()) })
	})).Cluster
	if c.DroppedBuffers == 0 || c.RolledBack < 2*bufferTicks || c.Replayed == 0 {
		t.Errorf("got %+v", c)
	}
}

func TestAJournalThatCannotBeReplayedWaitsForTheOperator(t *testing.T) {
	for kind, wanted := range map[string][]int{"crash into another build": {0, 1}, "crash with a damaged journal": {0}, "crash with a hash that differs": {1}} {
		// Which remedy the operator takes is up to the seed.
		for seed := uint64(0); len(wanted) > 0; seed++ {
			c := runClean(t, meadow{}.game(seed), betweenCheckpoints(1+int(seed%2), func(s *faultInjector) { s.inject(named(kind), s.anywhere()) })).Cluster
			if c.Refusals == 0 || c.AcceptedLosses+c.Replayed == 0 || seed > 12 {
				t.Fatalf("%s, seed %d: %+v", kind, seed, c)
			}
			wanted = slices.DeleteFunc(wanted, func(losses int) bool { return losses == c.AcceptedLosses })
		}
	}
}

func TestADamagedCheckpointIsReplacedByTheOneBeforeIfTheJournalIsWhole(t *testing.T) {
	for _, gap := range []bool{false, true} {
		c := runClean(t, meadow{}.game(2), betweenCheckpoints(2, func(s *faultInjector) {
			first := s.store.saved
			if gap {
				s.store.journal.fullUntil = s.lasts(time.Duration(8*checkpointTicks) * s.period)
			}
			var wait func()
			wait = func() {
				if s.store.saved > first+checkpointTicks+5 {
					s.inject(named("crash with a damaged checkpoint"), s.anywhere())
				} else {
					s.later(1, wait)
				}
			}
			wait()
		})).Cluster
		if gap != (c.Refusals > 0) || !gap && (c.Replayed < checkpointTicks/2 || c.RolledBack > promisedTicks) {
			t.Errorf("with a gap %v: %+v", gap, c)
		}
	}
}

func TestEitherBuildOfAMixedClusterCanRecover(t *testing.T) {
	for survivor := range 2 {
		c := runClean(t, meadow{}.game(2), betweenCheckpoints(2, func(s *faultInjector) {
			s.operator.install(s.operator.newBuild(), s.machines[1])
			s.drain(target{victim: s.machines[1]})
			var wait func()
			wait = func() {
				if t := s.machines[1].process.runtime; t != nil && t.build != "" && t.inside() {
					s.crash(target{victim: s.machines[1-survivor]})
				} else {
					s.schedule(s.lasts(s.period/4), nil, wait)
				}
			}
			wait()
		})).Cluster
		if c.Recoveries != 1 || c.Refusals+c.Replayed > 0 {
			t.Errorf("with n%d left: %+v", survivor+1, c)
		}
	}
}

func TestTheJournalsCheckersCanFail(t *testing.T) {
	steps := 0
	drifting := meadow{mischief: func(c *region.Ctx, _ *moth, _ *meadow) { steps++; c.Yaw = float64(steps) / 1e6 }}
	crash := func(s *faultInjector) { s.crash(s.anywhere()) }
	for want, c := range map[string]struct {
		game  meadow
		round func(s *faultInjector)
	}{
		"although the store answers": {meadow{}, func(s *faultInjector) { s.store.journal.forgetful = true }},
		"was durable, and the world has gone back": {meadow{}, func(s *faultInjector) {
			for _, stream := range s.store.journal.streams {
				stream.entries = stream.entries[:len(stream.entries)-5]
			}
			crash(s)
		}},
		"comes out differently": {drifting, crash},
	} {
		r := run(t, c.game.game(2), betweenCheckpoints(1, c.round))
		if !slices.ContainsFunc(r.Problems, func(problem string) bool { return strings.Contains(problem, want) }) {
			t.Errorf("no %q among %q", want, r.Problems)
		}
	}
}

func TestAStreamThatGoesBackIsAppendedAgainBeforeItIsNeeded(t *testing.T) {
	c := runClean(t, meadow{}.game(2), betweenCheckpoints(3, func(s *faultInjector) {
		s.inject(named("streams that go back"), s.anywhere())
		s.later(5, func() { s.crash(s.anywhere()) })
	})).Cluster
	if c.AppendedAgain == 0 || c.Refusals > 0 || c.Recoveries != 1 || c.RolledBack > promisedTicks {
		t.Errorf("got %+v", c)
	}
}

func TestAStreamThatGoesBackAsItsNodeDiesWaitsForTheOperator(t *testing.T) {
	c := runClean(t, meadow{}.game(2), betweenCheckpoints(1, func(s *faultInjector) {
		s.inject(named("crash with streams that go back"), s.anywhere())
	})).Cluster
	if c.Refusals == 0 || c.AcceptedLosses > 0 || c.RolledBack > promisedTicks {
		t.Errorf("got %+v", c)
	}
}
