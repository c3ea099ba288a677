package game_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/transport/client"
)

const (
	tick     = 33 * time.Millisecond
	farTicks = 8
)

// The types of monster and of unit in the default configuration.
const (
	wolf, imp     = 0, 1
	guard, archer = 0, 1
)

func ticks(d time.Duration) int { return int(d.Round(tick) / tick) }

func at(x, y float64) region.Vec3 { return region.Vec3{X: x, Y: y} }

// world is a test world whose four regions meet at the origin, where most tests take place.
type world struct {
	*regiontest.World
	t    *testing.T
	cfg  game.Config
	bags *region.Component[game.Bag]
}

// bare returns the default rules on empty ground, without units.
func bare() game.Config {
	cfg := game.Defaults()
	cfg.SpawnPoints, cfg.Obstacles, cfg.Units = nil, nil, nil
	return cfg
}

func newWorld(t *testing.T, cfg game.Config) *world {
	return newWorldWith(t, cfg, regiontest.Options{})
}

func newWorldWith(t *testing.T, cfg game.Config, options regiontest.Options) *world {
	t.Helper()
	w := &world{t: t, cfg: cfg}
	w.World = regiontest.New(t, func(g *region.Game) (err error) {
		w.bags, err = game.DefineWithBags(g, cfg)
		return err
	}, options)
	return w
}

// join returns a player who is in the world and sees it.
func (w *world) join(name string, pos region.Vec3) *regiontest.Player {
	p := w.JoinAt(name, pos)
	w.Step(2)
	return p
}

func (w *world) player(p *regiontest.Player) regiontest.Entity[game.Player] {
	w.t.Helper()
	return regiontest.Get[game.Player](w.World, p.ID)
}

func (w *world) monster(id region.ID) regiontest.Entity[game.Monster] {
	w.t.Helper()
	return regiontest.Get[game.Monster](w.World, id)
}

func (w *world) unit(id region.ID) regiontest.Entity[game.Unit] {
	w.t.Helper()
	return regiontest.Get[game.Unit](w.World, id)
}

// carried returns the serials in a player's bag.
func (w *world) carried(player region.ID) (serials []game.Serial) {
	w.t.Helper()
	for _, item := range regiontest.Component[game.Bag](w.World, player, game.ComponentBag).Items {
		serials = append(serials, item.Serial)
	}
	return serials
}

func (w *world) queue(unit region.ID) []game.Action {
	w.t.Helper()
	return regiontest.Component[game.Actions](w.World, unit, game.ComponentActions).Queue
}

func (w *world) monsters() []regiontest.Entity[game.Monster] {
	return regiontest.All[game.Monster](w.World, game.KindMonster)
}

func (w *world) units() []regiontest.Entity[game.Unit] {
	return regiontest.All[game.Unit](w.World, game.KindUnit)
}

func (w *world) items() []regiontest.Entity[game.Item] {
	return regiontest.All[game.Item](w.World, game.KindItem)
}

// addMonster spawns a monster at home on the next tick.
func (w *world) addMonster(monsterType uint8, home region.Vec3) region.ID {
	return regiontest.Spawn(w.World, game.KindMonster, regiontest.Entity[game.Monster]{
		Body:  region.Body{Pos: home},
		State: game.Monster{Type: monsterType, Health: w.cfg.Monsters[monsterType].Health, Home: home},
	})
}

// edit changes a player's state, and takes a tick.
func (w *world) edit(p *regiontest.Player, change func(*game.Player)) {
	regiontest.As(w.World, p.ID, func(_ *region.Ctx, state *game.Player) { change(state) })
	w.Step(1)
}

// fill adds items to a player's bag at the start of the next tick.
func (w *world) fill(p *regiontest.Player, serials ...game.Serial) {
	regiontest.As(w.World, p.ID, func(c *region.Ctx, _ *game.Player) {
		bag := w.bags.Edit(c)
		for _, serial := range serials {
			bag.Items = append(bag.Items, game.BagItem{Serial: serial})
		}
	})
}

// swing has a player attack along yaw, and steps until the hits have arrived.
func (w *world) swing(p *regiontest.Player, yaw float64) {
	w.t.Helper()
	w.Until(30, func() bool { return w.player(p).State.Stance == game.Ready })
	p.Send(game.InputControl, game.NewControl(region.Vec3{}, yaw, true))
	w.Step(ticks(w.cfg.Combat.Delay) + 2)
}

// told decodes the notices of one name that a player has had from source, or if that is zero from any.
func told[T any](w *world, p *regiontest.Player, name string, source region.ID) []T {
	w.t.Helper()
	var all []T
	for _, notice := range p.Told(name) {
		if source == 0 || notice.Source == source {
			all = append(all, decode[T](w.t, notice.Record))
		}
	}
	return all
}

func decode[T any](t *testing.T, record client.Record) (value T) {
	t.Helper()
	if err := record.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

// wantRefusals checks the refusals that a player has had since the last call.
func (w *world) wantRefusals(p *regiontest.Player, input string, reasons ...error) {
	w.t.Helper()
	got := told[game.Refusal](w, p, game.NoticeRefused, 0)
	p.Notices = slices.DeleteFunc(p.Notices, func(n client.Notice) bool { return n.Name == game.NoticeRefused })
	if !slices.EqualFunc(got, reasons, func(r game.Refusal, reason error) bool {
		return r.Input == input && r.Reason == reason.Error()
	}) {
		w.t.Fatalf("tick %d: refusals are %v; want for %q: %v", w.Tick(), got, input, errors.Join(reasons...))
	}
}

// refused sends an input, and checks that it is refused for those reasons, if any.
func (w *world) refused(p *regiontest.Player, input string, value any, reasons ...error) {
	w.t.Helper()
	p.Send(input, value)
	w.Step(3)
	w.wantRefusals(p, input, reasons...)
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantAll[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantNear(t *testing.T, what string, got, want region.Vec3, within float64) {
	t.Helper()
	if got.Dist(want) > within {
		t.Fatalf("%s: got %v, want within %g of %v", what, got, within, want)
	}
}

// tickTime returns when a tick ends on regiontest's clock.
func tickTime(t region.Tick) time.Time { return time.Unix(0, 0).Add(time.Duration(t) * tick) }
