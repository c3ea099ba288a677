package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

func TestEveryLayoutGivesOneHash(t *testing.T) {
	seen, wantDrift, drift := map[string]bool{}, map[Shape]int{{2, 2}: 0, {3, 5}: 3, {8, 8}: 4}, map[Shape]int{}
	for seed := range uint64(4) {
		faults, serialise := seed&1 != 0, seed&2 != 0
		t.Run(fmt.Sprintf("seed %d faults %t serialise %t", seed, faults, serialise), func(t *testing.T) {
			options := smallRun(Shape{1, 1})
			options.Faults, options.Players, options.Monsters = faults, 10, 12
			one := runClean(t, meadow{}.game(seed), options)
			if seen[one.Hash] || len(one.Hash) != 16 {
				t.Errorf("the hash %s is another seed's, or malformed", one.Hash)
			}
			seen[one.Hash] = true
			counts := []int{one.Teleports, one.Reconnects + one.Logouts, one.Replies, one.Notices["ouch"], one.Notices["paid"], one.ViewsChecked}
			if slices.Contains(counts, 0) || faults != (one.LostDatagrams > 0) || one.StarvedViews > 0 {
				t.Errorf("the run lacks something that it should contain: %+v", one)
			}
			for shape := range wantDrift {
				options.Regions, options.Serialise = shape, serialise
				many := runClean(t, meadow{}.game(seed), options)
				if many.Hash != one.Hash || !maps.Equal(many.Notices, one.Notices) {
					t.Errorf("%s gives %s and %v, and 1x1 %s and %v", shape, many.Hash, many.Notices, one.Hash, one.Notices)
				}
				if drift[shape] = max(drift[shape], many.MaxDrift); many.Handoffs == 0 || many.Stalls == 0 {
					t.Errorf("%s had %d handoffs and %d stalls", shape, many.Handoffs, many.Stalls)
				}
			}
		})
	}
	for shape, most := range drift { // how far one run drifts is down to its seed
		if most < wantDrift[shape] {
			t.Errorf("%s never drifted by more than %d", shape, most)
		}
	}
}

func TestRebalancingGivesTheHashOfOneRegion(t *testing.T) {
	for seed := range uint64(8) {
		game, options := meadow{}.game(seed), smallRun([]Shape{{1, 1}, {2, 2}, {8, 3}}[seed%3])
		options.Rebalance, options.Faults, options.Serialise = true, seed&1 != 0, seed&2 != 0
		if seed&4 != 0 {
			game.Settings.SnapshotEvery, game.Settings.FarTicks, options.Ticks = 3, world.Tick(seed-2), 240
		}
		changing := runClean(t, game, options)
		options.Regions, options.Rebalance = Shape{1, 1}, false
		one := runClean(t, game, options)
		if changing.Hash != one.Hash || !maps.Equal(changing.Notices, one.Notices) || changing.ViewsChecked != one.ViewsChecked {
			t.Errorf("seed %d gives %+v, and on 1x1 %+v", seed, changing, one)
		}
		if changing.LayoutChanges < 8 || changing.Rebalanced < changing.LayoutChanges || one.LayoutChanges != 0 {
			t.Errorf("seed %d had %d changes of layout, which moved %d entities", seed, changing.LayoutChanges, changing.Rebalanced)
		}
	}
}

func TestRegionsDriftAsFarAsTheFarPathAllows(t *testing.T) {
	game, options := meadow{}.game(5), smallRun(Shape{32, 1})
	options.Compare, options.Faults, options.Ticks = Shape{1, 1}, true, 250
	r := runClean(t, game, options)
	if r.MaxDrift != int(game.Settings.FarTicks) || r.Comparison.Hash != r.Hash {
		t.Errorf("the drift was %d, and the hashes %s and %s", r.MaxDrift, r.Hash, r.Comparison.Hash)
	}
	if r.Logins <= options.Players || r.Reconnects == 0 {
		t.Errorf("nobody came back: %+v", r)
	}
}

func TestViewsAreRightUnderOtherSettings(t *testing.T) {
	for name, change := range map[string]func(*world.Settings, *Options){
		"a small cap":      func(s *world.Settings, o *Options) { s.MaxVisible, o.Pattern = 6, bot.Crowd },
		"fewer snapshots":  func(s *world.Settings, o *Options) { s.SnapshotEvery, o.Faults, o.Ticks = 3, true, 240 },
		"a short far path": func(s *world.Settings, _ *Options) { s.FarTicks, s.Margin, s.Tolerance = 2, 10, 0 },
		"small cells": func(s *world.Settings, _ *Options) {
			s.Grid, s.Sphere = grid.NewGrid(1, 1, 2000, 500, 500), true
		},
	} {
		t.Run(name, func(t *testing.T) {
			game, options := meadow{}.game(6), smallRun(Shape{3, 5})
			options.Compare, options.Players, options.Monsters = Shape{1, 1}, 10, 12
			change(&game.Settings, &options)
			if r := runClean(t, game, options); r.ViewsChecked < options.Players*options.Ticks/10 {
				t.Errorf("only %d views were checked", r.ViewsChecked)
			}
		})
	}
}

