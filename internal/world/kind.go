package world

import (
	"math/bits"
	"reflect"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// Kind describes a kind of entity and where its parts lie in a Row.
type Kind struct {
	Index  uint8
	Name   string
	GoType reflect.Type
	// State is the game's struct. Replicated and Saved are the fields of it that are so.
	State, Replicated, Saved *schema.Type
	// Public has a bit for each replicated field that everyone is sent, not only the owner.
	Public uint64

	// Radius is the size of the sphere that a sweep hits.
	Radius       float64
	ViewDistance float64
	// RefreshTicks is how often it is decided who sees an entity of this kind.
	RefreshTicks int
	// Priority weighs this kind's updates when a client's budget is short.
	Priority float64
	// Filter, if not nil, reports whether viewer may see target. It is called concurrently.
	Filter func(viewer, target Row) bool
	// Migrations bring saved fields up to date. A save's version is how many it has been through.
	Migrations []func(fields map[string]any) error
	Changes
	// Orders are lists whose positions the state depends on, by name. They may grow only at the end.
	Orders map[string][]string

	RowSize, DraftSize int

	stampsAt, historyAt int
	historyMask         Tick
}

// NewKind lays out a kind whose positions are remembered for rewindTicks.
func NewKind(index uint8, name string, state *schema.Type, rewindTicks int) *Kind {
	k := &Kind{
		Index:      index,
		Name:       name,
		State:      state,
		Replicated: state.Select(func(f *schema.Field) bool { return f.Audience != schema.Nobody }),
		Saved:      state.Select(func(f *schema.Field) bool { return f.Saved }),
	}
	for i := range k.Replicated.Fields {
		if k.Replicated.Fields[i].Audience == schema.Everyone {
			k.Public |= 1 << i
		}
	}
	k.DraftSize = align(draftStateAt + state.Size)
	k.stampsAt = align(rowStateAt + state.Size)
	k.historyAt = k.stampsAt + 8*len(k.Replicated.Fields)
	k.RowSize = k.historyAt
	if rewindTicks > 0 {
		k.historyMask = 1<<bits.Len(uint(rewindTicks)) - 1
		k.RowSize = align(k.historyAt + int(k.historyMask+1)*strideSize)
	}
	return k
}

// RewindTicks returns how many past positions a row holds.
func (k *Kind) RewindTicks() int { return int(k.historyMask) }

func align(size int) int { return (size + 7) &^ 7 }
