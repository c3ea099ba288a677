package main

import (
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Player is the state of an avatar. A tag says who is sent a field, and whether it is kept between logins.
type Player struct {
	Name  string `mesh:"all,max=64"`
	Score int32  `mesh:"all,saved"`
}

// Coin stays where it is, and comes back a while after it was taken.
type Coin struct {
	Taken   bool `mesh:"all"`
	Respawn region.Timer
}

// Walk is an input: one tick of walking in a direction.
type Walk struct {
	Yaw float64 `mesh:"step=0.01"`
}

const reach, coinValue = 80, 1

func define(g *region.Game, config Config) error {
	world := g.World()
	step, respawnTicks := config.Speed*world.Period.Seconds(), g.Ticks(config.Respawn)
	g.Share("step", step) // for the page, which predicts walking

	players := region.NewKind[Player](g, "player", region.KindOptions{})
	players.Avatar(region.AvatarHooks[Player]{
		Join: func(_ *region.Ctx, p *Player, login region.Login) { p.Name = login.Name },
	})
	coins := region.NewKind[Coin](g, "coin", region.KindOptions{})
	walk := region.NewInput[Walk](g, "walk")
	take := region.NewEvent[struct{}](g, "take")
	pay := region.NewEvent[int32](g, "pay")

	// Game code writes only its own entity. So a player asks for a coin, and the coin pays the first who asks.
	players.Each(g.Phase("walking"), func(c *region.Ctx, _ *Player) {
		for in := range walk.Received(c) {
			c.Pos, c.Yaw = c.Pos.Add(geom.Heading(in.Yaw).Scale(step)), in.Yaw
		}
		for _, other := range c.Within(c.Pos, reach, coins) {
			if coin, _ := coins.Read(other); !coin.Taken {
				take.Send(c, other.ID, struct{}{})
			}
		}
	})
	region.OnEvent(coins, take, func(c *region.Ctx, coin *Coin, player region.ID, _ struct{}) {
		if !coin.Taken {
			coin.Taken = true
			coin.Respawn.Start(c, respawnTicks)
			pay.Send(c, player, coinValue)
		}
	})
	region.OnEvent(players, pay, func(_ *region.Ctx, p *Player, _ region.ID, value int32) { p.Score += value })
	coins.Each(g.Phase("respawning"), func(c *region.Ctx, coin *Coin) {
		if coin.Respawn.Fired(c) {
			coin.Taken = false
		}
	})

	// This runs only in a new world, which --fresh makes.
	g.OnStart(func(c *region.Ctx) {
		count := config.Coins
		if world.Scenario != nil { // sim and bench choose the population
			count = world.Scenario.Monsters
		}
		for range count {
			x, y := 2*c.Rand().Float64()-1, 2*c.Rand().Float64()-1
			coins.Spawn(c, region.Body{Pos: region.Vec3{X: x * world.Bounds.Max.X, Y: y * world.Bounds.Max.Y}}, Coin{})
		}
	})
	return nil
}
