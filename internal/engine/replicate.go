package engine

import (
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/base/prefetch"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

const (
	// jobEntries is how many index entries make a job. Its viewers are neighbours, and read the same cells.
	jobEntries = 128
	// shareAbove is how many players make it worth waking another core.
	shareAbove = 128
	// keepAll is the share of snapshots, in eighths, that is sent when there is time for all.
	keepAll = 8
)

// replicationRun splits the views of one frame into independent jobs, which idle cores may take.
type replicationRun struct {
	// workers[0] is the runner's own. The rest belong to the worker pool.
	workers []*replication.Worker
	// reports is nil if the game has no viewpoints or landmarks.
	reports *replication.Reports
	// entries are what the jobs divide.
	entries []frame.IndexEntry
	order   replication.Order
	// unclaimed counts down through the jobs. Setting it is what lends the frame to the pool.
	unclaimed, unfinished atomic.Int32
	// spent is the time that the jobs took, in nanoseconds.
	spent    atomic.Int64
	keep     world.Tick
	slowdown uint8
}

func (s *Runner) replicate() {
	r := &s.replication
	s.report.Views.Reset()
	if s.players == 0 {
		return
	}
	r.keep, r.slowdown = world.Tick(s.engine.keep.Load()), uint8(s.engine.slowdown.Load())
	r.entries = r.order.Of(s.frame)
	jobs := (len(r.entries) + jobEntries - 1) / jobEntries
	r.unfinished.Store(int32(jobs))
	r.unclaimed.Store(int32(jobs))
	for range min(s.players/shareAbove, len(r.workers)-1) {
		select {
		case s.engine.pool <- s:
		default:
		}
	}
	s.takeJobs(0)
	for r.unfinished.Load() > 0 {
		r.workers[0].Activity.ExitIfInterrupted()
		<-s.wakeup
	}
	for _, w := range r.workers {
		if w != nil {
			w.Stats.Drain(&s.report.Views)
		}
	}
}

// takeJobs works until no job is left. A pool worker that comes late finds none.
func (s *Runner) takeJobs(worker int) {
	r := &s.replication
	for job := r.unclaimed.Add(-1); job >= 0; job = r.unclaimed.Add(-1) {
		if r.workers[worker] == nil {
			r.workers[worker] = s.newWorker()
		}
		started := s.engine.options.Now()
		s.replicateEntries(r.workers[worker], r.entries[job*jobEntries:min(int(job+1)*jobEntries, len(r.entries))])
		r.spent.Add(s.engine.options.Now() - started)
		if r.unfinished.Add(-1) == 0 && worker != 0 {
			s.wake()
		}
	}
}

func (s *Runner) replicateEntries(w *replication.Worker, entries []frame.IndexEntry) {
	w.Blocked = s.engine.blockedFilters()
	var room [jobEntries]*session.ClientState
	clientStates := room[:0]
	for i := range entries {
		if clientState := s.clientStates[entries[i].Handle]; clientState != nil {
			clientStates = append(clientStates, clientState)
			prefetch.Slice(s.frame.Row(entries[i].Handle).Fixed())
		}
	}
	for i, clientState := range clientStates {
		session.PrefetchViews(clientStates[i:])
		clientState.Replicate(w, s.frame, s.snapshotDue(clientState.Avatar()), s.replication.slowdown)
	}
	w.Activity.End()
}

// snapshotDue spreads the snapshots that are left out evenly over ticks and players.
func (s *Runner) snapshotDue(avatar world.ID) bool {
	every, keep := world.Tick(s.engine.rules.SnapshotEvery), s.replication.keep
	if every == 1 && keep == keepAll {
		return true
	}
	turn := s.frame.Tick + world.Tick(uint32(avatar))
	return turn%every == 0 && turn/every*keep%keepAll < keep
}
