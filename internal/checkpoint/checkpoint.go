// Package checkpoint encodes the whole world at one tick.
//
// A checkpoint is "WMCP", a format byte, and then a part for each node that ran the world: a JSON
// header and a binary body, compressed with zstd. The header describes every kind and event, so a
// later version of the game can read the body by field name.
package checkpoint

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/codec"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/schema"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

const (
	magic = "WMCP"
	// Format is the version of the layout.
	Format = 1
	// maxBytes bounds a checkpoint before compression.
	maxBytes = 4 << 30
)

// Checkpoint is a world at one tick, and what it takes to reconcile characters with it.
type Checkpoint struct {
	State *core.State
	// Names has the player of every avatar in State.
	Names map[world.ID]string
	// Departed has, by name, the records of those who left before the tick and may not be stored yet.
	Departed map[string][]byte
	// Running is set if the world went on after the checkpoint, as it does not after a clean stop.
	Running bool
	Layout  Layout
}

// Layout is how a world was divided into regions. It is a plain value, which is zero if unknown.
type Layout struct {
	// Origin is what the layout began as: a fixed one such as "3x5", or "automatic".
	Origin   string           `json:"origin,omitempty"`
	CellSize float64          `json:"cell_size,omitempty"`
	Blocks   []space.Block    `json:"blocks,omitempty"`
	Pins     []space.RegionID `json:"pins,omitempty"`
}

type header struct {
	Game     string              `json:"game"`
	Tick     world.Tick          `json:"tick"`
	FarTicks world.Tick          `json:"far_ticks"`
	Kinds    []declaration       `json:"kinds"`
	Events   []declaration       `json:"events"`
	Names    map[world.ID]string `json:"names"`
	Departed map[string][]byte   `json:"departed"`
	Running  bool                `json:"running,omitempty"`
	Layout   Layout              `json:"layout,omitzero"`
}

// declaration is a kind or an event as the game had it.
type declaration struct {
	Name string `json:"name"`
	// Version is how many migrations a kind had.
	Version int          `json:"version,omitempty"`
	Type    *schema.Type `json:"state"`
}

// compressor makes one at a time, since checkpoints are, and so holds little memory.
var compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
})

// Encode returns the checkpoint's bytes.
func Encode(rules *world.Rules, c *Checkpoint) ([]byte, error) {
	state := c.State
	h := header{Game: rules.Game, Tick: state.Tick, FarTicks: rules.FarTicks, Names: c.Names, Departed: c.Departed, Running: c.Running, Layout: c.Layout}
	for _, kind := range rules.Kinds {
		h.Kinds = append(h.Kinds, declaration{kind.Name, len(kind.Migrations), kind.State})
	}
	for _, event := range rules.Events {
		h.Events = append(h.Events, declaration{Name: event.Name, Type: event.Type})
	}
	text, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	e := encoder{rules, state.Tick}
	b := codec.AppendBytes(make([]byte, 0, len(text)+len(state.Rows)*rules.Avatar.DraftSize*5/4), text)
	b = codec.AppendList(b, state.Rows, e.row)
	b = codec.AppendList(codec.AppendList(b, state.Events, e.event), state.DeadLetters, e.event)
	b = codec.AppendList(b, state.Posted, e.post)
	if len(b) > maxBytes {
		return nil, fmt.Errorf("the world takes %d bytes, and a checkpoint holds %d", len(b), int64(maxBytes))
	}
	z, err := compressor()
	if err != nil {
		return nil, err
	}
	return z.EncodeAll(b, append([]byte(magic), Format)), nil
}

type encoder struct {
	rules *world.Rules
	tick  world.Tick
}

func appendVec3(b []byte, v geom.Vec3) []byte {
	return codec.AppendF64(codec.AppendF64(codec.AppendF64(b, v.X), v.Y), v.Z)
}

func (e encoder) row(b []byte, row *world.Row) []byte {
	head, kind := row.Head(), e.rules.KindOf(*row)
	b = codec.AppendU64(codec.AppendU64(codec.AppendU64(append(b, head.Kind), head.ID), head.Owner), head.Focus)
	b = codec.AppendF64(appendVec3(appendVec3(b, head.Pos), head.Vel), head.Yaw)
	b = kind.State.AppendExact(codec.AppendU64(b, row.Trail().Epoch), row.State())
	return kind.AppendHistory(b, *row, e.tick)
}

func (e encoder) event(b []byte, event *world.Event) []byte {
	b = appendVec3(codec.AppendU16(event.Append(b), event.Type), event.Origin)
	return e.rules.Events[event.Type].Type.AppendExact(b, event.Payload)
}

// post leaves out the travellers that have arrived, since they are among the rows.
func (e encoder) post(b []byte, post **exchange.Far) []byte {
	far, travellers := *post, (*post).Travellers
	if far.Tick+e.rules.FarTicks <= e.tick {
		travellers = nil
	}
	b = codec.AppendList(codec.AppendU64(b, far.Tick), travellers, func(b []byte, t *exchange.Transfer) []byte { return e.row(b, &t.Row) })
	b = codec.AppendList(b, far.Events, e.event)
	return codec.AppendList(b, far.Receipts, func(b []byte, key *world.EventKey) []byte { return key.Append(b) })
}
