package replay

import (
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// stage is an engine that a recording feeds. Its players have sessions but no connections, and calls
// to services go nowhere.
type stage struct {
	engine   *engine.Engine
	rules    *world.Rules
	sessions map[world.ID]*session.Session
	// tick is the one that is being played.
	tick *recording.Tick
}

func newStage(program tickio.Program, layout grid.Layout, state *tickio.State) *stage {
	s := &stage{rules: program.Rules(), sessions: map[world.ID]*session.Session{}}
	s.engine = engine.New(program, engine.Options{Layout: layout, State: state, Hooks: engine.Hooks{Input: s.feed}})
	for _, row := range state.Entities(s.rules) {
		if session := s.admit(row); session != nil {
			s.engine.Adopt(session)
		}
	}
	return s
}

// admit returns a new session if row is an avatar.
func (s *stage) admit(row world.Row) *session.Session {
	head := row.Head()
	if !head.IsAvatar() {
		return nil
	}
	session := session.NewSession(s.rules, head.ID, func(world.Row, world.Tick) {})
	s.sessions[head.ID] = session
	return session
}

// play takes the world through a tick, and returns its hash.
func (s *stage) play(tick *recording.Tick) (uint64, error) {
	s.tick = tick
	for _, avatar := range tick.Leaves {
		if session := s.sessions[avatar]; session != nil {
			session.Leave()
			delete(s.sessions, avatar)
		}
	}
	for _, join := range tick.Joins {
		if err := s.engine.Join(join, s.admit(join.Row)); err != nil {
			return 0, err
		}
	}
	if err := s.each((*engine.Runner).Begin); err != nil {
		return 0, err
	}
	var hash atomic.Uint64
	err := s.each(func(runner *engine.Runner) {
		runner.Finish()
		hash.Add(audit.Hash(runner.Region()))
	})
	return hash.Load(), err
}

// feed gives a region the inputs of its avatars, and the first region what belongs to none.
func (s *stage) feed(in *tickio.Input, f *frame.Frame) {
	if f == s.engine.Runners()[0].Region().Frame() {
		in.Genesis, in.Steps = s.tick.Genesis, s.tick.Steps
	}
	in.Replies = append(in.Replies, s.tick.Replies...) // each is taken by its home alone
	landing := map[world.ID]bool{}
	for _, far := range in.Far {
		for _, traveller := range far.Travellers {
			landing[traveller.Row.Head().ID] = true
		}
	}
	for _, input := range s.tick.Inputs {
		if input.Avatar = f.Lookup(input.ID); f.Owns(input.Avatar) {
			in.Inputs = append(in.Inputs, input.PlayerInput)
		} else if landing[input.ID] { // every region but the one where it lands ignores this
			input.Avatar, input.Landing = 0, input.ID
			in.Inputs = append(in.Inputs, input.PlayerInput)
		}
	}
}

// each shares the runners among the cores. A file can hold what no server would have let in, so
// a panic is an error.
func (s *stage) each(do func(*engine.Runner)) error {
	var cores errgroup.Group
	for _, runner := range s.engine.Runners() {
		cores.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("panic: %v", cause)
				}
			}()
			do(runner)
			return nil
		})
	}
	return cores.Wait()
}

func (s *stage) capture() *tickio.State {
	var parts []tickio.State
	for _, runner := range s.engine.Runners() {
		parts = append(parts, tickio.Capture(runner.Region()))
	}
	return tickio.Merge(parts)
}
