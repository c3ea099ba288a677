package bindings_test

import (
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/bindings"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
)

// The tests in the folder clients compile and run what this package writes.

func generate(t *testing.T, lang, name string, define func(g *region.Game)) (string, error) {
	t.Helper()
	defaults := config.Default()
	game, err := tickio.Compile("game", defaults.Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "hero", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		define(g)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	code, err := bindings.Generate(game.Rules(), lang, name)
	return string(code), err
}

func TestNamesThatWouldCollideAreAnErrorThatNamesBoth(t *testing.T) {
	inputs := func(g *region.Game) {
		region.NewInput[int8](g, "pick up")
		region.NewInput[int8](g, "pickUp")
	}
	const both = `the input "pick up" and the input "pickUp" would both be named `
	for _, c := range []struct {
		lang, name string
		define     func(*region.Game)
		want       string
	}{
		{"ts", "", inputs, both + "PickUpInput: rename one"},
		{"csharp", "", inputs, both + "PickUpInput: rename one"},
		{"c", "", inputs, both + "game_pick_up_input: rename one"},
		{"c", "", func(g *region.Game) { region.NewNotice[struct{ HP, Hp int8 }](g, "hit") }, `the field HP of the notice "hit" and the field Hp of`},
		{"csharp", "", func(g *region.Game) { region.NewNotice[struct{ Name, NameUtf8 string }](g, "hit") }, "would both be named NameUtf8"},
		{"c", "wm", func(*region.Game) {}, "choose another with --name"},
	} {
		if _, err := generate(t, c.lang, c.name, c.define); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: want %q, but got %v", c.lang, c.want, err)
		}
	}
}

func TestTwoGoTypesOfOneNameStayApart(t *testing.T) {
	code, err := generate(t, "ts", "", func(g *region.Game) {
		{
			type item struct{ Weight int8 }
			region.NewNotice[struct{ First, Again item }](g, "found")
		}
		type item struct{ Name string }
		type foundNotice struct{ Late bool }
		region.NewNotice[struct {
			Gone item
			Why  foundNotice
		}](g, "lost")
	})
	for _, want := range []string{"First: Item;", "Again: Item;", "Gone: LostNoticeGone;", "Why: LostNoticeWhy;", "interface LostNoticeGone {\n  Name: string;"} {
		if !strings.Contains(code, want) {
			t.Errorf("want %q, but got %v:\n%s", want, err, code)
		}
	}
}
