package sim

import (
	"maps"
	"math"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
	"github.com/worldmesh/worldmesh/tools/bot"
)

type hoard struct {
	Coins []int32 `mesh:"owner"`
}

// defineTown is a game whose players walk among the walls and forts that they crowd onto few tiles, and whose
// buildings and carts keep changing hands. Two buildings on the same ground are a fault.
func defineTown(g *region.Game) error {
	masons := region.NewKind[walker](g, "mason", region.KindOptions{})
	walls := region.NewKind[pet](g, "wall", region.KindOptions{Tile: 300, Obstacle: terrain.Box(0, 0, 300, 300), OwnerSeesNearOnly: true})
	forts := region.NewKind[pet](g, "fort", region.KindOptions{Tile: 900, Obstacle: terrain.Circle(0, 0, 200)})
	carts := region.NewKind[pet](g, "cart", region.KindOptions{Obstacle: terrain.Box(0, 0, 120, 40)})
	hoards := region.NewComponent[hoard](carts, "hoard")
	walks, jumps := region.NewInput[walk](g, "walk"), region.NewReliableInput[jump](g, "jump")
	refunded, taken := region.NewReliableNotice[bite](g, "refunded"), region.NewReliableNotice[bite](g, "taken")
	masons.Avatar(region.AvatarHooks[walker]{Join: func(c *region.Ctx, _ *walker, _ region.Login) {
		carts.SpawnFor(c, c.ID(), region.Body{Pos: around(c, c.Pos, 4000)}, pet{Secret: 1})
	}})

	phase := g.Phase("all")
	masons.Each(phase, func(c *region.Ctx, w *walker) {
		for in := range walks.Received(c) {
			c.Pos = c.Terrain().Slide(c.Pos, c.Pos.Add(geom.Heading(in.Yaw).Scale(30)), 20)
		}
		for in := range jumps.Received(c) {
			c.Teleport(in.To)
		}
		if n := c.Rand().IntN(60); n < 6 {
			w.Gold -= 5
			[]*region.Kind[pet]{forts, walls, walls}[n%3].SpawnFor(c, c.ID(), region.Body{Pos: around(c, c.Pos, []float64{500, 4000}[n/4])}, pet{Secret: 5})
		}
		w.Charge = float32(len(c.Sweep(region.Capsule{From: c.Pos, To: around(c, c.Pos, 2500), Radius: 100})))
	})
	changeHands := func(c *region.Ctx, p *pet) {
		if c.Rand().IntN(40) == 0 {
			mason, _ := c.Nearest(around(c, c.Pos, 2000), 2500, c.Sees, masons)
			c.SetOwner(mason.ID)
			taken.Multicast(c, bite{})
			p.Secret++
		}
	}
	for _, kind := range []*region.Kind[pet]{walls, forts} {
		region.OnRefused(masons, kind, func(c *region.Ctx, w *walker, r region.Refusal[pet]) {
			w.Gold += r.State.Secret
			refunded.Multicast(c, bite{})
		})
		kind.Each(phase, func(c *region.Ctx, p *pet) {
			for _, other := range c.Within(c.Pos, 450, walls, forts) {
				if other.Pos == c.Pos || (kind == forts || other.Is(forts)) && forts.TileAt(other.Pos) == forts.TileAt(c.Pos) {
					panic("two buildings stand on the same ground")
				}
			}
			if changeHands(c, p); c.Rand().IntN(60) == 0 {
				c.Despawn()
			}
		})
	}
	carts.Each(phase, func(c *region.Ctx, p *pet) {
		if wander(c, 60); c.Rand().IntN(20) == 0 {
			hoards.Edit(c).Coins = make([]int32, c.Rand().IntN(3)*200)
		}
		changeHands(c, p)
	})
	return nil
}

func town(seed uint64) Game {
	settings := config.Default().Settings()
	settings.Seed = seed
	return Game{
		Settings: settings,
		Compile:  func(s world.Settings) (tickio.Program, error) { return tickio.Compile("town", s, defineTown) },
		NewBrain: func() bot.Brain {
			return bot.Func(func(t *bot.Turn) { // it acts on its view, so one that depends on the layout changes the hash
				yaw := t.Heading + float64(len(t.View.Terrain().Obstacles()))/100
				for e := range t.View.Others() {
					if yaw += float64(e.Int("Secret")) / 1000; t.Rand.IntN(4000) == 0 {
						t.Send("jump", jump{t.Body.Pos.Lerp(e.Pos(), 3)})
					}
				}
				t.Hold("walk", walk{math.Mod(yaw, 2*math.Pi)})
			})
		},
	}
}

func wantBuilding(t *testing.T, r *Result) {
	t.Helper()
	if r.Notices["refunded"] == 0 || r.Notices["taken"] == 0 || r.ViewsChecked == 0 {
		t.Errorf("the run lacks refunds, captures or views: %+v", r)
	}
}

func TestBuildingAndCapturingGiveOneHash(t *testing.T) {
	for seed := range uint64(3) {
		game, options := town(seed), smallRun(Shape{1, 1})
		if options.Players, options.Faults = 10, seed == 1; seed == 2 {
			game.Settings.SnapshotEvery, game.Settings.FarTicks = 3, 3
		}
		one := runClean(t, game, options)
		others := map[string]func(*Options){
			"8x8":        func(o *Options) { o.Regions, o.Serialise = Shape{8, 8}, true },
			"rebalanced": layouts["rebalanced"],
		}
		if seed == 0 {
			maps.Copy(others, layouts)
		}
		for name, change := range others {
			other := options
			change(&other)
			many := runClean(t, game, other)
			if wantBuilding(t, many); many.Hash != one.Hash || !maps.Equal(many.Notices, one.Notices) {
				t.Errorf("seed %d, %s: it gives %s and %v, and on 1x1 %s and %v", seed, name, many.Hash, many.Notices, one.Hash, one.Notices)
			}
		}
	}
}

func TestBuildingAndCapturingSurviveFailingNodes(t *testing.T) {
	recoveries := 0
	for seed := range uint64(2) {
		options := faultsOn(3)
		options.Rebalance = seed == 0
		r := runClean(t, town(seed), options)
		wantBuilding(t, r)
		recoveries += r.Cluster.Recoveries
	}
	if recoveries == 0 {
		t.Error("no world went back to a checkpoint")
	}
}
