// Package engine wires regions into one world. Each region has a Runner, which feeds it inputs,
// exchanges its batches and replicates its frame.
//
// In a cluster each node has an Engine with the runners of its own blocks, and a remote through which
// batches, far-log entries and the schedule reach the other nodes.
//
// Runners have no clock and never block, so the server gives each a goroutine (Run) and the
// simulator steps the same ones in any order that it likes.
package engine

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Why a command is not run.
var (
	ErrQueueFull = errors.New("the region's command queue is full")
	ErrStopped   = errors.New("the world has stopped")
)

// Options configure an engine. Only Layout is required.
type Options struct {
	Layout grid.Layout
	// Node is the one whose blocks this engine runs. In a cluster, Link reaches the others.
	Node grid.NodeID
	Link Link
	// JoinGrant, if set, joins a world that is running. It takes the place of Layout and First.
	JoinGrant *JoinGrant
	// First is the first tick. Zero means 1.
	First world.Tick
	// State, if set, is a world to carry on from, whatever layout it had. It takes the place of
	// First. Each node takes its part. See also Adopt.
	State *tickio.State
	// Held, without a State, are the durable messages that a new world takes over. Each node takes its part.
	Held []world.Event
	// CommandQueue is how many commands may wait for each region. Zero means 65,536.
	CommandQueue int
	// Now times phases and handoffs, in nanoseconds. Without it all times are zero.
	Now func() int64
	// Started is the wall clock on the first tick, in Unix nanoseconds, which all nodes must agree on. Wall
	// reads it for a tick, and stands in for a Started that is zero. With neither, the clock only counts ticks.
	Started int64
	Wall    func(tick world.Tick) int64
	// Serialise sends every batch through its encoding, as a link between machines does.
	Serialise bool
	// Tamper, if set, may change a batch on its way. It is for proving that checks can fail.
	Tamper func(batch *border.Batch)
	Hooks
}

// Hooks take what regions produce. Any may be nil. They are called concurrently from the regions'
// goroutines, must not block, and must copy what they keep, except a Call and a Fault.
type Hooks struct {
	// Saves gets the avatars whose gateway is this node, as they were on tick.
	Saves   func(rows *world.Rows, tick world.Tick)
	Call    func(call tickio.Call)
	Fault   func(fault tickio.Fault)
	Handoff func(record handoff.Record)
	Tick    func(report *Report)
	// Settled gets what tickio.Output.Settled has, and may keep it.
	Settled func(e world.Event)
	// Left gets the last row of each avatar that leaves one of this node's regions.
	Left func(row world.Row, tick world.Tick)
	// LongStep gets the first of each kind on this node.
	LongStep func(step tickio.LongStep)
	// Input gets all that enters a region from outside on a tick, and the frame that its handles
	// refer to, just before the region simulates it.
	Input func(in *tickio.Input, f *frame.Frame)
	// Step gets each named step that has run on this node without a fault.
	Step func(name string)
	// Rearranged gets a new layout and its first tick. No region is running meanwhile.
	Rearranged func(layout grid.Layout, first world.Tick)
	// Journal gets the shares of all this node's regions once they have finished a tick, and may keep them.
	Journal func(shares []*journal.Share)
	// Progress gets what another node has sent with Engine.SendProgress. An error breaks the link.
	Progress func(from grid.NodeID, message []byte) error
	// RPC gets what another node has sent with Engine.SendRPC. An error breaks the link.
	RPC func(message []byte) error
}

// Engine is a world of regions. Any goroutine may call its methods.
type Engine struct {
	program tickio.Program
	rules   *world.Rules
	options Options
	// topology is replaced only while no runner runs.
	topology  atomic.Pointer[topology]
	directory *session.Directory
	// remote is nil if the process runs the world alone.
	remote *remote

	// proposals are commands for whichever runner is the first, which sets the schedule.
	proposals commands
	schedule  schedule
	callers   map[string]BarrierCaller
	// barriers await their place in the schedule. They belong to the first runner.
	barriers []barrier
	// quarantine is nil until it is set.
	quarantine atomic.Pointer[Quarantine]
	// abandoned makes Run return wherever the runners are.
	abandoned atomic.Bool
	// last is the tick on which the world stops, or zero.
	last atomic.Uint64
	// change is the layout that has been agreed and is not yet in force.
	change atomic.Pointer[change]
	// moving is set while the change waits for other nodes. It belongs to whoever calls Rearrange.
	moving *move
	// keep is how many eighths of the snapshots are sent, and slowdown what clients are told.
	keep, slowdown atomic.Uint32
	pool           chan *Runner
	// warned tells by kind whether Hooks.LongStep has had it.
	warned [256]atomic.Bool
	// stepsOffered is set once the node has led. It belongs to whoever calls Rearrange.
	stepsOffered bool
	firstReading tickio.ClockReading
}

