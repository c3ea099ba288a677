package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestFeelOnABadLink(t *testing.T) {
	t.Run("with rewind", func(t *testing.T) {
		t.Parallel()
		f := feelInFakeTime(t, true)
		if f.correctedPercent() >= 1 || f.crossings < 100 {
			t.Error("want corrections on under 1% of ticks, with at least 100 crossings")
		}
		if f.attacks != 1000 || f.hitPercent() < 95 {
			t.Error("want 95% of 1,000 attacks to hit")
		}
	})
	t.Run("without rewind", func(t *testing.T) {
		t.Parallel()
		if f := feelInFakeTime(t, false); f.hitPercent() > 60 {
			t.Error("want at most 60% to hit: the attacks are too easy to show what rewinding does")
		}
	})
}

func feelInFakeTime(t *testing.T, rewind bool) feel {
	world, players := newFeelEngine(t, rewind), newFeelPlayers()
	// The round trip is rounded up to whole ticks.
	trip := region.Tick(feelRoundTrip/world.Rules().Period + 1)
	links := make([]*local.Player, len(players))
	for i, p := range players {
		link, err := local.Join(world, tickio.Join{Name: p.name}, client.Handlers{ViewError: func(err error) { t.Error(err) }})
		feelMust(t, err)
		link.Up, link.Down = feelNetwork(2*i, trip/2), feelNetwork(2*i+1, trip-trip/2)
		links[i] = link
	}
	// runUntil steps the world until turn reports true for every player.
	runUntil := func(turn func(p *feelPlayer, link *local.Player) (bool, error)) map[string]feelOwner {
		for finished := make([]bool, len(players)); slices.Contains(finished, false); {
			if world.Tick() > 10_000 {
				t.Fatalf("still waiting for %s", players[slices.Index(finished, false)].name)
			}
			world.Step()
			for i, link := range links {
				var err error
				feelMust(t, link.Receive(world.Tick()))
				finished[i], err = turn(players[i], link)
				feelMust(t, err)
				link.Transmit(world.Tick())
			}
		}
		return feelOwnersIn(world, players)
	}
	before := runUntil(func(p *feelPlayer, link *local.Player) (bool, error) { return p.takePost(link.Replica) })
	after := runUntil(func(p *feelPlayer, link *local.Player) (bool, error) {
		return p.done(), p.play(link.Replica, link.Time(world.Tick()))
	})
	f, err := judgeFeel(players, before, after)
	feelMust(t, err)
	t.Log(f)
	return f
}

func newFeelEngine(t *testing.T, rewind bool) *engine.Engine {
	rules := game.Defaults()
	cfg, err := config.Load(config.Sources{File: writeFeelConfig(t, rewind)}, &rules)
	feelMust(t, err)
	settings := cfg.Settings()
	program, err := tickio.Compile("worldmesh", settings, func(g *region.Game) error { return game.Define(g, rules) })
	feelMust(t, err)
	layout, err := grid.Even(settings.Grid.Cells, 2, 2)
	feelMust(t, err)
	return engine.New(program, engine.Options{Layout: layout, CommandQueue: 64})
}

func feelNetwork(seed int, delay region.Tick) func([]byte, region.Tick) []region.Tick {
	random := rand.New(rand.NewPCG(2, uint64(seed)))
	return func(_ []byte, sent region.Tick) []region.Tick {
		if random.Float64() < feelLoss {
			return nil
		}
		return []region.Tick{sent + delay}
	}
}

func feelOwnersIn(world *engine.Engine, players []*feelPlayer) map[string]feelOwner {
	owners := map[string]feelOwner{}
	for index, runner := range world.Runners() {
		for _, p := range players {
			if f := runner.Region().Frame(); f.Owns(f.Lookup(p.id)) {
				owners[p.name] = feelOwner{index, f.Row(f.Lookup(p.id)).Meta().Epoch}
			}
		}
	}
	return owners
}

func writeFeelConfig(t testing.TB, rewind bool) string {
	path := filepath.Join(t.TempDir(), "feel.toml")
	feelMust(t, os.WriteFile(path, []byte(feelConfig(rewind)), 0o600))
	return path
}

func feelMust(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
