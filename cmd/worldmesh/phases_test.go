package main

import (
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
)

func TestTheGamesPhasesAreTimedInOrder(t *testing.T) {
	program, err := tickio.Compile("worldmesh", config.Default().Settings(), func(g *region.Game) error { return game.Define(g, game.Defaults()) })
	must(t, err)
	want := []string{
		"character save", "events", "player movement", "player combat", "monster combat", "monster simulation", "monster notifications",
	}
	if got := program.Rules().Phases; !slices.Equal(got, want) {
		t.Fatalf("the phases are %q", got)
	}
}
