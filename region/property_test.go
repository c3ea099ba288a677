package region_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// everyPair is what the grid must equal.
type everyPair struct {
	sphere     bool
	viewHeight float64
}

func (e everyPair) inRange(a, b vec, distance, factor float64) bool {
	apart, limit := b.Sub(a), distance*factor
	if e.sphere {
		return apart.Dot(apart) <= limit*limit
	}
	return apart.Flat().Dot(apart) <= limit*limit && (e.viewHeight == 0 || math.Abs(apart.Z) <= e.viewHeight*factor)
}

// rapidTB lets a world report to a property, so that its failures are shrunk.
type rapidTB struct {
	testing.TB
	property *rapid.T
}

func (r rapidTB) Errorf(format string, args ...any) { r.property.Errorf(format, args...) }
func (r rapidTB) Fatalf(format string, args ...any) { r.property.Fatalf(format, args...) }
func (r rapidTB) Fatal(args ...any)                 { r.property.Fatal(args...) }

func TestHazardGridAroundTheOriginEqualsEveryPair(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		t := rapidTB{t, rt}
		pick := func(name string, values ...string) string { return rapid.SampledFrom(values).Draw(rt, name) }
		options := regiontest.Options{Settings: settings{
			"world.width": "2000", "world.depth": "2000", "world.handoff_margin": "20", "interest.view_distance": "300",
			"world.cell_size": pick("cell", "100", "70", "300", "450"), "world.height": pick("height", "0", "900"),
			"world.cell_height": pick("cell height", "0", "40"), "world.regions": pick("regions", "1x1", "2x2", "5x3"),
			"interest.shape": pick("shape", "cylinder", "sphere"), "interest.view_height": pick("view height", "0", "200"),
		}}
		rule := everyPair{sphere: options.Settings["interest.shape"] == "sphere"}
		if options.Settings["interest.view_height"] != "0" {
			rule.viewHeight = 200
		}
		// Half of the coordinates lie on a cell's edge, or half a unit from one.
		coordinate := rapid.OneOf(rapid.Float64Range(-600, 600), rapid.Custom(func(t *rapid.T) float64 {
			return 100*float64(rapid.IntRange(-4, 4).Draw(t, "cell")) + 0.5*float64(rapid.IntRange(-1, 1).Draw(t, "nudge"))
		}))
		point := func() vec {
			return vec{X: coordinate.Draw(rt, "x"), Y: coordinate.Draw(rt, "y"), Z: coordinate.Draw(rt, "z")}
		}
		radius := rapid.Float64Range(0, 400).Draw(rt, "radius")

		var all []regiontest.Entity[thing]
		s := newStage(t, options, func(s *stage, g *region.Game) {
			s.props.Each(g.Phase("look"), func(c *region.Ctx, _ *thing) {
				self, ok := c.Find(c.ID())
				var want []region.ID
				for _, e := range all {
					if ok && e.ID != c.ID() && (everyPair{sphere: true}).inRange(self.Pos, e.Pos, min(radius, 300), 1) {
						want = append(want, e.ID)
					}
				}
				if got := idsOf(c.Within(self.Pos, radius)); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
					t.Errorf("a query at %v found %v, want %v", self.Pos, got, want)
				}
			})
		})
		var players []*regiontest.Player
		for i := range 3 {
			players = append(players, s.JoinAt(fmt.Sprint("player", i), point()))
		}
		for range rapid.IntRange(1, 20).Draw(rt, "props") {
			s.place("prop", 0, point(), thing{Drift: point().Limit(99)})
		}
		seen, lost := map[[2]region.ID]bool{}, map[[2]region.ID]int{}
		for tick := range 8 {
			s.Step(1)
			all = append(regiontest.All[thing](s.World, "player"), regiontest.All[thing](s.World, "prop")...)
			for _, p := range players {
				for _, e := range all {
					pair, factor := [2]region.ID{p.ID, e.ID}, 1.0
					if seen[pair] {
						factor = 1.1
					}
					was, is := seen[pair], rule.inRange(s.get(p.ID).Pos, e.Pos, 300, factor)
					if was && !is {
						lost[pair] = tick
					}
					// One that has just left cannot come back before the client has confirmed that.
					unconfirmed := lost[pair] > 0 && tick <= lost[pair]+3 && !sees(p, e.ID)
					seen[pair] = is && (was || !unconfirmed)
					if got := p.View.Entity(e.ID); (got != nil) != seen[pair] || got != nil && got.Pos().Dist(e.Pos) > 10.2 {
						t.Fatalf("from %v, an entity at %v is seen as %v", s.get(p.ID).Pos, e.Pos, got)
					}
				}
				if step := point().Limit(99); tick == 0 {
					s.as(p.ID, func(_ *region.Ctx, self *thing) { self.Drift = step })
				}
			}
		}
	})
}

