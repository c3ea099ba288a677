package sim

import (
	"fmt"
	"maps"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// runner is an entity that writes to others all over the world, and keeps teleporting.
type runner struct {
	Pen region.ID
	Sum int64
}

// postal is a game whose hash depends on every far event, returned event, reply, receipt and report arriving on its tick.
// Each of its runners does one of those things every so many ticks.
func postal(players, every int, broadcasts bool) meadow {
	return meadow{extend: func(g *region.Game, m *meadow) {
		runners := region.NewKind[runner](g, "runner", region.KindOptions{ViewDistance: 100})
		letters, answers := region.NewEvent[bite](g, "letter"), region.NewEvent[bite](g, "answer")
		note := func(c *region.Ctx, r *runner, n int32) { r.Sum = r.Sum*31 + int64(n) + int64(c.Tick()) }
		anywhere := func(c *region.Ctx) region.Vec3 {
			bounds := g.World().Bounds
			return bounds.Min.Add(region.Vec3{X: bounds.Size().X * c.Rand().Float64(), Y: bounds.Size().Y * c.Rand().Float64()})
		}
		region.OnEvent(m.walkers, letters, func(c *region.Ctx, w *walker, sender region.ID, b bite) {
			w.Gold++
			if answers.Send(c, sender, b); b.Depth%4 == 0 {
				c.Teleport(anywhere(c))
			}
		})
		region.OnEvent(runners, letters, func(c *region.Ctx, r *runner, sender region.ID, b bite) {
			note(c, r, b.Depth)
			answers.Send(c, sender, b)
		})
		region.OnEvent(runners, answers, func(c *region.Ctx, r *runner, _ region.ID, b bite) { note(c, r, b.Depth) })
		region.OnReturn(runners, letters, func(c *region.Ctx, r *runner, _ region.ID, b bite) { note(c, r, -b.Depth) })
		region.OnReply(runners, m.bank, func(c *region.Ctx, r *runner, serial int32, _ error) { note(c, r, serial) })
		runners.Each(g.Phase("post"), func(c *region.Ctx, r *runner) {
			wander(c, 90)
			switch player := region.PlayerID(playerName(c.Rand().IntN(players))); c.Rand().IntN(6 * every) {
			case 0:
				c.Teleport(anywhere(c))
			case 1:
				letters.Send(c, player, bite{c.Rand().Int32N(100)})
			case 2:
				letters.Send(c, r.Pen, bite{1})
			case 3:
				m.bank.Call(c, bite{})
			case 4:
				m.paid.Tell(c, player, bite{4})
			case 5:
				if broadcasts && c.Rand().IntN(8) == 0 {
					m.gong.Broadcast(c, bite{})
				}
			}
		})
		g.OnStart(func(c *region.Ctx) {
			pen := region.PlayerID(playerName(0))
			for range players {
				pen = runners.Spawn(c, region.Body{Pos: anywhere(c)}, runner{Pen: pen})
			}
		})
	}}
}

// The game has no broadcasts, since every node needs those.
func TestTrafficOfANodeAndOfALoginDoesNotGrowWithTheCluster(t *testing.T) {
	const ticks = 100
	measure := func(side int) map[string]float64 {
		nodes := side * side
		options := Options{Regions: Shape{side, side}, Nodes: nodes, Players: nodes / 2, Ticks: ticks, Pattern: bot.Roam}
		result := runClean(t, postal(options.Players, 8, false).game(1), options)
		each, c := float64(nodes*ticks), result.Cluster
		costs := map[string]float64{
			"frames":                      float64(c.Frames) / each,
			"session messages of a login": float64(c.Traffic["session"].Messages) / float64(result.Logins+result.Reconnects),
		}
		for _, name := range []string{"heartbeat", "round", "mark", "schedule", "durable", "far"} {
			costs[name] = float64(c.Traffic[name].Messages) / each
		}
		return costs
	}
	few, many := measure(4), measure(7)
	for name, cost := range many {
		// Three times the nodes would treble whatever goes from each to all.
		if t.Logf("%s: %.2f, then %.2f", name, few[name], cost); cost == 0 || cost > 2*few[name] {
			t.Errorf("%s: %.2f on 16 nodes, and %.2f on 49", name, few[name], cost)
		}
	}
}

func TestAddressedFarMessagesGiveTheHashOfOneNode(t *testing.T) {
	for seed, c := range []struct {
		nodes     int
		regions   Shape
		rebalance bool
	}{{12, Shape{6, 4}, false}, {10, Shape{4, 4}, true}} {
		t.Run(fmt.Sprint(c.nodes, " nodes"), func(t *testing.T) {
			options := Options{Regions: Shape{1, 1}, Players: 10, Ticks: 120, Pattern: bot.Roam}
			game := postal(options.Players, 3, true).game(uint64(seed))
			one := runClean(t, game, options)
			options.Nodes, options.Regions, options.Rebalance = c.nodes, c.regions, c.rebalance
			if many := runClean(t, game, options); many.Hash != one.Hash || !maps.Equal(many.Notices, one.Notices) {
				t.Errorf("got %+v, and on one node %+v", many, one)
			}
		})
	}
}
