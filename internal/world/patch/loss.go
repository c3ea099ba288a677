package patch

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// checkLoss refuses data that the type has no field for, unless the game has dealt with it.
func (t Target) checkLoss(fields map[string]any, runs []run) error {
	strays := map[string]bool{}
	findStrays(t.Type, fields, "", strays)
	var lost []string
	for _, path := range slices.Sorted(maps.Keys(strays)) {
		declared := slices.ContainsFunc(t.dropped, func(dropped string) bool { return path == dropped || strings.HasPrefix(path, dropped+".") })
		if !declared && !t.settledBy(runs, strings.Split(path, ".")) {
			lost = append(lost, path)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	if t.kind != nil && t.Type != t.kind.Whole && t.kind.Whole.Successor(lost[0]) != nil {
		return Refusef("the field %s holds data and is no longer saved: tag it saved again, or call DropFields(%[1]q) on the kind", lost[0])
	}
	owner := "kind"
	if t.reply {
		owner = "service"
		for i := range lost {
			lost[i] = strings.TrimPrefix(lost[i], ReplyField+".")
		}
	} else if t.kind == nil {
		owner = "event"
	}
	others := ""
	if len(lost) > 1 {
		others = fmt.Sprintf(" (and likewise %s)", strings.Join(lost[1:], ", "))
	}
	return Refusef("the field %s holds data that this build has no place for%s: if it was renamed, add was=%s to the new field's mesh tag; "+
		"if it is to go, call DropFields(%[1]q) on the %[4]s", lost[0], others, lost[0][strings.LastIndex(lost[0], ".")+1:], owner)
}

// findStrays notes the paths in a value that hold data and that t lacks.
func findStrays(t *schema.Type, value any, prefix string, strays map[string]bool) {
	switch value := value.(type) {
	case []any:
		for i := 0; t.Base == schema.Array && i < len(value); i++ {
			findStrays(t.Elem, value[i], prefix, strays)
		}
	case map[string]any:
		for name, inner := range value {
			switch f := t.Field(name); {
			case f == nil && t.Base == schema.Struct && holdsData(inner):
				strays[prefix+name] = true
			case f != nil && f.Base >= schema.Struct:
				findStrays(&f.Type, inner, prefix+name+".", strays)
			}
		}
	}
}

var noID = world.ID(0).String()

// holdsData is false for what a field starts as, since a field that comes back would be that again.
func holdsData(value any) bool {
	switch value := value.(type) {
	case nil:
		return false
	case bool:
		return value
	case json.Number:
		n, err := value.Float64()
		return n != 0 || err != nil
	case string:
		return value != "" && value != noID
	case []any:
		return slices.ContainsFunc(value, holdsData)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsData)
	}
	return true
}
