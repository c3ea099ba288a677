package character_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region"
)

type fields = map[string]any

// build is one version of a game whose players are Ts.
type build[T any] struct {
	t     *testing.T
	rules *world.Rules
}

func newBuild[T any](t *testing.T, declare ...func(*region.Game, *region.Kind[T])) build[T] {
	t.Helper()
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		kind := region.NewKind[T](g, "hero", region.KindOptions{})
		kind.Avatar(region.AvatarHooks[T]{})
		for _, more := range declare {
			more(g, kind)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return build[T]{t, program.Rules()}
}

func migrating[T any](t *testing.T, steps ...func(fields)) build[T] {
	return newBuild(t, func(_ *region.Game, kind *region.Kind[T]) {
		for _, step := range steps {
			kind.Migrate(func(f fields) error { step(f); return nil })
		}
	})
}

func (b build[T]) save(state T) []byte {
	row := b.rules.NewAvatar("ada")
	b.rules.Avatar.Unpack(&row, schema.Pack(b.rules.Avatar.State, nil, &state))
	record, err := character.Encode(b.rules, row, 0)
	if err != nil {
		b.t.Fatal(err)
	}
	return record
}

func (b build[T]) loads(record []byte, want T) {
	b.t.Helper()
	if row, err := character.Decode(b.rules, "ada", record); err != nil {
		b.t.Error(err)
	} else if got := world.StateOf[T](b.rules.Avatar, row); any(got) != any(want) {
		b.t.Errorf("got %+v, want %+v", got, want)
	}
}

func (b build[T]) refuses(record []byte, want string) {
	b.t.Helper()
	if _, err := character.Decode(b.rules, "ada", record); !errors.As(err, new(patch.Refusal)) || !strings.Contains(err.Error(), want) {
		b.t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func number(value any) int64 {
	n, _ := value.(json.Number).Int64()
	return n
}

type (
	slot struct {
		Item   region.ID
		Colour int8
	}
	packer struct {
		Bag [3]slot `mesh:"saved"`
	}
)

func TestNestedDataIsNotDroppedUndeclared(t *testing.T) {
	type plain struct {
		Bag [3]struct{ Item region.ID } `mesh:"saved"`
	}
	type short struct {
		Bag [1]slot `mesh:"saved"`
	}
	old := newBuild[packer](t)
	full := old.save(packer{[3]slot{1: {7, 2}}})
	newBuild[plain](t).refuses(full, `DropFields("Bag.Colour")`)
	newBuild[short](t).refuses(full, "field Bag: 2 items do not fit")
	newBuild[struct{ Bag [3]slot }](t).refuses(full, "no longer saved")

	want := plain{}
	want.Bag[1].Item = 7
	newBuild(t, func(_ *region.Game, k *region.Kind[plain]) { k.DropFields("Bag.Colour") }).loads(full, want)
	newBuild[plain](t).loads(old.save(packer{[3]slot{1: {7, 0}}}), want)
	newBuild[struct{}](t).loads(old.save(packer{}), struct{}{})

	type title struct {
		Title [4]byte `mesh:"saved,text"`
	}
	newBuild[title](t).refuses([]byte(`{"format":1,"game":"test","fields":{"Title":"Baroness"}}`), "field Title")
}

func TestRenamesApplyAtAnyDepth(t *testing.T) {
	type stack struct {
		Thing region.ID `mesh:"was=Object,was=Item"`
		Color int8      `mesh:"was=Colour"`
	}
	type renamed struct {
		Pack [3]stack `mesh:"saved,was=Bag"`
	}
	newBuild[renamed](t).loads(newBuild[packer](t).save(packer{[3]slot{1: {7, 2}}}), renamed{[3]stack{1: {7, 2}}})
	newBuild[renamed](t).refuses([]byte(`{"format":1,"game":"test","fields":{"Pack":[{"Color":1,"Colour":2}]}}`), "Pack.Colour")
}

type miser struct {
	Gold, Gems int64 `mesh:"saved"`
}

func TestMigrationAccountsOnlyForWhatItUses(t *testing.T) {
	type next struct {
		Coins, Jewels int64 `mesh:"saved"`
		Mana          int64
	}
	both, gold := newBuild[miser](t).save(miser{5, 3}), newBuild[miser](t).save(miser{Gold: 5})
	copies := func(f fields) { f["Coins"] = f["Gold"] }
	migrating[next](t, copies).loads(gold, next{Coins: 5})
	migrating[next](t, copies).refuses(both, "field Gems")
	migrating[next](t, copies, func(f fields) { delete(f, "Gems") }).loads(both, next{Coins: 5})
	migrating[next](t, func(f fields) { f["Coins"] = number(f["Gold"]) / 100 }).loads(gold, next{})
	migrating[next](t, func(f fields) { f["Coins"] = map[int64][]int{5: {9}}[number(f["Gold"])][0] }).loads(gold, next{Coins: 9})
	migrating[next](t, func(f fields) { f["Purse"] = f["Gold"] }, func(f fields) { f["Coins"] = f["Purse"] }).loads(gold, next{Coins: 5})
	migrating[next](t, copies, func(f fields) { f["Mana"] = 100 }).loads(gold, next{Coins: 5})

	migrating[next](t, func(f fields) { f["Gold"], f["Jewels"] = 10*number(f["Gold"]), 1 }).refuses(gold, "field Gold")
	migrating[next](t, func(f fields) { f["Coin"] = f["Gold"]; delete(f, "Gold") }).refuses(gold, "field Coin ")
	migrating[next](t, func(f fields) { f["Mana"] = f["Gold"] }).refuses(gold, "field Mana")
}

func TestMigrationFindsARenamedFieldUnderEitherName(t *testing.T) {
	type next struct {
		Coins int64 `mesh:"saved,was=Gold"`
	}
	gold := newBuild[miser](t).save(miser{Gold: 5})
	before, after := func(f fields) { f["Gold"] = "1" + f["Gold"].(json.Number) }, func(f fields) { f["Coins"] = 2 * number(f["Coins"]) }
	migrating[next](t, before, after).loads(gold, next{30})
	migrating[next](t, func(f fields) { f["Coins"] = f["Gold"]; delete(f, "Gold") }).loads(gold, next{5})
	migrating[next](t, func(f fields) { delete(f, "Coins") }).loads(gold, next{})
}

func TestIndexesFollowTheirEntries(t *testing.T) {
	type caster struct {
		Spells [3]int8 `mesh:"saved,list=spells"`
	}
	with := func(spells ...string) build[caster] {
		return newBuild(t, func(g *region.Game, _ *region.Kind[caster]) { g.List("spells", spells...) })
	}
	record := with("fire", "ice").save(caster{[3]int8{1, -1, 0}})
	with("wind", "ice", "fire").loads(record, caster{[3]int8{1, -1, 2}})
	with("ice").refuses(record, `field Spells: it holds "fire", which the list "spells" no longer has`)
	newBuild(t, func(g *region.Game, _ *region.Kind[caster]) {
		g.List("spells", "ice", "flame").Replace("fire", "flame")
	}).loads(record, caster{[3]int8{0, -1, 1}})
	with("", "wind", "fire").loads(with("", "fire").save(caster{[3]int8{0, 1}}), caster{[3]int8{0, 2}})
}

func TestOrderThatAnArrayDependsOnOnlyGrows(t *testing.T) {
	with := func(skills ...string) build[packer] {
		return newBuild(t, func(_ *region.Game, k *region.Kind[packer]) { k.KeepOrder("skills", skills...) })
	}
	record := with("mining", "fishing").save(packer{})
	with("mining", "fishing", "cooking").loads(record, packer{})
	with("mining", "cooking", "fishing").refuses(record, `"fishing" being number 2`)
	with("mining").refuses(record, `"fishing"`)
}
