package client

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// receiveDatagram applies a datagram that arrived at now. One that is older than the newest is
// ignored and never acknowledged, so reordering and duplication look like loss, which the server
// makes up for. An error means that the server does not speak the protocol.
func (r *Replica) receiveDatagram(datagram []byte, now time.Time) error {
	r.stats.Bytes += len(datagram)
	in := codec.NewReader(datagram)
	if kind, current := r.era.Open(in.U8()); kind != protocol.SnapshotDatagram || !current {
		return nil // of a later revision, or from before a restart
	}
	var header protocol.Header
	if header.Read(&in); in.Err() != nil {
		return fmt.Errorf("reading a snapshot: %w", in.Err())
	}
	if r.ack.Bits != 0 && !protocol.After(header.Seq, r.ack.Seq) {
		r.stats.Stale++
		return nil
	}
	newTick := r.applyHeader(&header, now)
	for in.Len() > 0 {
		r.applyRecord(&in)
	}
	if in.Err() != nil {
		return fmt.Errorf("reading a snapshot: %w", in.Err())
	}
	if newTick {
		r.stats.Snapshots++
		r.stats.Visible += r.Len()
	}
	r.checkCap()
	r.releaseNotices()
	if r.handlers.Snapshot != nil {
		r.handlers.Snapshot(r)
	}
	return nil
}

func (r *Replica) applyHeader(header *protocol.Header, now time.Time) (newTick bool) {
	first, tick := r.ack.Bits == 0, protocol.NearestTick(r.tick, header.Tick)
	newTick, teleported := first || tick != r.tick, !first && header.Teleports != r.header.Teleports
	r.checkHeader(header, tick, first, teleported)
	r.ack.Add(header.Seq, header.Receipt)
	r.header, r.tick = *header, tick
	r.outbox.unacknowledged++
	if self := r.Self(); self != nil {
		if teleported {
			self.count = 0
		}
		self.move(r.ownMotion())
	}
	if newTick {
		r.clock.observe(tick, now, r.Period(), r.Speed())
	}
	r.confirmInputs(first || teleported, now)
	return newTick
}

func (r *Replica) ownMotion() world.Motion {
	step := world.PointOf(r.header.Vel.Vec3().Scale(r.Period().Seconds()))
	return world.Motion{Tick: r.tick, Pos: r.header.Pos, Vel: step, Yaw: r.header.Yaw}
}

func (r *Replica) applyRecord(in *codec.Reader) {
	number, op := in.Uvarint(), protocol.Op(in.U8())
	if number > math.MaxUint16 {
		in.Fail(errors.New("a slot is out of range"))
	}
	if in.Err() != nil {
		return
	}
	slot := int(number)
	if missing := slot + 1 - len(r.slots); missing > 0 {
		r.slots = append(r.slots, make([]*Entity, missing)...)
	}
	e := r.slots[slot]
	switch op & protocol.OpMask {
	case protocol.OpSpawn:
		r.spawn(in, slot, op)
	case protocol.OpUpdate:
		if e == nil {
			// Without the kind its fields cannot be skipped, so the rest of the datagram is lost.
			r.viewError("an update for slot %d, which holds nothing", slot)
			in.Take(in.Len())
		} else if r.update(in, e, op) && r.handlers.Change != nil {
			r.handlers.Change(e)
		}
	case protocol.OpDespawn:
		// An empty slot is no error: the spawn may have been lost, or this may be a repeat.
		if reason := Reason(op >> protocol.ReasonShift); e != nil {
			r.checkDespawn(e, reason)
			r.despawn(slot, reason)
		}
	case protocol.OpNotice:
		if number, payload := in.U8(), in.Bytes(); e != nil && in.Err() == nil {
			r.hearNotice(in, e, number, payload)
		}
	}
}

// spawn applies a spawn. The server repeats one until it is acknowledged, and a repeat replaces
// the entity's whole state.
func (r *Replica) spawn(in *codec.Reader, slot int, op protocol.Op) {
	id, kind := ID(in.U64()), int(in.U8())
	if kind >= len(r.world.Kinds) {
		in.Fail(fmt.Errorf("there is no kind %d", kind))
	}
	if in.Err() != nil {
		return
	}
	e := r.slots[slot]
	if e != nil && e.ID == id && e.kind == &r.world.Kinds[kind] {
		before := e.packed()
		copy(e.values, newRecord(e.schema).values)
		if r.update(in, e, op); !bytes.Equal(before, e.packed()) && r.handlers.Change != nil {
			r.handlers.Change(e)
		}
		return
	}
	for _, other := range [...]*Entity{e, r.byID[id]} {
		if other == nil {
			continue
		}
		if taken := slices.Index(r.slots, other); taken >= 0 {
			r.viewError("a spawn of %s in slot %d, while slot %d holds %s", id, slot, taken, other.ID)
			r.despawn(taken, ReasonDespawned)
		}
	}
	k := &r.world.Kinds[kind]
	e = &Entity{ID: id, Kind: k.Name, Mine: op&protocol.IsMine != 0, Record: newRecord(&r.game.kinds[kind]), replica: r, kind: k}
	r.slots[slot], r.byID[id] = e, e
	if slot == 0 {
		e.move(r.ownMotion())
	}
	if r.update(in, e, op); in.Err() == nil && r.handlers.Enter != nil {
		r.handlers.Enter(e)
	}
}

// update applies a record's motion and fields, and reports whether it had fields.
func (r *Replica) update(in *codec.Reader, e *Entity, op protocol.Op) bool {
	if op&protocol.HasMotion != 0 {
		offset, vel, yaw := protocol.ReadMotion(in, op)
		motion := world.Motion{Tick: r.tick, Pos: r.header.Pos.Add(offset), Vel: vel, Yaw: yaw}
		r.checkMove(e, &motion)
		e.move(motion)
	}
	if op&protocol.HasFields == 0 {
		return false
	}
	fields := in.Uvarint()
	if bits.Len64(fields) > len(e.schema.Fields) {
		in.Fail(fmt.Errorf("the kind %q has no field %d", e.Kind, bits.Len64(fields)-1))
		return false
	}
	for ; fields != 0; fields &= fields - 1 {
		i := bits.TrailingZeros64(fields)
		e.values[i] = e.schema.Fields[i].ReadWire(in, e.values[i][:0], world.MaxMessageBytes)
	}
	return in.Err() == nil
}

func (r *Replica) despawn(slot int, reason Reason) {
	e := r.slots[slot]
	r.releaseNoticesOf(e)
	r.slots[slot] = nil
	delete(r.byID, e.ID)
	if r.handlers.Leave != nil {
		r.handlers.Leave(e, reason)
	}
}
