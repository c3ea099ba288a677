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

// receiveDatagram applies a datagram that arrived at now, or holds it for its state message. One that is
// older than the newest is ignored and never acknowledged, so reordering and duplication look like loss,
// which the server makes up for. An error means that the server does not speak the protocol.
func (r *Replica) receiveDatagram(datagram []byte, now time.Time) error {
	r.stats.Bytes += len(datagram)
	in := codec.NewReader(datagram)
	if kind, current := r.era.Open(in.U8()); kind != protocol.SnapshotDatagram || !current {
		return nil // of a later server, or from before a restart
	}
	next := snapshot{arrived: now}
	if next.header.Read(&in); in.Err() != nil {
		return fmt.Errorf("reading a snapshot: %w", in.Err())
	}
	switch next.records = in.Take(in.Len()); {
	case r.isStale(&next.header):
		r.stats.Stale++
	case !r.states.lacks(&next.header):
		return r.applySnapshot(&next)
	case r.states.hold(next):
		r.stats.Stale++
	}
	return nil
}

func (r *Replica) isStale(header *protocol.Header) bool {
	return r.ack.Bits != 0 && !protocol.After(header.Seq, r.ack.Seq)
}

// records are those of a snapshot, a state message or its parts. Their motion is for tick, and relative to origin.
type records struct {
	codec.Reader
	tick   Tick
	origin world.Point
	from   carrier
	// behind is set by the block of that name.
	behind bool
}

type carrier uint8

const (
	inSnapshot carrier = iota
	inMessage
	inParts
)

func (r *Replica) applySnapshot(s *snapshot) error {
	newTick := r.applyHeader(&s.header, s.arrived)
	in := records{Reader: codec.NewReader(s.records), tick: r.tick, origin: s.header.Pos}
	err := r.applyStates(&s.header)
	if err == nil {
		err = r.applyRecords(&in)
	}
	if err != nil {
		r.calls = calls{}
		return fmt.Errorf("reading a snapshot: %w", err)
	}
	if r.updateTerrain(); r.calls.wait {
		r.calls.run()
	}
	if newTick {
		r.stats.Snapshots++
		r.stats.Visible += r.Len()
	}
	if r.checkCap(); !in.behind {
		r.notices.reached = r.tick
	}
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
		r.outbox.schedule.observe(float64(tick), now, r.clock.ticksPerSecond)
	}
	r.clock.restTicks = 0
	r.confirmInputs(first || teleported, now)
	return newTick
}

func (r *Replica) ownMotion() world.Motion {
	step := world.PointOf(r.header.Vel.Vec3().Scale(r.Period().Seconds()))
	return world.Motion{Tick: r.tick, Pos: r.header.Pos, Vel: step, Yaw: r.header.Yaw}
}

func (r *Replica) applyRecords(in *records) error {
	for in.Len() > 0 {
		r.applyRecord(in)
	}
	return in.Err()
}

func (r *Replica) applyRecord(in *records) {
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
		} else if r.update(in, e, op) {
			r.changed(e)
		}
	case protocol.OpDespawn:
		// An empty slot is no error: the spawn may have been lost, or this may be a repeat.
		if reason := Reason(op >> protocol.ReasonShift); e != nil {
			r.checkDespawn(e, reason)
			r.despawn(slot, reason)
		}
	case protocol.OpBlock:
		if content := in.Bytes(); in.Err() == nil {
			r.applyBlock(in, e, op, content)
		}
	}
}

// applyBlock skips a type that it does not know.
func (r *Replica) applyBlock(in *records, e *Entity, op protocol.Op, content []byte) {
	var err error
	switch {
	case op == protocol.NoticeBlock && e != nil:
		err = r.hearNotice(e, in.tick, content)
	case op == protocol.ValuesBlock && in.from == inSnapshot:
		err = errors.New("there are values outside a state message")
	case op == protocol.ValuesBlock:
		err = r.applyValues(e, content)
	case op == protocol.PartBlock:
		r.applyPart(in, content)
	case op == protocol.GlobalBlock:
		err = r.applyGlobal(in.from, content)
	case op == protocol.BehindBlock:
		in.behind = true
	case op == protocol.RestBlock && len(content) > 0:
		r.clock.restTicks = float64(content[0])
	}
	if err != nil {
		in.Fail(err)
	}
}

// spawn applies a spawn. The server repeats one until it is acknowledged, and a repeat replaces
// all of the entity's small fields.
func (r *Replica) spawn(in *records, slot int, op protocol.Op) {
	id, kind := ID(in.U64()), int(in.U8())
	if kind >= len(r.world.Kinds) {
		in.Fail(fmt.Errorf("there is no kind %d", kind))
	}
	if in.Err() != nil {
		return
	}
	e := r.slots[slot]
	if e != nil && e.ID == id && e.kind == &r.game.kinds[kind] {
		r.willChange(e)
		before := slices.Clone(e.values)
		for _, i := range e.kind.small {
			e.values[i] = make([]byte, e.schema.Fields[i].MinSize())
		}
		if r.update(in, e, op); !slices.EqualFunc(before, e.values, bytes.Equal) {
			r.changed(e)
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
	e = newEntity(r, id, &r.game.kinds[kind], op&protocol.IsMine != 0)
	r.slots[slot], r.byID[id] = e, e
	if slot == 0 {
		e.move(r.ownMotion())
	}
	if r.update(in, e, op); in.Err() == nil {
		r.entered(e)
	}
}

// update applies a record's motion and fields, and reports whether it had fields.
func (r *Replica) update(in *records, e *Entity, op protocol.Op) bool {
	if op&protocol.HasMotion != 0 {
		offset, vel, yaw := protocol.ReadMotion(&in.Reader, op)
		motion := world.Motion{Tick: in.tick, Pos: in.origin.Add(offset), Vel: vel, Yaw: yaw}
		r.checkMove(e, &motion)
		e.move(motion)
	}
	if op&protocol.HasFields != 0 {
		r.readFields(&in.Reader, e)
	}
	if op&protocol.HasMore != 0 {
		in.Bytes()
	}
	return op&protocol.HasFields != 0 && in.Err() == nil
}

func (r *Replica) readFields(in *codec.Reader, e *Entity) {
	fields := in.Uvarint()
	if bits.Len64(fields) > len(e.kind.small) {
		in.Fail(fmt.Errorf("the kind %q has no field %d", e.Kind, bits.Len64(fields)-1))
		return
	}
	for r.willChange(e); fields != 0; fields &= fields - 1 {
		i := e.kind.small[bits.TrailingZeros64(fields)]
		if r.wantsOldValues() {
			e.values[i] = nil
		}
		e.values[i] = e.schema.Fields[i].ReadWire(in, e.values[i][:0], world.MaxMessageBytes)
	}
}

func (r *Replica) despawn(slot int, reason Reason) {
	e := r.slots[slot]
	r.releaseNoticesOf(e)
	r.slots[slot] = nil
	delete(r.byID, e.ID)
	r.removeBuilding(e)
	r.left(e, reason)
}
