package engine

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Replay is a whole world that a journal feeds. It has no clients and no other nodes, and nothing leaves
// it. One goroutine at a time may use it.
type Replay struct {
	engine *Engine
	cores  int
	blocks map[*frame.Frame]grid.Block
	// tick is the one that is being played.
	tick *journal.Tick

	mu   sync.Mutex
	left []world.Row
}

// Played is what came of a tick. It belongs to the caller of Play.
type Played struct {
	Hash uint64
	// Left are the last rows of the avatars that left.
	Left []world.Row
	// Moves are by avatar, for those of Left that have one.
	Moves map[world.ID]*world.Move
	// Matches is set if both are as the journal has them.
	Matches bool
}

// NewReplay returns the world of a state, cut into blocks that run on that many cores.
func NewReplay(program tickio.Program, blocks []grid.Block, state *tickio.State, cores int) *Replay {
	r := &Replay{cores: cores, blocks: map[*frame.Frame]grid.Block{}}
	layout := grid.Layout{Version: 1, Blocks: slices.Clone(blocks)}
	for i := range layout.Blocks {
		layout.Blocks[i].Node = 0
	}
	r.engine = New(program, Options{Layout: layout, State: state, CommandQueue: 1, Hooks: Hooks{Input: r.feed, Left: func(row world.Row, _ world.Tick) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.left = append(r.left, row)
	}}})
	for _, s := range r.engine.Runners() {
		r.blocks[s.frame] = s.Block()
	}
	return r
}

// Play takes the world through the next tick.
func (r *Replay) Play(tick *journal.Tick) (Played, error) {
	r.tick, r.left = tick, nil
	var hash atomic.Uint64
	err := r.each((*Runner).Begin)
	moves := map[world.ID]*world.Move{}
	if err == nil {
		for _, s := range r.engine.Runners() {
			maps.Copy(moves, s.output.Moves)
		}
		err = r.each(func(s *Runner) {
			s.Finish()
			hash.Add(audit.Hash(s.region))
		})
	}
	played := Played{Hash: hash.Load(), Left: r.left, Moves: moves, Matches: hash.Load() == tick.Hash}
	left := map[journal.Logout]bool{}
	for _, row := range r.left {
		left[journal.LogoutOf(r.engine.rules, row)] = true
	}
	for _, logout := range tick.Logouts {
		played.Matches = played.Matches && left[logout]
	}
	return played, err
}

// feed gives a region its part of the tick. A region ignores the leaves and replies that are not its own.
func (r *Replay) feed(in *tickio.Input, f *frame.Frame) {
	if f == r.engine.Runners()[0].frame {
		in.Genesis, in.Steps, in.Clock = r.tick.Genesis, r.tick.Steps, r.tick.Clock
	} else if r.tick.Clock.Cause != tickio.ClockDrifted {
		in.Clock = r.tick.Clock
	}
	in.Quarantine, in.Logouts = r.tick.Quarantine, append(in.Logouts, r.tick.Asked...)
	in.Leaves, in.Replies = append(in.Leaves, r.tick.Leaves...), append(in.Replies, r.tick.Replies...)
	for _, join := range r.tick.Joins {
		if r.blocks[f].Contains(r.engine.rules.Grid.CellOf(join.Row.Head().Pos)) {
			in.Joins = append(in.Joins, join)
		}
	}
	landing := map[world.ID]bool{}
	for _, far := range in.Far {
		for _, traveller := range far.Travellers {
			landing[traveller.Row.Head().ID] = true
		}
	}
	for _, input := range r.tick.Inputs {
		if h := f.Lookup(input.Avatar); f.Owns(h) {
			in.Inputs = append(in.Inputs, tickio.PlayerInput{Avatar: h, Type: input.Type, Lag: input.Lag, Payload: input.Payload})
		} else if landing[input.Avatar] { // every region but the one where it lands ignores this
			in.Inputs = append(in.Inputs, tickio.PlayerInput{Landing: input.Avatar, Type: input.Type, Lag: input.Lag, Payload: input.Payload})
		}
	}
}

// each shares the runners among the cores. A file can hold what no server would have let in, so
// a panic is an error.
func (r *Replay) each(do func(*Runner)) error {
	var cores errgroup.Group
	var next atomic.Int32
	runners := r.engine.Runners()
	work := func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
		}()
		for i := next.Add(1); int(i) <= len(runners); i = next.Add(1) {
			do(runners[i-1])
		}
		return nil
	}
	if r.cores <= 1 {
		return work()
	}
	for range min(r.cores, len(runners)) {
		cores.Go(work)
	}
	return cores.Wait()
}

// State returns the world as a checkpoint of the last tick would give it to another engine.
func (r *Replay) State() *tickio.State { return r.engine.State() }

// State is that of Replay, for an engine that runs the world alone. No region may be running.
func (m *Engine) State() *tickio.State {
	var parts []tickio.State
	for _, s := range m.Runners() {
		parts = append(parts, tickio.Capture(s.region))
	}
	state := tickio.Merge(parts)
	for i, far := range state.Published {
		// The rest of an entry belongs to this engine's sessions and layout.
		kept := &border.Far{Stamp: border.Stamp{Tick: far.Tick}, Events: far.Events, Receipts: far.Receipts}
		for j := 0; j < len(far.Travellers) && audit.UnderWay(far, state.Tick, m.rules); j++ {
			kept.Travellers = append(kept.Travellers, border.Transfer{Row: far.Travellers[j].Row})
		}
		state.Published[i] = kept
	}
	return state
}
