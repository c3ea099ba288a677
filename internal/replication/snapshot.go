package replication

import (
	"encoding/binary"
	"math/bits"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

const (
	// window is how many datagrams may be unresolved. Beyond it more would only queue up and go
	// stale, so the client gets a bare header every probeEvery ticks until it answers.
	window     = 24
	probeEvery = 4
)

// send encodes the dirty entries into datagrams, as far as the budget and the window allow. waiting is
// set if sendState has put others off.
func (w *Worker) send(v *View, f *frame.Frame, status Status, sink Sink, waiting bool) {
	self := f.Row(v.self).Head()
	header := protocol.Header{
		Seq: v.nextSeq, Tick: uint16(f.Tick), Teleports: v.teleports % 8,
		HasInput: status.HasInput, Input: status.Input, Slowdown: status.Slowdown, HasState: v.stateOpen, State: v.lastState,
		Pos: world.PointOf(self.Pos), Vel: world.PointOf(self.Vel), Yaw: world.AngleOf(self.Yaw),
	}
	w.buffer = header.Append(w.buffer[:0])
	headerBytes, firstSeq := len(w.buffer), header.Seq

	if v.stalled() {
		v.unchanged = 0
		w.Stats.Stalled++
		w.putOff(v, f, w.dirty)
		v.notices = v.notices[:0]
		if w.state != nil {
			w.buffer = append(protocol.AppendRecordStart(w.buffer, 0, protocol.BehindBlock), 0)
		}
		if v.passed(f.Tick, probeEvery) {
			w.flush(v, f, sink, true)
		}
		return
	}
	w.Stats.Snapshots++
	w.Stats.Visible += v.others
	w.Stats.NoticeBytes += len(v.notices)
	w.buffer, v.notices = append(w.buffer, v.notices...), v.notices[:0]
	w.prioritise(v, f, min(int(v.budget.credit), protocol.MaxDatagram)-len(w.buffer))

	rest := w.dirty
	for len(rest) > 0 && len(w.buffer) < int(v.budget.credit) {
		if w.write(v, f, int(rest[0]), header.Pos) {
			rest = rest[1:]
			continue
		}
		if v.inFlight()+1 >= window || len(w.buffer)+protocol.MaxDatagram/4 > int(v.budget.credit) {
			break
		}
		w.flush(v, f, sink, true)
		header.Seq = v.nextSeq
		w.buffer = header.Append(w.buffer[:0])
	}
	w.putOff(v, f, rest)
	incomplete := waiting || len(rest) > 0
	if status.MayRest && !incomplete && len(w.buffer) == headerBytes && header.Seq == firstSeq {
		w.flushUnchanged(v, f, &header, status.Noticed, sink)
		return
	}
	v.unchanged = 0
	w.flush(v, f, sink, incomplete)
}

func (w *Worker) flush(v *View, f *frame.Frame, sink Sink, incomplete bool) {
	if incomplete {
		protocol.MarkIncomplete(w.buffer)
	}
	w.Stats.Datagrams++
	w.Stats.Bytes += len(w.buffer)
	v.budget.spend(len(w.buffer), v.nextSeq, f.Tick)
	v.nextSeq++
	sink.SendSnapshot(w.buffer)
}

func (w *Worker) putOff(v *View, f *frame.Frame, slots []uint16) {
	w.Stats.Postponed += len(slots)
	for _, i := range slots {
		since := v.since(int(i))
		v.postpone(int(i), since)
		if v.entries[i]&tracked != 0 && i != 0 {
			w.Stats.LongestWait = max(w.Stats.LongestWait, int(f.Tick-since))
		}
	}
}

// since returns the tick up to which the client has, or is being sent, an entry's changes.
func (v *View) since(i int) world.Tick {
	if v.entries[i]&(pending|owned) != 0 {
		return v.slots[i].since
	}
	return v.updated
}

// write adds an entry's record to the datagram, or reports false if it does not fit.
func (w *Worker) write(v *View, f *frame.Frame, i int, origin world.Point) bool {
	e, b := v.entries[i], w.buffer
	record := logged{since: v.since(i), seq: v.nextSeq, slot: uint16(i), op: protocol.OpDespawn}
	var row world.Row
	// The kind comes from the frame where it can, since a row's head is one more cache line.
	var kind *world.Kind
	var asOf world.Tick
	switch {
	case e&tracked != 0:
		row, kind = f.Row(e.handle()), f.Kind(e.handle())
	case e&owned != 0:
		ownedEntity := v.ownedEntityIn(i)
		if row, asOf = ownedEntity.row(f), ownedEntity.asOf; row.IsZero() {
			return true // it stays pending until there is a report to send
		}
		kind = w.rules.KindOf(row)
	default:
		b = v.appendDespawn(b, i)
	}
	if !row.IsZero() {
		// Until a spawn is confirmed, every change is sent as a spawn, so no update can arrive without one.
		record.op = protocol.OpUpdate
		if e&confirmed == 0 {
			record.op = protocol.OpSpawn
		}
		as := asStranger
		if i == 0 || e&owned != 0 || kind.HasTeamFields { // or the slot is one more cache line
			as = v.slots[i].access
		}
		b = w.appendEntity(b, kind, row, &record, f.Tick, origin, as)
	}
	size := len(b) - len(w.buffer)
	if len(b) > protocol.MaxDatagram {
		w.buffer = b[:len(w.buffer)]
		return false
	}
	w.buffer, v.entries[i] = b, e&^pending|announced
	if e&owned != 0 {
		v.slots[i].since = asOf
	}
	if size > 0 {
		v.log = append(v.log, record)
	}
	if !row.IsZero() {
		w.Stats.KindBytes[kind.Index] += size
	}
	return true
}

func (v *View) appendDespawn(b []byte, i int) []byte {
	return protocol.AppendRecordStart(b, i, protocol.OpDespawn|protocol.Op(v.slots[i].reason)<<protocol.ReasonShift)
}

// appendEntity appends a spawn, or an update with what has changed since record.since.
// It appends nothing if no change is visible to this client.
func (w *Worker) appendEntity(b []byte, kind *world.Kind, row world.Row, record *logged, tick world.Tick, origin world.Point, as access) []byte {
	meta, spawn := row.Meta(), record.op == protocol.OpSpawn
	var fields uint64
	if spawn || meta.FieldsChanged > record.since {
		fields = w.fieldsToSend(kind, row, record, as)
	}
	// The avatar's own motion is in the header.
	moved := record.slot != 0 && (spawn || meta.Motion.Tick > record.since)
	if !spawn && !moved && fields == 0 {
		return b
	}

	b = protocol.AppendRecordStart(b, int(record.slot), record.op)
	opAt := len(b) - 1
	var flags protocol.Op
	if spawn {
		b = append(codec.AppendU64(b, row.Head().ID), kind.Index)
	}
	if moved {
		motion := &meta.Motion
		b, flags = protocol.AppendMotion(b, motion.At(tick).Sub(origin), motion.Vel, motion.Yaw)
	}
	if fields != 0 {
		flags, b = flags|protocol.HasFields, w.appendFields(b, kind, row, fields)
	}
	if spawn && as == asOwner {
		flags |= protocol.IsMine
	}
	b[opAt] |= byte(flags)
	return b
}

func (w *Worker) appendFields(b []byte, kind *world.Kind, row world.Row, fields uint64) []byte {
	for b = binary.AppendUvarint(b, fields); fields != 0; fields &= fields - 1 {
		field := &kind.Replicated.Fields[bits.TrailingZeros64(fields)]
		b = field.AppendWire(b, row.Field(field, &w.packed))
	}
	return b
}

func (w *Worker) fieldsToSend(kind *world.Kind, row world.Row, record *logged, as access) (fields uint64) {
	allowed := kind.Public
	if as == asTeammate {
		allowed |= kind.ForTeam
	}
	for i := range kind.Replicated.Fields {
		field := &kind.Replicated.Fields[i]
		switch {
		case as != asOwner && allowed>>i&1 == 0:
		case record.op == protocol.OpSpawn:
			fields |= uint64(bit(!field.IsZero(row.Field(field, &w.packed)))) << i
		default:
			fields |= uint64(bit(*kind.Stamp(row, i) > record.since)) << i
		}
	}
	return fields
}

// Sees reports whether an entity is in view.
func (v *View) Sees(id world.ID) bool {
	for i, e := range v.entries {
		if e&(tracked|owned) != 0 && v.slots[i].id == id {
			return true
		}
	}
	return false
}
