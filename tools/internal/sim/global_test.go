package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

type almanac struct {
	Bites region.Map[region.ID, int32] `mesh:"all"`
	Hour  int64                        `mesh:"all"`
	Age   time.Duration
}

// seasons is a meadow whose moths write a global, and put it and the clock in the hash. jumps counts the clock's.
func seasons(jumps *int) meadow {
	return meadow{extend: func(g *region.Game, m *meadow) {
		book := region.NewGlobal[almanac](g, "almanac")
		region.OnGlobalEvent(book, m.bites, func(c *region.Ctx, a *almanac, sender region.ID, b bite) {
			if a.Bites.Set(sender%16, b.Depth); b.Depth%7 == 0 {
				m.bites.Send(c, sender, b)
			}
		})
		book.Every(5*g.World().Period, func(c *region.Ctx, a *almanac) {
			if c.WorldAge() < a.Age {
				panic("the world has got younger")
			} else if c.WorldAge() > a.Age+time.Second {
				*jumps++
			}
			a.Hour, a.Age = c.Now().UnixMilli(), c.WorldAge()
		})
		m.moths.Each(g.Phase("almanac"), func(c *region.Ctx, state *moth) {
			state.Bites[1] = int32(book.Get(c).Bites.Len()) + int32(c.WorldAge()/time.Second)
			if c.Rand().IntN(30) == 0 {
				m.bites.SendToGlobal(c, book, bite{c.Rand().Int32N(100)})
			}
		})
	}}
}

func TestGlobalsAndTheClockGiveOneHashOnAnyLayoutAndNodes(t *testing.T) {
	var jumps int
	game, options := seasons(&jumps).game(4), onNodes(1)
	options.Regions = Shape{1, 1}
	one := runClean(t, game, options)
	options.Nodes, options.Regions, options.Rebalance = 4, Shape{3, 2}, true
	if many := runClean(t, game, options); many.Hash != one.Hash || many.Cluster.Joins == 0 || jumps > 0 {
		t.Errorf("got %+v with %d jumps of the clock, and on one node %+v", many, jumps, one)
	}
	options = faultsOn(1)
	options.Compare, options.Rebalance = Shape{1, 1}, true
	if runClean(t, game, options); jumps == 0 {
		t.Error("the clock has never been corrected")
	}
}

func TestGlobalsAndTheClockSurviveCrashes(t *testing.T) {
	for _, kind := range []string{"crash of the leader", "crash of all"} {
		options := betweenCheckpoints(3, func(s *faultInjector) { s.inject(named(kind), s.anywhere()) })
		if c := runClean(t, seasons(new(int)).game(2), options).Cluster; c.Replayed == 0 {
			t.Errorf("%s: %+v", kind, c)
		}
	}
}

func TestAWorldThatKeepsTimeJournalsTheClockOnce(t *testing.T) {
	ticks, options := map[region.Tick]bool{}, onNodes(1)
	options.Ticks = 60
	game := meadow{}.game(1)
	compile := game.Compile
	game.Compile = func(s world.Settings) (tickio.Program, error) {
		program, err := compile(s)
		return readings{program, ticks}, err
	}
	if runClean(t, game, options); len(ticks) != 1 {
		t.Errorf("the clock was read on the ticks %v", ticks)
	}
}

// readings notes the ticks whose input has a reading of the clock.
type readings struct {
	tickio.Program
	ticks map[region.Tick]bool
}

func (r readings) NewRegion(layout grid.Layout, index int, first world.Tick, now func() int64) tickio.Region {
	return readingRegion{r.Program.NewRegion(layout, index, first, now), r.ticks}
}

type readingRegion struct {
	tickio.Region
	ticks map[region.Tick]bool
}

func (r readingRegion) Simulate(in *tickio.Input) *tickio.Output {
	if in.Clock.Cause != 0 {
		r.ticks[r.Frame().Tick+1] = true
	}
	return r.Region.Simulate(in)
}

func TestTheCheckOfGlobalsCanFail(t *testing.T) {
	result := newResult()
	settings := meadow{}.game(1).Settings
	settings.Scenario = &world.Scenario{}
	program, err := seasons(new(int)).game(1).Compile(settings)
	if err != nil {
		t.Fatal(err)
	}
	g := program.Rules().Globals[0]
	changed := g.Since(1, g.Pack(nil, &almanac{Hour: 1}))
	checks := newCheckers(program.Rules(), result)
	checks.checkShared(&tickState{
		shared: []sharedState{{globals: []*world.Blob{changed}}, {[]*world.Blob{g.Initial}, world.Clock{Wall: 1}}},
		looks:  []look{{viewer: &viewChecker{name: "ann"}, globals: [][]byte{{0, 0}}}},
	})
	if result.Violations != 3 || !strings.Contains(result.Problems[2], "ann") {
		t.Errorf("it found %q", result.Problems)
	}
}
