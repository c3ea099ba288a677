package main

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

var update = flag.Bool("update", false, "rewrite the keys in docs/configuration.md")

func TestTheManualListsEveryKey(t *testing.T) {
	const path, heading = "../../docs/configuration.md", "## Keys\n\n"
	page, err := os.ReadFile(path)
	must(t, err)
	introduction, listed, _ := strings.Cut(string(page), heading)
	var keys strings.Builder
	must(t, config.Reference(&keys, new(game.Defaults())))
	if *update {
		must(t, os.WriteFile(path, []byte(introduction+heading+keys.String()), 0o644))
	} else if listed != keys.String() {
		t.Fatalf("%s is out of date: run go test ./cmd/worldmesh -run %s -update", path, t.Name())
	}
}
