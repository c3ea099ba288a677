package saves_test

import (
	"errors"
	"math"
	"testing"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/region"
)

// of is a component with one saved field.
type of[T any] struct {
	V T `mesh:"saved"`
}

func saved[T any](t *testing.T, value T) save { return newBuild[of[T]](t).save(of[T]{value}) }

func becomes[T any](t *testing.T, s save, want T) {
	t.Helper()
	newBuild[of[T]](t).loads(s, of[T]{want})
}

func TestWideningNeedsNothing(t *testing.T) {
	becomes(t, saved(t, region.NewText("Sir Ann")), "Sir Ann")
	becomes(t, saved(t, [4]int8{1, 0, 3}), []int64{1, 0, 3})
	becomes(t, saved(t, [3]uint8{1, 2}), []byte{1, 2})
	becomes(t, saved(t, []byte{1, 0}), []uint16{1, 0})
	becomes(t, saved(t, int8(0)), new(int64(0)))
	becomes(t, saved(t, new(int8(4))), int8(4))
	becomes(t, saved(t, region.MapOf(map[int8]uint8{-1: 0, 10: 2, 9: 1})), region.MapOf(map[int64]*int32{-1: new(int32(0)), 10: new(int32(2)), 9: new(int32(1))}))
}

func TestNoValueIsCutOrMistakenForAnother(t *testing.T) {
	newBuild[of[string]](t).refuses(saved(t, []byte("abc")), "not bytes")
	newBuild[of[[]byte]](t).refuses(saved(t, "abcd"), "not a string")
	newBuild[of[int8]](t).refuses(saved(t, new(int8(0))), "pointer to zero")
	newBuild[of[[1]int8]](t).refuses(saved(t, []int8{1, 0}), "2 items do not fit")
	newBuild[of[struct{ A int8 }]](t).refuses(saved(t, region.MapOf(map[string]int8{"A": 1})), "want a value of type struct")
	newBuild[of[region.Map[string, int8]]](t).refuses(saved(t, struct{ A int8 }{1}), "entries of a map")
	newBuild[of[region.Map[int8, int8]]](t).refuses(saved(t, region.MapOf(map[int16]int8{300: 1})), "300 does not fit")
	newBuild[struct {
		V string `mesh:"saved,max=2"`
	}](t).refuses(saved(t, "abc"), "the most is 2")
}

func TestCollectionOfZerosIsData(t *testing.T) {
	for _, s := range []save{saved(t, []int8{0}), saved(t, region.MapOf(map[string]int8{"": 0})), saved(t, new(false)), saved(t, []byte{0})} {
		newBuild[struct{}](t).refuses(s, "bag")
		newBuild[struct{}](t, dropping("bag")).loads(s, struct{}{})
	}
	for _, s := range []save{saved(t, []int8{}), saved(t, region.Map[string, int8]{}), saved[*bool](t, nil), saved(t, []byte{})} {
		newBuild[struct{}](t).loads(s, struct{}{})
	}
}

type quest struct{ Stage, Kills int8 }

func TestRenamesAndDropsReachIntoMapsButNotTheirKeys(t *testing.T) {
	type (
		renamed struct {
			Step  int8 `mesh:"was=Stage"`
			Kills int8
		}
		lighter struct{ Stage int8 }
	)
	s := saved(t, region.MapOf(map[string][]*quest{"Stage": {nil, {1, 2}}}))
	becomes(t, s, region.MapOf(map[string][]*renamed{"Stage": {nil, {1, 2}}}))
	type next = of[region.Map[string, []*lighter]]
	newBuild[next](t).refuses(s, `DropFields("bag.V.Kills")`)
	newBuild[next](t, dropping("bag.V.Kills")).loads(s, next{region.MapOf(map[string][]*lighter{"Stage": {nil, {1}}})})
}

