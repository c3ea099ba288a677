package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Each file has every key of its release, beside what "config print --json" made of it then.
func TestReleasedConfigurationMeansTheSame(t *testing.T) {
	t.Parallel()
	folder, err := filepath.Abs("testdata/released")
	must(t, err)
	files, _ := filepath.Glob(filepath.Join(folder, "*.toml"))
	if len(files) == 0 {
		t.Fatal("there is no released configuration")
	}
	sh := newShell(t) // which listens nowhere here, so the file's addresses may stand
	sh.env = slices.DeleteFunc(sh.env, func(v string) bool { return strings.HasPrefix(v, "WORLDMESH_") })
	for _, file := range files {
		var then, now any
		text, err := os.ReadFile(strings.TrimSuffix(file, "toml") + "json")
		must(t, err)
		must(t, json.Unmarshal(text, &then))
		must(t, json.Unmarshal([]byte(sh.succeeds("config", "print", "--json", "--config", file)), &now))
		wantKept(t, filepath.Base(file), then, now)
		sh.succeeds("config", "check", file)
	}
}

// wantKept allows for keys that have been added since.
func wantKept(t *testing.T, path string, then, now any) {
	table, isTable := then.(map[string]any)
	if !isTable && !reflect.DeepEqual(then, now) {
		t.Errorf("%s was %v, and is now %v", path, then, now)
	}
	newTable, _ := now.(map[string]any)
	for key, value := range table {
		wantKept(t, path+"."+key, value, newTable[key])
	}
}
