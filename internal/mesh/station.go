package mesh

import (
	"fmt"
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
	intake  door.Collector
	// outcome is set between Begin and Finish.
	outcome  *core.Outcome
	seated   int
	received []*exchange.Batch
	message  []byte

	replication replication
	report      Report
}

// outbox leads to the neighbour with the block index. If that is on another node, it has no more.
type outbox struct {
	index   int
	to      *Station
	mailbox *handoff.Mailbox[*exchange.Batch]
}

// Report describes one tick of one region.
type Report struct {
	Region space.RegionID
	// Index is the station's place among this node's.
	Index int
	Tick  world.Tick
	// Late is how long after its time the tick began. It is zero without a clock.
	Late time.Duration
	// Simulate, Publish and Replicate are the parts of the tick. Waiting is in none of them.
	Simulate, Publish, Replicate time.Duration
	// Work is the time of the whole tick on one core: Busy, but with all jobs of replication
	// added up, whichever core took them.
	Work time.Duration
	// PhaseNanos are the parts of Simulate that Rules.Phases names.
	PhaseNanos []int64

	Entities, Players, Ghosts int

	// CommandWaits has an item for each command that was run.
	CommandWaits                []time.Duration
	QueueDepth, CommandsDropped int
	Inputs, SkippedInputs       int
	DroppedRelays               int
	DeadLetters, Conflicts      int
	Views                       view.Stats
}

// Busy returns the time that the tick's work took.
func (r *Report) Busy() time.Duration { return r.Simulate + r.Publish + r.Replicate }

func newStation(m *Mesh) *Station {
	s := &Station{mesh: m, bell: make(chan struct{}, 1)}
	s.commands.mailbox = handoff.NewMailbox[queued](m.options.CommandQueue)
	s.replication.workers = []*view.Worker{view.NewWorker(m.rules)}
	s.report.Views.KindBytes = make([]int, len(m.rules.Kinds))
	return s
}

// host makes the station that of a new region, with nobody seated.
func (s *Station) host(region core.Region) {
	s.region, s.frame, s.seats, s.players = region, region.Frame(), nil, 0
	s.finished.Store(uint64(s.frame.Tick))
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
		m.directory.Tell(o.Tells[i].To, s.message)
	}
	m.directory.Save(o.Saves, tick-1)
	for _, row := range o.Left {
		s.unseat(row).Session().Left(row, tick)
	}
	callEach(m.options.Call, o.Calls)
	callEach(m.options.Fault, o.Faults)
}

func callEach[T any](hook func(T), items []T) {
	for i := 0; hook != nil && i < len(items); i++ {
		hook(items[i])
	}
}

// exchange sends the batches and the far post. Each departing avatar takes its seat along.
func (s *Station) exchange(tick world.Tick) {
	m, far := s.mesh, s.outcome.Far
	for i, batch := range s.outcome.Batches {
		s.board(batch.Transfers)
		if m.options.Serialise {
			batch = throughEncoding(batch, m.rules, exchange.DecodeBatch)
		}
		if m.options.Tamper != nil {
			m.options.Tamper(batch)
		}
		switch out := &s.outboxes[i]; {
		case out.to == nil:
			m.port.sendBatch(s, out.index, batch)
		case out.mailbox.Push(batch):
			out.to.ring()
		default:
			panic("mesh: a region is two ticks ahead of its neighbour")
		}
	}
	if far != nil {
		s.board(far.Travellers)
		if m.options.Serialise {
			far = throughEncoding(far, m.rules, exchange.DecodeFar)
		}
	}
	if m.port != nil {
		m.port.sendPost(s, tick, far)
	}
	m.post(s.top, s.index, tick, far)
}

// post puts a block's post on this node's board, and wakes those who waited for it.
func (m *Mesh) post(top *topology, index int, tick world.Tick, far *exchange.Far) {
	if !top.board.Post(index, tick, far) {
		return
	}
	for _, s := range top.stations {
		s.ringIfAt(tick + m.rules.FarTicks - 1)
	}
	if m.port != nil {
		m.port.settle()
	}
}

func throughEncoding[T interface{ AppendBinary([]byte) ([]byte, error) }](
	v T, rules *world.Rules, decode func([]byte, *world.Rules) (T, error),
) T {
	data, err := v.AppendBinary(nil)
	if err == nil {
		v, err = decode(data, rules)
	}
	if err != nil {
		panic(fmt.Sprint("mesh: a batch did not survive its encoding: ", err))
	}
	return v
}

func (s *Station) ring() {
	select {
	case s.bell <- struct{}{}:
	default:
	}
}

// ringIfAt wakes the station only if it has finished that tick, and so may be waiting.
func (s *Station) ringIfAt(tick world.Tick) {
	if s.Tick() >= tick {
		s.ring()
	}
}
