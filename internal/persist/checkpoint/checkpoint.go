// Package checkpoint encodes the whole world at one tick.
//
// In one piece, as a recording has it, a checkpoint is "WMCP", a format byte, and then a JSON header
// and a binary body, compressed with zstd. The header describes every kind and event, so a later
// version of the game can read the body by field name. Format 1 has both once for each node.
//
// In a store, its cost follows what has changed:
//
//	writer.go    each node stores a part (part.go) with the entities that have changed (record.go)
//	commit.go    one node stores the index (manifest.go), and deletes what that no longer needs
//	compact.go   each node merges its parts now and then
//	find.go      a start reads the newest checkpoint that is sound
package checkpoint

import (
	"encoding/json"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region/geom"
)

const (
	magic = "WMCP"
	// Format is the version of the layout. The header of format 1 has only the kinds, the events and
	// world.far_ticks of what the world depends on, and its rows neither count their faults nor sleep.
	Format = 2
	// maxBytes bounds a checkpoint in one piece, before compression.
	maxBytes = 4 << 30
)

// Checkpoint is a world at one tick, and what it takes to reconcile characters with it.
type Checkpoint struct {
	State *tickio.State
	// Names has the player of every avatar in State.
	Names map[world.ID]string
	// Departed has, by name, the records of those who left before the tick and may not be stored yet.
	Departed map[string][]byte
	// Running is set if the world went on after the checkpoint, as it does not after a clean stop.
	Running bool
	Layout  Layout
	// Before is set by decoding.
	Before Before
}

// Before is what a checkpoint says of the build and the settings that wrote it. It is a plain value.
type Before struct {
	// Size is the world's, or zero if the checkpoint does not say.
	Size geom.Vec3
	// Outside counts the entities that decoding has moved to the world's edge, and Extent is the
	// size of the least world that held them all.
	Outside int
	Extent  geom.Vec3
	// Characters is the patch.Fingerprint that every stored character is known to load under.
	Characters string
	// Source is what a character's record meant if it does not say.
	Source patch.Source
	// Converted is set if something has changed since. Dropped says what has gone as the game declares.
	Converted bool
	Dropped   []string
}

// Include widens Extent to hold a position.
func (b *Before) Include(pos geom.Vec3) {
	e := &b.Extent
	e.X, e.Y, e.Z = max(e.X, 2*math.Floor(math.Abs(pos.X)+1)), max(e.Y, 2*math.Floor(math.Abs(pos.Y)+1)), max(e.Z, math.Ceil(pos.Z))
}

// Layout is how a world was divided into regions. It is a plain value, which is zero if unknown.
type Layout struct {
	// Origin is what the layout began as: a fixed one such as "3x5", or "automatic".
	Origin   string          `json:"origin,omitempty"`
	CellSize float64         `json:"cell_size,omitempty"`
	Blocks   []grid.Block    `json:"blocks,omitempty"`
	Pins     []grid.RegionID `json:"pins,omitempty"`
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

	// Period is zero in format 1, which has none of the rest either.
	Period     time.Duration       `json:"tick_ns"`
	Seed       uint64              `json:"seed"`
	Size       geom.Vec3           `json:"size"`
	Lists      map[string][]string `json:"lists,omitempty"`
	Characters string              `json:"characters"`
	Steps      []string            `json:"steps,omitempty"`
}

// declaration is a kind or an event as the game had it.
type declaration struct {
	Name string `json:"name"`
	// Version is how many migrations it had.
	Version int          `json:"version,omitempty"`
	Type    *schema.Type `json:"state"`
	// Lists is as from patch.ListsOf.
	Lists  map[string]string   `json:"lists,omitempty"`
	Orders map[string][]string `json:"orders,omitempty"`
	// Avatar marks the players' kind, and Saved has the paths of the fields that their characters keep:
	// a field of the state, or a component followed by those of its fields that are saved.
	Avatar bool     `json:"avatar,omitempty"`
	Saved  []string `json:"saved,omitempty"`
	// Spawn marks an event that is stored with a row in place of its payload.
	Spawn bool `json:"spawn,omitempty"`
}

