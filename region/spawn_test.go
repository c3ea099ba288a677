package region_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/region/terrain"
)

func TestASpawnWithinReachExistsWithinTwoTicks(t *testing.T) {
	type cargo struct {
		Items []string `mesh:"all"`
	}
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var cargoes *region.Component[cargo]
		s := newStage(t, options, func(s *stage, _ *region.Game) { cargoes = region.NewComponent[cargo](s.props, "cargo") })
		ann := s.JoinAt("ann", vec{X: -100, Y: -100})
		s.Step(1)
		for _, to := range []vec{{X: 100, Y: -100}, {X: -100, Y: 2890}, {X: 2000, Y: 2000}} {
			var id region.ID
			body := region.Body{Pos: to, Vel: vec{X: 1}, Yaw: 2}
			s.do(ann.ID, func(c *region.Ctx, _ *thing) {
				id = s.props.SpawnFor(c, c.ID(), body, thing{N: 3})
				cargoes.Init(c, id, cargo{[]string{"salt"}})
			})
			s.Step(1)
			e := s.get(id)
			equal(t, "the entity", e, regiontest.Entity[thing]{ID: id, Owner: ann.ID, Body: body, State: thing{N: 3}, Region: e.Region})
			sameList(t, "its cargo", regiontest.Component[cargo](s.World, id, "cargo").Items, "salt")
			equal(t, "in view", sees(ann, id), true)
		}
	})
}

// site is a game whose players pay for walls and keeps, at the price in their state, and are refunded.
type site struct {
	*stage
	walls, keeps *region.Kind[thing]
	// lost has the prices of the refusals that no spawner took.
	lost []int32
}

type order struct {
	At   vec
	Keep bool
}

func (s *site) declare(st *stage, g *region.Game) {
	s.stage = st
	s.walls = region.NewKind[thing](g, "wall", region.KindOptions{Tile: 100, Obstacle: terrain.Box(0, 0, 100, 100)})
	s.keeps = region.NewKind[thing](g, "keep", region.KindOptions{Tile: 700})
	orders := region.NewReliableInput[order](g, "build")
	s.players.Each(s.phase, func(c *region.Ctx, t *thing) {
		for o := range orders.Received(c) {
			t.N -= 10
			map[bool]*region.Kind[thing]{false: s.walls, true: s.keeps}[o.Keep].SpawnFor(c, c.ID(), region.Body{Pos: o.At}, thing{N: 10})
		}
	})
	for _, kind := range []*region.Kind[thing]{s.walls, s.keeps} {
		region.OnRefused(s.players, kind, func(_ *region.Ctx, t *thing, r region.Refusal[thing]) { t.N += r.State.N })
	}
	s.walls.OnDeadLetter(func(_ *region.Ctx, r region.Refusal[thing]) { s.lost = append(s.lost, r.State.N) })
}

func newSite(t *testing.T, options regiontest.Options) *site {
	s := &site{}
	newStage(t, options, s.declare)
	return s
}

func (s *site) built(kind string) []regiontest.Entity[thing] {
	return regiontest.All[thing](s.World, kind)
}

func TestAHundredClaimsOfOneTileBuildOneWallAndGet99Refunds(t *testing.T) {
	var hashes []uint64
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newSite(t, options)
		var players []*regiontest.Player
		for i := range 100 {
			players = append(players, s.JoinAt(fmt.Sprint("p", i), vec{X: float64(i%2*1600 - 800), Y: float64(i*20 - 1000)}))
		}
		s.Step(2)
		if sides := s.get(players[0].ID).Region != s.get(players[1].ID).Region; sides != (options.Settings["world.regions"] != "1x1") {
			t.Fatal("the players are not on both sides of a border")
		}
		for i, p := range players {
			p.Send("build", order{At: vec{X: float64(i), Y: 99.5}})
		}
		gold := func() (sum int32) {
			for _, p := range players {
				sum += s.get(p.ID).State.N
			}
			return sum
		}
		s.Step(1)
		equal(t, "the gold after paying", gold(), -1000)
		s.Step(1)
		equal(t, "the walls", len(s.built("wall")), 1)
		s.Step(1)
		equal(t, "the gold after the refunds", gold(), -10)
		s.Step(2 * farTicks)
		wall := s.built("wall")[0]
		equal(t, "at last", [3]int{len(s.built("wall")), int(gold()), int(s.get(wall.Owner).State.N)}, [3]int{1, -10, -10})
		equal(t, "its place", wall.Pos, vec{X: 50, Y: 50})
		hashes = append(hashes, s.Hash())
	})
	equal(t, "the hashes", len(slices.Compact(hashes)), 1)
}

