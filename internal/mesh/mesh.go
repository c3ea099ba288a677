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
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/frame"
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
	// Node is the one whose blocks this mesh runs.
	Node space.NodeID
	// First is the first tick. Zero means 1.
	First world.Tick
	// State, if set, is a world to carry on from, whatever layout it had. It takes the place of
	// First. Every avatar in it needs a session: see Adopt.
	State *core.State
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
	// Intake gets all that enters a region from outside on a tick, and the frame that its handles
	// refer to, just before the region simulates it.
	Intake func(in *core.Intake, f *frame.Frame)
	// Rearranged gets a new layout and its first tick. No region is running meanwhile.
	Rearranged func(layout space.Layout, first world.Tick)
}

// Mesh is a world of regions. Any goroutine may call its methods.
type Mesh struct {
	program core.Program
	rules   *world.Rules
	options Options
	// topology and board are replaced only while no station runs.
	topology atomic.Pointer[topology]
	board    *handoff.Board
	// sessions maps an avatar's id to its *door.Session. Reading it takes no lock.
	sessions sync.Map

	// proposals are commands for whichever station is the first, which sets the agenda.
	proposals commands
	// agenda holds, by tick, what every station is to do when it has finished that tick.
	agenda    []atomic.Pointer[[]Command]
	surveyors map[string]Surveyor
	// last is the tick on which the world stops, or zero.
	last atomic.Uint64
	// change is the layout that has been agreed and is not yet in force.
	change atomic.Pointer[change]
	// keep is how many eighths of the snapshots are sent, and slowdown what clients are told.
	keep, slowdown atomic.Uint32
	crew           chan *Station
}

// topology is a layout with a station for each of its blocks, in the same order.
type topology struct {
	layout   space.Layout
	stations []*Station
}

// New returns a world that has not ticked yet.
func New(program core.Program, options Options) *Mesh {
	options.First = max(options.First, 1)
	if options.State != nil {
		options.First = options.State.Tick + 1
	}
	options.CommandQueue = cmp.Or(options.CommandQueue, 1<<16)
	if options.Now == nil {
		options.Now = func() int64 { return 0 }
	}
	rules := program.Rules()
	m := &Mesh{program: program, rules: rules, options: options, agenda: make([]atomic.Pointer[[]Command], 2*rules.FarTicks+2)}
	m.options.State, m.surveyors = nil, map[string]Surveyor{}
	m.proposals.mailbox = handoff.NewMailbox[queued](proposalQueue)
	m.keep.Store(keepAll)
	top := &topology{layout: options.Layout}
	for i := range top.layout.Blocks {
		s := newStation(m)
		s.host(program.NewRegion(top.layout, i, options.First, options.Now))
		top.stations = append(top.stations, s)
	}
	if options.State != nil {
		m.install(top, options.First, options.State.UnderWay(rules))
		m.restore(top, options.State)
	} else {
		m.install(top, options.First, nil)
		top.stations[0].intake.Genesis = true
	}
	return m
}

// Rules returns the rules of the world.
func (m *Mesh) Rules() *world.Rules { return m.rules }

// Node returns the node whose blocks the mesh runs.
func (m *Mesh) Node() space.NodeID { return m.options.Node }

// Layout returns the layout that is in force.
func (m *Mesh) Layout() space.Layout { return m.topology.Load().layout }

// Stations returns a station for each block of the layout that is in force, in the same order.
func (m *Mesh) Stations() []*Station { return m.topology.Load().stations }

// Tick returns the last tick that every region has finished.
func (m *Mesh) Tick() world.Tick {
	stations := m.Stations()
	tick := stations[0].Tick()
	for _, s := range stations[1:] {
		tick = min(tick, s.Tick())
	}
	return tick
}

// Adopt gives a session to an avatar of Options.State. It must be called before the first tick.
func (m *Mesh) Adopt(session *door.Session) {
	m.sessions.Store(session.Avatar(), session)
	for _, s := range m.Stations() {
		if h := s.frame.Lookup(session.Avatar()); s.frame.Owns(h) {
			s.seat(h, door.NewSeat(session, s.frame.Tick))
		}
	}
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
	err := m.route(join)
	if err != nil && session != nil {
		m.sessions.Delete(head.ID)
	}
	return err
}

func (m *Mesh) route(join core.Join) error {
	return m.enqueue(func(top *topology) int { return m.indexUnder(top, join.Row) }, func(s *Station) {
		if s.Block().Contains(m.rules.Grid.CellOf(join.Row.Head().Pos)) {
			s.intake.Joins = append(s.intake.Joins, join)
		} else {
			s.strays = append(s.strays, join)
		}
	})
}

func (m *Mesh) indexUnder(top *topology, row world.Row) int {
	return top.layout.IndexOf(m.rules.Grid.CellOf(row.Head().Pos))
}

// Reply queues a service's answer to a call.
func (m *Mesh) Reply(call core.Call, payload []byte) error {
	call.Reply.Payload = payload
	return m.enqueue(func(top *topology) int { return int(uint64(call.Reply.Target) % uint64(len(top.stations))) },
		func(s *Station) { s.intake.Replies = append(s.intake.Replies, call.Reply) })
}

// enqueue queues a command for the chosen station, and chooses again if that has been dissolved.
func (m *Mesh) enqueue(choose func(*topology) int, command Command) error {
	for {
		top := m.topology.Load()
		if err := top.stations[choose(top)].Enqueue(command); !errors.Is(err, ErrStopped) || top == m.topology.Load() {
			return err
		}
	}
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
	m.Rearrange()
	for _, s := range m.Stations() {
		s.Begin()
	}
	for _, s := range m.Stations() {
		s.Finish()
	}
}
