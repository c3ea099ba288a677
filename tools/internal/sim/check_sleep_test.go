package sim

import (
	"testing"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
	"github.com/worldmesh/worldmesh/tools/bot"
)

type dormouse struct {
	Steps int32 `mesh:"all"`
	Alarm region.Timer
}

type dream struct {
	Scenes []int32 `mesh:"all"`
	Ends   region.Timer
}

// defineBurrows is a game whose entities do all that can be done on the tick on which one wakes or falls asleep:
// cross a border or the edge of a halo, teleport, change hands, spawn and despawn. Some are buildings or viewpoints.
func defineBurrows(g *region.Game) error {
	g.MaxStep = 400
	walkers := region.NewKind[walker](g, "walker", region.KindOptions{})
	kinds := []*region.Kind[dormouse]{
		region.NewKind[dormouse](g, "dormouse", region.KindOptions{Rewind: true, Radius: 30}),
		region.NewKind[dormouse](g, "tortoise", region.KindOptions{Obstacle: terrain.Box(0, 0, 120, 40)}),
		region.NewKind[dormouse](g, "owl", region.KindOptions{Sight: 800}),
	}
	walks := region.NewInput[walk](g, "walk")
	poke, snore := region.NewEvent[bite](g, "poke"), region.NewReliableNotice[bite](g, "snore")
	walkers.Avatar(region.AvatarHooks[walker]{})
	phase := g.Phase("all")
	walkers.Each(phase, func(c *region.Ctx, w *walker) {
		for in := range walks.Received(c) {
			c.Pos = c.Terrain().Slide(c.Pos, c.Pos.Add(geom.Heading(in.Yaw).Scale(60)), 20)
		}
		if found := c.Within(c.Pos, 3000); len(found) > 0 && c.Rand().IntN(4) == 0 {
			poke.Send(c, found[c.Rand().IntN(len(found))].ID, bite{})
		} else if c.Rand().IntN(300) == 0 {
			poke.Broadcast(c, bite{})
		}
		w.Charge = float32(len(c.Sweep(region.Capsule{From: c.Pos, To: around(c, c.Pos, 2500), Radius: 300, Rewind: 9})))
	})
	for _, kind := range kinds {
		dreams := region.NewComponent[dream](kind, "dream")
		region.OnEvent(kind, poke, func(_ *region.Ctx, d *dormouse, _ region.ID, _ bite) { d.Steps++ })
		kind.Each(phase, func(c *region.Ctx, d *dormouse) {
			n := c.Rand().IntN(40)
			switch {
			case n < 16 || !d.Alarm.Started() || d.Alarm.Fired(c):
				c.Pos = around(c, c.Pos, 390)
				d.Alarm.Start(c, 1+c.Rand().IntN(30))
			case n == 16:
				c.Teleport(around(c, c.Pos, 3000))
			case n == 17:
				kind.Spawn(c, region.Body{Pos: around(c, c.Pos, 800)}, dormouse{})
				c.Despawn()
			case n == 18:
				walker, _ := c.Nearest(c.Pos, 3000, nil, walkers)
				c.SetOwner(walker.ID)
			case n < 22:
				dreams.Edit(c).Scenes = []int32{int32(n)}
				dreams.Edit(c).Ends.Start(c, 5)
			case n < 25:
				snore.Multicast(c, bite{})
			}
			if c.Rand().IntN(5) != 0 {
				c.Sleep([]float64{0, 500, 1200, 1e6}[c.ID()%4])
			}
		})
	}
	scenario := g.World().Scenario
	g.OnStart(func(c *region.Ctx) {
		for i := range scenario.Monsters {
			kinds[i%5%3].Spawn(c, region.Body{Pos: around(c, scenario.Sites[i%len(scenario.Sites)], 6000)}, dormouse{})
		}
	})
	return nil
}

func burrows() Game {
	game := town(0)
	game.NewBrain = func() bot.Brain { return bot.Func(func(t *bot.Turn) { t.Hold("walk", walk{t.Heading}) }) }
	game.Compile = func(settings world.Settings) (tickio.Program, error) {
		return tickio.Compile("burrows", settings, defineBurrows)
	}
	return game
}

func burrowOptions() Options {
	return Options{Regions: Shape{3, 5}, Nodes: 1, Seeds: 1, Players: 8, Monsters: 120, Ticks: 150, Pattern: bot.Border}
}

func TestSleepIsTheSameOnEveryLayoutAndSurvivesCrashes(t *testing.T) {
	for name, change := range map[string]func(*Options){
		"layouts": func(o *Options) { o.Compare, o.Rebalance, o.Serialise = Shape{1, 1}, true, true },
		"crashes": func(o *Options) { o.Nodes, o.Faults, o.Rebalance, o.Monsters, o.Ticks = 3, true, true, 60, 200 },
	} {
		t.Run(name, func(t *testing.T) {
			options := burrowOptions()
			change(&options)
			r := runClean(t, burrows(), options)
			if r.Wakings < 500 || r.TicksSlept < 2000 || r.Handoffs == 0 || r.LayoutChanges == 0 {
				t.Errorf("too little has happened: %+v", r)
			}
		})
	}
}

func TestAWrongSleepIsCaught(t *testing.T) {
	// onGhosts changes what neighbours are told of the walkers.
	onGhosts := func(change func(*world.Head)) func(*border.Batch) {
		program, err := burrows().Compile(stage(burrows().Settings, new(burrowOptions())))
		if err != nil {
			t.Fatal(err)
		}
		return func(b *border.Batch) {
			for row := range b.Ghosts.All(program.Rules()) {
				if row.Head().IsAvatar() {
					change(row.Head())
				}
			}
		}
	}
	for text, tamper := range map[string]func(*border.Batch){
		"has slept through the walker": onGhosts(func(head *world.Head) { head.Sleep = world.SleepWithin(0) }),
		"nothing near":                 onGhosts(func(head *world.Head) { head.Pos.X += 1000 }),
	} {
		options := burrowOptions()
		options.tamper = tamper
		expectCaught(t, burrows(), options, nil, "sleep: ", text)
	}
}
