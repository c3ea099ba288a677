package mesh

import (
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/frame"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/view"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Station runs one region. A tick is Begin and then Finish, each as soon as Ready reports true.
// One goroutine at a time may use it, except where a method says otherwise.
type Station struct {
	mesh *Mesh
	// top is the topology in force. index is the station's block in it, and place its own index
	// among this node's stations.
	top          *topology
	index, place int
	block        atomic.Pointer[space.Block]
	region       core.Region
	frame        *frame.Frame
	// finished is frame.Tick, for other goroutines.
	finished atomic.Uint64

	commands commands
	agreed   []Command
	strays   []core.Join
	inboxes  []*handoff.Mailbox[*exchange.Batch]
	outboxes []outbox
	// encoded holds a message for another node while it is made.
	encoded []byte
	// bell wakes the station's goroutine, if it has one. It carries no data.
	bell chan struct{}

	// seats are indexed by the avatar's handle.
	seats   []*door.Seat
	players int
	// landing has the seats of the avatars that come out of a teleport on this tick, until they have handles.
	landing map[world.ID]*door.Seat
	intake  door.Collector
	// outcome is set between Begin and Finish.
	outcome  *core.Outcome
	seated   int
	received []*exchange.Batch
	message  []byte

	replication replication
	activities  activities
	report      Report
}

func newStation(m *Mesh) *Station {
	s := &Station{mesh: m, bell: make(chan struct{}, 1), landing: map[world.ID]*door.Seat{}}
	s.commands.mailbox = handoff.NewMailbox[queued](m.options.CommandQueue)
	s.replication.workers = []*view.Worker{s.newWorker()}
	s.report.Views.KindBytes = make([]int, len(m.rules.Kinds))
	return s
}

// host makes the station that of a new region, with nobody seated.
func (s *Station) host(region core.Region) {
	s.region, s.frame, s.seats, s.players = region, region.Frame(), nil, 0
	s.finished.Store(uint64(s.frame.Tick))
	s.activities.setRegion(region)
}

// Block returns the region's part of the world. Any goroutine may call it.
func (s *Station) Block() space.Block { return *s.block.Load() }

// Place returns the station's index in Mesh.Stations. It may only be called between its ticks.
func (s *Station) Place() int { return s.place }

// Tick returns the last finished tick. Any goroutine may call it.
func (s *Station) Tick() world.Tick { return world.Tick(s.finished.Load()) }

// Region returns the station's region, to be read between ticks.
func (s *Station) Region() core.Region { return s.region }

// Viewers returns the avatars in this region that see an entity.
func (s *Station) Viewers(id world.ID) []world.ID {
	var viewers []world.ID
	for _, seat := range s.seats {
		if seat != nil && seat.Connected() && seat.View().Sees(id) {
			viewers = append(viewers, seat.Avatar())
		}
	}
	return viewers
}

// Begun reports whether Finish comes next.
func (s *Station) Begun() bool { return s.outcome != nil }

// Ready reports whether the next half of the tick has all that it needs from other regions.
func (s *Station) Ready() bool {
	if !s.Begun() {
		return !s.halted() && s.top.board.Open(s.frame.Tick+1)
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
func (s *Station) Begin() {
	m, tick := s.mesh, s.frame.Tick+1
	started := m.options.Now()
	s.runCommands(started)
	s.intake.Far = s.top.board.AppendDue(s.intake.Far, tick)
	for h, seat := range s.seats {
		if door.PrefetchInputs(s.seats[h:]); seat != nil {
			s.intake.Collect(seat, frame.Handle(h), tick)
		}
	}
	s.collectLandings(tick)

	if m.options.Intake != nil {
		m.options.Intake(&s.intake.Intake, s.frame)
	}
	s.outcome, s.seated = s.region.Simulate(&s.intake.Intake), 0
	s.seatArrivals(tick)
	s.hearReports()
	s.passOn(tick)
	s.exchange(tick)

	s.report.Inputs, s.report.SkippedInputs, s.report.DroppedRelays = len(s.intake.Inputs), s.intake.SkippedInputs, s.intake.DroppedRelays
	s.intake.Reset()
	s.report.Simulate = time.Duration(m.options.Now() - started)
}

// Finish takes the neighbours' batches, publishes the frame and replicates it.
func (s *Station) Finish() {
	if !s.Ready() {
		panic("mesh: Finish was called before every neighbour had begun the tick")
	}
	m, r := s.mesh, &s.report
	started := m.options.Now()
	s.region.Publish(s.received)
	s.seatArrivals(s.frame.Tick)
	published := m.options.Now()
	s.replicate()
	s.reportFinished()
	if m.port != nil {
		m.port.flushAll()
	}

	r.Tick, r.PhaseNanos = s.frame.Tick, s.outcome.PhaseNanos
	r.Publish, r.Replicate = time.Duration(published-started), time.Duration(m.options.Now()-published)
	r.Work = r.Simulate + r.Publish + time.Duration(s.replication.spent.Swap(0))
	r.Entities, r.Players, r.Ghosts = s.frame.OwnedCount(), s.players, len(s.frame.Spots)-1-s.frame.OwnedCount()
	r.DeadLetters, r.Conflicts = s.outcome.DeadLetters, s.outcome.Conflicts
	s.outcome, s.received = nil, s.received[:0]
	s.finished.Store(uint64(s.frame.Tick))
	if m.options.Tick != nil {
		m.options.Tick(r)
	}
	if agenda := m.agendaOf(s.frame.Tick).Load(); agenda != nil {
		for _, command := range *agenda {
			command(s)
		}
	}
}

// passOn hands what the tick produced for the outside to sessions and hooks.
func (s *Station) passOn(tick world.Tick) {
	m, o := s.mesh, s.outcome
	for i := range o.Tells {
		s.message = wire.AppendNotice(s.message[:0], tick, &o.Tells[i].Notice)
		m.directory.Tell(o.Tells[i].To, s.message, tick, o.Tells[i].Order)
	}
	m.directory.Save(o.Saves, tick-1)
	for i := range o.Faults {
		o.Faults[i].Player = m.directory.Name(o.Faults[i].Entity)
	}
	callEach(m.options.Fault, o.Faults)
	for _, row := range o.Left {
		if m.options.Left != nil {
			m.options.Left(row, tick)
		}
		s.unseat(row.Head().ID).Session().Left(row, tick)
	}
	for _, id := range o.Refused {
		s.unseat(id).Session().Left(nil, tick)
	}
	callEach(m.options.Call, o.Calls)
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
