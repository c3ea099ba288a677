package local_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Whatever happens and whatever is lost, no client can prove an error, and once the link heals
// every view is the truth.
func TestViewsConvergeAfterAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := newArena(t, func(c *config.Config, o *engine.Options) {
			c.World.Width, c.World.Depth, c.Interest.ViewDistance, c.World.HandoffMargin = 6000, 6000, 1000, 50
			c.World.Regions = rapid.SampledFrom([]string{"1x1", "2x2", "3x1"}).Draw(t, "regions")
			c.World.FarTicks = rapid.SampledFrom([]int{8, 2}).Draw(t, "far")
			c.Replication.SnapshotEvery = rapid.SampledFrom([]int{1, 1, 3}).Draw(t, "every")
			c.Interest.MaxVisible = rapid.SampledFrom([]int{256, 3}).Draw(t, "cap")
			o.Serialise, o.CommandQueue = rapid.Bool().Draw(t, "serialise"), 64
		})
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		loss, jitter := rapid.SampledFrom([]float64{0, 0.1, 0.5}).Draw(t, "loss"), rapid.IntRange(0, 4).Draw(t, "jitter")
		anywhere := func() vec { return vec{X: random.NormFloat64(), Y: random.NormFloat64()}.Scale(800) }
		var ids []region.ID
		for i := range 3 {
			p := a.join(fmt.Sprint("player", i), anywhere())
			p.Down, p.Up = lossy(random.Uint64(), loss, jitter), lossy(random.Uint64(), loss, jitter)
			ids = append(ids, p.id, a.spawn(anywhere(), being{}), a.spawnFor(p.id, anywhere(), being{}))
		}
		for range 100 {
			switch p := a.players[random.IntN(3)]; random.IntN(60) {
			case 0:
				a.must(p.Connect(p.name, p.handlers))
			case 1, 2, 3:
				ids = append(ids, a.spawn(anywhere(), being{Health: 1}))
			case 4, 5:
				ids = append(ids, a.spawnFor(p.id, anywhere(), being{Gold: 1}))
			}
			to, choice := anywhere(), random.IntN(16)
			a.as(ids[random.IntN(len(ids))], func(c *region.Ctx, b *being) {
				switch {
				case choice == 0 && c.Owner() != c.ID():
					c.Despawn()
				case choice < 3:
					c.Teleport(to)
				case choice < 10:
					b.Drift = geom.Heading(to.Yaw()).Scale(99 * c.Rand().Float64())
				default:
					b.Health, b.Gold = c.Rand().Int32N(3), c.Rand().Int32N(3)
					a.shout.Multicast(c, word{})
				}
			})
			a.step(1)
		}
		for _, p := range a.players {
			p.Down, p.Up = nil, nil
		}
		a.step(8)
		for _, id := range ids {
			a.as(id, func(_ *region.Ctx, b *being) { b.Drift = vec{} })
		}
		for range 60 {
			a.stepUnaudited()
		}
		for _, p := range a.players {
			a.wantTrueView(p, ids)
		}
	})
}

func (a *arena) wantTrueView(p *player, ids []region.ID) {
	a.t.Helper()
	rules, others, missing := a.engine.Rules(), 0, 0
	self, _ := a.get(p.id)
	for _, id := range ids {
		_, row := a.owner(id)
		switch seen := p.Replica.Entity(id) != nil; {
		case !row.IsZero() && row.Head().Owner == p.id:
			a.wantCurrent(p, id)
		case seen && (row.IsZero() || row.Head().Pos.Dist(self) > rules.LeaveDistance()):
			a.t.Fatalf("%s still sees %s", p.name, id)
		case seen:
			others++
			a.wantCurrent(p, id)
		case !row.IsZero() && row.Head().Pos.Dist(self) <= rules.ViewDistance:
			missing++
		}
	}
	if others > rules.MaxVisible || missing > 0 && others < rules.MaxVisible {
		a.t.Fatalf("%s sees %d others and misses %d, with a cap of %d", p.name, others, missing, rules.MaxVisible)
	}
}

func TestTeleportBetweenTwoSnapshotsIsToldAsOne(t *testing.T) {
	for _, to := range []vec{{X: 500}, {X: 9000}} {
		a := newArena(t, func(c *config.Config, _ *engine.Options) {
			c.World.Regions, c.World.FarTicks, c.Replication.SnapshotEvery = "1x1", 2, 4
		})
		p, id := a.join("watcher", vec{}), a.spawn(vec{X: 10}, being{})
		for p.Replica.Entity(id) == nil {
			a.step(1)
		}
		a.as(id, func(c *region.Ctx, _ *being) { c.Teleport(to) })
		a.step(4)
		a.wantHistory(p, id, 1, client.ReasonTeleported)
	}
}
