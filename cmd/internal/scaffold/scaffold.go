// Package scaffold makes a new game's module from the starter game of a clone of worldmesh.
package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

// starter is the name of the game that is copied, and of its folder among the examples.
const starter = "starter"

// Game describes what was made. It is a plain value.
type Game struct {
	Name   string `json:"name"`
	Module string `json:"module"`
	Dir    string `json:"dir"`
	From   string `json:"from"`
}

// Make writes a game into a folder that is missing or has only hidden files. from is the clone, or empty to look for one.
func Make(dir, from string) (Game, error) {
	if dir == "" {
		return Game{}, errors.New("the folder's name is empty: give one such as mygame")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Game{}, err
	}
	name := nameOf(dir)
	game := Game{Name: name, Module: "example.com/" + name, Dir: dir}
	if module.CheckPath(game.Module) != nil || versionLike.MatchString(name) {
		return Game{}, fmt.Errorf("a Go module cannot be named after the folder %q: choose a name such as mygame", filepath.Base(dir))
	}
	source, err := findClone(from)
	if err != nil {
		return Game{}, err
	}
	game.From = source.dir
	files, err := filesOf(game, source)
	if err != nil {
		return Game{}, fmt.Errorf("the clone at %s is not whole: %w", source.dir, err)
	}
	return game, write(dir, files)
}

var (
	notInName   = regexp.MustCompile(`[^a-z0-9]+`)
	versionLike = regexp.MustCompile(`^v\d+$`)
)

// nameOf turns a folder such as "My Game" into "my-game".
func nameOf(dir string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-")
}

func filesOf(game Game, source clone) (files map[string][]byte, err error) {
	files = map[string][]byte{".gitignore": []byte("/data/\n/" + game.Name + "\n/" + game.Name + ".exe\n")}
	if files["go.mod"], err = source.goModFor(game.Module); err != nil {
		return nil, err
	}
	if files["go.sum"], err = os.ReadFile(filepath.Join(source.dir, "go.sum")); err != nil {
		return nil, err
	}
	tree := os.DirFS(filepath.Join(source.dir, "examples", starter))
	return files, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		// Whoever has run the starter in the clone has left a world, its secrets and perhaps a binary there.
		if strings.HasPrefix(path, "data/") || !slices.Contains([]string{".go", ".md", ".html", ".js", ".css"}, filepath.Ext(path)) {
			return nil
		}
		text, err := fs.ReadFile(tree, path)
		files[path] = bytes.ReplaceAll(text, []byte(starter), []byte(game.Name))
		return err
	})
}

// write overwrites nothing, but for adding to a .gitignore.
func write(dir string, files map[string][]byte) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: give the name of a new folder", err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			return fmt.Errorf("%s already holds %s: give the name of a new or empty folder", dir, entry.Name())
		}
	}
	if ignored, err := os.ReadFile(filepath.Join(dir, ".gitignore")); err == nil {
		files[".gitignore"] = slices.Concat(ignored, []byte("\n"), files[".gitignore"])
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, files[name], 0o666); err != nil {
			return err
		}
	}
	return nil
}
