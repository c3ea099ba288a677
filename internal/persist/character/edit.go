package character

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// View is a character as a game master sees it. It belongs to whoever gets it.
type View struct {
	Pos    [3]float64
	Fields map[string]any
	// Problem is why this build cannot load the record. Fields are then as they were stored.
	Problem error
}

// Inspect returns the saved fields of a record, in their stored form.
func Inspect(rules *world.Rules, name string, data []byte) View {
	row, err := Decode(rules, name, data)
	if err != nil {
		r, _ := parse(data)
		return View{r.Pos, r.Fields, err}
	}
	kind, pos := rules.Avatar, row.Head().Pos
	return View{Pos: [3]float64{pos.X, pos.Y, pos.Z}, Fields: patch.Fields(kind.Saved, kind.PackSaved(nil, row), 0, rules.Lists)}
}

func parse(data []byte) (r record, err error) {
	if err = decodeExactly(data, &r); r.Fields == nil {
		r.Fields = map[string]any{}
	}
	return r, err
}

// decodeExactly keeps 64-bit numbers as they are.
func decodeExactly(text []byte, into any) error {
	if !json.Valid(text) {
		return errors.New("it is not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Edit is a game master's change to a character. It is a plain value.
type Edit struct {
	// Fields maps a path, such as "bag.Items.0.Count", to a value in JSON. A text needs no quotes.
	Fields map[string]string `json:"fields,omitempty"`
	Pos    *[3]float64       `json:"pos,omitempty"`
}

// Replacement is one value that an Edit has changed. It is a plain value.
type Replacement struct {
	Field  string `json:"field"`
	Before any    `json:"before"`
	After  any    `json:"after"`
}

// Apply returns the changed record, which this build can load, or else changes nothing. A record that
// it cannot load is edited as it was stored, which is how such a one is repaired.
func (e Edit) Apply(rules *world.Rules, name string, data []byte) (edited []byte, replaced []Replacement, err error) {
	renewed, problem := renew(rules, name, data)
	if problem == nil {
		data = renewed
	}
	r, err := parse(data)
	if err != nil {
		return nil, nil, errors.New("the record is damaged, so no field can be set: delete the character, or restore a backup")
	}
	for _, path := range slices.Sorted(maps.Keys(e.Fields)) {
		change, err := assign(rules, r.Fields, path, e.Fields[path], problem != nil)
		if err != nil {
			return nil, nil, err
		}
		replaced = append(replaced, change)
	}
	if e.Pos != nil {
		replaced, r.Pos = append(replaced, Replacement{"pos", r.Pos, *e.Pos}), *e.Pos
	}
	if edited, err = json.Marshal(r); err == nil {
		edited, err = renew(rules, name, edited)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the character could not be loaded afterwards: %w", err)
	}
	return edited, replaced, nil
}

// renew returns a record as this build would write it.
func renew(rules *world.Rules, name string, data []byte) ([]byte, error) {
	join, err := Load(rules, name, data)
	if err != nil {
		return nil, err
	}
	return EncodeMove(rules, join.Row, 0, join.Move)
}

// assign sets one value. While repairing, it takes a field that is stored whether or not this build has it.
func assign(rules *world.Rules, fields map[string]any, path, text string, repairing bool) (Replacement, error) {
	steps := strings.Split(path, ".")
	t, unknown := typeAt(rules.Avatar.Saved, steps)
	before, set, missing := slotAt(fields, steps)
	switch {
	case unknown != nil && (!repairing || before == nil):
		return Replacement{}, fmt.Errorf("%q cannot be set: %w", path, unknown)
	case missing != nil:
		return Replacement{}, fmt.Errorf("%q cannot be set: %w", path, missing)
	}
	value := parseValue(t, text)
	if value == nil && !repairing && t.Base != schema.Optional {
		return Replacement{}, fmt.Errorf("%q cannot be null: give a value of type %s", path, t.Base)
	}
	if !repairing {
		if err := patch.ForCharacter(rules).Fits(t, value); err != nil {
			return Replacement{}, fmt.Errorf("%q cannot be %.100s: %w: write it as \"character get\" shows it", path, text, err)
		}
	}
	set(value)
	return Replacement{path, before, parseValue(t, text)}, nil // a copy, since a later path may lead into the value
}

// parseValue takes text as it is for a field of text, even if it looks like a number. t may be nil.
func parseValue(t *schema.Type, text string) (value any) {
	err := decodeExactly([]byte(text), &value)
	_, quoted := value.(string)
	if err != nil || !quoted && t != nil && (t.Base == schema.String || t.Base == schema.Text || t.Base == schema.ID) {
		return text
	}
	return value
}

// typeAt follows a path through the stored form of a type, in which a map is a list of entries.
func typeAt(t *schema.Type, steps []string) (*schema.Type, error) {
	for _, step := range steps {
		if t.Base == schema.Optional {
			t = t.Elem
		}
		switch {
		case t.Base == schema.Struct && t.Field(step) != nil:
			t = &t.Field(step).Type
		case t.Base == schema.Struct:
			names := make([]string, len(t.Fields))
			for i := range t.Fields {
				names[i] = t.Fields[i].Name
			}
			return nil, fmt.Errorf("there is no saved field %q: use one of %q", step, names)
		case t.Base == schema.Array || t.Base == schema.Slice:
			t = t.Elem
		default:
			return nil, fmt.Errorf("a value of type %s has no part %q: set it whole", t.Base, step)
		}
	}
	return t, nil
}

// slotAt returns the value at a path, and a function that replaces it.
func slotAt(value any, steps []string) (found any, set func(any), err error) {
	for _, step := range steps {
		switch parent := value.(type) {
		case map[string]any:
			value, set = parent[step], func(v any) { parent[step] = v }
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(parent) {
				return nil, nil, fmt.Errorf("there is no item %q among %d: count from 0, or set the list whole", step, len(parent))
			}
			value, set = parent[i], func(v any) { parent[i] = v }
		default:
			return nil, nil, fmt.Errorf("what would hold %q is empty: set that whole", step)
		}
	}
	return value, set, nil
}
