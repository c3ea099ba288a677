package fieldtable_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/fieldtable"
)

func wantShown(t *testing.T, of schema.Type, value any, want ...string) {
	t.Helper()
	var got []string
	data := adminapi.GameData{State: map[string]any{"It": value}, Fields: []adminapi.Field{{Field: schema.Field{Name: "It", Type: of}}}}
	for _, row := range fieldtable.Rows(&data)[1:] {
		got = append(got, fmt.Sprint(row[3]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNestedValuesKeepTheirOrder(t *testing.T) {
	item := schema.Type{Base: schema.Struct}
	for i, base := range []schema.Base{schema.Timer, schema.Float, schema.Text, schema.Bool} {
		item.Fields = append(item.Fields, schema.Field{Name: fmt.Sprintf("%c", 'D'-i), Type: schema.Type{Base: base}})
	}
	// The first has been through JSON, as for "entity", and the second has not, as for "replay".
	wantShown(t, schema.Type{Base: schema.Array, Len: 9, Elem: &item}, []any{
		map[string]any{"D": json.Number("0"), "C": json.Number("0.10000000149"), "B": "0000000000000000", "A": true},
		map[string]any{"D": uint64(1), "C": 1e-7, "B": "", "A": false},
	}, "9 items, of which the last 7 are zero",
		`[0] {D: stopped, C: 0.1, B: "0000000000000000", A: true}`, `[1] {D: 1 tick left, C: 1e-07, B: "", A: false}`)
}

func TestLongValuesAreShownWholeUnderTheirKey(t *testing.T) {
	text := schema.Type{Base: schema.String}
	wantShown(t, schema.Type{Base: schema.Map, Key: &text, Elem: &text}, map[string]any{"\n": strings.Repeat("é", 64) + "\x1b", "b": ""},
		"2 entries", `"\n": 129 bytes of text`, `  "`+strings.Repeat("é", 64)+`"`, `  "\x1b"`, `"b": ""`)
	wantShown(t, schema.Type{Base: schema.Bytes}, append(make([]byte, 16), 255), "17 bytes", "0000:"+strings.Repeat(" 00", 16), "0010: ff")
}