// busy is a game in which everything happens: props chase, pass items, breed, jump, die and fail.
func busy(s *stage, g *region.Game) {
	g.Reach = 600
	item := region.NewEvent[word](g, "item")
	take := func(_ *region.Ctx, self *thing, _ region.ID, w word) { self.N += w.N }
	region.OnEvent(s.props, item, take)
	region.OnReturn(s.props, item, take)
	item.OnDeadLetter(func(c *region.Ctx, w word) { s.props.Spawn(c, *c.Body, thing{N: w.N}) })
	g.OnStart(func(c *region.Ctx) {
		for range 60 {
			s.props.Spawn(c, region.Body{Pos: vec{X: c.Rand().NormFloat64(), Y: c.Rand().NormFloat64()}.Scale(900)}, thing{N: 10})
		}
	})
	s.props.Each(g.Phase("live"), func(c *region.Ctx, self *thing) {
		random := c.Rand()
		hits := c.Sweep(region.Capsule{From: c.Pos, To: c.Pos.Add(self.Drift.Scale(9)), Radius: 300, Rewind: random.IntN(14)})
		if len(hits) > 0 && self.N > 0 && c.Tick() < 50 {
			self.N--
			item.Send(c, hits[random.IntN(len(hits))].ID, word{1})
		}
		switch roll := random.IntN(100); {
		case c.Tick() >= 50:
		case roll < 10:
			self.Drift = geom.Heading(random.Float64() * 7).Scale(99)
		case roll < 12:
			c.Teleport(c.Pos.Scale(-0.5))
		case roll < 14:
			s.props.Spawn(c, region.Body{Pos: c.Pos.Add(self.Drift.Scale(2 * random.Float64()))}, thing{})
		case roll < 16:
			item.Send(c, c.ID(), word{self.N})
			c.Despawn()
		case roll < 17:
			panic("a fault")
		}
	})
}

func TestEveryLayoutGivesOneWorldAndLosesNoItem(t *testing.T) {
	var want []uint64
	for _, layout := range []string{"1x1", "2x2", "3x5", "8x8"} {
		faults, handoffs, items := 0, 0, int32(0)
		s := newStage(t, regiontest.Options{
			Settings: settings{"world.regions": layout, "world.width": "4800", "world.depth": "4800", "interest.view_distance": "600"},
			OnFault:  func(region.ID, region.Tick, string) { faults++ },
		}, busy)
		var hashes []uint64
		for range 50 + 5*farTicks + 2 { // until the last dead letter has been spawned
			s.Step(1)
			hashes = append(hashes, s.Hash())
		}
		for _, e := range regiontest.All[thing](s.World, "prop") {
			items, handoffs = items+e.State.N, handoffs+s.Handoffs(e.ID)
		}
		if want == nil {
			want = hashes
		} else if handoffs == 0 || faults == 0 {
			t.Errorf("%s had %d handoffs and %d faults", layout, handoffs, faults)
		}
		sameList(t, layout+"'s hashes", hashes, want...)
		equal(t, layout+"'s items", items, 600)
	}
}
