package sim

import (
	"fmt"
	"maps"
	"testing"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
	"github.com/worldmesh/worldmesh/tools/bot"
)

type trooper struct {
	Age    int32 `mesh:"all"`
	Ammo   int32 `mesh:"team"`
	Pay    int32 `mesh:"owner"`
	Hidden bool
}

type route struct {
	Stops []int32 `mesh:"team"`
	Flag  int32   `mesh:"all"`
}

const captainKind, scoutKind, gruntKind, wallKind, citadelKind = 0, 1, 2, 3, 4

// front is a game with all that concerns sight. Its entities change teams and owners, jump and die, and its
// bots act on what they see, so a view that depends on the layout changes the hash.
func front(seed uint64, captainsSight float64) Game {
	game := meadow{}.game(seed)
	game.Compile = func(s world.Settings) (tickio.Program, error) {
		return tickio.Compile("front", s, func(g *region.Game) error { defineFront(g, captainsSight); return nil })
	}
	return game
}

func defineFront(g *region.Game, captainsSight float64) {
	kinds := []*region.Kind[trooper]{
		region.NewKind[trooper](g, "captain", region.KindOptions{Sight: captainsSight, LineOfSight: captainsSight > 0}),
		region.NewKind[trooper](g, "scout", region.KindOptions{Sight: 3600, LineOfSight: true}),
		region.NewKind[trooper](g, "grunt", region.KindOptions{MaxVisible: 12}),
		region.NewKind[trooper](g, "wall", region.KindOptions{Obstacle: terrain.Box(0, 0, 600, 200), OwnerSeesNearOnly: true}),
		region.NewKind[trooper](g, "citadel", region.KindOptions{ViewDistance: 12000}),
	}
	walks, jumps, cry := region.NewInput[walk](g, "walk"), region.NewReliableInput[jump](g, "jump"), region.NewReliableNotice[bite](g, "cry")
	kinds[captainKind].Avatar(region.AvatarHooks[trooper]{Join: func(c *region.Ctx, _ *trooper, login region.Login) {
		if login.New {
			c.SetTeam(region.Team(c.Rand().IntN(3)))
			kinds[scoutKind].SpawnFor(c, c.ID(), region.Body{Pos: around(c, c.Pos, 6000)}, trooper{})
			kinds[wallKind].SpawnFor(c, c.ID(), region.Body{Pos: around(c, c.Pos, 4000)}, trooper{})
		}
	}})
	kinds[gruntKind].Filter(func(_, target region.Other) bool {
		t, _ := kinds[gruntKind].Read(target)
		return !t.Hidden
	})
	phase := g.Phase("all")
	for i, kind := range kinds {
		routes := region.NewComponent[route](kind, "route")
		kind.Each(phase, func(c *region.Ctx, t *trooper) {
			switch roll := c.Rand().IntN(400); {
			case roll < 10:
				t.Age, t.Ammo, t.Pay = t.Age+1, t.Ammo+2, t.Pay+3
				cry.Multicast(c, bite{})
			case roll < 20:
				r := routes.Edit(c)
				r.Stops, r.Flag = append(r.Stops, int32(roll)), r.Flag+int32(roll%2)
			case roll == 20:
				c.SetTeam(region.Team(c.Rand().IntN(3)))
			case roll < 24:
				t.Hidden = !t.Hidden
			case i == captainKind:
			case roll == 24:
				c.Teleport(around(c, c.Pos, 6000))
			case roll == 25:
				kind.SpawnFor(c, c.Owner(), region.Body{Pos: around(c, c.Pos, 150)}, *t)
				c.Despawn()
			case roll == 26:
				captain, _ := c.Nearest(c.Pos, 3000, nil, kinds[captainKind])
				c.SetOwner(captain.ID)
			}
			if i != captainKind {
				wander(c, 60)
				return
			}
			for in := range walks.Received(c) {
				c.Yaw, c.Pos = in.Yaw, c.Pos.Add(geom.Heading(in.Yaw).Scale(30))
			}
			for in := range jumps.Received(c) {
				c.Teleport(in.To)
			}
		})
	}
	g.OnStart(func(c *region.Ctx) {
		scenario := g.World().Scenario
		for i := range scenario.Monsters {
			c.SetTeam(region.Team(i % 3))
			kind := []int{gruntKind, scoutKind, gruntKind, citadelKind, gruntKind}[i%5]
			kinds[kind].Spawn(c, region.Body{Pos: around(c, scenario.Sites[i%len(scenario.Sites)], 2*scenario.SiteRadius)}, trooper{})
		}
	})
}