func TestRepeatedClicksPayForOneWallAndAFreedTileIsBuiltOnAgain(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newSite(t, options)
		ann := s.JoinAt("ann", vec{X: -150})
		for n, at := range []vec{{X: -120}, {X: 50}, {X: 9000, Y: -9000}, {X: 1e9}} {
			for range 8 {
				ann.Send("build", order{At: at})
				ann.Send("build", order{At: at})
				s.Step(1)
			}
			s.Step(2*farTicks + 1)
			equal(t, "walls and gold", [2]int{len(s.built("wall")), int(s.get(ann.ID).State.N)}, [2]int{n + 1, -10 * (n + 1)})
		}
		for _, wall := range s.built("wall") {
			s.do(wall.ID, func(c *region.Ctx, _ *thing) { c.Despawn() })
		}
		ann.Send("build", order{At: vec{X: 50}})
		s.Step(2)
		equal(t, "the walls", len(s.built("wall")), 1)
	})
}

func TestTilesOfTwoSizesNeverOverlapAcrossABorder(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newSite(t, options)
		ann := s.JoinAt("ann", vec{X: 3000, Y: 500})
		s.Step(1)
		// The keep's tile is from 2,800 to 3,500, and one layout has a border at 3,000.
		for _, o := range []order{{vec{X: 2810}, false}, {vec{X: 3400}, true}, {vec{X: 3400, Y: -1}, true}, {vec{X: 2810, Y: -699}, false}} {
			ann.Send("build", o)
		}
		s.Step(1)
		ann.Send("build", order{At: vec{X: 2810, Y: -1}})
		ann.Send("build", order{At: vec{X: 2799, Y: -1}})
		s.Step(3)
		equal(t, "walls, keeps and gold", [3]int{len(s.built("wall")), len(s.built("keep")), int(s.get(ann.ID).State.N)}, [3]int{2, 1, -30})
		equal(t, "the keep", s.built("keep")[0].Pos, vec{X: 3150, Y: -350})
	})
}

func TestNoRefundIsLostWithItsSpawner(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		options.NoReplay = true
		s := newSite(t, options)
		s.place("wall", 0, vec{X: 50, Y: 50}, thing{})
		ann, bob, mason := s.JoinAt("ann", vec{X: -500}), s.JoinAt("bob", vec{Y: -500}), s.prop(vec{X: -500})
		s.Step(1)
		ann.Send("build", order{})
		bob.Send("build", order{})
		s.do(mason, func(c *region.Ctx, _ *thing) { s.walls.Spawn(c, region.Body{}, thing{N: 7}); c.Despawn() })
		ann.Leave()
		s.do(bob.ID, func(c *region.Ctx, _ *thing) { c.Teleport(vec{X: 9000}) })
		s.Step(5 * farTicks)
		equal(t, "bob's gold", s.get(bob.ID).State.N, 0)
		sameList(t, "the dead letters", s.lost, 7)

		ann = s.Join("ann")
		s.Step(1)
		equal(t, "ann's saved gold", s.get(ann.ID).State.N, -10)
		s.Step(5 * farTicks)
		equal(t, "ann's gold", s.get(ann.ID).State.N, 0)
	})
}

func TestSpawnsAndRefundsUnderWaySurviveAPatchOfTheirKind(t *testing.T) {
	type tower struct {
		Height int64
		Price  int64 `mesh:"was=N"`
	}
	s := newSite(t, regiontest.Options{})
	s.place("wall", 0, vec{X: 50, Y: 50}, thing{})
	ann, mason := s.JoinAt("ann", vec{X: -500}), s.prop(vec{X: -500})
	s.Step(1)
	ann.Send("build", order{})
	s.Step(1)
	ann.Leave()
	s.Step(5 * farTicks)
	s.do(mason, func(c *region.Ctx, _ *thing) {
		for _, x := range []float64{900, 901, 9000} {
			s.walls.Spawn(c, region.Body{Pos: vec{X: x}}, thing{N: 7})
		}
	})

	next := &stage{}
	next.World = s.Restart(func(g *region.Game) error {
		region.NewKind[word](g, "first", region.KindOptions{})
		next.declare(g)
		towers := region.NewKind[tower](g, "tower", region.KindOptions{Tile: 100})
		towers.Was("wall")
		for _, kind := range []*region.Kind[thing]{next.players, next.props} {
			region.OnRefused(kind, towers, func(_ *region.Ctx, t *thing, r region.Refusal[tower]) { t.N += int32(r.State.Price) })
		}
		return nil
	})
	ann = next.Join("ann")
	next.Step(3 * farTicks)
	var prices []int64
	for _, e := range regiontest.All[tower](next.World, "tower") {
		prices = append(prices, e.State.Price)
	}
	sameList(t, "the towers", slices.Sorted(slices.Values(prices)), 0, 7, 7)
	equal(t, "the gold", [2]int32{next.get(ann.ID).State.N, next.get(mason).State.N}, [2]int32{0, 7})
}
