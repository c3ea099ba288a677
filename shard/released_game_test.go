package shard_test

import (
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/region"
)

// patron has every type of field.
type patron struct {
	Count  int32       `mesh:"all,saved"`
	Strays int32       `mesh:"all"`
	Name   region.Text `mesh:"all,saved"`
	Member bool        `mesh:"saved"`
	Purse  uint64      `mesh:"saved"`
	Mood   float32     `mesh:"all,saved,step=0.5"`
	Bag    [2]struct {
		Item int8
		From region.ID
	} `mesh:"saved"`
	Ticket region.Timer `mesh:"saved"`
}

type exhibit struct {
	Worth float64 `mesh:"all"`
	Tours bool
}

type tally struct{ N int32 }

// museum is the game of testdata/released, so it must never change. It keeps near events,
// broadcasts and a teleport under way on every tick.
func museum(g *region.Game) error {
	patrons := region.NewKind[patron](g, "patron", region.KindOptions{Radius: 50, Rewind: true})
	exhibits := region.NewKind[exhibit](g, "exhibit", region.KindOptions{})
	counts, tip := region.NewReliableInput[tally](g, "count"), region.NewEvent[tally](g, "tip")
	patrons.Avatar(region.AvatarHooks[patron]{
		Start: func(string, *rand.Rand) vec { return vec{X: -500, Y: 500} },
		Join: func(c *region.Ctx, p *patron, login region.Login) {
			if !p.Member {
				p.Name, p.Member, p.Purse, p.Mood = region.NewText(login.Name), true, 1<<60+1, -1.5
				p.Bag[1].Item, p.Bag[1].From, c.Yaw = -7, c.ID(), 0.25
				p.Ticket.Start(c, 1_000_000)
			}
		},
	})
	g.OnStart(func(c *region.Ctx) {
		exhibits.SpawnFor(c, 0, region.Body{Pos: vec{X: 700, Y: -700}}, exhibit{})
		exhibits.SpawnFor(c, 0, region.Body{Pos: vec{X: 5000, Y: 5000}}, exhibit{Tours: true})
	})
	region.OnEvent(exhibits, tip, func(_ *region.Ctx, e *exhibit, _ region.ID, in tally) { e.Worth += float64(in.N) / 8 })
	phase := g.Phase("visit")
	patrons.Each(phase, func(c *region.Ctx, p *patron) {
		for in := range counts.Received(c) {
			p.Count = in.N
		}
	})
	exhibits.Each(phase, func(c *region.Ctx, e *exhibit) {
		if e.Tours {
			c.Teleport(c.Pos.Scale(-1))
			return
		}
		tip.Send(c, c.ID(), tally{1})
		tip.Broadcast(c, tally{2})
	})
	return nil
}
