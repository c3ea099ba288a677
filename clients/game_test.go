package clients_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/shard"
)

// The game that README.md describes.
type (
	hero struct {
		Score int32 `mesh:"all,saved"`
	}
	bag struct {
		Items []int32 `mesh:"all,saved,max=64"`
	}
	tally struct {
		Total int32 `mesh:"all"`
	}
	walk struct{ X, Y float32 }
	give struct{ N int32 }
	say  struct {
		Text string `mesh:"max=20000"`
	}
	travel struct {
		Space string `mesh:"max=64"`
	}
)

const (
	speed = 4.0
	// shove is how far a give moves the avatar along Y.
	shove = 16.0
)

// startOf is near the border between the two regions, so that walks cross it.
func startOf(name string) region.Vec3 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	n := hash.Sum32()
	return region.Vec3{X: float64(n%40) - 30, Y: float64(n/40%200) - 100}
}

func defineArena(g *region.Game) error {
	heroes, cave := region.NewKind[hero](g, "hero", region.KindOptions{}), g.Space("cave", region.SpaceOptions{Size: 6000})
	bags, said := region.NewComponent[bag](heroes, "bag"), region.NewReliableNotice[say](g, "said")
	walks, gives := region.NewInput[walk](g, "walk"), region.NewReliableInput[give](g, "give")
	says, travels := region.NewReliableInput[say](g, "say"), region.NewReliableInput[travel](g, "travel")
	total, gave := region.NewGlobal[tally](g, "tally"), region.NewEvent[int32](g, "gave")
	region.OnGlobalEvent(total, gave, func(_ *region.Ctx, t *tally, _ region.ID, n int32) { t.Total += n })
	g.Share("speed", speed)
	heroes.Avatar(region.AvatarHooks[hero]{Start: func(name string, _ *rand.Rand) region.Vec3 { return startOf(name) }})
	heroes.Each(g.Phase("act"), func(c *region.Ctx, h *hero) {
		for in := range walks.Received(c) {
			c.Pos.X += float64(in.X) * speed
			c.Pos.Y += float64(in.Y) * speed
		}
		for in := range gives.Received(c) {
			own := bags.Edit(c)
			own.Items = append(own.Items, in.N)
			h.Score += in.N
			c.Pos.Y += shove
			gave.SendToGlobal(c, total, in.N)
		}
		for in := range says.Received(c) {
			said.Multicast(c, in)
		}
		for in := range travels.Received(c) {
			if in.Space == "cave" {
				c.TeleportTo(cave, c.Pos)
			} else {
				c.TeleportTo(g.Main(), c.Pos)
			}
		}
	})
	return nil
}

// runNode serves the game, as the environment says, until the process is killed.
func runNode() error {
	return shard.Run(context.Background(), shard.Options{
		Name: "arena", Define: defineArena, WorldSize: region.Vec3{X: 6000, Y: 6000}, Env: os.Environ(),
		Ready: func(at shard.Addresses) { fmt.Println("ready", at.CertificateSHA256) },
	})
}
