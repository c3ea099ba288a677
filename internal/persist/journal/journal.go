// Package journal is the format of all that enters a world from outside. The world is deterministic,
// so a checkpoint and the journal since are the world. Recovery reads it from the store, and
// "replay" from a recording.
//
//	tap.go      takes each region's Share of a tick
//	batch.go    encodes a node's consecutive ticks, and inputs.go the players' inputs among them
//	entries.go  encodes everything else that enters a tick
//	index.go    says which streams of batches make up the world's history
package journal

import (
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Share is the part of a tick that one region, or one node, has run. Any build can decode it, but only
// one with the same schema can read its Entries and payloads. One goroutine at a time may use it.
type Share struct {
	Tick world.Tick
	// Nodes are all that ran the tick. Nobody writes the slice.
	Nodes []grid.NodeID
	// Hash is a part of the world hash at the end of the tick.
	Hash uint64
	// Inputs are grouped by avatar.
	Inputs  []Input
	Entries []byte
	Logins  []Login
	Logouts []Logout

	// What follows is set by a Tap, and is not stored. Work is how long the region took, without replication.
	Work time.Duration
	// Before and After are the region's state, where the tap's options ask for it.
	Before, After *tickio.State
	// Region may be read only once the world has stopped.
	Region tickio.Region

	joins    []tickio.Join
	payloads []byte
	// ShortReplies is set if its replies are of the type Service.ShortReply.
	ShortReplies bool
}

// Input is a tickio.PlayerInput whose avatar is named by id, since a handle means something to one region
// only. Nobody writes its payload.
type Input struct {
	Avatar    world.ID
	Type, Lag uint8
	Payload   []byte
}

// Login is a character as it entered the world, for when the world must go back without a replay.
// Nobody writes it.
type Login struct {
	Name   string
	Record []byte
}

// Logout is an avatar that left, with the hash of its last row, which is in no world hash. It is a plain value.
type Logout struct {
	Avatar world.ID
	Hash   uint64
}

// LogoutOf returns the logout of an avatar's last row.
func LogoutOf(rules *world.Rules, row world.Row) Logout {
	return Logout{row.Head().ID, rules.KindOf(row).Hash(row, new([]byte))}
}

// Tick is all that entered the world on one tick, and what came of it. It has no trace of a layout,
// and belongs to whoever read it.
type Tick struct {
	Number  world.Tick
	Hash    uint64
	Logouts []Logout

	Genesis    bool
	Clock      tickio.ClockReading
	Steps      []string
	Quarantine []tickio.QuarantineOrder
	Joins      []tickio.Join
	Leaves     []world.ID
	// Asked are the Logouts of the input, which the game may have put off.
	Asked []tickio.Logout
	// Inputs are grouped by avatar.
	Inputs  []Input
	Replies []world.Event
}

// Whole reports whether decoded shares of one tick are those of all its nodes.
func Whole(shares []*Share) bool { return len(shares) > 0 && len(shares) == len(shares[0].Nodes) }

// Read puts the shares of a tick together.
func Read(rules *world.Rules, shares []*Share) (*Tick, error) {
	t := &Tick{Number: shares[0].Tick}
	for _, s := range shares {
		for _, input := range s.Inputs {
			if int(input.Type) >= len(rules.Inputs) {
				return nil, fmt.Errorf("an input has the unknown type %d", input.Type)
			}
			r := codec.NewReader(input.Payload)
			if rules.Inputs[input.Type].Type.ReadPacked(&r); r.Finish() != nil {
				return nil, fmt.Errorf("an input %q: %w", rules.Inputs[input.Type].Name, r.Err())
			}
		}
		t.Hash, t.Inputs, t.Logouts = t.Hash+s.Hash, append(t.Inputs, s.Inputs...), append(t.Logouts, s.Logouts...)
		if err := t.readEntries(s, rules); err != nil {
			return nil, err
		}
	}
	return t, nil
}
