package main

import (
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

const (
	// stride is one tick's walk, and radius half a builder's width.
	stride, radius = 20, 20
	// A builder reaps within armLength, and builds and shoots within orderRange.
	armLength, orderRange = 100, 600
	reloadTicks           = 10

	startGold, wallCost, towerCost, cropCost = 100, 5, 40, 10
)

// Builder is a player.
type Builder struct {
	Name    string      `mesh:"all,max=64"`
	Faction region.Team `mesh:"all"`
	Gold    int32       `mesh:"team,saved"`
	Reload  region.Timer
}

// Walk is one tick of walking.
type Walk struct {
	Yaw float64 `mesh:"step=0.01"`
}

// Order is to do something at a place: "wall", "tower", "sow" or "shoot".
type Order struct {
	Verb string `mesh:"max=8"`
	At   region.Vec3
}

func factionOf(player region.ID) region.Team { return red + region.Team(player%2) }

func (b *game) defineBuilders(g *region.Game) {
	b.builders = region.NewKind[Builder](g, "builder", region.KindOptions{Sight: 1500, LineOfSight: true})
	b.walk, b.orders = region.NewInput[Walk](g, "walk"), region.NewReliableInput[Order](g, "order")
	b.builders.Avatar(region.AvatarHooks[Builder]{Start: b.start, Join: join})
	b.builders.Each(g.Phase("building"), b.stepBuilder)

	region.OnEvent(b.builders, b.harvests, func(_ *region.Ctx, p *Builder, _ region.ID, gold int32) { p.Gold += gold })
	// What is gone by the time that the event arrives costs nothing.
	region.OnReturn(b.builders, b.reap, func(*region.Ctx, *Builder, region.ID, struct{}) {})
	region.OnReturn(b.builders, b.blows, func(*region.Ctx, *Builder, region.ID, Blow) {})
	// Of all who build on one tile, one wins. The others get their gold back.
	region.OnRefused(b.builders, b.walls, refund[Building](wallCost))
	region.OnRefused(b.builders, b.towers, refund[Building](towerCost))
	region.OnRefused(b.builders, b.crops, refund[Crop](cropCost))
}

func refund[T any](cost int32) func(*region.Ctx, *Builder, region.Refusal[T]) {
	return func(_ *region.Ctx, p *Builder, _ region.Refusal[T]) { p.Gold += cost }
}

func (b *game) start(name string, random *rand.Rand) region.Vec3 {
	return b.home(factionOf(region.PlayerID(name))).Add(geom.Heading(7 * random.Float64()).Scale(1000))
}

func join(c *region.Ctx, p *Builder, login region.Login) {
	p.Name, p.Faction = login.Name, factionOf(c.ID())
	c.SetTeam(p.Faction)
	if login.New || login.NewWorld { // "serve --fresh" begins a season, in which all start alike
		p.Gold = startGold
	}
}

func (b *game) stepBuilder(c *region.Ctx, p *Builder) {
	for in := range b.walk.Received(c) {
		*c.Body = step(c.Terrain(), *c.Body, in.Yaw)
	}
	for order := range b.orders.Received(c) {
		if order.At.Dist(c.Pos) <= orderRange {
			b.obey(c, p, order)
		}
	}
	for _, other := range c.Within(c.Pos, armLength, b.crops) {
		if crop, _ := b.crops.Read(other); crop.Ripe {
			b.reap.Send(c, other.ID, struct{}{})
		}
	}
}

// step is the rule of walking, for the server and for a client's prediction.
func step(ground *terrain.Map, body region.Body, yaw float64) region.Body {
	body.Pos, body.Yaw = ground.Slide(body.Pos, body.Pos.Add(geom.Heading(yaw).Scale(stride)), radius), yaw
	return body
}

func (b *game) obey(c *region.Ctx, p *Builder, order Order) {
	site := region.Body{Pos: region.Vec3{X: order.At.X, Y: order.At.Y}}
	switch {
	case order.Verb == "wall" && p.pay(wallCost):
		b.walls.SpawnFor(c, c.ID(), site, Building{p.Faction, fullHealth})
	case order.Verb == "tower" && p.pay(towerCost):
		b.towers.SpawnFor(c, c.ID(), site, Building{p.Faction, fullHealth})
	case order.Verb == "sow" && p.pay(cropCost):
		b.crops.SpawnFor(c, c.ID(), site, b.seed(c))
	case order.Verb == "shoot" && p.Reload.Remaining(c) == 0:
		p.Reload.Start(c, reloadTicks)
		// A sweep ends at the first obstacle, so a wall shields what is behind it.
		for _, hit := range c.Sweep(region.Capsule{From: c.Pos, To: site.Pos}, b.walls, b.towers, b.citadels) {
			b.blows.Send(c, hit.ID, Blow{p.Faction})
		}
	}
}

func (p *Builder) pay(cost int32) bool {
	if p.Gold < cost {
		return false
	}
	p.Gold -= cost
	return true
}