// New returns a world that has not ticked yet.
func New(program tickio.Program, options Options) *Engine {
	options.First = max(options.First, 1)
	if options.State != nil {
		options.First = options.State.Tick + 1
	}
	if t := options.JoinGrant; t != nil {
		options.Layout, options.First = t.old, t.after+1
	}
	options.CommandQueue = cmp.Or(options.CommandQueue, 1<<16)
	if options.Now == nil {
		options.Now = func() int64 { return 0 }
	}
	if options.Journal != nil {
		program = journal.NewTap(program, journal.TapOptions{Finished: options.Journal})
	}
	rules := program.Rules()
	m := &Engine{program: program, rules: rules, options: options, schedule: schedule{ticks: make([][]Command, 2*rules.FarTicks+2)}}
	m.firstReading = options.firstReading()
	m.options.State, m.options.Held, m.callers = nil, nil, map[string]BarrierCaller{}
	m.proposals.setLimit(proposalQueue)
	m.keep.Store(keepAll)
	m.directory = session.NewDirectory(rules, options.Node, nil, options.Saves)
	if options.Link != nil {
		m.remote = newRemote(m)
		m.directory = session.NewDirectory(rules, options.Node, m.remote, options.Saves)
		defer m.remote.started.Store(true)
	}

	top := m.newTopology(options.Layout, options.First)
	for _, i := range top.local {
		s := newRunner(m)
		s.host(program.NewRegion(top.whole, i, options.First, options.Now))
		top.runners = append(top.runners, s)
	}
	if options.State != nil {
		m.install(top, options.State.Published)
		m.restore(top, options.State)
		m.offerSteps(top)
		return m
	}
	m.install(top, nil)
	m.carry(top, options.Held)
	if t := options.JoinGrant; t != nil {
		m.change.Store(&change{layout: t.next, after: t.after})
	} else if top.leads {
		top.runners[0].input.Genesis = true
		m.offerSteps(top)
	}
	return m
}

// Rules returns the rules of the world.
func (m *Engine) Rules() *world.Rules { return m.rules }

// Node returns the node whose blocks the engine runs.
func (m *Engine) Node() grid.NodeID { return m.options.Node }

// Layout returns the layout that is in force.
func (m *Engine) Layout() grid.Layout { return m.topology.Load().layout }

// Runners returns a runner for each of this node's blocks in the layout that is in force, in the
// same order. A node without blocks has one that is vacant.
func (m *Engine) Runners() []*Runner { return m.topology.Load().runners }

// Directory returns the sessions of the world's avatars.
func (m *Engine) Directory() *session.Directory { return m.directory }

// Tick returns the last tick that every region of this node has finished.
func (m *Engine) Tick() world.Tick {
	runners := m.Runners()
	tick := runners[0].Tick()
	for _, s := range runners[1:] {
		tick = min(tick, s.Tick())
	}
	return tick
}

// Adopt gives a session to an avatar that is in the world.
func (m *Engine) Adopt(session *session.Session) { m.directory.Host(session, "") }

// Join queues an entity's arrival at the region under it. An avatar needs a session, and must not
// have been in the world for FarTicks.
func (m *Engine) Join(join tickio.Join, session *session.Session) error {
	head := join.Row.Head()
	for _, v := range []float64{head.Pos.X, head.Pos.Y, head.Pos.Z, head.Vel.X, head.Vel.Y, head.Vel.Z, head.Yaw} {
		if !schema.InRange(v) {
			return fmt.Errorf("the body %+v has a part that is not a number within ±%g: check where it was placed", head.Body, schema.Limit)
		}
	}
	head.Pos = m.rules.Grid.Bounds.Clamp(head.Pos)
	if session != nil {
		m.directory.Host(session, join.Name)
	}
	err := m.route(join)
	if err != nil && session != nil {
		m.directory.Forget(session)
	}
	return err
}

// route takes a join to the runner under it, or to the node that has that.
func (m *Engine) route(join tickio.Join) error {
	return m.enqueue(func(top *topology) (*Runner, func()) {
		index := m.indexUnder(top, join.Row)
		return top.at[index], func() { m.remote.sendJoin(top.whole.Blocks[index].Node, join) }
	}, func(s *Runner) {
		if s.Block().Contains(m.rules.Grid.CellOf(join.Row.Head().Pos)) {
			s.input.Joins = append(s.input.Joins, join)
		} else {
			s.strays = append(s.strays, join)
		}
	})
}

func (m *Engine) indexUnder(top *topology, row world.Row) int {
	return top.layout.IndexOf(m.rules.Grid.CellOf(row.Head().Pos))
}

// enqueue queues a command for the chosen runner, and chooses again if that has been dissolved.
// If the choice is no runner of this node, it calls elsewhere.
func (m *Engine) enqueue(choose func(*topology) (here *Runner, elsewhere func()), command Command) error {
	for {
		top := m.topology.Load()
		here, elsewhere := choose(top)
		if here == nil {
			elsewhere()
			return nil
		}
		if err := here.Enqueue(command); !errors.Is(err, ErrStopped) || top == m.topology.Load() {
			return err
		}
	}
}

// Step takes the whole world through one tick on the calling goroutine. It must not be used
// together with Run.
func (m *Engine) Step() {
	m.Rearrange()
	for _, s := range m.Runners() {
		s.Begin()
	}
	for _, s := range m.Runners() {
		s.Finish()
	}
}
