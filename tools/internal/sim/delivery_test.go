package sim

import (
	"fmt"
	"maps"
	"testing"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// layouts are those that must give the hash of one region.
var layouts = map[string]func(*Options){
	"rebalanced":                func(o *Options) { o.Regions, o.Rebalance, o.Serialise = Shape{3, 2}, true, true },
	"on nodes that come and go": func(o *Options) { o.Regions, o.Rebalance, o.Nodes = Shape{3, 2}, true, 3 },
}

func wantOneWorld(t *testing.T, game Game, options Options) {
	t.Helper()
	one := runClean(t, game, options)
	for name, change := range layouts {
		other := options
		change(&other)
		if many := runClean(t, game, other); many.Hash != one.Hash || !maps.Equal(many.Notices, one.Notices) {
			t.Errorf("%s, it gives %s and %v, and on 1x1 %s and %v", name, many.Hash, many.Notices, one.Hash, one.Notices)
		}
	}
}

func TestFaultsInGameCodeGiveOneHash(t *testing.T) {
	effects := map[tickio.Effect]bool{}
	options := smallRun(Shape{1, 1})
	options.Players, options.Monsters, options.faulted = 10, 20, func(f tickio.Fault) { effects[f.Effect] = true }
	wantOneWorld(t, meadow{buggyUntil: 150}.game(1), options)
	if len(effects) != int(tickio.JoinRefused)+1 {
		t.Errorf("the runs have only the effects %v", effects)
	}
}

func TestPlayersWhoAreTakenOutComeBackWhileNodesFail(t *testing.T) {
	for seed := range uint64(2) {
		options := faultsOn(3)
		options.Monsters, options.faulted = 20, func(tickio.Fault) {}
		runClean(t, meadow{buggyUntil: 150}.game(seed), options)
	}
}

func TestWhatWaitsForTravellersGivesOneHash(t *testing.T) {
	game := meadow{mischief: func(c *region.Ctx, _ *moth, game *meadow) {
		if c.Rand().IntN(30) == 0 {
			game.gong.Broadcast(c, bite{})
		}
	}}.game(2)
	game.NewBrain = func() bot.Brain {
		return bot.Func(func(t *bot.Turn) {
			if t.Rand.IntN(12) == 0 {
				t.Send("jump", jump{t.Body.Pos.Scale(-1)})
			}
		})
	}
	options := smallRun(Shape{1, 1})
	options.Players, options.Monsters = 8, 20
	wantOneWorld(t, game, options)
}

func TestNoticesKeepTheirOrderWhileLinksLag(t *testing.T) {
	chatty := meadow{mischief: func(c *region.Ctx, _ *moth, game *meadow) {
		if c.Tick()%2 == 0 {
			game.paid.Multicast(c, bite{})
			return
		}
		for n := range 4 {
			game.paid.Tell(c, region.PlayerID(fmt.Sprint("sim-", n)), bite{})
		}
	}}
	options := script(3, false, func(s *faultInjector) { s.lag(s.anywhere()) })
	options.Players, options.Monsters = 4, 12
	if r := runClean(t, chatty.game(1), options); r.Notices["paid"] == 0 {
		t.Errorf("got %+v", r)
	}
}
