package sim

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

func onNodes(nodes int) Options {
	return Options{Regions: Shape{2, 2}, Nodes: nodes, Seeds: 1, Players: 6, Monsters: 8, Ticks: 170, Pattern: bot.Border}
}

func faultsOn(nodes int) Options {
	options := onNodes(nodes)
	options.Faults = true
	return options
}

func TestEveryNumberOfNodesGivesOneHash(t *testing.T) {
	for seed, c := range []struct {
		nodes     int
		regions   Shape
		rebalance bool
		ticks     int
	}{
		{2, Shape{2, 2}, false, 100}, {5, Shape{2, 1}, false, 50}, {4, Shape{3, 2}, true, 160}, {64, Shape{8, 8}, false, 10},
	} {
		t.Run(fmt.Sprintf("%d nodes on %s", c.nodes, c.regions), func(t *testing.T) {
			game, options := meadow{}.game(uint64(seed)), onNodes(1)
			options.Regions, options.Ticks, options.Players = Shape{1, 1}, c.ticks, 10
			one := runClean(t, game, options)
			options.Nodes, options.Regions, options.Rebalance = c.nodes, c.regions, c.rebalance
			many := runClean(t, game, options)
			if many.Hash != one.Hash || !maps.Equal(many.Notices, one.Notices) || many.ViewsChecked != one.ViewsChecked {
				t.Errorf("got %+v, and on one node %+v", many, one)
			}
			if n := many.Cluster; n.Handoffs == 0 || n.Recoveries > 0 || c.rebalance != (n.Joins > 0 && n.Drains > 0) {
				t.Errorf("between the nodes: %+v", n)
			}
		})
	}
}

func TestClustersHealAfterFaults(t *testing.T) {
	total := newResult()
	for nodes := 2; nodes <= 5; nodes++ {
		options := faultsOn(nodes)
		options.Rebalance = nodes == 3
		if _, err := total.run(t.Context(), meadow{}.game(uint64(100*nodes)), options); err != nil || total.Violations > 0 {
			t.Fatalf("on %d nodes: %v %+v", nodes, err, total)
		}
	}
	if c := total.Cluster; slices.Contains([]int{c.Recoveries, c.Replayed, c.FencedFrames, c.Takeovers, c.Transfers, c.Drains, len(c.Aimed)}, 0) {
		t.Errorf("the runs lack something that they should contain: %+v", c)
	}
}

// script replaces a run's own rounds by one of the test's, which begins once the world has been saved.
func script(nodes int, harsh bool, round func(s *faultInjector)) Options {
	options := faultsOn(nodes)
	options.Players, options.Monsters = 2, 4
	options.rig = func(sim *simulator) {
		sim.options.Ticks, sim.injector.harsh = 0, harsh
		sim.schedule(sim.injector.lasts(24*sim.period), nil, func() { round(&sim.injector) })
	}
	return options
}

func TestEveryFaultHasItsEffect(t *testing.T) {
	for i, kind := range slices.Concat(mildFaults, harshFaults) {
		t.Run(kind.name, func(t *testing.T) {
			harsh := i >= len(mildFaults)
			c := runClean(t, meadow{}.game(1), script(3, harsh, func(s *faultInjector) {
				if harsh { // a node that hears nobody waits one and a half timeouts, which a long fault need not last
					s.timeout *= 2
					defer func() { s.timeout /= 2 }()
				}
				s.inject(kind, s.anywhere())
			})).Cluster
			recovers := harsh && kind.name != "streams that go back" // which only a crash on top makes harsh
			if c.Faults[kind.name] != 1 || recovers != (c.Recoveries > 0) || !harsh && c.RolledBack > 0 || kind.name == "lost answers" && c.LostAnswers == 0 {
				t.Errorf("got %+v", c)
			}
		})
	}
}

func TestACrashCanBeAimedAtEveryStep(t *testing.T) {
	// Moths that never rest make sure of a handoff of either kind.
	restless := map[string]meadow{
		byFoot: {mischief: func(c *region.Ctx, _ *moth, _ *meadow) {
			if c.Pos = c.Pos.Sub(c.Vel); c.Pos.X > 1000 || c.Pos.X < -1000 {
				c.Vel = region.Vec3{X: -c.Pos.X}.Scale(90 / c.Pos.Len())
			}
			c.Pos = c.Pos.Add(c.Vel)
		}},
		byTeleport: {mischief: func(c *region.Ctx, _ *moth, _ *meadow) { c.Teleport(c.Pos.Scale(-1)) }},
	}
	for _, aim := range aims {
		kinds := []string{""}
		if aim.migration {
			kinds = []string{byMigration}
		} else if aim.ofHandoff() {
			kinds = []string{byFoot, byTeleport}
		}
		for _, kind := range kinds {
			name := strings.TrimSpace(kind + " " + aim.step)
			t.Run(name, func(t *testing.T) {
				round := func(s *faultInjector) { s.aim(aim, func(at target) { s.inject(harshFaults[0], at) }) }
				options := script(3, true, round)
				if aim.step == duringSeal { // a world that has no checkpoint yet needs none
					options = betweenCheckpoints(3, round)
				}
				// Which handoff comes first is up to the seed.
				for seed := range uint64(20) {
					if c := runClean(t, restless[kind].game(seed), options).Cluster; c.Aimed[name] == 1 {
						return
					}
				}
				t.Error("no seed has got there")
			})
		}
	}
}

