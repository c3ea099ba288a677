package replay

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/frame"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/recording"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// stage is a mesh that a recording feeds. Its players have sessions but no connections, and calls
// to services go nowhere.
type stage struct {
	mesh     *mesh.Mesh
	rules    *world.Rules
	sessions map[world.ID]*door.Session
	// tick is the one that is being played.
	tick *recording.Tick
}

func newStage(program core.Program, layout space.Layout, state *core.State) *stage {
	s := &stage{rules: program.Rules(), sessions: map[world.ID]*door.Session{}}
	s.mesh = mesh.New(program, mesh.Options{Layout: layout, State: state, Hooks: mesh.Hooks{Intake: s.feed}})
	for _, row := range state.Entities(s.rules) {
		if session := s.admit(row); session != nil {
			s.mesh.Adopt(session)
		}
	}
	return s
}

// admit returns a new session if row is an avatar.
func (s *stage) admit(row world.Row) *door.Session {
	head := row.Head()
	if !head.IsAvatar() {
		return nil
	}
	session := door.NewSession(s.rules, head.ID, func(world.Row, world.Tick) {})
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
		if err := s.mesh.Join(join, s.admit(join.Row)); err != nil {
			return 0, err
		}
	}
	if err := s.each((*mesh.Station).Begin); err != nil {
		return 0, err
	}
	var hash atomic.Uint64
	err := s.each(func(station *mesh.Station) {
		station.Finish()
		hash.Add(audit.Hash(station.Region()))
	})
	return hash.Load(), err
}

// feed gives a region the inputs of its avatars, and the first region what belongs to none.
func (s *stage) feed(in *core.Intake, f *frame.Frame) {
	if f == s.mesh.Stations()[0].Region().Frame() {
		in.Genesis, in.Replies = s.tick.Genesis, s.tick.Replies
	}
	landing := map[world.ID]bool{}
	for _, far := range in.Far {
		for _, traveller := range far.Travellers {
			landing[traveller.Row.Head().ID] = true
		}
	}
	for _, input := range s.tick.Inputs {
		if input.Avatar = f.Lookup(input.ID); f.Owns(input.Avatar) {
			in.Inputs = append(in.Inputs, input.Input)
		} else if landing[input.ID] { // every region but the one where it lands ignores this
			input.Avatar, input.Landing = 0, input.ID
			in.Inputs = append(in.Inputs, input.Input)
		}
	}
}

// each shares the stations among the cores. A file can hold what no server would have let in, so
// a panic is an error.
func (s *stage) each(do func(*mesh.Station)) error {
	stations := s.mesh.Stations()
	errs := make([]error, min(len(stations), runtime.GOMAXPROCS(0)))
	var taken atomic.Int64
	work := func(worker int) {
		defer func() {
			if cause := recover(); cause != nil {
				errs[worker] = fmt.Errorf("panic: %v", cause)
			}
		}()
		for i := taken.Add(1); i <= int64(len(stations)); i = taken.Add(1) {
			do(stations[i-1])
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < len(errs); worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
	return errors.Join(errs...)
}

func (s *stage) capture() *core.State {
	var parts []core.State
	for _, station := range s.mesh.Stations() {
		parts = append(parts, core.Capture(station.Region()))
	}
	return core.Merge(parts)
}
