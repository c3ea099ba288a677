package checkpoint

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// The first version of a game, in which a hero has a chest, a ghost and a gift on its way to each.
type (
	oldHero struct {
		Gold  int16
		Luck  float32
		Title [8]byte `mesh:"text"`
		Bag   [2]region.ID
		Nap   region.Timer
		Scars uint8
		Seed  uint64
	}
	chest   struct{ Gold int32 }
	oldGift struct {
		Gold int16
		Note uint8
	}
)

const (
	gold, giftGold, napTicks = 300, 7, 30
	seed                     = 1<<63 + 1
	// savedOn is the tick of oldCheckpoint.
	savedOn = 1001
)

func oldGame(g *region.Game) error {
	heroes := region.NewKind[oldHero](g, "hero", region.KindOptions{Rewind: true})
	ghosts, chests := region.NewKind[chest](g, "ghost", region.KindOptions{Rewind: true}), region.NewKind[chest](g, "chest", region.KindOptions{})
	curse, gift := region.NewEvent[chest](g, "curse"), region.NewEvent[oldGift](g, "gift")
	heroes.Migrate(func(map[string]any) error { return nil })
	heroes.Avatar(region.AvatarHooks[oldHero]{})
	heroes.Each(g.Phase("give"), func(c *region.Ctx, h *oldHero) {
		if c.Tick() < savedOn {
			*h = oldHero{Gold: gold, Luck: 0.25, Title: [8]byte{'S', 'i', 'r'}, Scars: 9, Seed: seed}
			h.Bag = [2]region.ID{chests.Spawn(c, *c.Body, chest{Gold: 50}), ghosts.Spawn(c, *c.Body, chest{})}
			return
		}
		h.Nap.Start(c, napTicks)
		for _, id := range h.Bag {
			curse.Send(c, id, chest{Gold: 1})
			gift.Send(c, id, oldGift{Gold: giftGold, Note: 1})
		}
		gift.Broadcast(c, oldGift{Gold: 1000})
		chests.Spawn(c, region.Body{Pos: c.Pos.Scale(-1)}, chest{Gold: 60})
		ghosts.Spawn(c, region.Body{Pos: c.Pos.Scale(-1)}, chest{})
	})
	return nil
}

func oldCheckpoint(t testing.TB) []byte {
	w := newWorld(t, compile(t, oldGame), 1).step(2)
	return w.encode(w.capture())
}

// The second version has fields added, removed, reordered, resized and renamed.
type (
	newHero struct {
		Nap    region.Timer
		Woke   uint64
		Seed   uint64
		Bag    [4]region.ID
		Title  region.Text
		Luck   float64
		Silver int64
	}
	newGift struct {
		Wrapped bool
		Gold    int64
	}
)

// newGame also loses a kind and an event, gains one of each, and declares the rest in another order.
func newGame(g *region.Game) error {
	chests := region.NewKind[chest](g, "chest", region.KindOptions{Rewind: true})
	region.NewKind[chest](g, "statue", region.KindOptions{})
	heroes := region.NewKind[newHero](g, "hero", region.KindOptions{})
	gift := region.NewEvent[newGift](g, "gift")
	region.OnEvent(chests, region.NewEvent[chest](g, "blessing"), func(*region.Ctx, *chest, region.ID, chest) { panic("nobody sent that") })
	heroes.Migrate(func(map[string]any) error { return errors.New("the checkpoint has been through this one") })
	heroes.Migrate(func(fields map[string]any) error {
		n, err := fields["Gold"].(json.Number).Int64()
		fields["Silver"] = 10 * n
		return err
	})
	heroes.DropFields("Scars")
	gift.DropFields("Note")
	g.DropKind("ghost")
	g.DropEvent("curse")
	heroes.Avatar(region.AvatarHooks[newHero]{})
	region.OnEvent(chests, gift, func(_ *region.Ctx, c *chest, _ region.ID, in newGift) { c.Gold += int32(in.Gold) })
	region.OnReturn(heroes, gift, func(_ *region.Ctx, h *newHero, _ region.ID, back newGift) { h.Silver += back.Gold })
	heroes.Each(g.Phase("nap"), func(c *region.Ctx, h *newHero) {
		if h.Nap.Fired(c) {
			h.Woke = uint64(c.Tick())
		}
	})
	return nil
}

