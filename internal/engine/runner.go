package engine

import (
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Runner runs one region. A tick is Begin and then Finish, each as soon as Ready reports true.
// One goroutine at a time may use it, except where a method says otherwise.
type Runner struct {
	engine *Engine
	// top is the topology in force. index is the runner's block in it, and place its own index
	// among this node's runners.
	top          *topology
	index, place int
	block        atomic.Pointer[grid.Block]
	region       tickio.Region
	frame        *frame.Frame
	// finished is frame.Tick, for other goroutines.
	finished atomic.Uint64

	commands commands
	strays   []tickio.Join
	inboxes  []*handoff.Mailbox[*border.Batch]
	outboxes []outbox
	// encoded holds a message for another node while it is made.
	encoded []byte
	// wakeup wakes the runner's goroutine, if it has one. It carries no data.
	wakeup chan struct{}

	// clientStates are indexed by the avatar's handle.
	clientStates []*session.ClientState
	players      int
	// landing has the client states of the avatars that come out of a teleport on this tick, until they
	// have handles.
	landing map[world.ID]*session.ClientState
	input   session.Collector
	// output is set between Begin and Finish.
	output   *tickio.Output
	attached int
	received []*border.Batch
	message  []byte

	replication replicationRun
	activities  activities
	report      Report
}

func newRunner(m *Engine) *Runner {
	s := &Runner{engine: m, wakeup: make(chan struct{}, 1), landing: map[world.ID]*session.ClientState{}}
	s.commands.setLimit(m.options.CommandQueue)
	s.replication.workers = []*replication.Worker{s.newWorker()}
	s.replication.reports = replication.NewReports(m.rules)
	s.report.Views.KindBytes = make([]int, len(m.rules.Kinds))
	return s
}

// host makes the runner that of a new region, with no clients attached.
func (s *Runner) host(region tickio.Region) {
	s.region, s.frame, s.clientStates, s.players = region, region.Frame(), nil, 0
	s.finished.Store(uint64(s.frame.Tick))
	s.activities.setRegion(region)
}

// Block returns the region's part of the world. Any goroutine may call it.
func (s *Runner) Block() grid.Block { return *s.block.Load() }

// Place returns the runner's index in Engine.Runners. It may only be called between its ticks.
func (s *Runner) Place() int { return s.place }

// Tick returns the last finished tick. Any goroutine may call it.
func (s *Runner) Tick() world.Tick { return world.Tick(s.finished.Load()) }

// Region returns the runner's region, to be read between ticks.
func (s *Runner) Region() tickio.Region { return s.region }

// Viewers returns the avatars in this region that see an entity.
func (s *Runner) Viewers(id world.ID) []world.ID {
	var viewers []world.ID
	for h := range s.frame.Owned(s.engine.rules.Avatar) {
		if clientState := s.clientStates[h]; clientState != nil && clientState.Connected() && clientState.View().Sees(id) {
			viewers = append(viewers, clientState.Avatar())
		}
	}
	return viewers
}

// Begun reports whether Finish comes next.
func (s *Runner) Begun() bool { return s.output != nil }

// Ready reports whether the next half of the tick has all that it needs from other regions.
func (s *Runner) Ready() bool {
	if !s.Begun() {
		return !s.halted() && s.top.farLog.Open(s.frame.Tick+1)
	}
	for len(s.received) < len(s.inboxes) {
		batch, ok := s.inboxes[len(s.received)].Pop()
		if !ok {
			return false
		}
		s.received = append(s.received, batch)
	}
	return true
}

// Begin runs the commands, collects the inputs, simulates, and sends the results on their way.
func (s *Runner) Begin() {
	m, tick := s.engine, s.frame.Tick+1
	started := m.options.Now()
	s.runCommands(started)
	s.input.Far = s.top.farLog.AppendDue(s.input.Far, tick)
	for h := range s.frame.Owned(m.rules.Avatar) {
		if session.PrefetchInputs(s.clientStates[h:]); s.clientStates[h] != nil {
			s.input.Collect(s.clientStates[h], h, tick)
		}
	}
	s.collectLandings(tick)
	s.collectQuarantine(tick)
	s.collectClock(tick)

	if m.options.Input != nil {
		m.options.Input(&s.input.Input, s.frame)
	}
	s.output, s.attached = s.region.Simulate(&s.input.Input), 0
	s.attachArrivals(tick)
	s.hearReports(tick)
	s.passOn(tick)
	s.exchange(tick)

	s.report.Inputs, s.report.SkippedInputs, s.report.DroppedRelays = len(s.input.Inputs), s.input.SkippedInputs, s.input.DroppedRelays
	s.input.Reset()
	s.report.Simulate = time.Duration(m.options.Now() - started)
}

// Finish takes the neighbours' batches, publishes the frame and replicates it.
func (s *Runner) Finish() {
	if !s.Ready() {
		panic("engine: Finish was called before every neighbour had begun the tick")
	}
	m, r := s.engine, &s.report
	started := m.options.Now()
	s.region.Publish(s.received)
	s.attachArrivals(s.frame.Tick)
	callEach(m.options.Call, s.output.Calls)
	published := m.options.Now()
	s.replicate()
	s.reportFinished()
	if m.remote != nil {
		m.remote.flushAll()
	}

	r.Tick, r.PhaseNanos = s.frame.Tick, s.output.PhaseNanos
	r.Publish, r.Replicate = time.Duration(published-started), time.Duration(m.options.Now()-published)
	r.Work = r.Simulate + r.Publish + time.Duration(s.replication.spent.Swap(0))
	r.Entities, r.Players, r.Ghosts = s.frame.OwnedCount(), s.players, s.frame.GhostCount()
	r.KindEntities, r.Asleep = s.frame.OwnedByKind(), s.frame.AsleepCount()
	r.DeadLetters, r.Conflicts = s.output.DeadLetters, s.output.Conflicts
	s.output, s.received = nil, s.received[:0]
	s.finished.Store(uint64(s.frame.Tick))
	if m.options.Tick != nil {
		m.options.Tick(r)
	}
	for _, command := range m.schedule.finish(s.frame.Tick) {
		command(s)
	}
}

// passOn hands what the tick produced for the outside to sessions and hooks.
func (s *Runner) passOn(tick world.Tick) {
	m, o := s.engine, s.output
	s.sendTells(tick)
	m.directory.Save(&o.Saves, tick-1)
	for i := range o.Faults {
		o.Faults[i].Player = m.directory.Name(o.Faults[i].Entity)
	}
	callEach(m.options.Fault, o.Faults)
	for _, row := range o.Left {
		if m.options.Left != nil {
			m.options.Left(row, tick)
		}
		clientState := s.detach(row.Head().ID)
		clientState.Report() // or the gateway would carry inputs that have been taken into the next space
		kick, dismissed := o.Dismissals[row.Head().ID]
		clientState.Session().Left(session.Departure{Row: row, Tick: tick, Move: o.Moves[row.Head().ID], Dismissed: dismissed, Kick: kick})
	}
	for _, id := range o.Refused {
		s.detach(id).Session().Left(session.Departure{Tick: tick})
	}
	callEach(m.options.Settled, o.Settled)
	callEach(m.options.Step, o.Steps)
	for _, step := range o.LongSteps {
		if !m.warned[step.Kind.Index].Swap(true) && m.options.LongStep != nil {
			m.options.LongStep(step)
		}
	}
}

func callEach[T any](hook func(T), items []T) {
	for i := 0; hook != nil && i < len(items); i++ {
		hook(items[i])
	}
}
