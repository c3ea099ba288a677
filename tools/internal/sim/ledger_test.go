package sim

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/node/outbox"
)

func TestTheLedgerSeesRepeatsAndOfflinePlayers(t *testing.T) {
	total := newResult()
	for seed, nodes := range []int{1, 3, 3} {
		options := faultsOn(nodes)
		options.Rebalance = seed == 2
		if _, err := total.run(t.Context(), meadow{}.game(uint64(seed)), options); err != nil || total.Violations > 0 {
			t.Fatalf("on %d nodes: %v %q", nodes, err, total.Problems)
		}
	}
	if l := total.Cluster.Ledger; min(l.Calls, l.RepeatedCalls, l.Commands, l.RepeatedCommands, l.WaitingCommands, l.Logouts) == 0 || l.Comparisons <= 3 {
		t.Errorf("the runs lack something that they should contain: %+v", l)
	}
}

func TestTheLedgerCatchesPlantedBugs(t *testing.T) {
	// crashUnsaved keeps the store away, so that the crash takes back all that was played meanwhile.
	crashUnsaved := func(s *faultInjector) {
		s.cutStore(s.machines, 3*s.timeout)
		s.schedule(s.now+5*s.timeout/2, nil, func() { s.crashMany(s.anywhere(), 1) })
	}
	releaseEarly := func(s *faultInjector) {
		for _, m := range s.machines {
			m.process.node.World().Outbox.SetDurable(math.MaxUint64)
		}
		crashUnsaved(s)
	}
	for _, c := range []struct {
		bug, want string
		round     func(*faultInjector)
	}{
		{"a call leaves before it is durable", "which the world has forgotten", releaseEarly},
		{"a command is answered before it is durable", "0 times, and its answer is", func(s *faultInjector) {
			releaseEarly(s)
			s.schedule(s.now+5*s.timeout/2, nil, func() { s.ledger.orders = nil }) // or their violations would crowd this one out
		}},
		{"a call's key is forgotten", "is charged twice", func(s *faultInjector) {
			s.schedule(s.lasts(2*s.timeout), nil, func() {
				delete(s.store.accounts, outbox.SaltsEntry)
				s.crashMany(s.anywhere(), 1)
			})
		}},
		{"a command's key is forgotten", "and now with", func(s *faultInjector) { s.ledger.forgetKeys = true; s.lasts(6 * s.timeout) }},
	} {
		t.Run(c.bug, func(t *testing.T) {
			options := script(2, true, c.round)
			options.Players = 8
			// Whether a call is open at the crash is up to the seed.
			for seed := range uint64(5) {
				r := run(t, meadow{}.game(seed), options)
				if slices.ContainsFunc(r.Problems, func(p string) bool { return strings.Contains(p, "ledger: ") && strings.Contains(p, c.want) }) {
					return
				}
				t.Logf("seed %d: %q", seed, r.Problems)
			}
			t.Error("the ledger has not noticed")
		})
	}
}
