package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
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
	keys := keyTables(t)
	if *update {
		must(t, os.WriteFile(path, []byte(introduction+heading+keys), 0o644))
	} else if listed != keys {
		t.Fatalf("%s is out of date: run go test ./cmd/worldmesh -run %s -update", path, t.Name())
	}
}

// blankTables leaves one blank element in each array of tables, so that a printed file has its keys once.
func blankTables(v reflect.Value) {
	for i := 0; v.Kind() == reflect.Struct && i < v.NumField(); i++ {
		field := v.Field(i)
		if field.CanSet() && field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct {
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
			field = field.Index(0)
		}
		blankTables(field)
	}
}

var printedKey = regexp.MustCompile(`^(?:# )?(\w+) = (.*)`)

// keyTables turns what "config print" writes into a Markdown table for each section.
func keyTables(t *testing.T) string {
	var printed, tables strings.Builder
	shape, lengths := new(game.Defaults()), config.ExportGame(new(game.Defaults()))
	blankTables(reflect.ValueOf(shape).Elem())
	must(t, config.Print(&printed, config.Default(), shape))
	prefixes, prefix, meaning := map[string]string{}, "", ""
	row := func(key, value string) {
		cell := strings.NewReplacer("|", `\|`).Replace
		fmt.Fprintf(&tables, "| `%s` | %s | %s |\n", key, cell(value), cell(meaning))
	}
	for line := range strings.SplitSeq(printed.String(), "\n") {
		table, key := strings.Trim(line, "[]"), printedKey.FindStringSubmatch(line)
		switch dot := strings.LastIndex(table, "."); {
		case key != nil:
			row(prefix+key[1], "`"+key[2]+"`")
		case strings.HasPrefix(line, "#"):
			meaning = strings.TrimSpace(meaning + line[1:])
			continue
		case line == "":
		case dot < 0:
			prefix = ""
			fmt.Fprintf(&tables, "\n### `%s`\n\n%s\n\n| Key | Default | Meaning |\n|---|---|---|\n", line, meaning)
		default:
			if prefix = prefixes[table[:dot]] + table[dot+1:]; strings.HasPrefix(line, "[[") {
				count := cmp.Or(lengths[table], "0")
				row(prefix, cmp.Or(map[string]string{"0": "`[]`", "1": "1 table"}[count], count+" tables"))
				prefix += "[]"
			}
			prefix += "."
			prefixes[table] = prefix
		}
		meaning = ""
	}
	return tables.String()[1:]
}
