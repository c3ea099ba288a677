package worldmesh_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/worldmesh/worldmesh/"

// layers lists the packages from the bottom up. A package may import those of its own layer and of
// the layers before it. "x/..." is x and all below it, and the longest pattern that matches counts.
var layers = [][]string{
	// Vocabulary.
	{"region/geom", "region/terrain", "internal/base/..."},
	// What a world is.
	{"internal/world/...", "handoff"},
	// What passes between regions, into a tick, over the wire and to a store, and the configuration.
	{"internal/border", "internal/tickio", "internal/protocol", "internal/store", "internal/ops/config"},
	// Pure steps.
	{"region", "internal/replication", "internal/session", "internal/persist/...", "internal/audit"},
	// Driving regions, here and on other nodes.
	{"internal/engine/...", "internal/cluster/..."},
	// A node's life, and what operates it.
	{"internal/node/...", "internal/ops/..."},
	// Sockets, clocks and stores.
	{"transport/...", "shard/...", "internal/store/backend"},
	// Programs and test beds.
	{"internal/harness/...", "internal/cli", "region/regiontest", "tools/...", "cmd/...", "examples/..."},
}

// independent lists what a package must not import, even through others, although the layers allow it.
var independent = map[string][]string{
	"internal/store/backend": {"internal/cluster/...", "internal/engine/..."},
	"internal/ops/adminapi":  {"internal/engine/..."},
	"transport":              {"internal/ops/config", "internal/engine/..."},
	"transport/client":       {"internal/ops/...", "internal/engine/..."},
}

func matches(pattern, pkg string) bool {
	root, below := strings.CutSuffix(pattern, "/...")
	return pkg == root || below && strings.HasPrefix(pkg, root+"/")
}

// layerOf returns -1 for a package in no layer.
func layerOf(pkg string) int {
	layer, longest := -1, 0
	for i, patterns := range layers {
		for _, pattern := range patterns {
			if matches(pattern, pkg) && len(pattern) > longest {
				layer, longest = i, len(pattern)
			}
		}
	}
	return layer
}

// readImports returns each package's imports from this module, for all systems and without its tests'.
func readImports(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if base := entry.Name(); entry.IsDir() && name != "." && (base[0] == '.' || base == "testdata" || base == "node_modules") {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.FromSlash(name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		own := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			if pkg, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ok && !slices.Contains(own, pkg) {
				own = append(own, pkg)
			}
		}
		imports[path.Dir(name)] = own
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestNoImportRunsUpTheLayers(t *testing.T) {
	imports := readImports(t)
	packages := slices.Sorted(maps.Keys(imports))
	for _, pkg := range packages {
		layer := layerOf(pkg)
		if layer < 0 {
			t.Errorf("%s is in no layer: add it to the table in layers_test.go", pkg)
			continue
		}
		for _, imported := range imports[pkg] {
			if above := layerOf(imported); above > layer {
				t.Errorf("%s (layer %d) imports %s (layer %d): move what it needs down, or pass it in", pkg, layer, imported, above)
			}
		}
	}
	for _, pattern := range slices.Concat(layers...) {
		if !slices.ContainsFunc(packages, func(pkg string) bool { return matches(pattern, pkg) }) {
			t.Errorf("%s matches no package: take it out of the table in layers_test.go", pattern)
		}
	}
}

func TestIndependentPackagesStayApart(t *testing.T) {
	imports := readImports(t)
	for start, forbidden := range independent {
		if _, ok := imports[start]; !ok {
			t.Errorf("there is no package %s", start)
		}
		seen := map[string]bool{}
		var visit func(pkg, chain string)
		visit = func(pkg, chain string) {
			if seen[pkg] {
				return
			}
			if seen[pkg] = true; slices.ContainsFunc(forbidden, func(pattern string) bool { return matches(pattern, pkg) }) {
				t.Errorf("%s must not depend on %s: %s", start, pkg, chain)
				return
			}
			for _, imported := range imports[pkg] {
				visit(imported, chain+" imports "+imported)
			}
		}
		visit(start, start)
	}
}

func TestExamplesUseOnlyThePublicAPI(t *testing.T) {
	for pkg, imports := range readImports(t) {
		for _, imported := range imports {
			if matches("examples/...", pkg) && slices.Contains(strings.Split(imported, "/"), "internal") {
				t.Errorf("%s imports %s, which no game can: export what it needs", pkg, imported)
			}
		}
	}
}

func TestInternalHasFewFolders(t *testing.T) {
	const most = 16
	entries, err := os.ReadDir("internal")
	if err != nil {
		t.Fatal(err)
	}
	if folders := slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() }); len(folders) > most {
		t.Errorf("internal has %d folders, and may have %d: put the new package inside one of the others", len(folders), most)
	}
}
