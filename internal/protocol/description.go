package protocol

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// World is all that a client must know to decode and check what it is sent. Nothing writes to it
// once it is made, so any goroutine may use it.
type World struct {
	Game        string     `json:"game"`
	TickMicros  int64      `json:"tick_us"`
	Min         [3]float64 `json:"min"`
	Max         [3]float64 `json:"max"`
	CellSize    float64    `json:"cell_size"`
	LeaveFactor float64    `json:"leave_factor"`
	Sphere      bool       `json:"sphere"`
	ViewHeight  float64    `json:"view_height"`
	MaxVisible  int        `json:"max_visible"`
	MaxStep     float64    `json:"max_step"`
	Tolerance   float64    `json:"tolerance"`
	FarTicks    int        `json:"far_ticks"`

	Kinds   []Kind                     `json:"kinds"`
	Inputs  []Message                  `json:"inputs"`
	Notices []Message                  `json:"notices"`
	Shared  map[string]json.RawMessage `json:"shared"`
	// Terrain has the static obstacles.
	Terrain *terrain.Map `json:"terrain,omitempty"`
	// Globals have the form of components.
	Globals []Component `json:"globals,omitempty"`
	// Unsent has the NameHash of each field and component that a kind keeps on the server, so that a client can
	// tell those from misspelt ones.
	Unsent []uint32 `json:"unsent,omitempty"`

	encoding   sync.Once
	text, hash string
}

// Kind describes a kind of entity, with only the fields that clients are sent.
type Kind struct {
	Name         string         `json:"name"`
	Avatar       bool           `json:"avatar,omitempty"`
	Filtered     bool           `json:"filtered,omitempty"`
	ViewDistance float64        `json:"view_distance"`
	Fields       []schema.Field `json:"fields"`
	// Distant is set if the kind can be in view by reports, as a landmark or through a viewpoint.
	Distant bool `json:"distant,omitempty"`
	// MaxVisible is the kind's own budget in a view, if it has one.
	MaxVisible int `json:"max_visible,omitempty"`
	// OwnerSeesNearOnly is set if the player's own entities of the kind leave the view as others do.
	OwnerSeesNearOnly bool `json:"owner_near_only,omitempty"`
	// Obstacle is zero unless the kind is a building.
	Obstacle terrain.Obstacle `json:"obstacle,omitzero"`
	// Large names the Fields that are sent in state messages, as the Components are.
	Large      []string    `json:"large,omitempty"`
	Components []Component `json:"components,omitempty"`
	// Type is set by ReadWelcome.
	Type *schema.Type `json:"-"`
}

// Component describes a component, with only the fields that clients are sent.
type Component struct {
	Name   string         `json:"name"`
	Fields []schema.Field `json:"fields"`
	// Type is set by ReadWelcome.
	Type *schema.Type `json:"-"`
}

// Message describes an input or a notice.
type Message struct {
	Name     string         `json:"name"`
	Reliable bool           `json:"reliable,omitempty"`
	Bare     bool           `json:"bare,omitempty"`
	Fields   []schema.Field `json:"fields"`
	// Type is set by ReadWelcome.
	Type *schema.Type `json:"-"`
}

// Describe returns what clients are told about a world.
func Describe(rules *world.Rules) *World {
	low, high := rules.Grid.Bounds.Min, rules.Grid.Bounds.Max
	w := &World{
		Game: rules.Game, TickMicros: rules.Period.Microseconds(),
		Min: [3]float64{low.X, low.Y, low.Z}, Max: [3]float64{high.X, high.Y, high.Z}, CellSize: rules.Grid.CellSize,
		LeaveFactor: rules.LeaveFactor, Sphere: rules.Sphere, ViewHeight: rules.ViewHeight, MaxVisible: rules.MaxVisible,
		MaxStep: rules.MaxStep, Tolerance: rules.Tolerance, FarTicks: int(rules.FarTicks),
		Inputs: describeMessages(rules.Inputs), Notices: describeMessages(rules.Notices), Shared: rules.Shared, Terrain: rules.Terrain,
	}
	for _, kind := range rules.Kinds {
		w.Kinds = append(w.Kinds, describeKind(kind, rules))
		w.noteUnsent(kind.State)
		for _, c := range kind.Declared {
			if w.noteUnsent(c.Type); len(c.Sent.Fields) == 0 {
				w.Unsent = append(w.Unsent, NameHash(c.Name))
			}
		}
	}
	w.describeGlobals(rules)
	slices.Sort(w.Unsent)
	w.Unsent = slices.Compact(w.Unsent)
	return w
}

