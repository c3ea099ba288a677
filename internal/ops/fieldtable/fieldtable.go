// Package fieldtable writes an entity's fields for a terminal, for "entity" and "replay --entity".
// Strings are quoted with their control characters escaped, so that no player's text can drive it.
package fieldtable

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

// lineWidth is the widest that a struct or a collection may be to stay on one line.
const lineWidth = 80

// Rows returns a table with a heading, or nothing if the entity has no fields. A value that is too
// long for its field's row goes on in the rows below. Values may have been through JSON, with
// numbers as json.Number.
func Rows(d *adminapi.GameData) [][]any {
	t := table{due: map[string]bool{}}
	for _, pointer := range d.DueTimers {
		t.due[pointer] = true
	}
	t.addFields(d.Fields, d.State, "", "")
	for _, c := range d.Components {
		values, _ := d.State[c.Name].(map[string]any)
		t.addFields(c.Fields, values, c.Name+".", adminapi.Pointer("", c.Name))
	}
	if len(t.rows) == 0 {
		return nil
	}
	return slices.Insert(t.rows, 0, []any{"FIELD", "SENT TO", "SAVED", "VALUE"})
}

type table struct {
	rows [][]any
	due  map[string]bool
}

func (t *table) addFields(fields []adminapi.Field, values map[string]any, prefix, pointer string) {
	for i := range fields {
		f, saved := &fields[i], "no"
		if f.IsSaved {
			saved = "yes"
		}
		lines := t.lines(&f.Type, values[f.Name], adminapi.Pointer(pointer, f.Name))
		t.rows = append(t.rows, []any{prefix + f.Name, cmp.Or(string(f.Audience), "nobody"), saved, lines[0]})
		for _, line := range lines[1:] {
			t.rows = append(t.rows, []any{"", "", "", line})
		}
	}
}

// part is a field of a struct, or an item of a collection.
type part struct {
	label string
	lines []string
}

// lines returns a value on one line, or else a summary and then its content.
func (t *table) lines(of *schema.Type, value any, pointer string) []string {
	var parts []part
	named, _ := value.(map[string]any)
	switch {
	case value == nil:
		return []string{"absent"}
	case of.Base == schema.Optional:
		return t.lines(of.Elem, value, pointer)
	case of.Base == schema.Struct:
		for i := range of.Fields {
			f := &of.Fields[i]
			parts = append(parts, part{f.Name + ": ", t.lines(&f.Type, named[f.Name], adminapi.Pointer(pointer, f.Name))})
		}
		return enclose("{%s}", count(len(parts), "field", "fields"), parts)
	case of.Base == schema.Map:
		for _, key := range keysOf(of.Key, named) {
			label := key
			if of.Key.Base == schema.String {
				label = strconv.Quote(key)
			}
			parts = append(parts, part{label + ": ", t.lines(of.Elem, named[key], adminapi.Pointer(pointer, key))})
		}
		return enclose("{%s}", count(len(parts), "entry", "entries"), parts)
	case of.Base.HasItems():
		items, _ := value.([]any)
		return t.listLines(of, items, pointer)
	case t.due[pointer]:
		return []string{"run out"}
	}
	return scalar(of.Base, value)
}

func (t *table) listLines(of *schema.Type, items []any, pointer string) []string {
	parts := make([]part, len(items))
	for i, item := range items {
		parts[i].lines = t.lines(of.Elem, item, adminapi.Pointer(pointer, strconv.Itoa(i)))
	}
	if line, ok := oneLine("[%s]", parts); ok {
		return []string{line}
	}
	summary := count(len(items), "item", "items")
	if of.Base == schema.Array && of.Len > len(items) {
		summary = fmt.Sprintf("%d items, of which the last %d are zero", of.Len, of.Len-len(items))
	}
	// Equal neighbours, such as empty slots, share a line.
	var runs []part
	for first, i := 0, 0; i < len(parts); i++ {
		if i+1 < len(parts) && slices.Equal(parts[i].lines, parts[i+1].lines) {
			continue
		}
		label := fmt.Sprintf("[%d] ", i)
		if first < i {
			label = fmt.Sprintf("[%d to %d] ", first, i)
		}
		runs, first = append(runs, part{label, parts[i].lines}), i+1
	}
	return outline(summary, runs)
}

// keysOf returns a map's keys in the game's order, which JSON has lost.
func keysOf(key *schema.Type, items map[string]any) []string {
	if key.Base != schema.Int && key.Base != schema.Uint {
		return slices.Sorted(maps.Keys(items))
	}
	number := func(text string) *big.Int {
		n, _ := new(big.Int).SetString(text, 10)
		return cmp.Or(n, new(big.Int))
	}
	return slices.SortedFunc(maps.Keys(items), func(a, b string) int { return number(a).Cmp(number(b)) })
}

func enclose(brackets, summary string, parts []part) []string {
	if line, ok := oneLine(brackets, parts); ok {
		return []string{line}
	}
	return outline(summary, parts)
}

func oneLine(brackets string, parts []part) (line string, ok bool) {
	var texts []string
	width := 0
	for _, p := range parts {
		text := p.label + p.lines[0]
		if width += utf8.RuneCountInString(text) + len(", "); width > lineWidth || len(p.lines) > 1 {
			return "", false
		}
		texts = append(texts, text)
	}
	return fmt.Sprintf(brackets, strings.Join(texts, ", ")), true
}

func outline(summary string, parts []part) []string {
	lines := []string{summary}
	for _, p := range parts {
		lines = append(lines, p.label+p.lines[0])
		for _, line := range p.lines[1:] {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}
