package balance_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

var must = testkit.Must

// startCorner runs 2x2 regions on fake time, with a player in each cell of region 0. Work is
// reported as 100 µs a player, and as a second on every fifth tick of the empty region 3.
func startCorner(t *testing.T, automatic bool) (*engine.Engine, *balance.Balancer) {
	t.Helper()
	return startCornerWith(t, automatic, 0, 100*time.Microsecond)
}

// startCornerWith puts sleepers in region 0 too, and reports each player's work as perPlayer.
func startCornerWith(t *testing.T, automatic bool, sleepers int, perPlayer time.Duration) (*engine.Engine, *balance.Balancer) {
	t.Helper()
	cfg := config.Default()
	cfg.World.Width, cfg.World.Depth = 48000, 48000
	program, err := tickio.Compile("still", cfg.Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		stones := region.NewKind[struct{}](g, "stone", region.KindOptions{ViewDistance: 1})
		stones.Each(g.Phase("rest"), func(c *region.Ctx, _ *struct{}) { c.Sleep(0) })
		g.OnStart(func(c *region.Ctx) {
			for range sleepers {
				stones.Spawn(c, region.Body{Pos: region.Vec3{X: -23000, Y: -23000}}, struct{}{})
			}
		})
		return nil
	})
	must(t, err)
	layout, err := grid.Even(program.Rules().Grid.Cells, 2, 2)
	must(t, err)
	var b *balance.Balancer
	m := engine.New(program, engine.Options{Layout: layout, CommandQueue: 64, Hooks: engine.Hooks{
		Tick: func(r *engine.Report) {
			if r.Work = time.Duration(r.Players) * perPlayer; r.Region == 3 && r.Tick%5 == 0 {
				r.Work = time.Second
			}
			b.Tick(r)
		},
		Rearranged: func(layout grid.Layout, _ world.Tick) { b.Rearranged(layout) },
	}})
	b = balance.New(m, balance.Options{Automatic: automatic, Cores: 2, MinCells: 2})
	for i := range 64 {
		name := fmt.Sprint("player", i)
		row := m.Rules().NewAvatar(name)
		row.Head().Pos = region.Vec3{X: -1500 - 3000*float64(i%8), Y: -1500 - 3000*float64(i/8)}
		must(t, m.Join(tickio.Join{Name: name, Row: row, New: true}, session.NewSession(m.Rules(), row.Head().ID, nil)))
	}
	var running sync.WaitGroup
	running.Go(func() { m.Run(t.Context(), engine.NewClock(m)) })
	running.Go(func() { b.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return m, b
}

func mostEntities(t *testing.T, m *engine.Engine) int {
	t.Helper()
	var counts []int
	for _, s := range m.Runners() {
		count := make(chan int, 1)
		must(t, s.Enqueue(func(s *engine.Runner) { count <- s.Region().Frame().OwnedCount() }))
		counts = append(counts, <-count)
	}
	return slices.Max(counts)
}

func TestTheLayoutFollowsTheLoadAndThenStaysPut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, b := startCorner(t, true)
		time.Sleep(2 * time.Second)
		if most := mostEntities(t, m); most > 64/4 {
			t.Errorf("one region has %d entities, after %+v", most, b.Changes())
		}
		time.Sleep(10 * time.Second)
		if changes := b.Changes(); len(changes) != 1 || changes[0].Manual || changes[0].Version != m.Layout().Version || len(b.Pins()) > 0 {
			t.Errorf("the changes are %+v, and the pins %v", changes, b.Pins())
		}
	})
}

func TestAPinnedRegionWaitsToBeUnpinned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, b := startCorner(t, true)
		must(t, b.Pin(t.Context(), 0, true))
		time.Sleep(3 * time.Second)
		pinned := mostEntities(t, m)
		must(t, b.Pin(t.Context(), 0, false))
		time.Sleep(3 * time.Second)
		if free := mostEntities(t, m); pinned != 64 || free > 64/4 {
			t.Errorf("the busiest region had %d entities while pinned, and then %d", pinned, free)
		}
	})
}

func TestAFixedLayoutChangesOnlyByHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, b := startCorner(t, false)
		for id := grid.RegionID(4); id < 4+70; id++ { // more than the history holds
			_, err := b.Split(t.Context(), 3, "", nil)
			must(t, err)
			_, err = b.Merge(t.Context(), 3, id)
			must(t, err)
		}
		changes := b.Changes()
		if len(changes) != 128 || changes[127].Version != 141 || mostEntities(t, m) != 64 || !slices.Equal(b.Pins(), []grid.RegionID{3}) {
			t.Errorf("%d changes led to %v, with the pins %v", len(changes), m.Layout(), b.Pins())
		}
	})
}

func TestAnOrderIsRecordedThoughItsSenderGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, b := startCorner(t, true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := b.Split(ctx, 0, balance.Y, nil); err == nil {
			t.Fatal("the split took no time")
		}
		must(t, b.Pin(t.Context(), 1, true))
		if pins := b.Pins(); !slices.Equal(pins, []grid.RegionID{0, 1, 4}) || len(b.Changes()) != 1 {
			t.Errorf("the pins are %v, after %+v", pins, b.Changes())
		}
	})
}