func describe(rules *world.Rules, c *Checkpoint) header {
	h := header{
		Game: rules.Game, Tick: c.State.Tick, FarTicks: rules.FarTicks, Names: c.Names, Departed: c.Departed, Running: c.Running, Layout: c.Layout,
		Period: rules.Period, Seed: rules.Seed, Size: rules.Grid.Size(), Lists: map[string][]string{}, Characters: patch.Fingerprint(rules),
		Steps: c.State.Steps,
	}
	for name, list := range rules.Lists {
		h.Lists[name] = list.Entries
	}
	for _, kind := range rules.Kinds {
		d := declaration{Name: kind.Name, Version: len(kind.Migrations), Type: kind.Whole, Lists: patch.ListsOf(kind.Whole), Orders: kind.Orders}
		if d.Avatar = kind == rules.Avatar; d.Avatar {
			for _, field := range kind.Saved.Fields {
				d.Saved = append(d.Saved, field.Name)
				for i := 0; kind.State.Field(field.Name) == nil && i < len(field.Fields); i++ {
					d.Saved = append(d.Saved, field.Name+"."+field.Fields[i].Name)
				}
			}
		}
		h.Kinds = append(h.Kinds, d)
	}
	for _, event := range rules.Events {
		h.Events = append(h.Events, declaration{
			Name: event.Name, Version: len(event.Migrations), Type: event.Type, Lists: patch.ListsOf(event.Type), Spawn: event.Role == world.RoleSpawn,
		})
	}
	return h
}

// compressor works on one thing at a time, and so holds little memory.
var compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true))
})

// Encode returns the checkpoint's bytes.
func Encode(rules *world.Rules, c *Checkpoint) ([]byte, error) {
	state := c.State
	text, err := json.Marshal(describe(rules, c))
	if err != nil {
		return nil, err
	}
	e := encoder{rules, state.Tick}
	b := codec.AppendBytes(make([]byte, 0, len(text)+len(state.Rows)*rules.Avatar.DraftSize*5/4), text)
	b = codec.AppendList(b, state.Rows, e.row)
	b = codec.AppendList(codec.AppendList(b, state.Events, e.event), state.DeadLetters, e.event)
	b = codec.AppendList(codec.AppendList(b, state.Published, e.farEntry), state.Held, e.event)
	b = codec.AppendList(b, state.Shared, e.event)
	if len(b) > maxBytes {
		return nil, fmt.Errorf("the world takes %d bytes, and a checkpoint in one piece holds %d", len(b), int64(maxBytes))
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
	kind := e.rules.KindOf(*row)
	return kind.AppendHistory(kind.Pack(e.head(b, *row), *row), *row, e.tick)
}

func (e encoder) head(b []byte, row world.Row) []byte {
	head := row.Head()
	b = codec.AppendU64(codec.AppendU64(codec.AppendU64(append(b, head.Kind), head.ID), head.Owner), head.Focus)
	b = codec.AppendF64(appendVec3(appendVec3(b, head.Pos), head.Vel), head.Yaw)
	b = codec.AppendU16(codec.AppendU32(append(b, head.FaultPoints), head.FaultTick), uint16(head.Team))
	if head.IsAvatar() {
		b = codec.AppendU64(b, uint64(*e.rules.WorldBorn(row)))
	} else {
		b = codec.AppendF64(b, float64(head.Sleep))
	}
	return codec.AppendU64(b, row.Meta().Epoch)
}

func (e encoder) event(b []byte, event *world.Event) []byte {
	b = appendVec3(codec.AppendU16(event.Append(b), event.Type), event.Origin)
	if e.rules.Events[event.Type].Role == world.RoleSpawn { // as a row, so that a patch converts it as its kind
		return e.row(b, new(e.rules.SpawnedRow(event)))
	}
	return append(b, event.Payload...)
}

// farEntry leaves out the travellers that have arrived, since they are among the rows.
func (e encoder) farEntry(b []byte, farEntry **border.Far) []byte {
	far, travellers := *farEntry, (*farEntry).Travellers
	if far.Tick+e.rules.FarTicks <= e.tick {
		travellers = nil
	}
	b = codec.AppendList(codec.AppendU64(b, far.Tick), travellers, func(b []byte, t *border.Transfer) []byte { return e.row(b, &t.Row) })
	b = codec.AppendList(b, far.Events, e.event)
	return codec.AppendList(b, far.Receipts, func(b []byte, key *world.EventKey) []byte { return key.Append(b) })
}