func TestThoseWhoTeleportHearTheSameInEveryLayout(t *testing.T) {
	noisy := meadow{mischief: func(c *region.Ctx, _ *moth, game *meadow) { game.ouch.Multicast(c, bite{}) }}.game(1)
	noisy.NewBrain = func() bot.Brain {
		return bot.Func(func(t *bot.Turn) {
			if stepOf(t.Tick) == 20 {
				t.Send("jump", jump{region.Vec3{X: -45000, Y: -45000}})
			}
		})
	}
	options := Options{Regions: Shape{1, 1}, Players: 3, Monsters: 9, Ticks: 40}
	one := runClean(t, noisy, options)
	options.Regions = Shape{8, 8}
	if many := runClean(t, noisy, options); one.Notices["ouch"] == 0 || !maps.Equal(one.Notices, many.Notices) {
		t.Errorf("1x1 heard %v, and 8x8 %v", one.Notices, many.Notices)
	}
}

func TestASeedRepeatsARun(t *testing.T) {
	options := smallRun(Shape{3, 5})
	options.Faults, options.Rebalance = true, true
	if first, second := run(t, meadow{}.game(1), options), run(t, meadow{}.game(1), options); !reflect.DeepEqual(first, second) {
		t.Errorf("got %+v and then %+v", first, second)
	}
}

func TestTheHashRemembersEarlierTicks(t *testing.T) {
	options := Options{Regions: Shape{1, 1}, Monsters: 3, Ticks: 30}
	blip := meadow{mischief: func(c *region.Ctx, m *moth, _ *meadow) {
		if m.Bites[1] = 0; stepOf(c.Tick()) == 15 {
			m.Bites[1] = 1
		}
	}}
	if run(t, blip.game(1), options).Hash == run(t, meadow{}.game(1), options).Hash {
		t.Error("worlds that differed for one tick have one hash")
	}
}

func TestTheWorldFitsItsPopulation(t *testing.T) {
	for _, players := range []int{0, 500, maxPlayers} {
		settings := stage(meadow{}.game(1).Settings, &Options{Players: players})
		worldGrid, scenario := settings.Grid, settings.Scenario
		if worldGrid.Cells.Columns() < 32 || worldGrid.Cells.Rows() < 32 {
			t.Errorf("%d players have %+v", players, worldGrid.Cells)
		}
		inView := float64(players) / float64(len(scenario.Sites)) * 3000 * 3000 / (scenario.SiteRadius * scenario.SiteRadius)
		if players > 0 && (inView < 49 || inView > 51) {
			t.Errorf("%d players have %.1f in view", players, inView)
		}
		for _, shape := range []Shape{{2, 2}, {3, 5}, {8, 8}} {
			layout, _ := grid.Even(worldGrid.Cells, shape.Columns, shape.Rows)
			if !slices.ContainsFunc(layout.Blocks, func(b grid.Block) bool { return slices.Contains(scenario.Sites, worldGrid.Box(b.Rect).Min) }) {
				t.Errorf("%d players have no cluster on a corner of %s", players, shape)
			}
		}
	}
}

func TestImpossibleRunsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"--players is -1":         func(o *Options) { o.Players = -1 },
		"--monsters is 2000000":   func(o *Options) { o.Monsters = 2_000_000 },
		"--nodes is 300":          func(o *Options) { o.Nodes = 300 },
		"--compare cannot follow": func(o *Options) { o.Nodes, o.Faults, o.Compare = 2, true, Shape{1, 1} },
		"--ticks is 0":            func(o *Options) { o.Ticks = 0 },
		"no time for faults":      func(o *Options) { o.Ticks, o.Faults = 50, true },
		"33x1 does not fit":       func(o *Options) { o.Regions = Shape{33, 1} },
		"1x40 does not fit":       func(o *Options) { o.Compare = Shape{1, 40} },
	} {
		options := smallRun(Shape{2, 2})
		change(&options)
		if _, err := Run(t.Context(), meadow{}.game(1), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestABotsMistakeEndsTheRun(t *testing.T) {
	game := meadow{}.game(1)
	game.NewBrain = func() bot.Brain { return bot.Func(func(t *bot.Turn) { t.Send("fly", walk{}) }) }
	if _, err := Run(t.Context(), game, smallRun(Shape{2, 2})); err == nil || !strings.Contains(err.Error(), `no input "fly"`) {
		t.Errorf("got %v", err)
	}
}

func TestARunCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	options := smallRun(Shape{2, 2})
	options.Progress = func(int, int) { cancel() }
	if _, err := Run(ctx, meadow{}.game(1), options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
