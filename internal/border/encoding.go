package border

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Rows are written as they lie in memory, so both ends must run the same game.

// Append appends the batch in the form that DecodeBatch reads.
func (b *Batch) Append(data []byte, rules *world.Rules) ([]byte, error) {
	data = rules.AppendRows(rules.AppendRows(appendStamp(data, b.Stamp), &b.Ghosts), &b.Newcomers)
	data, err := appendTransfers(data, b.Transfers, rules)
	data = codec.AppendList(data, b.Tombstones, func(data []byte, t *Tombstone) []byte {
		return append(codec.AppendU64(data, t.ID), byte(t.Reason))
	})
	data = codec.AppendList(data, b.Sightings, func(data []byte, s *world.Sighting) []byte {
		return binary.AppendUvarint(codec.AppendU64(data, s.ID), uint64(s.Side))
	})
	data = codec.AppendList(data, b.Events, appendEvent)
	return codec.AppendList(data, b.Notices, func(data []byte, n *world.Notice) []byte {
		data = codec.AppendBool(codec.AppendU16(codec.AppendU64(data, n.Source), n.Type), n.Reliable)
		return codec.AppendBytes(binary.AppendUvarint(data, uint64(n.Order)), n.Payload)
	}), err
}

// DecodeBatch reads a batch of a world with these rules. The result shares no memory with data.
func DecodeBatch(data []byte, rules *world.Rules) (*Batch, error) {
	r, d := codec.NewReader(data), decoder{rules}
	b := &Batch{Stamp: readStamp(&r), Ghosts: rules.ReadGhosts(&r), Newcomers: rules.ReadRows(&r)}
	b.Transfers = codec.ReadList(&r, d.transfer)
	b.Tombstones = codec.ReadList(&r, func(r *codec.Reader) Tombstone {
		return Tombstone{ID: world.ID(r.U64()), Reason: world.Reason(r.U8())}
	})
	b.Sightings = codec.ReadList(&r, func(r *codec.Reader) world.Sighting {
		return world.Sighting{ID: readID(r), Side: world.Side(r.Uvarint())}
	})
	b.Events = codec.ReadList(&r, d.event)
	b.Notices = codec.ReadList(&r, func(r *codec.Reader) world.Notice {
		return world.Notice{
			Source: world.ID(r.U64()), Type: r.U16(), Reliable: r.Bool(), Order: uint32(r.Uvarint()), Payload: bytes.Clone(r.Bytes()),
		}
	})
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("reading a batch: %w", err)
	}
	return b, nil
}

// Append appends the entry in the form that DecodeFar reads.
func (f *Far) Append(data []byte, rules *world.Rules) ([]byte, error) {
	data, err := f.AppendHead(data, rules)
	return f.AppendReports(data, rules, nil), err
}

// AppendHead appends all of the entry but its reports, which AppendReports must add.
func (f *Far) AppendHead(data []byte, rules *world.Rules) ([]byte, error) {
	data, err := appendTransfers(appendStamp(data, f.Stamp), f.Travellers, rules)
	data = codec.AppendList(data, f.Events, appendEvent)
	data = codec.AppendList(data, f.Receipts, func(data []byte, key *world.EventKey) []byte { return key.Append(data) })
	return codec.AppendList(codec.AppendList(data, f.Logins, appendID), f.Logouts, appendID), err
}

// DecodeFar reads a far-log entry of a world with these rules. The result shares no memory with data.
func DecodeFar(data []byte, rules *world.Rules) (*Far, error) {
	return DecodeFarAfter(data, rules, nil)
}

// DecodeFarAfter is DecodeFar for an entry whose reports were written with a Reported.
func DecodeFarAfter(data []byte, rules *world.Rules, earlier *Reported) (*Far, error) {
	r, d := codec.NewReader(data), decoder{rules}
	f := &Far{
		Stamp:      readStamp(&r),
		Travellers: codec.ReadList(&r, d.transfer),
		Events:     codec.ReadList(&r, d.event),
		Receipts:   codec.ReadList(&r, world.ReadEventKey),
		Logins:     codec.ReadList(&r, readID),
		Logouts:    codec.ReadList(&r, readID),
	}
	f.readReports(&r, rules, earlier)
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("reading a far-log entry: %w", err)
	}
	return f, nil
}

func appendID(data []byte, id *world.ID) []byte { return codec.AppendU64(data, *id) }

func readID(r *codec.Reader) world.ID { return world.ID(r.U64()) }

func appendStamp(data []byte, s Stamp) []byte {
	data = codec.AppendU32(codec.AppendU64(data, s.Tick), uint32(s.From))
	return codec.AppendU64(codec.AppendU64(data, s.Layout), uint64(s.SentAt))
}

func readStamp(r *codec.Reader) Stamp {
	return Stamp{Tick: world.Tick(r.U64()), From: grid.RegionID(r.U32()), Layout: r.U64(), SentAt: int64(r.U64())}
}

func appendTransfers(data []byte, transfers []Transfer, rules *world.Rules) ([]byte, error) {
	var failed error
	data = codec.AppendList(data, transfers, func(data []byte, t *Transfer) []byte {
		var clientState []byte
		if t.ClientState != nil && failed == nil {
			clientState, failed = t.ClientState.AppendBinary(nil)
		}
		return codec.AppendBytes(rules.AppendRow(data, t.Row), clientState)
	})
	return data, failed
}

func appendEvent(data []byte, e *world.Event) []byte {
	data = codec.AppendBool(codec.AppendU16(e.Append(data), e.Type), e.Broadcast)
	data = codec.AppendF64(codec.AppendF64(codec.AppendF64(data, e.Origin.X), e.Origin.Y), e.Origin.Z)
	return codec.AppendBytes(data, e.Payload)
}

// decoder reads the parts whose validity depends on the game.
type decoder struct{ rules *world.Rules }

func (d decoder) transfer(r *codec.Reader) Transfer {
	t := Transfer{Row: d.rules.ReadRow(r)}
	if clientState := r.Bytes(); len(clientState) > 0 {
		t.ClientState = EncodedClientState(bytes.Clone(clientState))
	}
	return t
}

func (d decoder) event(r *codec.Reader) world.Event {
	e := world.Event{
		EventKey: world.ReadEventKey(r), Type: r.U16(), Broadcast: r.Bool(),
		Origin: geom.Vec3{X: r.F64(), Y: r.F64(), Z: r.F64()}, Payload: bytes.Clone(r.Bytes()),
	}
	if d.rules.CheckPayload(&e) != nil {
		r.Fail(errors.New("an event is of an unknown type or malformed"))
	}
	return e
}
