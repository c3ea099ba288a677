package replication

import (
	"math/bits"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/prefetch"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// Strangers' records of an entity differ only in the slot and in the position, which is from their own. So the
// first viewer who needs one on a tick reads the row and encodes the rest, and the others copy that.

// encoded is what every record of an entity on one tick has in common.
type encoded struct {
	motion               protocol.Motion
	moved, fieldsChanged world.Tick
	id                   world.ID
	kind                 uint8
}

func (e *encoded) set(row world.Row, tick world.Tick) {
	meta, head := row.Meta(), row.Head()
	e.motion.Set(meta.Motion.At(tick), meta.Motion.Vel, meta.Motion.Yaw)
	e.moved, e.fieldsChanged, e.id, e.kind = meta.Motion.Tick, meta.FieldsChanged, head.ID, head.Kind
}

// appendRecord appends a spawn, or an update with what has changed since record.since. fields are encoded
// already. It appends nothing if there is nothing to tell.
func (e *encoded) appendRecord(b []byte, record *logged, origin *world.Point, fields []byte, flags protocol.Op) []byte {
	spawn := record.op == protocol.OpSpawn
	// The avatar's own motion is in the header.
	moved := record.slot != 0 && (spawn || e.moved > record.since)
	if !spawn && !moved && len(fields) == 0 {
		return b
	}
	if moved {
		flags |= e.motion.Flags(origin)
	}
	if len(fields) > 0 {
		flags |= protocol.HasFields
	}
	if b = protocol.AppendRecordStart(b, int(record.slot), record.op|flags); spawn {
		b = append(codec.AppendU64(b, e.id), e.kind)
	}
	if moved {
		b = e.motion.Append(b, origin)
	}
	if len(fields) > 0 {
		b = append(b, fields...)
	}
	return b
}

// sharedRecords has the entities that a Worker has encoded on the frame's tick.
type sharedRecords struct {
	// at has by handle an index into entities. One that is left from an earlier tick leads to another handle or none.
	at       []uint32
	entities []sharedEntity
	fields   []byte
	// spawns outlast the tick. They are by the low bits of the handle, and none for a frame that fits in the cache.
	spawns []keptSpawn
}

// keptSpawn is a stranger's fields for a spawn, if they are short. Reading one cache line costs far less than going
// from a row to its strings.
type keptSpawn struct {
	id       world.ID
	revision world.Tick
	size     uint8
	fields   [47]byte
}

const fewestKeptSpawns, mostKeptSpawns = 1 << 10, 1 << 14

type sharedEntity struct {
	encoded
	// revision is the last tick on which its fields were set.
	revision world.Tick
	handle   frame.Handle
	// all are a stranger's fields for a spawn, and changes those for an update that is age ticks behind.
	age          uint32
	all, changes sharedFields
}

// sharedFields is a part of sharedRecords.fields. Its end is zero until it has been encoded.
type sharedFields struct{ start, end uint32 }

func (s *sharedRecords) reset(f *frame.Frame) {
	if len(s.at) < len(f.Place) {
		s.at = make([]uint32, len(f.Place)*5/4)
	}
	if n := min(1<<bits.Len(uint(len(f.Place))), mostKeptSpawns); n > len(s.spawns) && n >= fewestKeptSpawns {
		s.spawns = make([]keptSpawn, n)
	}
	s.entities, s.fields = s.entities[:0], append(s.fields[:0], 0)
}

// of returns an entity of the frame. The result is valid until the next call.
func (s *sharedRecords) of(f *frame.Frame, h frame.Handle) *sharedEntity {
	if n := int(s.at[h]); n < len(s.entities) && s.entities[n].handle == h {
		return &s.entities[n]
	}
	return s.add(f, h)
}

func (s *sharedRecords) add(f *frame.Frame, h frame.Handle) *sharedEntity {
	s.at[h], s.entities = uint32(len(s.entities)), append(s.entities, sharedEntity{handle: h})
	e := &s.entities[len(s.entities)-1]
	row := f.Row(h)
	e.set(row, f.Tick)
	e.revision = max(e.fieldsChanged, row.Meta().Arrived)
	return e
}

// keptSpawn returns where an entity's spawn would be kept, or nil.
func (s *sharedRecords) keptSpawn(h frame.Handle) *keptSpawn {
	if len(s.spawns) == 0 {
		return nil
	}
	return &s.spawns[int(h)&(len(s.spawns)-1)]
}

func (s *sharedRecords) prefetchSpawn(h frame.Handle) { prefetch.Value(s.keptSpawn(h), 1) }

// strangerFields returns the encoded fields of a record for a stranger.
func (w *Worker) strangerFields(f *frame.Frame, e *sharedEntity, record *logged) []byte {
	if record.op == protocol.OpSpawn {
		return w.spawnFields(f, e, record)
	}
	if e.changes.end == 0 {
		e.age = uint32(f.Tick - record.since)
	}
	if f.Tick-record.since == world.Tick(e.age) {
		return w.encodeOnce(f, e, &e.changes, record)
	}
	// This viewer is not as far behind as the first, or further, as after a loss.
	w.fields = w.appendFieldsFor(w.fields[:0], w.rules.Kinds[e.kind], f.Row(e.handle), record, asStranger)
	return w.fields
}

func (w *Worker) spawnFields(f *frame.Frame, e *sharedEntity, record *logged) []byte {
	kept := w.shared.keptSpawn(e.handle)
	if kept != nil && kept.id == e.id && kept.revision == e.revision {
		return kept.fields[:kept.size]
	}
	fields := w.encodeOnce(f, e, &e.all, record)
	if kept != nil && len(fields) <= len(kept.fields) {
		kept.id, kept.revision, kept.size = e.id, e.revision, uint8(copy(kept.fields[:], fields))
	}
	return fields
}

func (w *Worker) encodeOnce(f *frame.Frame, e *sharedEntity, part *sharedFields, record *logged) []byte {
	s := &w.shared
	if part.end == 0 {
		part.start = uint32(len(s.fields))
		s.fields = w.appendFieldsFor(s.fields, w.rules.Kinds[e.kind], f.Row(e.handle), record, asStranger)
		part.end = uint32(len(s.fields))
	}
	return s.fields[part.start:part.end]
}
