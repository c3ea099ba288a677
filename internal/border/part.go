package border

import (
	"encoding/binary"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Part is as much of a far log entry as concerns another node. One goroutine at a time may use it.
type Part struct {
	Far
	// Updates are for the node that keeps those entities' locations.
	Updates []Update
	// Missed are earlier events for the entities that depart on this tick, and go to where those land.
	Missed []world.Event
}

// Update says where an entity is at the end of a tick. It is a plain value.
type Update struct {
	ID     world.ID
	Change Change
	// Block is the index of the block that owns it, or on which it will land.
	Block uint16
}

// Change is what an Update does to the directory of locations.
type Change uint8

// The changes.
const (
	// Present lists an avatar until it is Unlisted, and Listed another entity for a while.
	Present Change = iota
	Listed
	// Walked and Teleported move it, if it is listed.
	Walked
	Teleported
	// Unlisted removes it.
	Unlisted
)

// Append appends the part in the form that DecodePart reads. earlier is as for AppendReports.
func (p *Part) Append(data []byte, rules *world.Rules, earlier *Reported) ([]byte, error) {
	data = codec.AppendList(data, p.Updates, func(data []byte, u *Update) []byte {
		return binary.AppendUvarint(append(codec.AppendU64(data, u.ID), byte(u.Change)), uint64(u.Block))
	})
	data, err := p.AppendHead(codec.AppendList(codec.AppendList(data, p.Landings, appendID), p.Missed, appendEvent), rules)
	return p.AppendReports(data, rules, earlier), err
}

// DecodePart reads a part of a world with these rules. The result shares no memory with data.
func DecodePart(data []byte, rules *world.Rules, earlier *Reported) (*Part, error) {
	r := codec.NewReader(data)
	updates := codec.ReadList(&r, func(r *codec.Reader) Update { return Update{readID(r), Change(r.U8()), uint16(r.Uvarint())} })
	landings, missed := codec.ReadList(&r, readID), codec.ReadList(&r, decoder{rules}.event)
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("reading a part of a far-log entry: %w", err)
	}
	far, err := DecodeFarAfter(r.Take(r.Len()), rules, earlier)
	if err != nil {
		return nil, err
	}
	far.Landings = landings
	return &Part{Far: *far, Updates: updates, Missed: missed}, nil
}

// The rest of this file says which regions act on what a far log entry holds. It must agree with package region,
// which the simulator checks by comparing hashes.

// OnlyForTarget reports that no region acts on a far event but the one that owns its target.
func OnlyForTarget(rules *world.Rules, e *world.Event) bool {
	switch message := rules.Events[e.Type]; message.Role {
	case world.RoleEvent:
		return e.Target != 0 && message.Name != world.MoveEvent
	case world.RoleReply, world.RoleCommand, world.RoleMail:
		return e.Target != 0
	case world.RoleSpawn:
		return e.Target != 0 && e.Returned
	default:
		return false
	}
}

// OnlyForCell returns a cell, if no region acts on a far event but the one over that.
func OnlyForCell(rules *world.Rules, e *world.Event) (cell grid.Cell, only bool) {
	switch role := rules.Events[e.Type].Role; {
	case e.Target != 0:
		return cell, false
	case e.IsOutgoing(), role == world.RoleReceipt && rules.Space != world.Main:
		return rules.MailCell(), true
	case role == world.RoleRequest, role == world.RoleReceipt, role == world.RoleSpawn && !e.Returned:
		return rules.HomeOf(e), true
	}
	return cell, false
}

// Reader returns the player whom a report is for, or zero if it is for a team or for all.
func Reader(r *world.Report) world.ID {
	switch {
	case r.Side == 0:
		return r.Owner
	case r.Side == world.AllSides || r.Side == world.Side(world.Team(r.Side)):
		return 0
	}
	return world.ID(r.Side)
}