func describeKind(kind *world.Kind, rules *world.Rules) Kind {
	sent := kind.State.Select(func(f *schema.Field) bool { return f.Audience != schema.Nobody })
	k := Kind{
		Name: kind.Name, Avatar: kind == rules.Avatar, Filtered: kind.Filter != nil, ViewDistance: max(kind.ViewDistance, kind.LandmarkDistance),
		Distant: kind.IsLandmark() || rules.LongestSight() > 0, MaxVisible: kind.MaxVisible,
		Fields: append([]schema.Field{}, sent.Fields...), OwnerSeesNearOnly: kind.OwnerSeesNearOnly, Obstacle: kind.Obstacle,
	}
	for i := range k.Fields {
		if name := k.Fields[i].Name; kind.Replicated.Field(name) == nil {
			k.Large = append(k.Large, name)
		}
	}
	for _, c := range SentComponents(kind)[1:] {
		k.Components = append(k.Components, Component{Name: c.Name, Fields: c.Sent.Fields})
	}
	return k
}

func (w *World) noteUnsent(t *schema.Type) {
	for i := range t.Fields {
		if field := &t.Fields[i]; field.Audience == schema.Nobody {
			w.Unsent = append(w.Unsent, NameHash(field.Name))
		}
	}
}

func describeMessages(messages []*world.Message) []Message {
	described := make([]Message, len(messages))
	for i, m := range messages {
		described[i] = Message{Name: m.Name, Reliable: m.Reliable, Bare: m.Type.Bare, Fields: append([]schema.Field{}, m.Type.Fields...)}
	}
	return described
}

// NameHash is the 32-bit FNV-1a of a field's name.
func NameHash(name string) uint32 {
	h := fnv.New32a()
	_, _ = h.Write([]byte(name)) // it cannot fail
	return h.Sum32()
}

// Encoded returns the description as JSON, and the SHA-256 of that. They are made once, and all
// logins share them.
func (w *World) Encoded() (text, hash string) {
	w.encoding.Do(func() {
		data := jsonMessage(0, w)[1:]
		w.text, w.hash = string(data), fmt.Sprintf("%x", sha256.Sum256(data))
	})
	return w.text, w.hash
}

// Check returns why a client would refuse a welcome with this description, or nil.
func (w *World) Check() error {
	text, _ := w.Encoded()
	if len(text) > MaxDescription {
		shared := 0
		for _, data := range w.Shared {
			shared += len(data)
		}
		return fmt.Errorf("it takes %d bytes as JSON, of which Share has %d, and the most is %d: ship large data with the client",
			len(text), shared, MaxDescription)
	}
	if !utf8.ValidString(text) {
		return errors.New("a shared value is not UTF-8: mend its MarshalJSON")
	}
	_, err := ReadWelcome((&Welcome{Version: Version, World: w}).Message())
	return err
}

func (w *World) arrange() error {
	var errs []error
	arrange := func(fields []schema.Field, bare bool) *schema.Type {
		t := &schema.Type{Base: schema.Struct, Fields: fields, Bare: bare}
		errs = append(errs, t.Arrange())
		return t
	}
	for i := range w.Kinds {
		kind := &w.Kinds[i]
		kind.Type = arrange(kind.Fields, false)
		for j := range kind.Components {
			kind.Components[j].Type = arrange(kind.Components[j].Fields, false)
		}
	}
	for i := range w.Globals {
		w.Globals[i].Type = arrange(w.Globals[i].Fields, false)
	}
	for _, list := range [][]Message{w.Inputs, w.Notices} {
		for i := range list {
			list[i].Type = arrange(list[i].Fields, list[i].Bare)
		}
	}
	return errors.Join(errs...)
}
