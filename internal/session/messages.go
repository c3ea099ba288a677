package session

import (
	"errors"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// The first byte of a message between directories. An avatar's id follows it.
const (
	// To a session's home.
	announceKind = iota + 1
	watchKind
	forgetKind
	// From it.
	newsKind
	goneKind
	// A tell that the home is to pass on.
	detourKind
	// From a session's gateway.
	feedKind
	// To it.
	progressKind
	tellKind
	stateKind
	saveKind
	leftKind
	// Either way: see repeatTable.
	clearKind
	// Between the gateways of a Transfer.
	transferKind
)

func begin(b []byte, kind byte, avatar world.ID) []byte {
	return codec.AppendU64(append(b, kind), avatar)
}

// tellHead is a tell without its notice.
func tellHead(avatar world.ID, serial uint64, tick world.Tick, order uint32) []byte {
	b := codec.AppendU64(codec.AppendU64(begin(nil, tellKind, avatar), serial), tick)
	return codec.AppendU32(b, order)
}

func (s *Session) rowMessage(kind byte, row world.Row, tick world.Tick) []byte {
	return s.rules.AppendRow(codec.AppendU64(begin(nil, kind, s.avatar), tick), row)
}

// Receive takes a message from another node's directory, and keeps none of its memory.
func (d *Directory) Receive(from grid.NodeID, message []byte) error {
	r := codec.NewReader(message)
	switch kind, avatar := r.U8(), world.ID(r.U64()); kind {
	case announceKind, watchKind, forgetKind, newsKind, goneKind:
		d.mu.Lock()
		d.takeAboutSession(from, kind, avatar, &r)
		d.mu.Unlock()
	case detourKind:
		d.takeDetour(from, avatar, &r)
	case feedKind:
		if inputQueue := d.inputQueue(avatar, r.U64()); inputQueue != nil && inputQueue.proxy != nil {
			inputQueue.takeFeed(&r)
		} else {
			return r.Err() // the client state has moved on, and will ask again
		}
	case progressKind:
		inputQueue, turn, taken, snapshot := d.gatewayQueue(avatar, r.U64()), r.U32(), readCursor(&r), r.Bytes()
		if inputQueue != nil && r.Finish() == nil {
			return inputQueue.takeProgress(from, turn, taken, snapshot)
		}
	case tellKind:
		d.takeTell(from, avatar, &r)
	case stateKind:
		inputQueue, number, state := d.gatewayQueue(avatar, r.U64()), r.U16(), r.Bytes()
		if inputQueue != nil && len(state) > 0 {
			inputQueue.SendState(state, number)
		}
	case transferKind:
		d.takeTransfer(from, avatar, &r)
	case clearKind:
		d.repeats.takeClear(from)
	case saveKind, leftKind:
		d.takeRow(kind, avatar, &r)
	default:
		r.Fail(errors.New("it is of an unknown type"))
	}
	if err := r.Finish(); err != nil {
		return fmt.Errorf("reading a message about a session: %w", err)
	}
	return nil
}

// inputQueue returns an avatar's queue, if that has the serial.
func (d *Directory) inputQueue(avatar world.ID, serial uint64) *InputQueue {
	if session := d.find(avatar); session != nil {
		if inputQueue := session.inputQueue.Load(); inputQueue != nil && inputQueue.serial == serial {
			return inputQueue
		}
	}
	return nil
}

func (d *Directory) takeTell(from grid.NodeID, avatar world.ID, r *codec.Reader) {
	serial, tick, order, message := r.U64(), world.Tick(r.U64()), r.U32(), d.repeats.read(from, r)
	if len(message) == 0 {
		return
	}
	if avatar == 0 {
		d.tellAll(message, tick, order)
	} else if inputQueue := d.gatewayQueue(avatar, serial); inputQueue != nil {
		inputQueue.SendNotice(message, tick, order)
	}
}

func (d *Directory) takeRow(kind byte, avatar world.ID, r *codec.Reader) {
	tick, row := world.Tick(r.U64()), d.rules.ReadOptionalRow(r)
	if r.Err() != nil || row.IsZero() && kind != leftKind || !row.IsZero() && (!row.Head().IsAvatar() || row.Head().ID != avatar) {
		r.Fail(errors.New("want exactly one avatar"))
		return
	}
	if kind == leftKind {
		if news := (Departure{Row: row, Tick: tick, Dismissed: r.Bool(), Kick: string(r.Bytes()), Move: d.rules.ReadMove(r)}); r.Err() == nil {
			d.Session(avatar).Left(news)
		}
	} else if session := d.find(avatar); session != nil && session.away == nil && d.saves != nil {
		var rows world.Rows
		rows.Add(d.rules.Avatar, row)
		d.saves(&rows, tick)
	}
}
