package sim

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
)

type walker struct {
	Invisible bool    `mesh:"all"`
	Charge    float32 `mesh:"all,step=0.1"`
	Gold      int32   `mesh:"owner,saved"`
	Pets      [3]region.ID
}

type pet struct {
	Age    int32 `mesh:"all"`
	Secret int32 `mesh:"owner"`
}

type moth struct {
	Bites [2]int32 `mesh:"all"`
}

type (
	walk struct{ Yaw float64 }
	jump struct{ To region.Vec3 }
	bite struct{ Depth int32 }
)

// meadow is a small game that uses all that can cross a border. Its bots act on what they see,
// so a view that depends on the layout changes the hash.
type meadow struct {
	// mischief, if set, runs for every moth on every tick.
	mischief func(c *region.Ctx, m *moth, game *meadow)
	// buggyUntil is the step before which all sorts of its code fail now and then.
	buggyUntil int
	// extend, if set, declares more.
	extend func(g *region.Game, game *meadow)

	walkers *region.Kind[walker]
	pets    *region.Kind[pet]
	moths   *region.Kind[moth]
	sparks  *region.Kind[bite]
	walks   *region.Input[walk]
	jumps   *region.Input[jump]
	bites   *region.Event[bite]
	gong    *region.Event[bite]
	bank    *region.Service[bite, int32]
	ouch    *region.Notice[bite]
	paid    *region.Notice[bite]
}

func (m meadow) define(g *region.Game) error {
	m.walkers = region.NewKind[walker](g, "walker", region.KindOptions{Rewind: true})
	m.pets = region.NewKind[pet](g, "pet", region.KindOptions{})
	m.moths = region.NewKind[moth](g, "moth", region.KindOptions{ViewDistance: 2000, Refresh: 7 * 33 * time.Millisecond})
	m.sparks = region.NewKind[bite](g, "spark", region.KindOptions{})
	m.walks, m.jumps = region.NewInput[walk](g, "walk"), region.NewReliableInput[jump](g, "jump")
	m.bites, m.gong = region.NewEvent[bite](g, "bite"), region.NewEvent[bite](g, "gong")
	m.ouch, m.paid = region.NewNotice[bite](g, "ouch"), region.NewReliableNotice[bite](g, "paid")
	var serial int32
	m.bank = region.NewService(g, "bank", func(context.Context, bite) (int32, error) {
		serial++
		return serial, nil
	})

	m.walkers.Avatar(region.AvatarHooks[walker]{Join: func(c *region.Ctx, w *walker, _ region.Login) {
		for i := range w.Pets {
			w.Pets[i] = m.pets.SpawnFor(c, c.ID(), region.Body{Pos: c.Pos}, pet{Secret: 7})
		}
		m.bug(c, 5)
	}, Leave: func(c *region.Ctx, _ *walker) { m.bug(c, 2) }})
	m.walkers.Filter(func(_, target region.Other) bool {
		w, _ := m.walkers.Read(target)
		return !w.Invisible
	})
	region.OnEvent(m.walkers, m.bites, func(c *region.Ctx, w *walker, sender region.ID, b bite) {
		w.Charge += 0.07
		m.ouch.Multicast(c, b)
		m.bites.Send(c, sender, b)
		m.bank.Call(c, b)
		m.bug(c, 4)
	})
	region.OnReturn(m.walkers, m.bites, func(_ *region.Ctx, w *walker, _ region.ID, _ bite) { w.Gold++ })
	region.OnEvent(m.walkers, m.gong, func(_ *region.Ctx, w *walker, _ region.ID, _ bite) { w.Gold++ })
	region.OnEvent(m.pets, m.gong, func(_ *region.Ctx, p *pet, _ region.ID, _ bite) { p.Age++ })
	region.OnReply(m.walkers, m.bank, func(c *region.Ctx, w *walker, serial int32, _ error) {
		w.Gold = w.Gold%1000*31 + serial
		m.paid.Multicast(c, bite{serial})
	})
	region.OnEvent(m.moths, m.bites, func(_ *region.Ctx, state *moth, _ region.ID, b bite) { state.Bites[0] += b.Depth })

	phase := g.Phase("all")
	m.walkers.Each(phase, m.stepWalker)
	m.pets.Each(phase, stepPet)
	m.moths.Each(phase, m.stepMoth)
	m.sparks.Each(phase, func(c *region.Ctx, b *bite) {
		m.paid.Multicast(c, *b)
		c.Despawn()
	})
	if m.extend != nil {
		m.extend(g, &m)
	}
	g.OnStart(func(c *region.Ctx) {
		scenario := g.World().Scenario
		for i := range scenario.Monsters {
			m.moths.Spawn(c, region.Body{Pos: around(c, scenario.Sites[i%len(scenario.Sites)], scenario.SiteRadius)}, moth{})
		}
	})
	return nil
}

