package main

import (
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/region"
)

// asRealm makes the test binary run the game of BenchmarkOperations.
const asRealm = "RUN_AS_REALM"

type realmConfig struct {
	Deer int `doc:"How many deer walk about."`
}

type citizen struct {
	Gold int `mesh:"owner,saved"`
}

type deer struct {
	Health int `mesh:"all"`
}

type possession struct {
	Serial       uint64
	Type, Number int
}

type possessions struct {
	Items []possession `mesh:"owner,saved"`
}

func realmMain() {
	cmd.Main(cmd.App[realmConfig]{Name: "worldmesh", WorldSize: region.Vec3{X: 192_000, Y: 192_000}, Define: defineRealm})
}

func defineRealm(g *region.Game, config realmConfig) error {
	const itemsOfACitizen = 40
	g.Space("desert", region.SpaceOptions{})
	g.Space("crypt", region.SpaceOptions{Size: 2000, Instanced: true})
	anywhere := func(random *rand.Rand) region.Vec3 {
		size := g.World().Bounds.Size()
		return region.Vec3{X: (random.Float64() - 0.5) * size.X, Y: (random.Float64() - 0.5) * size.Y}
	}
	act := g.Phase("act")

	herd := region.NewKind[deer](g, "deer", region.KindOptions{})
	g.OnStart(func(c *region.Ctx) {
		for range config.Deer {
			herd.Spawn(c, region.Body{Pos: anywhere(c.Rand())}, deer{Health: 100})
		}
	})
	herd.Each(act, func(c *region.Ctx, _ *deer) {
		if (uint64(c.Tick())+uint64(c.ID()))%64 == 0 {
			c.Vel = region.Vec3{X: c.Rand().Float64()*600 - 300, Y: c.Rand().Float64()*600 - 300}
		}
		c.Pos = c.Bounds().Clamp(c.Pos.Add(c.Vel.Scale(g.World().Period.Seconds())))
	})

	citizens := region.NewKind[citizen](g, "citizen", region.KindOptions{})
	bags, travel := region.NewComponent[possessions](citizens, "bag"), region.NewReliableInput[region.Location](g, "travel")
	citizens.Avatar(region.AvatarHooks[citizen]{
		Start: func(_ string, random *rand.Rand) region.Vec3 { return anywhere(random) },
		Join: func(c *region.Ctx, _ *citizen, login region.Login) {
			for i := 0; login.New && i < itemsOfACitizen; i++ {
				bag := bags.Edit(c)
				bag.Items = append(bag.Items, possession{c.Rand().Uint64(), c.Rand().IntN(1000), 1 + c.Rand().IntN(20)})
			}
		},
	})
	citizens.Each(act, func(c *region.Ctx, _ *citizen) {
		for to := range travel.Received(c) {
			c.TeleportTo(to, region.Vec3{})
		}
	})

	pay := region.NewCommand[int, int](g, "pay")
	earn := func(_ *region.Ctx, self *citizen, gold int) (int, error) { self.Gold += gold; return self.Gold, nil }
	region.OnCommand(citizens, pay, earn)
	region.OnCommand(region.NewRecord[citizen](g, "guild"), pay, earn)
	return nil
}
