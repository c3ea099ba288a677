package main

import (
	"time"

	"github.com/worldmesh/worldmesh/region"
)

const harvestGold = 30

// Crop gives gold to the first who reaches it once it is ripe.
type Crop struct {
	Ripe bool `mesh:"all"`
	// RipeAt is an age of the world and no Timer, so the crop also grows while the server is down.
	RipeAt time.Duration
}

func (b *game) defineCrops(g *region.Game) {
	b.crops = region.NewKind[Crop](g, "crop", region.KindOptions{Tile: tile, OwnerSeesNearOnly: true})
	b.crops.Each(g.Phase("growing"), func(c *region.Ctx, crop *Crop) { crop.Ripe = c.WorldAge() >= crop.RipeAt })
	region.OnEvent(b.crops, b.reap, func(c *region.Ctx, _ *Crop, reaper region.ID, _ struct{}) {
		b.harvests.Send(c, reaper, harvestGold)
		c.Despawn()
	})

	g.OnStart(func(c *region.Ctx) {
		s := b.world.Scenario // which sim and bench set: their monsters are wild crops
		for i := 0; s != nil && i < s.Monsters; i++ {
			offset := region.Vec3{X: 2*c.Rand().Float64() - 1, Y: 2*c.Rand().Float64() - 1}.Scale(s.SiteRadius)
			b.crops.Spawn(c, region.Body{Pos: s.Sites[i%len(s.Sites)].Add(offset)}, b.seed(c))
		}
	})
}

func (b *game) seed(c *region.Ctx) Crop {
	if b.sky.Get(c).Rain {
		return Crop{RipeAt: c.WorldAge() + b.Growth/2}
	}
	return Crop{RipeAt: c.WorldAge() + b.Growth}
}
