package adminapi

import (
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// GameData is the part of an entity that its game declares.
type GameData struct {
	// State has a value for each of Fields, and one with its own fields for each of Components. Bytes
	// are in base64, and a map is an object. A timer is the ticks that it has left.
	State      map[string]any `json:"state"`
	Fields     []Field        `json:"fields"`
	Components []Component    `json:"components"`
	// DueTimers has a JSON pointer into State for each timer that is at zero because it has run out,
	// and not because it is stopped.
	DueTimers []string `json:"due_timers"`
}

// Field describes a field of an entity's state, or of a component.
type Field struct {
	schema.Field
	IsSaved bool `json:"saved"`
}

// Component describes a component of an entity.
type Component struct {
	Name   string  `json:"name"`
	Fields []Field `json:"fields"`
}

// GameDataOf describes a row as it is at the end of tick.
func GameDataOf(kind *world.Kind, row world.Row, tick world.Tick) GameData {
	d := GameData{Fields: fieldsOf(kind.State), Components: []Component{}, DueTimers: []string{}}
	for _, c := range kind.Declared {
		d.Components = append(d.Components, Component{c.Name, fieldsOf(c.Type)})
	}
	data := kind.Pack(nil, row)
	d.State, _ = d.zeroDueTimers(kind.Whole, data, kind.Whole.Value(data, tick), "", tick).(map[string]any)
	return d
}

func fieldsOf(t *schema.Type) []Field {
	fields := make([]Field, len(t.Fields))
	for i := range t.Fields {
		fields[i] = Field{t.Fields[i], t.Fields[i].Saved}
	}
	return fields
}

// zeroDueTimers corrects value, which Type.Value has made of data. That gives a timer which has run out
// one tick, so that it still fires after a save.
func (d *GameData) zeroDueTimers(t *schema.Type, data []byte, value any, pointer string, tick world.Tick) any {
	if value == nil || !t.HasTimers() {
		return value
	}
	if t.Base == schema.Timer {
		if due := world.Tick(t.Uint(data)); due != 0 && due <= tick {
			d.DueTimers = append(d.DueTimers, pointer)
			return uint64(0)
		}
		return value
	}
	named, _ := value.(map[string]any)
	if t.Base == schema.Struct {
		for f, part := range t.FieldValues(data) {
			named[f.Name] = d.zeroDueTimers(&f.Type, part, named[f.Name], Pointer(pointer, f.Name), tick)
		}
		return value
	}
	items, _ := value.([]any)
	i := 0
	for key, item := range t.Items(data) {
		switch {
		case t.Base == schema.Optional:
			return d.zeroDueTimers(t.Elem, item, value, pointer, tick)
		case t.Base == schema.Map:
			name := t.Key.KeyText(key)
			named[name] = d.zeroDueTimers(t.Elem, item, named[name], Pointer(pointer, name), tick)
		case i < len(items): // an array leaves out its last zero items
			items[i] = d.zeroDueTimers(t.Elem, item, items[i], Pointer(pointer, strconv.Itoa(i)), tick)
		}
		i++
	}
	return value
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer returns the JSON pointer of a part of the value at parent. That of State itself is empty.
func Pointer(parent, name string) string { return parent + "/" + pointerEscapes.Replace(name) }
