package scaffold

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/mod/modfile"
)

const product = "github.com/worldmesh/worldmesh"

// clone is a checkout of worldmesh.
type clone struct {
	dir   string
	goMod *modfile.File
}

// findClone takes the given folder, or else the clone that the user is in, or else the one that this program was built from.
func findClone(from string) (clone, error) {
	if from != "" {
		if found, ok := openClone(from); ok {
			return found, nil
		}
		return clone{}, fmt.Errorf("%s is no clone of worldmesh: give --from the folder with its go.mod", from)
	}
	here, _ := os.Getwd()
	_, source, _, _ := runtime.Caller(0) // not an absolute path after -trimpath
	for _, dir := range []string{here, filepath.Dir(source)} {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if found, ok := openClone(dir); ok {
				return found, nil
			}
		}
	}
	return clone{}, errors.New("a game depends on a clone of worldmesh, and none was found: name one with --from")
}

func openClone(dir string) (_ clone, ok bool) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return clone{}, false
	}
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil || modfile.ModulePath(text) != product {
		return clone{}, false
	}
	goMod, err := modfile.ParseLax("go.mod", text, nil)
	return clone{dir, goMod}, err == nil
}

// goModFor lists all that the clone requires, so that the game builds without "go mod tidy" and its downloads.
func (c clone) goModFor(path string) ([]byte, error) {
	var f modfile.File
	err := errors.Join(f.AddModuleStmt(path), f.AddGoStmt(c.goMod.Go.Version), f.AddRequire(product, "v0.0.0"))
	required := []*modfile.Require{{Mod: f.Require[0].Mod}}
	for _, r := range c.goMod.Require {
		required = append(required, &modfile.Require{Mod: r.Mod, Indirect: true})
	}
	f.SetRequireSeparateIndirect(required)
	if err = errors.Join(err, f.AddReplace(product, "", filepath.ToSlash(c.dir), "")); err != nil {
		return nil, err
	}
	f.Cleanup()
	return f.Format()
}
