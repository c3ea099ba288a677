package saves_test

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region"
)

var must = testkit.Must

type (
	hero    struct{}
	heroes  = region.Kind[hero]
	declare = func(*region.Game, *heroes)
)

// build is one version of a game whose players have a component "bag" that is a T.
type build[T any] struct {
	t     testing.TB
	rules *world.Rules
}

func newBuild[T any](t testing.TB, more ...declare) build[T] {
	t.Helper()
	return named[T](t, "bag", more...)
}

func named[T any](t testing.TB, component string, more ...declare) build[T] {
	t.Helper()
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		kind := region.NewKind[hero](g, "hero", region.KindOptions{})
		kind.Avatar(region.AvatarHooks[hero]{})
		region.NewComponent[T](kind, component)
		for _, declare := range more {
			declare(g, kind)
		}
		return nil
	})
	must(t, err)
	return build[T]{t, program.Rules()}
}

func listing(entries ...string) declare {
	return func(g *region.Game, _ *heroes) { g.List("items", entries...) }
}

func dropping(paths ...string) declare {
	return func(_ *region.Game, kind *heroes) { kind.DropFields(paths...) }
}

func migrating[Old, New any](step func(Old) (New, error)) declare {
	return func(_ *region.Game, kind *heroes) { region.Migrate(kind, step) }
}

// save is ann both as a character and in a checkpoint.
type save struct{ record, checkpoint []byte }

func (b build[T]) save(bag T) save {
	b.t.Helper()
	return b.savePacked(schema.Pack(b.rules.Avatar.Declared[0].Type, nil, &bag))
}

func (b build[T]) savePacked(bag []byte) (s save) {
	b.t.Helper()
	row := b.rules.NewAvatar("ann")
	b.rules.Avatar.Unpack(&row, bag)
	var err error
	s.record, err = character.Encode(b.rules, row, 0)
	must(b.t, err)
	s.checkpoint, err = checkpoint.Encode(b.rules, &checkpoint.Checkpoint{
		State: &tickio.State{Rows: []world.Row{row}}, Names: map[world.ID]string{row.Head().ID: "ann"},
	})
	must(b.t, err)
	return s
}

// load gives ann's bag as it comes from her record, from the checkpoint, and through --fresh.
func (b build[T]) load(s save, each func(way string, bag []byte, err error)) {
	b.t.Helper()
	report := func(way string, row world.Row, err error) {
		b.t.Helper()
		if err != nil {
			each(way, nil, err)
		} else {
			each(way, b.rules.Avatar.Pack(nil, row), nil)
		}
	}
	row, err := character.Decode(b.rules, "ann", s.record)
	report("character", row, err)
	c, _, err := checkpoint.Decode(b.rules, s.checkpoint)
	if err == nil {
		row = c.State.Rows[0]
	}
	report("checkpoint", row, err)
	if c, err = checkpoint.Characters(b.rules, s.checkpoint); err == nil {
		row, err = character.Decode(b.rules, "ann", c.Departed["ann"])
	}
	report("fresh", row, err)
}

func (b build[T]) loads(s save, want T) {
	b.t.Helper()
	b.load(s, func(way string, bag []byte, err error) {
		b.t.Helper()
		if err != nil {
			b.t.Errorf("%s: %v", way, err)
		} else if got := schema.Unpack[T](b.rules.Avatar.Declared[0].Type, bag); !reflect.DeepEqual(got, want) {
			b.t.Errorf("%s: got %+v, want %+v", way, got, want)
		}
	})
}

func (b build[T]) refuses(s save, want string) {
	b.t.Helper()
	b.load(s, func(way string, _ []byte, err error) {
		b.t.Helper()
		if !errors.As(err, new(patch.Refusal)) || !strings.Contains(err.Error(), want) {
			b.t.Errorf("%s: got %v, want a refusal with %q", way, err, want)
		}
	})
}

// memory is a saves.Store.
type memory struct {
	records    map[string][]byte
	checkpoint []byte
}

func (m memory) ReadCheckpoint(context.Context) ([]byte, error) { return m.checkpoint, nil }

func (m memory) EachName(_ context.Context, visit func([]string) error) error {
	return visit(slices.Collect(maps.Keys(m.records)))
}

func (m memory) ReadCharacters(_ context.Context, names []string) (records [][]byte, _ error) {
	for _, name := range names {
		records = append(records, m.records[name])
	}
	return records, nil
}

func (m memory) ReadChunk(context.Context, string) ([]byte, error) { return nil, store.ErrUnreadable }

func (memory) ReadRows(_ context.Context, _ store.Partition, keys ...string) ([][]byte, error) {
	return make([][]byte, len(keys)), nil
}

func (memory) ScanRows(context.Context, store.Partition, string, string, int) ([]store.Row, error) {
	return nil, nil
}
