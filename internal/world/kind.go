package world

import (
	"cmp"
	"math/bits"
	"reflect"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// Kind describes a kind of entity and where its parts lie in a Row.
type Kind struct {
	Index  uint8
	Name   string
	GoType reflect.Type
	// State is the game's struct. Whole is its fields and then one for each component, which is how an
	// entity is stored and inspected. Saved is the part of Whole that a character keeps.
	State, Whole, Saved *schema.Type
	// Replicated has the fields of State that are sent inside snapshots. Public has a bit for each of
	// them that everyone is sent, and ForTeam for each that the entity's team is sent beside the owner.
	Replicated      *schema.Type
	Public, ForTeam uint64
	// HasTeamFields is set if any field is for the team, in the state or in a component.
	HasTeamFields bool
	// Components are in the order of Extra.Blobs. If some fields of State are sent and are too large for
	// a snapshot, the first is Large, which holds a copy of those. Declared are the game's own.
	Components, Declared []*Component
	Large                *Component

	// Radius is the size of the sphere that a sweep hits.
	Radius float64
	// ViewDistance is how far away the kind is seen in the frame. A landmark is seen farther, by reports.
	ViewDistance float64
	Vision
	// RefreshTicks is how often it is decided who sees an entity of this kind.
	RefreshTicks int
	// Priority weighs this kind's updates when a client's budget is short.
	Priority float64
	// OwnerSeesNearOnly is set if there are no reports on the kind's entities.
	OwnerSeesNearOnly bool
	// Wakes is set if an entity of the kind wakes sleepers near it, as avatars and viewpoints do anyway.
	Wakes bool
	// Obstacle is relative to the entity, and zero unless the kind is a building.
	Obstacle terrain.Obstacle
	// Tile is the size of the square that an entity occupies, or zero.
	Tile float64
	// Filter, if not nil, reports whether viewer may see target. It is called concurrently.
	Filter func(viewer, target Row) bool
	Changes
	// Orders are lists whose positions the state depends on, by name. They may grow only at the end.
	Orders map[string][]string

	RowSize, DraftSize int

	// empty is the Extra of an entity that holds nothing. It is nil if the kind needs none.
	empty *Extra
	// stringsAt has the offset of each string in the state, and plain the stretches between them.
	stringsAt []int
	plain     []span
	hasTimers bool
	// withTimers are those of Declared that can hold a timer.
	withTimers []*Component

	stampsAt, historyAt, committedAt int
	historyMask                      Tick
}

type span struct{ start, end int }

// NewKind lays out a kind whose positions are remembered for rewindTicks. state must pass CheckRow.
func NewKind(index uint8, name string, state *schema.Type, rewindTicks int) *Kind {
	k := &Kind{Index: index, Name: name, State: state, Whole: state, stringsAt: state.StringOffsets(), hasTimers: state.HasTimers()}
	k.Saved = state.Select(isSaved)
	at := 0
	for _, offset := range append(k.stringsAt, state.MemorySize()) {
		if offset > at {
			k.plain = append(k.plain, span{at, offset})
		}
		at = offset + stringSize
	}
	if len(k.stringsAt) > 0 {
		k.empty = &Extra{Strings: make([]string, len(k.stringsAt))}
	}
	k.chooseReplicated()

	k.committedAt = align(draftStateAt + state.MemorySize())
	k.DraftSize = k.committedAt + stringSize*len(k.stringsAt)
	k.stampsAt = align(rowStateAt + state.MemorySize())
	k.historyAt = k.stampsAt + 8*len(k.Replicated.Fields)
	k.RowSize = k.historyAt
	if rewindTicks > 0 {
		k.historyMask = 1<<bits.Len(uint(rewindTicks)) - 1
		k.RowSize = align(k.historyAt + int(k.historyMask+1)*strideSize)
	}
	return k
}

func isSaved(f *schema.Field) bool { return f.Saved }

func isSent(f *schema.Field) bool { return f.Audience != schema.Nobody }

// chooseReplicated gives snapshots as many of the small fields as one record holds, and Large the rest.
func (k *Kind) chooseReplicated() {
	sent, small, room := k.State.Select(isSent), map[string]bool{}, MaxRecordBytes
	bySize := slices.Clone(sent.Fields)
	slices.SortStableFunc(bySize, func(a, b schema.Field) int { return cmp.Compare(a.MaxWireSize(), b.MaxWireSize()) })
	for _, f := range bySize[:min(len(bySize), 64)] {
		room -= f.MaxWireSize()
		small[f.Name] = room >= 0 && f.MaxWireSize() <= MaxSmallFieldBytes
	}
	k.Replicated = sent.Select(func(f *schema.Field) bool { return small[f.Name] })
	for i := range k.Replicated.Fields {
		if audience := k.Replicated.Fields[i].Audience; audience == schema.Everyone {
			k.Public |= 1 << i
		} else if audience == schema.Team {
			k.ForTeam, k.HasTeamFields = k.ForTeam|1<<i, true
		}
	}
	if large := sent.Select(func(f *schema.Field) bool { return !small[f.Name] }); len(large.Fields) > 0 {
		k.Large = k.addComponent("", large)
	}
}

func (k *Kind) addComponent(name string, t *schema.Type) *Component {
	c := newComponent(len(k.Components), name, t)
	if k.HasTeamFields = k.HasTeamFields || c.ForTeam; k.empty == nil {
		k.empty = &Extra{}
	}
	k.Components, k.empty.Blobs = append(k.Components, c), append(k.empty.Blobs, c.zero)
	return c
}

// AddComponent declares a component. It may be called only while the game is being defined.
func (k *Kind) AddComponent(name string, t *schema.Type) *Component {
	c, saved := k.addComponent(name, t), t.Select(isSaved)
	field := schema.Field{Name: name, Type: *t, Saved: len(saved.Fields) > 0}
	if k.Declared = append(k.Declared, c); t.HasTimers() {
		k.hasTimers, k.withTimers = true, append(k.withTimers, c)
	}
	k.Whole = schema.NewStruct(append(slices.Clip(k.Whole.Fields), field))
	if field.Type = *saved; field.Saved {
		k.Saved = schema.NewStruct(append(slices.Clip(k.Saved.Fields), field))
	}
	return c
}

// HasExtra reports whether the kind's rows have an Extra.
func (k *Kind) HasExtra() bool { return k.empty != nil }

// RewindTicks returns how many past positions a row holds.
func (k *Kind) RewindTicks() int { return int(k.historyMask) }

func align(size int) int { return (size + 7) &^ 7 }
