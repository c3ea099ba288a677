package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestThePlayPageHasTheBindingsOfTheGame(t *testing.T) {
	t.Parallel()
	const file = "internal/play/src/bindings.ts"
	committed, err := os.ReadFile(file)
	if must(t, err); newShell(t).succeeds("bindings", "--lang", "ts") != string(committed) {
		t.Errorf("run: go run ./cmd/worldmesh bindings --lang ts --out cmd/worldmesh/%s && make web", file)
	}
}

func TestBindingsReplaceOnlyOtherBindings(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	for _, step := range []struct{ name, says, holds string }{
		{"one", "Wrote client/game.h", "one_player_entity"},
		{"one", "client/game.h is up to date", "one_player_entity"},
		{"two", "Wrote client/game.h", "two_player_entity"},
	} {
		said := sh.succeeds("bindings", "--lang", "c", "--name", step.name, "--out", "client/game.h")
		code, err := os.ReadFile(filepath.Join(sh.dir, "client/game.h"))
		if must(t, err); !strings.Contains(said, step.says) || !strings.Contains(string(code), step.holds) {
			t.Errorf("want %q and a file with %s, but it says %q", step.says, step.holds, said)
		}
	}
	own := filepath.Join(sh.dir, "main.c")
	must(t, os.WriteFile(own, []byte("int main;"), 0o600))
	sh.fails("something other than bindings", "bindings", "--lang", "c", "--out", "main.c")
	if kept, err := os.ReadFile(own); err != nil || string(kept) != "int main;" {
		t.Errorf("the file now holds %q (%v)", kept, err)
	}
	sh.fails("is not a file", "bindings", "--lang", "c", "--out", "client")
	sh.fails("--lang ts, csharp or c", "bindings")
	sh.fails("use ts, csharp or c", "bindings", "--lang", "rust")
}
