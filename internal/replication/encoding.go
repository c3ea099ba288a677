package replication

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Append appends the whole view, so that it can follow its avatar to another process.
// Handles are left out: they are looked up again by id.
func (v *View) Append(b []byte, rules *world.Rules) []byte {
	b = codec.AppendU64(codec.AppendU64(codec.AppendU64(b, v.avatar), v.updated), v.arrived)
	b = codec.AppendU16(codec.AppendU16(append(codec.AppendBool(b, v.full), v.teleports), v.nextSeq), v.unresolved)
	b = codec.AppendList(b, v.entries, func(b []byte, e *entry) []byte { return append(b, byte(*e>>handleBits)) })
	b = codec.AppendList(b, v.slots, func(b []byte, s *slot) []byte {
		b = append(codec.AppendU64(codec.AppendU64(b, s.id), s.since), byte(s.reason), byte(s.access)<<1|byte(bit(s.distant)))
		return binary.AppendUvarint(b, uint64(s.behind))
	})
	b = codec.AppendList(b, v.log, func(b []byte, l *logged) []byte {
		return append(codec.AppendU16(codec.AppendU16(codec.AppendU64(b, l.since), l.seq), l.slot), byte(l.op))
	})
	b = codec.AppendList(b, v.ownedEntities, func(b []byte, o *ownedEntity) []byte { return o.append(b, rules) })
	b = v.appendDistant(v.appendState(b, rules), rules)
	for _, f := range v.budget.floats() {
		b = codec.AppendU32(b, math.Float32bits(*f))
	}
	return codec.AppendBytes(codec.AppendU16(codec.AppendU64(b, v.budget.timedAt), v.budget.timedSeq), v.notices)
}

// Read makes v the view that Append wrote.
func (v *View) Read(r *codec.Reader, rules *world.Rules) {
	*v = View{
		avatar: world.ID(r.U64()), updated: world.Tick(r.U64()), arrived: world.Tick(r.U64()),
		full: r.Bool(), teleports: r.U8(), nextSeq: r.U16(), unresolved: r.U16(),
		entries: codec.ReadList(r, func(r *codec.Reader) entry { return entry(r.U8()) << handleBits }),
		slots:   codec.ReadList(r, readSlot),
		log: codec.ReadList(r, func(r *codec.Reader) logged {
			return logged{since: world.Tick(r.U64()), seq: r.U16(), slot: r.U16(), op: protocol.Op(r.U8())}
		}),
		ownedEntities: codec.ReadList(r, func(r *codec.Reader) ownedEntity { return readOwnedEntity(r, rules) }),
	}
	v.readState(r, rules)
	v.readDistant(r, rules)
	for _, f := range v.budget.floats() {
		*f = math.Float32frombits(r.U32())
	}
	v.budget.timedAt, v.budget.timedSeq, v.notices = world.Tick(r.U64()), r.U16(), bytes.Clone(r.Bytes())

	n := len(v.entries)
	if n == 0 || n != len(v.slots) || v.download != nil && int(v.download.slot) >= n ||
		slices.ContainsFunc(v.log, func(l logged) bool { return int(l.slot) >= n }) ||
		slices.ContainsFunc(v.ownedEntities, func(b ownedEntity) bool { return int(b.slot) >= n }) || !v.distantSlotsAgree() {
		r.Fail(errors.New("a view names a slot that it does not have"))
		return
	}
	for i, e := range v.entries {
		v.others += bit(i != 0 && e&tracked != 0)
		if e&left != 0 {
			v.leaving = append(v.leaving, uint16(i))
		}
	}
}

func (v *View) appendState(b []byte, rules *world.Rules) []byte {
	b = codec.AppendU16(codec.AppendU16(codec.AppendBool(b, v.stateOpen), v.lastState), v.stateSeq)
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(v.told)), uint64(v.stateTick))
	if b = codec.AppendBool(b, v.download != nil); v.download != nil {
		b = rules.AppendRow(codec.AppendU32(codec.AppendU16(b, v.download.slot), uint32(v.download.sent)), v.download.row)
	}
	return b
}