func frontRun(shape Shape) Options {
	options := smallRun(shape)
	options.Players, options.Monsters, options.Ticks = 8, 20, 170
	return options
}

func TestTeamsSeeTheSameInEveryLayout(t *testing.T) {
	for seed, change := range []func(*world.Settings, *Options){
		func(*world.Settings, *Options) {},
		func(_ *world.Settings, o *Options) { o.Faults = true },
		func(s *world.Settings, o *Options) { s.MaxVisible, o.Pattern = 7, bot.Crowd },
		func(s *world.Settings, o *Options) { s.SnapshotEvery, s.FarTicks, o.Rebalance = 3, 3, true },
	} {
		for _, sight := range []float64{0, 1500} {
			t.Run(fmt.Sprintf("seed %d sight %g", seed, sight), func(t *testing.T) {
				game, options := front(uint64(seed), sight), frontRun(Shape{3, 5})
				change(&game.Settings, &options)
				options.Serialise = true
				many := runClean(t, game, options)
				options.Regions, options.Rebalance = Shape{1, 1}, false
				one := runClean(t, game, options)
				if one.Hash != many.Hash || !maps.Equal(one.Notices, many.Notices) || one.ViewsChecked < options.Ticks {
					t.Errorf("1x1 gives %+v, and 3x5 %+v", one, many)
				}
			})
		}
	}
}

func TestTeamsKeepTheirSightWhileNodesFail(t *testing.T) {
	if r := runClean(t, front(1, 1500), script(3, true, func(s *faultInjector) { s.crash(s.anywhere()) })); r.Cluster.Recoveries == 0 || r.ViewsChecked == 0 {
		t.Errorf("got %+v", r)
	}
}

// The server runs by changed rules, while the checkers keep the true ones.
func TestAServerThatBreaksTheRulesOfSightIsCaught(t *testing.T) {
	for name, c := range map[string]struct {
		change func(kinds []*world.Kind)
		want   string
	}{
		"long sight":      {func(k []*world.Kind) { k[captainKind].Sight += 1000 }, "no viewpoint of their side does"},
		"seeing through":  {func(k []*world.Kind) { k[scoutKind].LineOfSight = false }, "no viewpoint of their side does"},
		"short sight":     {func(k []*world.Kind) { k[scoutKind].Sight /= 4 }, "in sight of their side"},
		"a dim landmark":  {func(k []*world.Kind) { k[citadelKind].LandmarkDistance /= 3 }, "does not see citadel"},
		"a leak":          {func(k []*world.Kind) { k[captainKind].Public |= k[captainKind].ForTeam }, "has the field Ammo"},
		"a withheld team": {func(k []*world.Kind) { k[captainKind].ForTeam = 0 }, "has the field Ammo"},
		"a tight budget":  {func(k []*world.Kind) { k[gruntKind].MaxVisible = 1 }, "does not see grunt"},
	} {
		t.Run(name, func(t *testing.T) {
			game := front(1, 1500)
			expectCaught(t, game, smallRun(Shape{1, 1}), func(s *generation) {
				honest, _ := game.Compile(s.rules.Settings)
				s.checkers = newCheckers(honest.Rules(), s.result)
				c.change(s.rules.Kinds)
			}, c.want)
		})
	}
}
