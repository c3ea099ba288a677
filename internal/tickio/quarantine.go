package tickio

import (
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

// QuarantineOrder keeps game code that does not return from running, or ends that. It is a plain value.
type QuarantineOrder struct {
	// Entity is the id that Running gives, also for code without an entity.
	Entity world.ID
	Action QuarantineAction
}

// QuarantineAction is what an order does, before any of the entity's code runs on that tick.
type QuarantineAction uint8

// The actions.
const (
	// Hold takes an entity out of play. An avatar is logged out, or its join refused. Code without an entity is skipped.
	Hold QuarantineAction = iota + 1
	// Release puts an entity back where it was.
	Release
	// Discard despawns one that is no avatar.
	Discard
)

// Append appends the order for a journal.
func (o QuarantineOrder) Append(b []byte) []byte {
	return append(codec.AppendU64(b, o.Entity), byte(o.Action))
}

// ReadQuarantineOrder reads what Append wrote.
func ReadQuarantineOrder(r *codec.Reader) QuarantineOrder {
	o := QuarantineOrder{world.ID(r.U64()), QuarantineAction(r.U8())}
	if o.Action < Hold || o.Action > Discard {
		r.Fail(fmt.Errorf("an order about quarantine has the unknown action %d", o.Action))
	}
	return o
}
