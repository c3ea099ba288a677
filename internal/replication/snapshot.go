package replication

import (
	"encoding/binary"
	"math/bits"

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
	w.prioritise(v, f)

	rest := w.dirty
	for len(rest) > 0 && len(w.buffer) < int(v.budget.credit) {
		if w.write(v, f, int(rest[0]), &header.Pos) {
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
func (w *Worker) write(v *View, f *frame.Frame, i int, origin *world.Point) bool {
	e, b := v.entries[i], w.buffer
	// Until a spawn is confirmed, every change is sent as a spawn, so no update can arrive without one.
	record := logged{since: v.since(i), seq: v.nextSeq, slot: uint16(i), op: protocol.OpUpdate}
	if e&confirmed == 0 {
		record.op = protocol.OpSpawn
	}
	var kind uint8
	var asOf world.Tick
	switch {
	case e&tracked != 0 && i != 0 && (!w.hasTeamFields || v.slots[i].access == asStranger):
		shared := w.shared.of(f, e.handle())
		var fields []byte
		if kind = shared.kind; record.op == protocol.OpSpawn || shared.fieldsChanged > record.since {
			fields = w.strangerFields(f, shared, &record)
		}
		b = shared.appendRecord(b, &record, origin, fields, 0)
	case e&tracked != 0:
		row := f.Row(e.handle())
		if kind = row.Head().Kind; i != 0 || record.op == protocol.OpSpawn || row.Meta().FieldsChanged > record.since {
			b = w.appendEntity(b, row, &record, f.Tick, origin, v.slots[i].access)
		}
	case e&owned != 0:
		ownedEntity := v.ownedEntityIn(i)
		row := ownedEntity.row(f)
		if row.IsZero() {
			return true // it stays pending until there is a report to send
		}
		kind, asOf = row.Head().Kind, ownedEntity.asOf
		b = w.appendEntity(b, row, &record, f.Tick, origin, v.slots[i].access)
	default:
		b, record.op = v.appendDespawn(b, i), protocol.OpDespawn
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
	if record.op != protocol.OpDespawn {
		w.Stats.KindBytes[kind] += size
	}
	return true
}

func (v *View) appendDespawn(b []byte, i int) []byte {
	return protocol.AppendRecordStart(b, i, protocol.OpDespawn|protocol.Op(v.slots[i].reason)<<protocol.ReasonShift)
}

// appendEntity appends a record that other viewers do not share.
func (w *Worker) appendEntity(b []byte, row world.Row, record *logged, tick world.Tick, origin *world.Point, as access) []byte {
	var e encoded
	var flags protocol.Op
	e.set(row, tick)
	spawn := record.op == protocol.OpSpawn
	if w.fields = w.fields[:0]; spawn || e.fieldsChanged > record.since {
		w.fields = w.appendFieldsFor(w.fields, w.rules.KindOf(row), row, record, as)
	}
	if spawn && as == asOwner {
		flags = protocol.IsMine
	}
	return e.appendRecord(b, record, origin, w.fields, flags)
}

// appendFieldsFor appends the fields that a record has for a client, or nothing if there are none.
func (w *Worker) appendFieldsFor(b []byte, kind *world.Kind, row world.Row, record *logged, as access) []byte {
	if fields := w.fieldsToSend(kind, row, record, as); fields != 0 {
		return w.appendFields(b, kind, row, fields)
	}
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
