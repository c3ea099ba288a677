package wire

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Hello is a client's first message. It has one of Token, Guest and Resume.
type Hello struct {
	Version int    `json:"version"`
	Token   string `json:"token,omitempty"`
	Guest   string `json:"guest,omitempty"`
	Resume  string `json:"resume,omitempty"`
}

// Welcome is the server's first message, and comes again when the world has gone back to a checkpoint.
type Welcome struct {
	Version     int        `json:"version"`
	Player      string     `json:"player"`
	Avatar      world.ID   `json:"avatar"`
	ResumeToken string     `json:"resume_token"`
	Tick        world.Tick `json:"tick"`
	World       *World     `json:"world"`
}

// World is all that a client must know to decode and check what it is sent.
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
}

// Kind describes a kind of entity, with only the fields that clients are sent.
type Kind struct {
	Name         string         `json:"name"`
	Avatar       bool           `json:"avatar,omitempty"`
	Filtered     bool           `json:"filtered,omitempty"`
	ViewDistance float64        `json:"view_distance"`
	Fields       []schema.Field `json:"fields"`
	// Type is set by ReadWelcome.
	Type *schema.Type `json:"-"`
}

// Message describes an input or a notice.
type Message struct {
	Name     string         `json:"name"`
	Reliable bool           `json:"reliable,omitempty"`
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
		Inputs: describeMessages(rules.Inputs), Notices: describeMessages(rules.Notices), Shared: rules.Shared,
	}
	for _, kind := range rules.Kinds {
		w.Kinds = append(w.Kinds, Kind{
			Name: kind.Name, Avatar: kind == rules.Avatar, Filtered: kind.Filter != nil,
			ViewDistance: kind.ViewDistance, Fields: append([]schema.Field{}, kind.Replicated.Fields...),
		})
	}
	return w
}

func describeMessages(messages []*world.Message) []Message {
	described := make([]Message, len(messages))
	for i, m := range messages {
		described[i] = Message{Name: m.Name, Reliable: m.Reliable, Fields: append([]schema.Field{}, m.Type.Fields...)}
	}
	return described
}

// Message returns the hello as it is sent.
func (h *Hello) Message() []byte { return jsonMessage(HelloMessage, h) }

// Message returns the welcome as it is sent.
func (w *Welcome) Message() []byte { return jsonMessage(WelcomeMessage, w) }

func jsonMessage(kind byte, v any) []byte {
	body, err := json.Marshal(v)
	if err != nil {
		panic(err) // these types hold only finite numbers, text and checked JSON
	}
	return append([]byte{kind}, body...)
}

// ReadHello decodes a client's first message.
func ReadHello(message []byte) (Hello, *Refusal) {
	var h Hello
	if len(message) == 0 || message[0] != HelloMessage || json.Unmarshal(message[1:], &h) != nil {
		return h, Refuse(CodeProtocol, "the first message must be a hello")
	}
	if h.Version != Version {
		return h, Refuse(CodeVersion, "the client speaks protocol %d and the server %d: update the older one", h.Version, Version)
	}
	return h, nil
}

// ReadWelcome decodes and checks the server's first message.
func ReadWelcome(message []byte) (*Welcome, error) {
	var w Welcome
	if len(message) == 0 || message[0] != WelcomeMessage {
		return nil, errors.New("the server's first message is not a welcome")
	}
	err := json.Unmarshal(message[1:], &w)
	if err == nil && (w.Version != Version || w.World == nil || w.World.TickMicros <= 0) {
		err = fmt.Errorf("it is not of protocol %d", Version)
	}
	if err == nil {
		err = w.World.arrange()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the server's welcome: %w", err)
	}
	return &w, nil
}

func (w *World) arrange() error {
	var errs []error
	arrange := func(fields []schema.Field) *schema.Type {
		t := &schema.Type{Base: schema.Struct, Fields: fields}
		errs = append(errs, t.Arrange())
		return t
	}
	for i := range w.Kinds {
		w.Kinds[i].Type = arrange(w.Kinds[i].Fields)
	}
	for _, list := range [][]Message{w.Inputs, w.Notices} {
		for i := range list {
			list[i].Type = arrange(list[i].Fields)
		}
	}
	return errors.Join(errs...)
}
