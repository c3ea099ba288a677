package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
)

func (bareHost) Ended(uint64) (time.Duration, bool) { return 0, false }
func (bareHost) Exists(uint64) bool                 { return false }

// outage runs one harsh round, and returns how many generations it caused and how long the first took
// to reach the store, in timeouts.
func outage(t *testing.T, seed uint64, nodes int, round func(s *faultInjector)) (generations int, took float64) {
	t.Helper()
	var checker *clusterChecker
	runClean(t, meadow{}.game(seed), script(nodes, true, func(s *faultInjector) {
		began, before := s.now, s.store.record.WorldLease
		checker = &s.checker
		round(s)
		var watch func()
		watch = func() {
			if took = float64(s.now-began) / float64(s.timeout); s.store.record.WorldLease == before {
				s.schedule(s.now+s.period/8, nil, watch)
			}
		}
		watch()
	}))
	return len(checker.leases) - 1, took
}

// kill ends a machine's process, and starts the next after that long.
func kill(m *machine, vanished bool, down time.Duration) {
	m.process.vanished = vanished
	m.process.exit(down, func(*nodeLink) int { return 0 })
}

func TestHowSoonEachFailureIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		round       func(s *faultInjector)
		least, most float64
	}{
		"a killed process":        {func(s *faultInjector) { kill(s.machines[0], false, 3*s.timeout) }, 0, 0.3},
		"a machine that vanishes": {func(s *faultInjector) { kill(s.machines[0], true, 3*s.timeout) }, 0.9, 1.3},
		"a restart at once":       {func(s *faultInjector) { kill(s.machines[0], true, 0) }, 0, 0.4},
		"a process that stays frozen": {func(s *faultInjector) {
			s.pause(s.machines[0], membership.Patience(s.timeout)+s.timeout)
		}, 4.9, 5.3},
		"a pause that is taken for death": {func(s *faultInjector) {
			s.deny(s.machines[0], s.timeout)
			s.pause(s.machines[0], s.timeout/2)
		}, 0, 0.3},
	} {
		t.Run(name, func(t *testing.T) {
			if generations, took := outage(t, 1, 3, c.round); generations != 1 || took < c.least || took > c.most {
				t.Errorf("%d new generations, the first after %.2f timeouts", generations, took)
			}
		})
	}
}

func TestTwoNodesThatFailTogetherCauseOneRecovery(t *testing.T) {
	for _, vanished := range [][2]bool{{false, false}, {true, true}, {true, false}} {
		t.Run(fmt.Sprint("vanished: ", vanished), func(t *testing.T) {
			for seed := range uint64(4) {
				generations, took := outage(t, seed, 5, func(s *faultInjector) {
					kill(s.machines[0], vanished[0], 3*s.timeout)
					s.schedule(s.now+s.timeout/40, nil, func() { kill(s.machines[3], vanished[1], 3*s.timeout) })
				})
				if generations != 1 || took > 1.3 || !vanished[0] && took > 0.3 {
					t.Errorf("seed %d: %d new generations, the first after %.2f timeouts", seed, generations, took)
				}
			}
		})
	}
}

func TestNodesThatAreSlowInTurnAreNotTakenForDead(t *testing.T) {
	c := runClean(t, meadow{}.game(1), script(3, false, func(s *faultInjector) {
		for i := range 6 {
			s.schedule(s.lasts(time.Duration(i)*2*s.timeout), nil, func() { s.pause(s.machines[i%3], 3*s.timeout) })
		}
	})).Cluster
	if c.Recoveries+c.RolledBack > 0 {
		t.Errorf("got %+v", c)
	}
}
