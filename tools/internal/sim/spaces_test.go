package sim

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

func withSpaces(options Options) Options {
	options.AddSpaces, options.Players, options.Monsters = true, 8, 4
	return options
}

func TestSpacesGiveOneHashOnEveryLayoutAndNumberOfNodes(t *testing.T) {
	options := withSpaces(smallRun(Shape{1, 1}))
	options.Players, options.Ticks = 10, 260
	one := runClean(t, meadow{}.game(1), options)
	options.Nodes, options.Regions, options.Rebalance, options.Serialise = 3, Shape{3, 2}, true, true
	many := runClean(t, meadow{}.game(1), options)
	if many.Hash != one.Hash || !maps.Equal(many.Notices, one.Notices) || many.ViewsChecked != one.ViewsChecked || *many.Spaces != *one.Spaces {
		t.Errorf("got %+v %+v, and on one node %+v %+v", many, many.Spaces, one, one.Spaces)
	}
	if s := one.Spaces; min(s.Moves, s.Carried, s.Instances-1, many.Cluster.Drains) <= 0 {
		t.Errorf("the run lacks something that it should contain: %+v, with %d drains", s, many.Cluster.Drains)
	}
}

func TestADifferenceInAnInstanceNamesIt(t *testing.T) {
	calls := int32(0)
	game := meadow{extend: func(_ *region.Game, m *meadow) {
		m.walkers.OnArrive(func(c *region.Ctx, w *walker, _ region.Location) {
			if c.Location().Instance != "" {
				calls++
				w.Gold = calls
			}
		})
	}}.game(1)
	options := withSpaces(smallRun(Shape{2, 2}))
	options.Compare, options.Ticks = Shape{1, 1}, 100
	expectProblem(t, run(t, game, options), "layouts differ: in "+dungeonName+"/")
}

func expectProblem(t *testing.T, r *Result, want string) {
	t.Helper()
	if !slices.ContainsFunc(r.Problems, func(p string) bool { return strings.Contains(p, want) }) {
		t.Errorf("got %q, want %q", r.Problems, want)
	}
}

func TestCharactersAndItemsAreThereOnceThroughFaultsInEverySpace(t *testing.T) {
	total := newResult()
	for i, nodes := range []int{1, 3} {
		options := withSpaces(faultsOn(nodes))
		if _, err := total.run(t.Context(), meadow{}.game(uint64(2*i+1)), options); err != nil || total.Violations > 0 {
			t.Fatalf("on %d nodes: %v %q", nodes, err, total.Problems)
		}
	}
	if s := total.Spaces; min(s.Moves, s.Carried, s.Instances, s.Recoveries, s.Relayed, s.Items, s.Promised) == 0 {
		t.Errorf("the runs lack something that they should contain: %+v", s)
	}
}

func TestAPlayerWhoseInstanceIsRemovedComesBackAtItsExit(t *testing.T) {
	var leave func(s *faultInjector)
	leave = func(s *faultInjector) {
		i := slices.IndexFunc(s.sockets, func(c *socket) bool {
			return c.player != nil && c.player.connection != nil && c.player.generation.rules.Space.Instance == c.player.id.String()
		})
		if s.spaceCounts.Exits > 0 || s.ticks > 1000 {
			return
		} else if s.schedule(s.lasts(s.period), nil, func() { leave(s) }); i >= 0 {
			c := s.sockets[i]
			c.leaveWorld()
			c.process.node.Logout(&c.Binding, func(error) { c.end(3 * lingerTicks * s.period) })
		}
	}
	if r := runClean(t, meadow{}.game(1), withSpaces(script(2, false, leave))); r.Spaces.Exits == 0 {
		t.Errorf("got %+v", r.Spaces)
	}
}

func TestSpacesOutlastTheFaultsThatCallForAnOperator(t *testing.T) {
	for _, name := range []string{"crash into another build", "crash with a damaged journal"} {
		r := runClean(t, meadow{}.game(1), withSpaces(script(2, true, func(s *faultInjector) {
			s.schedule(s.lasts(2*s.timeout), nil, func() { s.inject(named(name), s.anywhere()) })
		})))
		if r.Cluster.Refusals == 0 || r.Spaces.Recoveries == 0 {
			t.Errorf("%s: got %+v and %+v", name, r.Cluster, r.Spaces)
		}
	}
}

func TestTheChecksOfSpacesCatchPlantedBugs(t *testing.T) {
	for _, c := range []struct {
		bug, want string
		round     func(*faultInjector)
	}{
		{"the store loses the last ticks of the other spaces", "this tick was durable, and the space has gone back", func(s *faultInjector) {
			var wait func()
			wait = func() {
				if plain := s.maps[1]; plain.checkpointed == 0 || plain.kept < plain.checkpointed+6 {
					s.schedule(s.lasts(s.period), nil, wait)
					return
				}
				s.crashMany(s.anywhere(), 1)
				for name, stream := range s.store.journal.streams {
					if e := s.streams[name]; e != nil && !e.space.isMain() {
						stream.entries = stream.entries[:max(len(stream.entries)-6, 0)]
					}
				}
			}
			wait()
		}},
		{"a stored character changes on its way", "does not come back as the character", func(s *faultInjector) {
			for step := range time.Duration(12 * timeoutTicks) {
				s.schedule(s.now+step*s.period/4, nil, func() {
					for _, p := range s.store.players {
						p.record = bytes.Replace(p.record, []byte(`"Found":`), []byte(`"Found":1`), 1)
					}
				})
			}
			s.schedule(s.lasts(3*s.timeout), nil, func() { s.over = true })
		}},
	} {
		t.Run(c.bug, func(t *testing.T) {
			expectProblem(t, run(t, meadow{}.game(1), withSpaces(script(2, true, c.round))), c.want)
		})
	}
}

func TestTheLedgerNoticesAnItemThatIsLost(t *testing.T) {
	game := meadow{}.game(1)
	options := withSpaces(script(1, true, func(s *faultInjector) {
		s.schedule(s.lasts(4*s.timeout), nil, func() {
			all := s.ledger.census(s.newest())
			all.others = slices.DeleteFunc(all.others, func(row world.Row) bool { return s.rules.KindOf(row).Name == muleName })
			s.ledger.checkItems(s.newest(), all)
			s.over = true
		})
	}))
	options.lone = true
	expectProblem(t, run(t, game, options), "items, and has")
}

// onLine is an Options.Trace.
type onLine func(line string)

func (f onLine) Write(line []byte) (int, error) { f(string(line)); return len(line), nil }

func TestARelayedWelcomeThatTimesOutDoesNotLockItsPlayerOut(t *testing.T) {
	var s *faultInjector
	paused := false
	var wait func()
	wait = func() {
		if !paused && s.ticks < 1000 {
			s.schedule(s.lasts(s.period), nil, wait)
		}
	}
	options := withSpaces(script(2, true, func(injector *faultInjector) { s = injector; wait() }))
	options.Trace = onLine(func(line string) {
		if s == nil || paused || !strings.Contains(line, "login: load") || !strings.Contains(line, dungeonName) {
			return
		}
		for _, c := range s.clients {
			// A connection's first login has a shorter time than a move.
			if m := c.socket.process.machine; c.socket.Player == nil && strings.HasSuffix(line, "player="+c.name+"\n") && !strings.Contains(line, "on="+m.name) {
				paused = true
				s.pause(m, 9*s.timeout/2) // longer than a login may take
			}
		}
	})
	if runClean(t, meadow{}.game(1), options); !paused {
		t.Error("no login was relayed")
	}
}