func (v *View) readState(r *codec.Reader, rules *world.Rules) {
	v.stateOpen, v.lastState, v.stateSeq = r.Bool(), r.U16(), r.U16()
	v.told, v.stateTick = world.Tick(r.Uvarint()), world.Tick(r.Uvarint())
	if r.Bool() {
		v.download = &download{slot: r.U16(), sent: int(r.U32()), row: rules.ReadRow(r)}
	}
}

func (v *View) appendDistant(b []byte, rules *world.Rules) []byte {
	if b = codec.AppendBool(b, v.distant != nil); v.distant == nil {
		return b
	}
	b = codec.AppendBool(codec.AppendU64(b, v.side), v.hasNews)
	b = codec.AppendList(b, v.distant.entities, func(b []byte, e *distantEntity) []byte {
		return append(codec.AppendU64(e.append(b, rules), e.known), e.listed, byte(e.why))
	})
	for _, list := range v.distant.heard {
		if b = codec.AppendBool(b, list != nil); list != nil {
			b = codec.AppendU64(codec.AppendU64(b, list.side), list.asOf)
			b = codec.AppendList(b, list.items, func(b []byte, it *reported) []byte { return rules.AppendRow(b, it.row) })
		}
	}
	return b
}

func (v *View) readDistant(r *codec.Reader, rules *world.Rules) {
	if !r.Bool() {
		return
	}
	d := v.distantView()
	v.side, v.hasNews = world.Side(r.U64()), r.Bool()
	d.entities = codec.ReadList(r, func(r *codec.Reader) distantEntity {
		e := distantEntity{ownedEntity: readOwnedEntity(r, rules), known: world.Tick(r.U64()), listed: r.U8(), why: world.Reason(r.U8())}
		if !e.report.IsZero() {
			e.fieldsChanged = e.report.Meta().FieldsChanged
		}
		return e
	})
	for from := range d.heard {
		if r.Bool() {
			d.heard[from] = &reportList{side: world.Side(r.U64()), asOf: world.Tick(r.U64())}
			d.heard[from].items = codec.ReadList(r, func(r *codec.Reader) (it reported) {
				if row := rules.ReadRow(r); !row.IsZero() {
					it = reportedOf(row)
				}
				return it
			})
		}
	}
}

// distantSlotsAgree reports whether the distant slots and the distant entities name each other.
func (v *View) distantSlotsAgree() bool {
	for i, s := range v.slots {
		if e := v.distant.find(s.id); s.distant && (e == nil || int(e.slot) != i) {
			return false
		}
	}
	return v.distant == nil || !slices.ContainsFunc(v.distant.entities, func(e distantEntity) bool {
		return e.slot != 0 && (int(e.slot) >= len(v.slots) || !v.slots[e.slot].distant || v.slots[e.slot].id != e.id)
	})
}

func readSlot(r *codec.Reader) slot {
	s := slot{id: world.ID(r.U64()), since: world.Tick(r.U64()), reason: world.Reason(r.U8())}
	flags := r.U8()
	s.access, s.distant, s.behind = access(flags>>1), flags&1 != 0, uint32(r.Uvarint())
	return s
}

func (b *ownedEntity) append(data []byte, rules *world.Rules) []byte {
	data = codec.AppendU16(codec.AppendU64(codec.AppendU64(codec.AppendU64(data, b.id), b.asOf), b.arrived), b.slot)
	data = binary.AppendUvarint(data, uint64(b.told))
	return rules.AppendRow(append(codec.AppendBool(codec.AppendBool(data, b.near), b.nearOnly), byte(b.gone)), b.report)
}

func readOwnedEntity(r *codec.Reader, rules *world.Rules) ownedEntity {
	return ownedEntity{
		id: world.ID(r.U64()), asOf: world.Tick(r.U64()), arrived: world.Tick(r.U64()), slot: r.U16(),
		told: world.Tick(r.Uvarint()), near: r.Bool(), nearOnly: r.Bool(), gone: world.Reason(r.U8()), report: rules.ReadOptionalRow(r),
	}
}

func (b *budget) floats() []*float32 {
	return []*float32{&b.rate, &b.credit, &b.spent, &b.loss, &b.delay, &b.leastDelay}
}
