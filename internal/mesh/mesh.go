// Package mesh wires regions into one world. Each region sits in a Station, which feeds it,
// exchanges its batches and replicates its frame.
//
// Stations have no clock and never block, so the server gives each a goroutine (Run) and the
// simulator steps the same ones in any order that it likes.
package mesh

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/schema"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Why a command is not run.
var (
	ErrQueueFull = errors.New("the region's command queue is full")
	ErrStopped   = errors.New("the world has stopped")
)

// Options configure a mesh. Only Layout is required.
type Options struct {
	Layout space.Layout
	// First is the first tick. Zero means 1.
	First world.Tick
	// CommandQueue is how many commands may wait for each region. Zero means 65,536.
	CommandQueue int
	// Now times phases and handoffs, in nanoseconds. Without it all times are zero.
	Now func() int64
	// Serialise sends every batch through its encoding, as a link between machines does.
	Serialise bool
	// Tamper, if set, may change a batch on its way. It is for proving that checks can fail.
	Tamper func(batch *handoff.Batch)
	Hooks
}

// Hooks take what regions produce. Any may be nil. They are called concurrently from the regions'
// goroutines, must not block, and must copy what they keep, except a Call and a Fault.
type Hooks struct {
	// Saves gets avatars' rows, back to back, as they were on tick.
	Saves   func(rows []byte, tick world.Tick)
	Call    func(call core.Call)
	Fault   func(fault core.Fault)
	Handoff func(record handoff.Record)
	Tick    func(report *Report)
}

// Mesh is a world of regions. Any goroutine may call its methods.
type Mesh struct {
	rules    *world.Rules
	options  Options
	stations []*Station
	board    *handoff.Board
	// sessions maps an avatar's id to its *door.Session. Reading it takes no lock.
	sessions sync.Map

	// agenda holds, by tick, what every station is to do when it has finished that tick.
	agenda []atomic.Pointer[[]Command]
	// last is the tick on which the world stops, or zero.
	last atomic.Uint64
	// keep is how many eighths of the snapshots are sent, and slowdown what clients are told.
	keep, slowdown atomic.Uint32
	crew           chan *Station
}

// New returns an empty world that has not ticked yet.
func New(program core.Program, options Options) *Mesh {
	options.First = max(options.First, 1)
	options.CommandQueue = cmp.Or(options.CommandQueue, 1<<16)
	if options.Now == nil {
		options.Now = func() int64 { return 0 }
	}
	rules := program.Rules()
	m := &Mesh{
		rules: rules, options: options,
		board:  handoff.NewBoard(len(options.Layout.Blocks), options.First, rules.FarTicks),
		agenda: make([]atomic.Pointer[[]Command], 2*rules.FarTicks+2),
	}
	m.keep.Store(keepAll)
	for i := range options.Layout.Blocks {
		m.stations = append(m.stations, newStation(m, i, program.NewRegion(options.Layout, i, options.First, options.Now)))
	}
	for i, s := range m.stations {
		for _, j := range s.region.Neighbours() {
			other := m.stations[j]
			s.outboxes = append(s.outboxes, outbox{other, other.inboxes[slices.Index(other.region.Neighbours(), i)]})
		}
	}
	m.stations[0].intake.Genesis = true
	return m
}

// Rules returns the rules of the world.
func (m *Mesh) Rules() *world.Rules { return m.rules }

// Layout returns the layout, whose blocks are in the order of Stations.
func (m *Mesh) Layout() space.Layout { return m.options.Layout }

// Stations returns every region's station.
func (m *Mesh) Stations() []*Station { return m.stations }

// Tick returns the last tick that every region has finished.
func (m *Mesh) Tick() world.Tick {
	tick := m.stations[0].Tick()
	for _, s := range m.stations[1:] {
		tick = min(tick, s.Tick())
	}
	return tick
}

// Join queues an entity's arrival at the region under it. An avatar needs a session, and must not
// have been in the world for FarTicks.
func (m *Mesh) Join(join core.Join, session *door.Session) error {
	head := join.Row.Head()
	for _, v := range []float64{head.Pos.X, head.Pos.Y, head.Pos.Z, head.Vel.X, head.Vel.Y, head.Vel.Z, head.Yaw} {
		if !schema.InRange(v) {
			return fmt.Errorf("the body %+v has a part that is not a number within ±%g: check where it was placed", head.Body, schema.Limit)
		}
	}
	head.Pos = m.rules.Grid.Bounds.Clamp(head.Pos)
	if session != nil {
		m.sessions.Store(head.ID, session)
	}
	station := m.stations[m.options.Layout.IndexOf(m.rules.Grid.CellOf(head.Pos))]
	err := station.Enqueue(func(s *Station) { s.intake.Joins = append(s.intake.Joins, join) })
	if err != nil && session != nil {
		m.sessions.Delete(head.ID)
	}
	return err
}

// Reply queues a service's answer to a call.
func (m *Mesh) Reply(call core.Call, payload []byte) error {
	call.Reply.Payload = payload
	station := m.stations[uint64(call.Reply.Target)%uint64(len(m.stations))]
	return station.Enqueue(func(s *Station) { s.intake.Replies = append(s.intake.Replies, call.Reply) })
}

func (m *Mesh) session(avatar world.ID) *door.Session {
	found, _ := m.sessions.Load(avatar)
	session, _ := found.(*door.Session)
	return session
}

func (m *Mesh) tell(to world.ID, message []byte) {
	if to != 0 {
		if session := m.session(to); session != nil {
			session.Tell(message)
		}
		return
	}
	m.sessions.Range(func(id, _ any) bool {
		if avatar, ok := id.(world.ID); ok {
			m.tell(avatar, message)
		}
		return true
	})
}

// Step takes the whole world through one tick on the calling goroutine. It must not be used
// together with Run.
func (m *Mesh) Step() {
	for _, s := range m.stations {
		s.Begin()
	}
	for _, s := range m.stations {
		s.Finish()
	}
}
