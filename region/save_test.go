package region_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// version returns a world whose players are Ts, on the characters that an earlier one saved.
func version[T any](t *testing.T, saves map[string][]byte, migrations ...func(map[string]any) error) *regiontest.World {
	t.Helper()
	return regiontest.New(t, func(g *region.Game) error {
		kind := region.NewKind[T](g, "player", region.KindOptions{})
		kind.Avatar(region.AvatarHooks[T]{})
		if _, has := reflect.TypeFor[T]().FieldByName("Luck"); !has {
			kind.DropFields("Luck")
		}
		for _, step := range migrations {
			kind.Migrate(step)
		}
		return nil
	}, regiontest.Options{Saves: saves})
}

// visit logs a player in, runs fn as them and logs them out. It returns their state at login.
func visit[T any](w *regiontest.World, fn func(*region.Ctx, *T)) T {
	p := w.Join("ada")
	w.Step(1)
	state := regiontest.Get[T](w, p.ID).State
	regiontest.As(w, p.ID, fn)
	p.Leave()
	w.Step(1)
	return state
}

func TestSavedFieldsComeBackExactlyAndTimersStandStill(t *testing.T) {
	type hero struct {
		Title    region.Text  `mesh:"saved"`
		Big      uint64       `mesh:"saved"`
		Friend   region.ID    `mesh:"saved"`
		Skills   [3]float64   `mesh:"owner,saved,step=1"`
		Cooldown region.Timer `mesh:"saved"`
		Mood     int8         `mesh:"all"`
	}
	want := hero{Title: region.NewText(`"Ada" <é>`), Big: 1<<64 - 1, Friend: 1<<63 + 1, Skills: [3]float64{1.1, 0.25}}
	w := version[hero](t, nil)
	visit(w, func(c *region.Ctx, h *hero) {
		*h = want
		h.Mood = 3
		h.Cooldown.Start(c, 40)
	})
	w.Step(100)
	got := visit(w, func(c *region.Ctx, h *hero) { equal(t, "ticks left, one after the login", h.Cooldown.Remaining(c), 39) })
	got.Cooldown.Stop()
	equal(t, "the hero", got, want)
}

func TestSavedFieldsAreAddedRemovedAndMigrated(t *testing.T) {
	type first struct {
		Gold, Luck, Level int32 `mesh:"saved"`
	}
	type second struct {
		Level, Mana int64 `mesh:"saved"`
		Gold        int32 `mesh:"saved"`
	}
	type third struct {
		Copper, Level int64 `mesh:"saved"`
	}
	w1 := version[first](t, nil)
	visit(w1, func(_ *region.Ctx, s *first) { *s = first{Gold: 7, Luck: 1, Level: 3} })
	w2 := version[second](t, w1.Saves())
	equal(t, "with a field added and one removed", visit(w2, func(*region.Ctx, *second) {}), second{Level: 3, Gold: 7})

	runs := 0
	w3 := version[third](t, w2.Saves(), func(fields map[string]any) error {
		number, _ := fields["Gold"].(json.Number)
		gold, err := number.Int64()
		fields["Copper"] = 100 * gold
		runs++
		return err
	})
	for range 2 {
		runs = 0
		equal(t, "migrated", visit(w3, func(*region.Ctx, *third) {}), third{Copper: 700, Level: 3})
	}
	equal(t, "runs of the migration at the second login", runs, 0)
}
