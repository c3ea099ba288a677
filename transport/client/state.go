package client

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

// states pairs the state messages, which carry components and large fields, with the snapshots that name
// them. Whichever comes first waits for the other.
type states struct {
	// messages have yet to be applied, and newest numbers the last that has come.
	messages []stateMessage
	newest   uint16
	// snapshots wait for a message, in order of number.
	snapshots []snapshot
	// parts is the start of an entity's first values.
	parts []byte
	// globals are indexed as on the wire, and made on first use.
	globals []Record
}

type stateMessage struct {
	number, tick uint16
	records      []byte
}

type snapshot struct {
	header  protocol.Header
	records []byte
	arrived time.Time
}

const (
	// maxHeldSnapshots is more than the server sends without an acknowledgement.
	maxHeldSnapshots = 32
	// maxHeldMessages keeps their numbers comparable, and maxPartsBytes is above any entity's values.
	maxHeldMessages = 1 << 14
	maxPartsBytes   = 1 << 30
)

func (s *states) lacks(header *protocol.Header) bool {
	return header.HasState && protocol.After(header.State, s.newest)
}

// hold keeps a copy of a snapshot. One that it has to drop counts as lost.
func (s *states) hold(next snapshot) (again bool) {
	at, again := slices.BinarySearchFunc(s.snapshots, next.header.Seq, func(held snapshot, seq uint16) int {
		return int(int16(held.header.Seq - seq))
	})
	if !again {
		next.records = bytes.Clone(next.records)
		s.snapshots = slices.Insert(s.snapshots, at, next)
		s.snapshots = slices.Delete(s.snapshots, 0, max(len(s.snapshots)-maxHeldSnapshots, 0))
	}
	return again
}

// receiveState takes a state message, after its first byte, and applies the snapshots that have waited for it.
func (r *Replica) receiveState(body []byte) error {
	s := &r.states
	number, tick, records, err := protocol.ReadState(body)
	switch {
	case err != nil:
		return fmt.Errorf("reading a state message: %w", err)
	case number != s.newest+1:
		return fmt.Errorf("the state message %d follows %d", number, s.newest)
	case len(s.messages) == maxHeldMessages:
		return errors.New("the server sends state messages that no snapshot names")
	}
	s.messages, s.newest = append(s.messages, stateMessage{number, tick, bytes.Clone(records)}), number
	for err == nil && len(s.snapshots) > 0 && !s.lacks(&s.snapshots[0].header) {
		next := s.snapshots[0]
		if s.snapshots = slices.Delete(s.snapshots, 0, 1); !r.isStale(&next.header) {
			err = r.applySnapshot(&next)
		}
	}
	return err
}

// applyStates applies the messages up to the one that a header names. Handlers wait from then on.
func (r *Replica) applyStates(header *protocol.Header) error {
	s := &r.states
	for header.HasState && len(s.messages) > 0 && !protocol.After(s.messages[0].number, header.State) {
		next := s.messages[0]
		s.messages[0], s.messages, r.calls.wait = stateMessage{}, s.messages[1:], true
		in := records{Reader: codec.NewReader(next.records), tick: protocol.NearestTick(r.tick, next.tick), from: inMessage}
		if err := r.applyRecords(&in); err != nil {
			return fmt.Errorf("reading a state message: %w", err)
		}
	}
	return nil
}

func (r *Replica) applyPart(in *records, content []byte) {
	s := &r.states
	if in.from != inMessage || len(content) == 0 || len(s.parts)+len(content) > maxPartsBytes {
		in.Fail(errors.New("a part is empty, too large or out of place"))
		return
	}
	if content[0]&protocol.FirstPart != 0 {
		s.parts = nil
	}
	if s.parts = append(s.parts, content[1:]...); content[0]&protocol.LastPart == 0 {
		return
	}
	whole := records{Reader: codec.NewReader(s.parts), tick: in.tick, from: inParts}
	s.parts = nil
	if err := r.applyRecords(&whole); err != nil {
		in.Fail(err)
	}
}

// applyValues applies a values block. It never writes to a value, which a handler may have kept.
func (r *Replica) applyValues(e *Entity, content []byte) error {
	in := codec.NewReader(content)
	number := int(in.U8())
	if e == nil || number > len(e.components) {
		return errors.New("there are values for an empty slot or an unknown component")
	}
	r.willChange(e)
	record, count := e.Record, len(e.kind.large)
	if number > 0 {
		record, count = e.components[number-1], len(e.components[number-1].values)
	}
	for in.Len() > 0 {
		field, isDiff := protocol.ReadEntryStart(&in)
		if field >= uint64(count) {
			return fmt.Errorf("there are values for an unknown field of the kind %q", e.Kind)
		}
		i := int(field)
		if number == 0 {
			i = e.kind.large[i]
		}
		if f := &record.schema.Fields[i]; isDiff {
			record.values[i] = f.ReadDiff(&in, nil, record.values[i], protocol.MaxServerMessage)
		} else {
			record.values[i] = f.ReadWire(&in, nil, protocol.MaxServerMessage)
		}
	}
	if in.Err() == nil {
		r.changed(e)
	}
	return in.Err()
}
