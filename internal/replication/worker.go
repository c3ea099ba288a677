package replication

import (
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Sink takes what is sent to one client. Neither method may block or keep its argument.
type Sink interface {
	// SendSnapshot is called by one goroutine at a time, and may change the datagram.
	SendSnapshot(datagram []byte)
	// SendMessage sends reliably. Any goroutine may call it.
	SendMessage(message []byte)
}

// Listener takes what goes to one client apart from its snapshots. Any goroutine may use it.
type Listener interface {
	// SendNotice neither blocks nor keeps the message. order is the notice's Order.
	SendNotice(message []byte, tick world.Tick, order uint32)
	// SendState takes the state message of that number. It neither blocks nor keeps it.
	SendState(message []byte, number uint16)
}

// BlockedFilter is a call of a kind's filter that did not return. Either entity may be the cause, so nobody is
// shown the target, and the viewer nothing of that kind. It is a plain value.
type BlockedFilter struct {
	Kind           string
	Viewer, Target world.ID
}

// Worker is the memory that updating views needs. One goroutine at a time may use it, on the
// frames of one region.
type Worker struct {
	Stats Stats
	// Activity names the last filter that was called, until the worker's user ends it.
	Activity tickio.Activity
	// Blocked are the calls of filters that must not be made. The worker only reads it.
	Blocked []BlockedFilter

	rules *world.Rules
	// A candidate must be within scan of the viewer: the largest view distance.
	scan float64
	// due tells by kind whether this pass decides who is in range.
	due [256]bool

	// hasReports is set if the game has viewpoints or landmarks, and hasTeams if it has viewpoints or fields
	// for teams. With fog, players see only what their side's viewpoints do.
	hasReports, hasTeams, hasViewpoints, hasTeamFields, hasBudgets, fog bool
	farthestLandmark                                                    float64

	// marks[place] is epoch for the index entries that the current view has.
	marks []uint32
	epoch uint32
	// unmarked are its leaving slots, until markLeaving has been called.
	unmarked []uint16

	// Viewers share these, which hold for one frame on one tick. spans are those from low to high, if hasSpans is set.
	frame     *frame.Frame
	tick      world.Tick
	spans     []frame.Span
	low, high grid.Cell
	hasSpans  bool
	crowd     crowd
	shared    sharedRecords

	viewer     geom.Vec3
	side       world.Side
	dirty      []uint16
	suspects   []uint16
	candidates []ranked
	entering   []frame.Handle
	own        []world.ID
	buffer     []byte
	fields     []byte
	packed     []byte
	// quotas are by kind, and evicted has a bit for each slot.
	quotas  []quota
	evicted []uint64
	found   []int32
	ids     []world.ID

	// state is nil if the game has nothing to send in state messages.
	state *stateWriter
}

// Stats counts the work on views. Whoever reads it resets it.
type Stats struct {
	// Snapshots counts passes that sent something, and Visible the entities in view on those.
	Snapshots, Visible int
	Datagrams          int
	// Bytes is all that the datagrams held. NoticeBytes and KindBytes are parts of it.
	Bytes, NoticeBytes int
	KindBytes          []int
	// Postponed counts records that did not fit a budget, and LongestWait is in ticks.
	Postponed   int
	LongestWait int
	// Stalled counts passes that sent nothing because too much was unconfirmed.
	Stalled        int
	DroppedNotices int
	FilterPanics   int
}

// Drain adds s to total and resets it.
func (s *Stats) Drain(total *Stats) {
	total.Snapshots += s.Snapshots
	total.Visible += s.Visible
	total.Datagrams += s.Datagrams
	total.Bytes += s.Bytes
	total.NoticeBytes += s.NoticeBytes
	total.Postponed += s.Postponed
	total.LongestWait = max(total.LongestWait, s.LongestWait)
	total.Stalled += s.Stalled
	total.DroppedNotices += s.DroppedNotices
	total.FilterPanics += s.FilterPanics
	for kind, n := range s.KindBytes {
		total.KindBytes[kind] += n
	}
	s.Reset()
}

// Reset zeroes the counts.
func (s *Stats) Reset() {
	clear(s.KindBytes)
	*s = Stats{KindBytes: s.KindBytes}
}

// NewWorker returns a worker for a world with these rules.
func NewWorker(rules *world.Rules) *Worker {
	w := &Worker{rules: rules, Stats: Stats{KindBytes: make([]int, len(rules.Kinds))}, state: newStateWriter(rules)}
	for _, kind := range rules.Kinds {
		w.scan = max(w.scan, kind.ViewDistance)
		w.hasTeamFields, w.hasBudgets = w.hasTeamFields || kind.HasTeamFields, w.hasBudgets || kind.MaxVisible > 0
	}
	w.quotas, w.farthestLandmark = make([]quota, len(rules.Kinds)), rules.FarthestLandmark()
	w.hasViewpoints, w.fog = rules.LongestSight() > 0, rules.Avatar.Sight > 0
	w.hasReports, w.hasTeams = w.hasViewpoints || w.farthestLandmark > 0, w.hasViewpoints || w.hasTeamFields
	return w
}

// Status is what a snapshot tells a client besides its view.
type Status struct {
	HasInput bool
	Input    uint16
	Slowdown uint8
	// MayRest is set for a client with protocol.RestCapability, and Noticed if it has been sent a notice while at rest.
	MayRest, Noticed bool
}

// Update brings a view up to date with f, in which its avatar must be, and sends the changes.
func (w *Worker) Update(v *View, f *frame.Frame, status Status, sink Sink, to Listener) {
	v.bind(f)
	w.choose(v, f)
	v.budget.earn(f.Tick - v.updated)
	if v.passed(f.Tick, judgeEvery) {
		v.budget.judge(w.rules)
	}
	waiting := false
	switch {
	case w.state == nil:
	case v.stalled():
		w.noteMissed(v, f)
	default:
		waiting = w.sendState(v, f, to)
	}
	w.send(v, f, status, sink, waiting)
	v.updated = f.Tick
}
