package mesh

import (
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/frame"
	"github.com/worldmesh/worldmesh/internal/prefetch"
	"github.com/worldmesh/worldmesh/internal/view"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// jobSpots is how many spots make a job. Its viewers are neighbours, and read the same cells.
	jobSpots = 128
	// shareAbove is how many players make it worth waking another core.
	shareAbove = 128
	// keepAll is the share of snapshots, in eighths, that is sent when there is time for all.
	keepAll = 8
)

// replication splits the views of one frame into independent jobs, which idle cores may take.
type replication struct {
	// workers[0] is the station's own. The rest belong to the crew.
	workers []*view.Worker
	// unclaimed counts down through the jobs. Setting it is what lends the frame to the crew.
	unclaimed, unfinished atomic.Int32
	// spent is the time that the jobs took, in nanoseconds.
	spent    atomic.Int64
	keep     world.Tick
	slowdown uint8
}

func (s *Station) replicate() {
	r := &s.replication
	s.report.Views.Reset()
	if s.players == 0 {
		return
	}
	r.keep, r.slowdown = world.Tick(s.mesh.keep.Load()), uint8(s.mesh.slowdown.Load())
	jobs := (len(s.frame.Spots) + jobSpots - 1) / jobSpots
	r.unfinished.Store(int32(jobs))
	r.unclaimed.Store(int32(jobs))
	for range min(s.players/shareAbove, len(r.workers)-1) {
		select {
		case s.mesh.crew <- s:
		default:
		}
	}
	s.takeJobs(0)
	for r.unfinished.Load() > 0 {
		<-s.bell
	}
	for _, w := range r.workers {
		if w != nil {
			w.Stats.Drain(&s.report.Views)
		}
	}
}

// takeJobs works until no job is left. A member of the crew who comes late finds none.
func (s *Station) takeJobs(worker int) {
	r := &s.replication
	for job := r.unclaimed.Add(-1); job >= 0; job = r.unclaimed.Add(-1) {
		if r.workers[worker] == nil {
			r.workers[worker] = s.newWorker()
		}
		started := s.mesh.options.Now()
		s.replicateSpots(r.workers[worker], s.frame.Spots[job*jobSpots:min(int(job+1)*jobSpots, len(s.frame.Spots))])
		r.spent.Add(s.mesh.options.Now() - started)
		if r.unfinished.Add(-1) == 0 && worker != 0 {
			s.ring()
		}
	}
}

func (s *Station) replicateSpots(w *view.Worker, spots []frame.Spot) {
	var room [jobSpots]*door.Seat
	seats := room[:0]
	for i := range spots {
		if seat := s.seats[spots[i].Handle]; seat != nil {
			seats = append(seats, seat)
			prefetch.Slice(s.frame.Row(spots[i].Handle).Fixed())
		}
	}
	for i, seat := range seats {
		door.PrefetchViews(seats[i:])
		seat.Replicate(w, s.frame, s.snapshotDue(seat.Avatar()), s.replication.slowdown)
	}
	w.Activity.End()
}

// snapshotDue spreads the snapshots that are left out evenly over ticks and players.
func (s *Station) snapshotDue(avatar world.ID) bool {
	every, keep := world.Tick(s.mesh.rules.SnapshotEvery), s.replication.keep
	if every == 1 && keep == keepAll {
		return true
	}
	turn := s.frame.Tick + world.Tick(uint32(avatar))
	return turn%every == 0 && turn/every*keep%keepAll < keep
}