func TestANewcomerLeavesAWorldAloneThatOnlyLacksTheStore(t *testing.T) {
	r := runClean(t, meadow{}.game(1), script(2, false, func(s *faultInjector) {
		s.cutStore(s.machines[:1], 8*s.timeout)
		s.drain(target{victim: s.machines[1]})
	}))
	if c := r.Cluster; c.Drains != 1 || c.Joins != 1 || c.Recoveries+c.Orphaned > 0 {
		t.Errorf("got %+v", c)
	}
}

func TestAWorldDoesNotWaitForANodeWhoseInvitationWasLost(t *testing.T) {
	r := runClean(t, meadow{}.game(1), script(2, true, func(s *faultInjector) {
		leader, newcomer := s.machines[0], s.machines[1]
		s.drain(target{victim: newcomer})
		var watch func()
		watch = func() {
			if len(leader.process.node.Membership().Candidates()) > 0 {
				leader.nodeLinks[newcomer.index].brokenUntil = s.lasts(s.timeout * 3 / 4)
			} else {
				s.schedule(s.lasts(s.period/8), nil, watch)
			}
		}
		watch()
	}))
	if c := r.Cluster; c.Recoveries != 1 {
		t.Errorf("got %+v", c)
	}
}

// pauseInAWrite stops the leader between the making of a checkpoint and its storing, until it has been removed.
func pauseInAWrite(s *faultInjector) {
	s.lasts(8 * s.timeout)
	s.forge = func(data []byte) []byte {
		s.forge = nil
		s.pause(s.leader(nil), 7*s.timeout)
		return data
	}
}

func TestANodeThatWakesInAnotherGenerationIsFenced(t *testing.T) {
	if c := runClean(t, meadow{}.game(1), script(3, true, pauseInAWrite)).Cluster; c.FencedWrites == 0 || c.FencedFrames == 0 || c.RolledBack == 0 {
		t.Errorf("got %+v", c)
	}
}

func TestTheClustersCheckersCanFail(t *testing.T) {
	crash := func(s *faultInjector) { s.crash(s.anywhere()) }
	for want, options := range map[string]Options{
		"fence: n1 has written":     script(3, true, func(s *faultInjector) { s.store.unfenced = true; pauseInAWrite(s) }),
		"needless recovery":         script(3, false, func(s *faultInjector) { s.pause(s.machines[1], 6*s.timeout) }),
		"does not tick on every":    script(3, true, func(s *faultInjector) { s.machines[2].process.dead = true }),
		"no checkpoint has been":    script(3, false, func(s *faultInjector) { s.store.tick = math.MaxInt64 }),
		"is not back with an exact": script(3, false, func(s *faultInjector) { strand(s) }),
		"comes out differently": script(3, true, func(s *faultInjector) {
			s.forge = func(data []byte) []byte {
				c, _, _ := checkpoint.Decode(s.rules, data)
				c.State.Rows[0].Head().Yaw++
				data, _ = checkpoint.Encode(s.rules, c)
				return data
			}
			s.schedule(s.lasts(2*s.timeout), nil, func() { crash(s) })
		}),
		// A node that never polls again learns of no later generation.
		"can reach the store, and runs on": script(2, true, func(s *faultInjector) {
			s.drain(target{victim: s.machines[1]})
			s.machines[0].storeDelay = time.Hour
			s.schedule(s.lasts(4*s.timeout), nil, func() { s.cut(s.machines, s.machines, 8*s.timeout) })
		}),
	} {
		t.Run(want, func(t *testing.T) {
			r := run(t, meadow{}.game(1), options)
			if !slices.ContainsFunc(r.Problems, func(problem string) bool { return strings.Contains(problem, want) }) {
				t.Errorf("the problems are %q", r.Problems)
			}
		})
	}
}

func TestASeedRepeatsAClustersRun(t *testing.T) {
	var traces [2]bytes.Buffer
	var results [2]*Result
	for i := range results {
		options := faultsOn(3)
		options.Rebalance, options.Trace = true, &traces[i]
		results[i] = run(t, meadow{}.game(3), options)
	}
	if !reflect.DeepEqual(results[0], results[1]) || traces[0].String() != traces[1].String() || !strings.Contains(traces[0].String(), "fault: ") {
		t.Errorf("got %+v and then %+v", results[0], results[1])
	}
}

func TestASweepStopsAtTheFirstSeedThatFails(t *testing.T) {
	ticks := 0
	game := meadow{mischief: func(*region.Ctx, *moth, *meadow) {
		if ticks == 2*10 {
			panic("tripped")
		}
	}}.game(7)
	options := Options{Regions: Shape{1, 1}, Seeds: 5, Monsters: 1, Ticks: 10, Progress: func(seeds, _ int) { ticks = 10 * seeds }}
	if r := run(t, game, options); r.Seeds != 3 || r.Failed == nil || *r.Failed != 9 || r.Ticks != 30 {
		t.Errorf("got %+v and %+v", r, r.Sweep)
	}
}

// strand takes away the players' connections for good.
func strand(s *faultInjector) {
	for _, connection := range slices.Clone(s.sockets) {
		connection.end(time.Hour)
	}
}