func TestCheckpointOfAnEarlierGameLoads(t *testing.T) {
	program := compile(t, newGame)
	c, notes, err := Decode(program.Rules(), oldCheckpoint(t))
	must(t, err)
	want := []string{`"gift" has changed`, `"hero" has changed`, `event "curse" is dropped`, "field Note", "field Scars", `kind "ghost" is dropped`}
	if slices.Sort(notes); !slices.EqualFunc(notes, want, strings.Contains) {
		t.Errorf("got the notes %q, want %q", notes, want)
	}
	w := resume(t, program, 2, 2, c).step(2 * napTicks)
	w.hash()

	var hero newHero
	var chestGold []int32
	var nearChest region.ID
	for _, row := range w.capture().State.Entities(w.Rules()) {
		if row.Head().IsAvatar() {
			hero = world.StateOf[newHero](w.Rules().Avatar, row)
			continue
		}
		if chestGold = append(chestGold, world.StateOf[chest](w.Rules().KindOf(row), row).Gold); chestGold[len(chestGold)-1] == 1050+giftGold {
			nearChest = row.Head().ID
		}
	}
	if slices.Sort(chestGold); !slices.Equal(chestGold, []int32{1050 + giftGold, 1060}) {
		t.Errorf("the chests hold %v", chestGold)
	}
	// The ghost is gone, so the gift for it has come back.
	wantHero := newHero{
		Woke: savedOn + napTicks, Seed: seed, Bag: [4]region.ID{nearChest, hero.Bag[1]},
		Title: region.NewText("Sir"), Luck: 0.25, Silver: 10*gold + giftGold,
	}
	if hero != wantHero {
		t.Errorf("the hero is %+v, want %+v", hero, wantHero)
	}
}

// heroGame has nothing but avatars of a kind, with migrations. It declares the rest of oldGame dropped.
func heroGame[T any](kind string, steps ...func(map[string]any) error) func(*region.Game) error {
	return func(g *region.Game) error {
		heroes := region.NewKind[T](g, kind, region.KindOptions{})
		heroes.Avatar(region.AvatarHooks[T]{})
		for _, step := range steps {
			heroes.Migrate(step)
		}
		heroes.DropFields("Gold", "Luck", "Title", "Bag", "Nap", "Scars", "Seed") // none is saved
		g.DropKind("ghost")
		g.DropKind("chest")
		g.DropEvent("curse")
		g.DropEvent("gift")
		return nil
	}
}

func wantRefusal(t *testing.T, program tickio.Program, data []byte, want string) {
	t.Helper()
	if _, _, err := Decode(program.Rules(), data); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q", err, want)
	}
}

func TestChangeThatWouldLoseDataIsRefused(t *testing.T) {
	data, same := oldCheckpoint(t), func(map[string]any) error { return nil }
	for want, define := range map[string]func(*region.Game) error{
		`"hero": field Gold: 300 does not fit in 8 bits`: heroGame[struct{ Gold int8 }]("hero", same),
		`or add a migration`:                             heroGame[struct{ Title int32 }]("hero", same),
		`field Bag: 2 items do not fit`:                  heroGame[struct{ Bag [1]region.ID }]("hero", same),
		`through 1 migrations`:                           heroGame[oldHero]("hero"),
		`migration 2: no`:                                heroGame[oldHero]("hero", same, func(map[string]any) error { return errors.New("no") }),
		`migration 2 panicked`:                           heroGame[oldHero]("hero", same, func(map[string]any) error { panic("no") }),
		`the kind "hero", which the game no longer has`:  heroGame[oldHero]("knight", same),
		`avatars has changed to "knight"`: func(g *region.Game) error {
			region.NewKind[oldHero](g, "hero", region.KindOptions{}).Migrate(same)
			return heroGame[oldHero]("knight")(g)
		},
	} {
		wantRefusal(t, compile(t, define), data, want)
	}

	other, err := tickio.Compile("chess", settings(), oldGame)
	must(t, err)
	wantRefusal(t, other, data, `belongs to the game "fair"`)

	slower := settings()
	slower.FarTicks++
	other, err = tickio.Compile("fair", slower, oldGame)
	must(t, err)
	wantRefusal(t, other, data, "world.far_ticks = 8")
}

func TestSmallerWorldKeepsEveryEntity(t *testing.T) {
	original := newWorld(t, compile(t, fair), 5).step(30)
	before := original.capture()
	program, err := tickio.Compile("fair", sized(1000, 1000), fair)
	must(t, err)
	after, _, err := Decode(program.Rules(), original.encode(before))
	must(t, err)
	if after.Before.Outside == 0 || after.Before.Size != (region.Vec3{X: 6000, Y: 3000}) {
		t.Errorf("it is not told that entities have moved: %+v", after.Before)
	}
	if got, want := len(after.State.Entities(program.Rules())), len(before.State.Entities(original.Rules())); got != want {
		t.Errorf("%d entities are left of %d", got, want)
	}
	resume(t, program, 2, 2, after).step(20).hash()
}
