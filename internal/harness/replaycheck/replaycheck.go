// Package replaycheck runs a test's world a second time from its journal, as a recovery would. A game that
// reads anything but its inputs then fails a test, and not the first recovery after a crash.
package replaycheck

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Journal is the ticks that follow a state. One goroutine may use it.
type Journal struct {
	program  tickio.Program
	start    *tickio.State
	encoders map[grid.NodeID]*journal.Encoder
	batches  map[world.Tick][]batch
}

type batch struct {
	node grid.NodeID
	data []byte
}

// New returns an empty journal.
func New(program tickio.Program, start *tickio.State) *Journal {
	return &Journal{program, start, map[grid.NodeID]*journal.Encoder{}, map[world.Tick][]batch{}}
}

// Add takes what a node's engine gives to its Journal hook, and keeps none of its memory.
func (j *Journal) Add(node grid.NodeID, shares []*journal.Share) {
	tick, first := shares[0].Tick, j.encoders[node] == nil
	if first {
		j.encoders[node] = &journal.Encoder{}
	}
	e := j.encoders[node]
	j.batches[tick] = append(j.batches[tick], batch{node, e.Add(e.Begin(nil, tick, first), shares)})
}

// Verify replays up to a tick, on one region, and returns an error for the first that differs.
func (j *Journal) Verify(ctx context.Context, last world.Tick) error {
	rules, decoders := j.program.Rules(), map[grid.NodeID]*journal.Decoder{}
	replay := engine.NewReplay(j.program, []grid.Block{{Rect: rules.Grid.Cells}}, j.start, 1)
	for number := j.start.Tick + 1; number <= last && ctx.Err() == nil; number++ {
		var shares []*journal.Share
		for _, b := range j.batches[number] {
			if decoders[b.node] == nil {
				decoders[b.node] = &journal.Decoder{}
			}
			decoded, err := decoders[b.node].Decode(b.data)
			if err != nil {
				return err
			}
			shares = append(shares, decoded...)
		}
		if !journal.Whole(shares) {
			return fmt.Errorf("tick %d is not in the journal", number)
		}
		tick, err := journal.Read(rules, shares)
		if err != nil {
			return err
		}
		if played, err := replay.Play(tick); err != nil {
			return err
		} else if !played.Matches {
			return fmt.Errorf("tick %d comes out differently in a replay, so a server could not recover this world after a crash: "+
				"game code must not read a clock, a variable outside its entity that changes, map order or randomness of its own", number)
		}
	}
	return nil
}
