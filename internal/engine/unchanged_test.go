package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// herd is a world of animals on four regions, of which every tenth stands still.
type herd struct {
	animals int
	// component is "none", "private" or "readable". It is 4 KiB, and different for each animal.
	component string
	// edits makes the animals edit it now and then.
	edits bool
}

func (h herd) start(t testing.TB, options engine.Options) *engine.Engine {
	type animal struct {
		Heading region.Vec3
		Rests   bool
	}
	type memory struct{ Places [512]uint64 }
	settings := config.Default().Settings()
	program, err := tickio.Compile("herd", settings, func(g *region.Game) error {
		region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		animals := region.NewKind[animal](g, "animal", region.KindOptions{Rewind: h.edits})
		var memories *region.Component[memory]
		if h.component != "none" {
			if memories = region.NewComponent[memory](animals, "memory"); h.component == "readable" {
				memories.Readable()
			}
		}
		g.OnStart(func(c *region.Ctx) {
			r := rand.New(rand.NewPCG(1, 2))
			for i := range h.animals {
				pos, heading := region.Vec3{X: r.Float64()*12000 - 6000, Y: r.Float64()*12000 - 6000}, region.Vec3{X: r.Float64()*40 - 20, Y: 5}
				id := animals.Spawn(c, region.Body{Pos: pos}, animal{heading, i%10 == 0})
				if memories != nil {
					memories.Init(c, id, memory{Places: [512]uint64{uint64(id), 511: 1}})
				}
			}
		})
		animals.Each(g.Phase("walk"), func(c *region.Ctx, a *animal) {
			if (uint64(c.Tick())+uint64(c.ID()))%200 == 0 {
				a.Heading = a.Heading.Scale(-1)
			}
			if !a.Rests {
				c.Pos = c.Pos.Add(a.Heading)
			}
			if !h.edits {
				return
			}
			switch c.Rand().IntN(60) {
			case 0:
				memories.Edit(c).Places[1]++
			case 1:
				a.Rests = !a.Rests
			case 2:
				c.Yaw = -c.Yaw // which is all that tells 0 from -0
			case 3:
				if c.Rand().IntN(10) == 0 {
					c.Teleport(c.Pos.Scale(-1))
				}
			}
		})
		return nil
	})
	testkit.Must(t, err)
	options.Layout, err = grid.Even(settings.Grid.Cells, 2, 2)
	testkit.Must(t, err)
	options.CommandQueue = 16
	m := engine.New(program, options)
	for range 12 {
		m.Step()
	}
	return m
}

func TestUnchangedComponentIsSentOnlyToARegionThatLacksIt(t *testing.T) {
	const ticks, blob = 30, 4096
	// sent returns the bytes between regions, and how many entities came into a halo or were handed off.
	sent := func(component string) (size, newcomers, handoffs int) {
		var m *engine.Engine
		m = herd{animals: 400, component: component}.start(t, engine.Options{Serialise: true, Tamper: func(b *border.Batch) {
			if m != nil {
				data, err := b.Append(nil, m.Rules())
				testkit.Must(t, err)
				if size, handoffs = size+len(data), handoffs+len(b.Transfers); component != "none" {
					size -= b.Ghosts.Len() // the byte that says that nothing has changed
				}
			}
		}})
		for range ticks {
			before := ghostsOf(m)
			m.Step()
			for ghost := range ghostsOf(m) {
				if !before[ghost] {
					newcomers++
				}
			}
		}
		return size, newcomers, handoffs
	}
	plain, newcomers, handoffs := sent("none")
	private, _, _ := sent("private")
	readable, _, _ := sent("readable")
	if handoffs == 0 || (private-plain)/blob < handoffs || (private-plain)/blob > handoffs+2 {
		t.Errorf("a private component took %d bytes in %d handoffs", private-plain, handoffs)
	}
	if newcomers <= handoffs || (readable-private)/blob > newcomers || readable <= private {
		t.Errorf("a readable one took %d more, for %d new ghosts", readable-private, newcomers)
	}
}

func ghostsOf(m *engine.Engine) map[[2]uint64]bool {
	ghosts := map[[2]uint64]bool{}
	for i, s := range m.Runners() {
		for _, ghost := range audit.Take(s.Region(), s.Block()).Ghosts {
			ghosts[[2]uint64{uint64(i), uint64(ghost.ID)}] = true
		}
	}
	return ghosts
}

func TestRunningHashMissesNoChangeAndSkipsTheRest(t *testing.T) {
	m, r := herd{animals: 300, component: "readable", edits: true}.start(t, engine.Options{Serialise: true}), testkit.Rand(t)
	for range 60 {
		for range 1 + r.IntN(3) {
			m.Step()
		}
		var censuses []audit.Census
		owned, changed := 0, 0
		for _, s := range m.Runners() {
			f, whole := s.Region().Frame(), uint64(0)
			for h := range f.AllOwned() {
				whole, owned = whole+f.Kind(h).Hash(f.Row(h), new([]byte)), owned+1
			}
			for range f.ChangedFrom(f.Tick) {
				changed++
			}
			if censuses = append(censuses, audit.Take(s.Region(), s.Block())); f.Hash() != whole {
				t.Fatalf("tick %d: the running hash is %x, and a new one %x", f.Tick, f.Hash(), whole)
			}
		}
		if result := audit.Judge(m.Rules(), censuses); result.Violations() > 0 || m.Tick() > 40 && changed >= owned {
			t.Fatalf("tick %d: %d of %d count as changed, and the audit says %q", m.Tick(), changed, owned, result.Problems)
		}
	}
}

// BenchmarkUntouchedComponent times a tick of 10,000 entities. If linked, the hash is taken and every batch is
// encoded as it is between nodes.
func BenchmarkUntouchedComponent(b *testing.B) {
	for _, linked := range []bool{false, true} {
		for _, component := range []string{"none", "private", "readable"} {
			b.Run(fmt.Sprintf("linked=%t/%s", linked, component), func(b *testing.B) {
				m := herd{animals: 10_000, component: component}.start(b, engine.Options{Serialise: linked})
				for b.Loop() {
					m.Step()
					for i := 0; linked && i < len(m.Runners()); i++ {
						audit.Hash(m.Runners()[i].Region())
					}
				}
			})
		}
	}
}
