package main

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/region"
)

// asDungeon makes the test binary run a game in which heroes travel with a pet, and give each other items.
const asDungeon = "RUN_AS_DUNGEON"

// A hero's name is a number, and they start with the items from itemsEach times that on.
const itemsEach = 3

type hero struct {
	// Settling counts down the ticks in which a gift may still come back. A hero stays until then.
	Settling int
	To       journey
	// Resting is set for good. A hero who rests gives nothing.
	Resting bool `mesh:"owner,saved"`
}

type knapsack struct {
	Items []int `mesh:"owner,saved"`
}

type journey struct {
	To   region.Location
	Pos  region.Vec3
	Last bool
}

// giftTicks is longer than a gift takes to go by the far path and come back.
const giftTicks = 40

func dungeonMain() {
	cmd.Main(cmd.App[struct{}]{Name: "worldmesh", Define: func(g *region.Game, _ struct{}) error {
		g.Space("desert", region.SpaceOptions{}).Share("scenery", "sand")
		crypt := g.Space("crypt", region.SpaceOptions{Size: 2000, Instanced: true, Linger: time.Second})
		crypt.Share("scenery", "bones")
		g.Share("scenery", "grass")

		heroes, pets := region.NewKind[hero](g, "hero", region.KindOptions{}), region.NewKind[struct{}](g, "pet", region.KindOptions{})
		pets.Travels()
		knapsacks, gifts := region.NewComponent[knapsack](heroes, "knapsack"), region.NewEvent[int](g, "gift")
		travel, give := region.NewReliableInput[journey](g, "travel"), region.NewReliableInput[int](g, "give")
		keep := func(c *region.Ctx, _ *hero, _ region.ID, item int) {
			k := knapsacks.Edit(c)
			k.Items = append(k.Items, item)
		}
		region.OnEvent(heroes, gifts, keep)
		region.OnReturn(heroes, gifts, keep)
		heroes.Avatar(region.AvatarHooks[hero]{
			Start: func(name string, _ *rand.Rand) region.Vec3 { n, _ := strconv.Atoi(name); return campOf(n) },
			Join: func(c *region.Ctx, self *hero, login region.Login) {
				if n, _ := strconv.Atoi(login.Name); login.New {
					for i := range itemsEach {
						keep(c, self, 0, n*itemsEach+i)
					}
					pets.SpawnFor(c, c.ID(), *c.Body, struct{}{})
				}
			},
		})
		heroes.Each(g.Phase("act"), func(c *region.Ctx, self *hero) {
			for j := range travel.Received(c) {
				if !self.Resting || j.Last {
					self.To, self.Resting = j, j.Last
				}
			}
			for choice := range give.Received(c) {
				near := c.Within(c.Pos, 100, heroes)
				if len(near) > 0 && len(knapsacks.Get(c).Items) > 0 && !self.Resting && self.To == (journey{}) {
					k := knapsacks.Edit(c)
					gifts.Send(c, near[choice%len(near)].ID, k.Items[0])
					k.Items, self.Settling = k.Items[1:], giftTicks
				}
			}
			if self.Settling = max(self.Settling-1, 0); self.Settling == 0 && self.To != (journey{}) {
				c.TeleportTo(self.To.To, self.To.Pos)
				self.To = journey{}
			}
		})
		return nil
	}})
}

const partySize = 5

// campOf returns where a hero's party meets on a map.
func campOf(hero int) region.Vec3 {
	party := hero / partySize
	return region.Vec3{X: float64(party%8-4) * 2500, Y: float64(party/8%8-4) * 2500}
}
