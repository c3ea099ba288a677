package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/procstat"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

// valley is a world of 4,000 wanderers, 100 players and two citadels, in 4x4 regions.
type valley struct {
	*engine.Engine
	players []*local.Player
	// cpu is what its ticks have taken, without the clients.
	cpu time.Duration
}

func newValley(t testing.TB, citadelDistance float64) *valley {
	t.Helper()
	const side = 40000
	cfg := config.Default()
	cfg.World.Width, cfg.World.Depth = side, side
	program, err := tickio.Compile("valley", cfg.Settings(), func(g *region.Game) error {
		players, sheep := region.NewKind[wanderer](g, "player", region.KindOptions{}), region.NewKind[wanderer](g, "sheep", region.KindOptions{})
		citadels := region.NewKind[wanderer](g, "citadel", region.KindOptions{ViewDistance: citadelDistance})
		players.Avatar(region.AvatarHooks[wanderer]{})
		phase, roam := g.Phase("roam"), func(c *region.Ctx, _ *wanderer) {
			if c.Rand().IntN(30) == 0 {
				c.Vel = geom.Heading(7 * c.Rand().Float64()).Scale(10)
			}
			c.Pos = c.Pos.Add(c.Vel)
		}
		players.Each(phase, roam)
		sheep.Each(phase, roam)
		citadels.Each(phase, func(_ *region.Ctx, w *wanderer) { w.Pokes++ })
		g.OnStart(func(c *region.Ctx) {
			for range 4000 {
				sheep.Spawn(c, region.Body{Pos: region.Vec3{X: c.Rand().Float64() - 0.5, Y: c.Rand().Float64() - 0.5}.Scale(side)}, wanderer{})
			}
			citadels.Spawn(c, region.Body{Pos: region.Vec3{X: -1000}}, wanderer{})
			citadels.Spawn(c, region.Body{Pos: region.Vec3{X: 1000}}, wanderer{})
		})
		return nil
	})
	testkit.Must(t, err)
	layout, err := grid.Even(program.Rules().Grid.Cells, 4, 4)
	testkit.Must(t, err)
	v := &valley{Engine: engine.New(program, engine.Options{Layout: layout, CommandQueue: 256})}
	for n := range 100 {
		name := fmt.Sprint("player-", n)
		p, err := local.Join(v.Engine, tickio.Join{Name: name, New: true, Row: program.Rules().NewAvatar(name)}, client.Handlers{})
		testkit.Must(t, err)
		v.players = append(v.players, p)
	}
	v.step(t, 30)
	v.cpu = 0
	return v
}

func (v *valley) step(t testing.TB, ticks int) {
	for range ticks {
		for _, p := range v.players {
			p.Transmit(v.Tick())
		}
		before := procstat.CPU()
		v.Step()
		v.cpu += procstat.CPU() - before
		for _, p := range v.players {
			testkit.Must(t, p.Receive(v.Tick()))
		}
	}
}

func (v *valley) ghosts() (n int) {
	for _, s := range v.Runners() {
		f := s.Region().Frame()
		n += len(f.Index) - 1 - f.OwnedCount()
	}
	return n
}

func TestLandmarksAddNoGhosts(t *testing.T) {
	plain, marked, seen := newValley(t, 0), newValley(t, 30000), 0
	for _, p := range marked.players {
		for e := range p.Replica.Others() {
			if e.Kind == "citadel" {
				seen++
			}
		}
	}
	if seen != 2*len(marked.players) || marked.ghosts() != plain.ghosts() {
		t.Errorf("the citadels are in %d views, and the ghosts have gone from %d to %d", seen, plain.ghosts(), marked.ghosts())
	}
}

// BenchmarkLandmarks steps the two worlds in turns, so that whatever else the machine does slows both alike.
func BenchmarkLandmarks(b *testing.B) {
	const turn = 4
	plain, marked := newValley(b, 0), newValley(b, 30000)
	for b.Loop() {
		plain.step(b, turn)
		marked.step(b, turn)
	}
	b.ReportMetric(float64(plain.cpu.Microseconds())/float64(turn*b.N), "cpu-µs/tick")
	b.ReportMetric(100*(float64(marked.cpu)/float64(plain.cpu)-1), "%more-cpu")
	b.ReportMetric(float64(plain.ghosts()), "ghosts")
	b.ReportMetric(float64(marked.ghosts()-plain.ghosts()), "more-ghosts")
}
