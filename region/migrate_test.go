package region_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type (
	stackV1 struct {
		Item  uint8 `mesh:"list=items"`
		Count int16
	}
	slotsV1 struct{ Slots []stackV1 }
	packV2  struct {
		Pack struct{ Stacks []stackV1 } `stored:"the pack"`
	}
)

func intoPack(old slotsV1) (next packV2, err error) {
	next.Pack.Stacks = old.Slots
	return next, nil
}

func TestMigrationOutlivesLaterChangesToTheGame(t *testing.T) {
	type first struct {
		Slots [4]stackV1   `mesh:"saved"`
		Nap   region.Timer `mesh:"saved"`
	}
	type last struct {
		Rest region.Timer `mesh:"saved,was=Nap"`
	}
	type pile struct {
		Amount int64  `mesh:"was=Count"`
		Item   uint16 `mesh:"list=items"`
	}
	type bag struct {
		Piles []pile `mesh:"saved,was=Stacks"`
	}
	slots := [4]stackV1{{1, 5}, {}, {2, 7}}
	w := regiontest.New(t, declaring(func(g *region.Game, _ *region.Kind[first]) {
		g.List("items", "", "apple", "pear")
		region.NewKind[first](g, "chest", region.KindOptions{})
	}), regiontest.Options{})
	ann, chest := w.Join("ann"), regiontest.Spawn(w, "chest", regiontest.Entity[first]{State: first{Slots: slots}})
	w.Step(1)
	regiontest.As(w, ann.ID, func(c *region.Ctx, s *first) { s.Slots = slots; s.Nap.Start(c, 1000) })
	w.Step(1)

	next := declaring(func(g *region.Game, players *region.Kind[last]) {
		g.List("items", "", "plum", "pear", "apple")
		for _, kind := range []*region.Kind[last]{players, region.NewKind[last](g, "chest", region.KindOptions{})} {
			region.NewComponent[bag](kind, "bag").Was("the pack")
			region.Migrate(kind, intoPack)
		}
	})
	for range 2 { // the second start must not migrate again
		w = w.Restart(next)
		w.Join("ann")
		w.Step(1)
		for _, id := range []region.ID{ann.ID, chest} {
			if got, want := regiontest.Component[bag](w, id, "bag"), (bag{[]pile{{5, 3}, {}, {7, 2}}}); !reflect.DeepEqual(got, want) {
				t.Errorf("the bag is %+v, want %+v", got, want)
			}
		}
		if rest := regiontest.Get[last](w, ann.ID).State.Rest; !rest.Started() {
			t.Error("the timer has stopped")
		}
	}
}

func TestTypedAndUntypedMigrationsShareOneCount(t *testing.T) {
	type purse struct {
		Gold int64 `mesh:"saved"`
	}
	withSteps := func(n int) func(*region.Game) error {
		return declaring(func(_ *region.Game, players *region.Kind[purse]) {
			for i := 1; i <= n; i++ {
				if i%2 == 0 {
					region.Migrate(players, func(old purse) (purse, error) { return purse{10*old.Gold + int64(i)}, nil })
					continue
				}
				players.Migrate(func(fields map[string]any) error {
					gold, _ := fields["Gold"].(json.Number)
					n, err := gold.Int64()
					fields["Gold"] = 10*n + int64(i)
					return err
				})
			}
		})
	}
	w := regiontest.New(t, withSteps(1), regiontest.Options{})
	for _, steps := range []int{2, 2, 5} {
		w.Join("ann")
		w.Step(1)
		w = w.Restart(withSteps(steps))
	}
	ann := w.Join("ann")
	if w.Step(1); regiontest.Get[purse](w, ann.ID).State.Gold != 2345 {
		t.Errorf("the steps that ran spell %d, want 2345", regiontest.Get[purse](w, ann.ID).State.Gold)
	}
}

func TestEventsAndRepliesUnderWayAreMigrated(t *testing.T) {
	type (
		till struct {
			Sent          bool
			Copper, Fails int64
		}
		gold   struct{ Gold int32 }
		copper struct{ Copper []int64 }
	)
	w := regiontest.New(t, declaring(func(g *region.Game, _ *region.Kind[struct{}]) {
		tills, pay := region.NewKind[till](g, "till", region.KindOptions{}), region.NewEvent[int32](g, "pay")
		bank := region.NewService(g, "bank", func(_ context.Context, n int32) (gold, error) {
			if n == 0 {
				return gold{}, errors.New("closed")
			}
			return gold{n}, nil
		})
		tills.Each(g.Phase("trade"), func(c *region.Ctx, s *till) {
			if !s.Sent {
				s.Sent = true
				pay.Broadcast(c, 3)
				bank.Call(c, 40)
				bank.Call(c, 0)
			}
		})
	}), regiontest.Options{})
	id := regiontest.Spawn(w, "till", regiontest.Entity[till]{})
	w.Step(2)

	next := declaring(func(g *region.Game, _ *region.Kind[struct{}]) {
		tills, pay := region.NewKind[till](g, "till", region.KindOptions{}), region.NewEvent[copper](g, "pay")
		bank := region.NewService(g, "bank", func(context.Context, int32) (copper, error) { return copper{}, nil })
		region.Migrate(pay, func(gold int32) (copper, error) { return copper{[]int64{100 * int64(gold)}}, nil })
		region.Migrate(bank, func(old gold) (copper, error) { return copper{[]int64{160_000 / int64(old.Gold)}}, nil })
		region.OnEvent(tills, pay, func(_ *region.Ctx, s *till, _ region.ID, c copper) { s.Copper += c.Copper[0] })
		region.OnReply(tills, bank, func(_ *region.Ctx, s *till, c copper, err error) {
			if err != nil {
				s.Fails++
			} else {
				s.Copper += c.Copper[0]
			}
		})
	})
	w = w.Restart(next).Restart(next)
	if w.Step(20); regiontest.Get[till](w, id).State != (till{true, 4300, 1}) {
		t.Errorf("the till is %+v", regiontest.Get[till](w, id).State)
	}
}

func TestMistakenMigrationIsRefusedWhenTheGameIsDefined(t *testing.T) {
	type (
		none struct{}
		k    = region.Kind[none]
		bag  struct{ Items []int8 }
	)
	for want, declare := range map[string]func(*region.Game, *k){
		`migration 1 gives the field Bag, which has no place`: func(_ *region.Game, kind *k) {
			region.NewComponent[bag](kind, "bag")
			region.Migrate(kind, func(none) (next struct{ Bag bag }, err error) { return next, nil })
		},
		`migration 1 of the kind "player": int8 is not a struct`: func(_ *region.Game, kind *k) {
			region.Migrate(kind, func(int8) (none, error) { return none{}, nil })
		},
		`field Slots.Item indexes the list "items"`: func(_ *region.Game, kind *k) {
			region.Migrate(kind, func(slotsV1) (none, error) { return none{}, nil })
		},
		`deeds.Kills key indexes the list "beasts"`: func(_ *region.Game, kind *k) {
			region.NewComponent[struct {
				Kills region.Map[uint8, int32] `mesh:"keylist=beasts"`
			}](kind, "deeds")
		},
		`Was("bank") on the component "bag"`: func(_ *region.Game, kind *k) {
			region.NewComponent[bag](kind, "bag").Was("bank")
			region.NewComponent[bag](kind, "bank")
		},
		`the step "fair" is declared twice`: func(g *region.Game, _ *k) {
			g.Once("fair", func(*region.Ctx) {})
			g.Once("fair", func(*region.Ctx) {})
		},
	} {
		if _, err := tickio.Compile("test", config.Default().Settings(), declaring(declare)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