// bug panics once in so many calls.
func (m *meadow) bug(c *region.Ctx, oneIn int) {
	if stepOf(c.Tick()) < m.buggyUntil && c.Rand().IntN(oneIn) == 0 {
		panic("a bug")
	}
}

func around(c *region.Ctx, centre region.Vec3, radius float64) region.Vec3 {
	return centre.Add(geom.Heading(2 * math.Pi * c.Rand().Float64()).Scale(radius * c.Rand().Float64()))
}

func wander(c *region.Ctx, speed float64) {
	if c.Vel == (region.Vec3{}) || c.Rand().IntN(60) == 0 {
		c.Yaw = 2 * math.Pi * c.Rand().Float64()
		c.Vel = geom.Heading(c.Yaw).Scale(speed)
	}
	c.Pos = c.Pos.Add(c.Vel)
}

func (m *meadow) stepWalker(c *region.Ctx, w *walker) {
	for in := range m.walks.Received(c) {
		c.Yaw, c.Pos = in.Yaw, c.Pos.Add(geom.Heading(in.Yaw).Scale(30))
		m.bug(c, 50)
	}
	for in := range m.jumps.Received(c) {
		c.Teleport(in.To)
	}
	if c.Rand().IntN(50) == 0 {
		w.Invisible = !w.Invisible
	}
}

func stepPet(c *region.Ctx, p *pet) {
	wander(c, 70)
	switch c.Rand().IntN(300) {
	case 0:
		c.Despawn()
	case 1, 2:
		c.Teleport(around(c, c.Pos, 9000))
	case 3, 4, 5, 6, 7, 8:
		p.Age++
		p.Secret++
	}
}

func (m *meadow) stepMoth(c *region.Ctx, state *moth) {
	wander(c, 40)
	if c.Rand().IntN(20) == 0 {
		if victim, ok := c.Nearest(c.Pos, 1500, nil, m.walkers); ok {
			c.Engage(victim.ID)
			m.bites.Send(c, victim.ID, bite{1})
			m.paid.Multicast(c, bite{1})
			m.paid.Tell(c, victim.ID, bite{2})
		}
	} else if membership := c.Rand().IntN(300); membership == 0 {
		m.gong.Broadcast(c, bite{})
	} else if membership < 4 {
		m.sparks.Spawn(c, region.Body{Pos: around(c, c.Pos, 500)}, bite{3})
	} else if c.Rand().IntN(200) == 0 {
		m.moths.Spawn(c, *c.Body, moth{})
		c.Despawn()
	}
	m.bug(c, 30)
	if m.mischief != nil {
		m.mischief(c, state, m)
	}
}

func think(t *bot.Turn) {
	yaw := t.Heading
	for e := range t.View.Others() {
		if t.Rand.IntN(1500) == 0 {
			t.Send("jump", jump{t.Body.Pos.Lerp(e.Pos(), 1+4*float64(t.Rand.IntN(2)))})
		}
		yaw += float64(e.Int("Age")) / 1000
	}
	t.Hold("walk", walk{yaw})
}

func (m meadow) game(seed uint64) Game {
	settings := config.Default().Settings()
	settings.Seed = seed
	return Game{
		Settings: settings,
		Compile:  func(s world.Settings) (tickio.Program, error) { return tickio.Compile("meadow", s, m.define) },
		NewBrain: func() bot.Brain { return bot.Func(think) },
	}
}

func smallRun(shape Shape) Options {
	return Options{Regions: shape, Nodes: 1, Seeds: 1, Players: 15, Monsters: 30, Ticks: 180, Pattern: bot.Border}
}

func run(t *testing.T, game Game, options Options) *Result {
	t.Helper()
	options.Nodes, options.Seeds = max(options.Nodes, 1), max(options.Seeds, 1)
	result, err := Run(t.Context(), game, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func runClean(t *testing.T, game Game, options Options) *Result {
	t.Helper()
	result := run(t, game, options)
	if result.Violations > 0 {
		t.Errorf("%s has %d violations:", options.Regions, result.Violations)
		for _, problem := range result.Problems[:min(len(result.Problems), 3)] {
			t.Log(problem)
		}
	}
	return result
}
