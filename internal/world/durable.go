package world

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A durable message passes between the world and what lies outside it, and takes effect exactly once.
// It is an Event, so it is hashed, stored and converted by a patch as any other. Each has a home: the
// region that holds it, or its receipt, and so can tell a repeat.
//
//	call:     caller ─ request ─▶ home ┄▶ service ┄▶ home ─ reply ─▶ caller
//	command:  outside ┄▶ home ─ command ─▶ addressee ─ receipt ─▶ home ┄▶ outside
//
// What goes out along a dotted arrow waits until its tick is durable, and what comes in is an input.

// Role is what the events of one type are for.
type Role uint8

// The roles. An event that goes to its home has no Target, and one that goes to an entity is Returned:
// it waits for an entity in transit, and has no sender to go back to.
const (
	// RoleEvent is an event of the game's own.
	RoleEvent Role = iota
	// RoleRequest is a call to a service, from its Sender. Its home holds it until RoleReply comes.
	RoleRequest
	RoleReply
	// RoleCommand comes from outside, and RoleReceipt is what has become of it. The payloads of both
	// begin with a CommandHeader.
	RoleCommand
	RoleReceipt
	// RoleLogin says that its Sender has entered the world, which releases what waits for them.
	RoleLogin
	// RoleSpawn carries a new entity of the kind Of to its home: see spawn.go. Its Type says nothing of its payload.
	RoleSpawn
	// RoleGlobal is a version of a global, and RoleClock a Clock. Every region takes them, and they end with their world.
	RoleGlobal
	RoleClock
	// RoleMail is a letter of the game's own, RoleNote a MailNote, and RoleRecord the state of a record, which is never sent.
	RoleMail
	RoleNote
	RoleRecord
)

// HasDurable reports whether the game has any durable messages. A refused spawn may wait for its player as one.
func (r *Rules) HasDurable() bool {
	return len(r.Services)+len(r.Commands) > 0 || r.LargestTile > 0 || r.Mail != nil
}

// PlayerSeq is set in the Seq of a durable message from or for an avatar, which may be offline.
const PlayerSeq = 1 << 31

// HomeOf returns the cell whose region is the home of a durable message: that of the place where a call
// was made, one that a command's key picks, or that of the mail.
func (r *Rules) HomeOf(e *Event) grid.Cell {
	if role := r.Events[e.Type].Role; e.IsOutgoing() || role == RoleNote {
		return r.MailCell()
	} else if role != RoleCommand && role != RoleReceipt {
		return r.Grid.CellOf(r.Grid.Bounds.Clamp(e.Origin))
	}
	key, cells := ReadCommandHeader(e.Payload).Key, r.Grid.Cells
	return grid.Cell{X: cells.MinX + int32(key.High%uint64(cells.Columns())), Y: cells.MinY + int32(key.Low%uint64(cells.Rows()))}
}

// ErrRetry marks an error of a service that is no answer: the call stays open.
var ErrRetry = errors.New("the call is made again")

type callKey struct{}

// WithCallKey returns the context of one call to a service.
func WithCallKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, callKey{}, key)
}

// CallKey returns what WithCallKey was given, or "".
func CallKey(ctx context.Context) string {
	key, _ := ctx.Value(callKey{}).(string)
	return key
}

// CommandKey is a hash of an idempotency key. It is a plain value.
type CommandKey struct{ High, Low uint64 }

// ID returns an id for the code that runs for a command without an entity.
func (k CommandKey) ID(seed uint64, tick Tick) ID {
	return ident.OfSpawn(seed^k.High, ID(k.Low), tick, 0)
}

// CommandStatus is how far a command has got. Its numbers are stored.
type CommandStatus uint8

// The statuses, in their order.
const (
	// CommandSent is on its way to the addressee, and CommandWaiting waits for them to log in.
	CommandSent CommandStatus = iota
	CommandWaiting
	// CommandDone has its reply or its error.
	CommandDone
)

// CommandHeader identifies a command. It is a plain value.
type CommandHeader struct {
	Key CommandKey
	// Digest is a hash of the addressee and the request, as the caller wrote it.
	Digest uint64
	Status CommandStatus
}

// ReadCommandHeader reads the start of a command's or a receipt's payload.
func ReadCommandHeader(payload []byte) CommandHeader {
	word := func(i int) uint64 { return binary.NativeEndian.Uint64(payload[8*i:]) }
	return CommandHeader{CommandKey{word(0), word(1)}, word(2), CommandStatus(payload[24])}
}