func TestComponentIsNotLostUndeclared(t *testing.T) {
	type both struct {
		V, W int8 `mesh:"saved"`
	}
	type half struct {
		V int8 `mesh:"saved"`
		W int8
	}
	s := newBuild[both](t).save(both{1, 2})
	named[both](t, "pack").refuses(s, `Was("bag") on the new component`)
	newBuild[half](t).refuses(s, "bag.W holds data and is no longer saved")
	newBuild[struct{ V, W int8 }](t).refuses(s, "bag holds data and is no longer saved")

	// What was never saved is no loss to a character, and stays in the world.
	wider := newBuild[struct {
		V int64 `mesh:"saved"`
		W int8
	}](t)
	c, _, err := checkpoint.Decode(wider.rules, newBuild[half](t).save(half{1, 2}).checkpoint)
	if must(t, err); wider.rules.Avatar.Pack(nil, c.State.Rows[0])[8] != 2 {
		t.Error("the field that is not saved has not stayed")
	}
}

func TestIndexesInCollectionsFollowTheirEntries(t *testing.T) {
	type stock struct {
		Prices region.Map[uint8, []uint8] `mesh:"saved,keylist=items,list=items"`
		Held   *int8                      `mesh:"saved,list=items"`
	}
	s := newBuild[stock](t, listing("axe", "bow")).save(stock{region.MapOf(map[uint8][]uint8{0: {1, 0}, 1: nil, 255: {255}}), new(int8(0))})
	newBuild[stock](t, listing("bow", "club", "axe")).loads(s, stock{region.MapOf(map[uint8][]uint8{2: {0, 2}, 0: nil, 255: {255}}), new(int8(2))})
	newBuild[stock](t, listing("bow")).refuses(s, `"axe", which the list "items" no longer has`)
	newBuild[stock](t, func(g *region.Game, _ *heroes) { g.List("items", "bow").Replace("axe", "bow") }).refuses(s, "would replace another entry")
}

// in is a migration's view of the component.
type in[T any] struct {
	Bag T `stored:"bag"`
}

func TestMigrationLosesNothingThatItDoesNotTake(t *testing.T) {
	type (
		stages = of[[]struct{ Stage int8 }]
		count  = of[int16]
	)
	s := saved(t, []quest{{1, 2}})
	counting := migrating(func(old in[stages]) (in[count], error) { return in[count]{count{int16(len(old.Bag.V))}}, nil })
	newBuild[count](t, counting).refuses(s, "migration 1 would lose the field bag.V.Kills")
	newBuild[count](t, counting, dropping("bag.V.Kills")).loads(s, count{1})

	s = saved(t, int16(300))
	with := func(step declare) build[count] { return newBuild[count](t, step) }
	with(migrating(func(in[struct{ Misspelt int16 }]) (next in[count], err error) { return next, nil })).refuses(s, "would overwrite the field bag.V")
	with(migrating(func(in[of[int8]]) (next in[count], err error) { return next, nil })).refuses(s, "migration 1 cannot take field bag: field V: 300 does not fit")
	with(migrating(func(old in[count]) (in[count], error) { return old, errors.New("too rich") })).refuses(s, "migration 1: too rich")
	with(migrating(func(in[count]) (in[count], error) { panic("oops") })).refuses(s, "migration 1 panicked: oops")
	with(migrating(func(in[count]) (in[of[float64]], error) { return in[of[float64]]{of[float64]{math.NaN()}}, nil })).refuses(s, "NaN")
}

func TestMigrationMovesNothingSavedToWhereItIsNot(t *testing.T) {
	type (
		next struct {
			V    int8 `mesh:"saved"`
			Mana int8
		}
		mana = in[struct{ Mana int8 }]
	)
	s := saved(t, int8(5))
	moving := newBuild[next](t, migrating(func(old in[of[int8]]) (m mana, err error) { m.Bag.Mana = old.Bag.V; return m, nil }))
	moving.refuses(s, "bag.Mana holds data and is no longer saved")
	filling := newBuild[next](t, migrating(func(struct{}) (m mana, err error) { m.Bag.Mana = 100; return m, nil }))
	filling.load(s, func(way string, bag []byte, err error) {
		if must(t, err); bag[0] != 5 || (bag[1] == 100) != (way == "checkpoint") {
			t.Errorf("%s: got %v", way, bag)
		}
	})
}
