package swarm

import (
	"context"
	"errors"
	"maps"
	"math"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/transport/client"
)

// Result is what the bots experienced.
type Result struct {
	Players int `json:"players"`
	// Connected counts the bots that are on their own avatar and getting snapshots at the end.
	Connected int `json:"connected"`
	// These count from the first login. Disconnects are connections lost other than by a planned
	// move, even if the bot came back, and Restarts times that a bot's world went back.
	Disconnects int `json:"disconnects"`
	Reconnects  int `json:"reconnects"`
	Restarts    int `json:"restarts"`
	ViewErrors  int `json:"view_errors"`
	// Returns counts the times that a bot left on purpose and came back.
	Returns int `json:"returns,omitempty"`

	SnapshotHz            float64     `json:"snapshot_hz"`
	VisibleMean           float64     `json:"visible_mean"`
	PayloadBytesPerPlayer float64     `json:"payload_bytes_per_player_s"`
	InputLatencyMs        Percentiles `json:"input_latency_ms"`
	// PositionError is in world units, between what a bot sees of another and the truth.
	PositionError Percentiles `json:"position_error"`
	// Problem describes the first thing that went wrong, if anything did.
	Problem string `json:"problem,omitempty"`
}

// Percentiles summarise a distribution.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

// Measure watches the bots for a while, or until ctx ends.
func (s *Swarm) Measure(ctx context.Context, duration time.Duration) Result {
	s.latency.reset()
	s.positionError.reset()
	started := time.Now()
	before, secondsBefore := s.totals(started)
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	if s.options.Churn > 0 {
		s.churn(ctx)
	}
	<-ctx.Done()
	after, secondsAfter := s.totals(started)
	playerSeconds := secondsAfter - secondsBefore
	snapshots := float64(after.Snapshots - before.Snapshots)
	r := Result{
		Players:               len(s.players),
		SnapshotHz:            round(snapshots / playerSeconds),
		VisibleMean:           round(float64(after.Visible-before.Visible) / max(snapshots, 1)),
		PayloadBytesPerPlayer: round(float64(after.Bytes-before.Bytes) / playerSeconds),
		InputLatencyMs:        s.latency.percentiles(), PositionError: s.positionError.percentiles(),
	}
	r.Connected = s.playing()
	for _, p := range s.players {
		ended := p.client.Err()
		p.client.Do(func(replica *client.Replica) {
			if ended != nil {
				p.countDisconnect(ended)
			}
			stats := add(p.past, replica.Stats())
			r.Returns += p.returns
			r.Disconnects, r.ViewErrors = r.Disconnects+p.disconnects, r.ViewErrors+stats.ViewErrors
			r.Reconnects, r.Restarts = r.Reconnects+stats.Reconnects, r.Restarts+stats.Restarts
		})
	}
	if problem := s.problem.Load(); problem != nil {
		r.Problem = *problem
	}
	return r
}

// snapshotWait is how long a bot has to show that it gets snapshots.
const snapshotWait = 2 * time.Second

// playing counts the bots that are sent another snapshot of their own avatar.
func (s *Swarm) playing() int {
	waiting := make(map[*player]int, len(s.players))
	for _, p := range s.players {
		p.client.Do(func(r *client.Replica) { waiting[p] = r.Stats().Snapshots })
	}
	const step = 10 * time.Millisecond
	for waited := time.Duration(0); len(waiting) > 0 && waited < snapshotWait; waited += step {
		time.Sleep(step)
		maps.DeleteFunc(waiting, func(p *player, before int) (playing bool) {
			p.client.Do(func(r *client.Replica) {
				playing = r.Stats().Snapshots > before && r.Self() != nil && s.playerOf(r.Self().ID) == p
			})
			return playing
		})
	}
	for p := range waiting {
		s.note(p, errors.New("no snapshots at the end"))
	}
	return len(s.players) - len(waiting)
}

// totals also sums the moments at which the bots were asked, which on a busy machine are far apart.
func (s *Swarm) totals(since time.Time) (sum client.Stats, seconds float64) {
	for _, p := range s.players {
		p.client.Do(func(r *client.Replica) {
			sum, seconds = add(sum, add(p.past, r.Stats())), seconds+time.Since(since).Seconds()
		})
	}
	return sum, seconds
}

func round(v float64) float64 { return math.Round(v*100) / 100 }

// histogram counts values in steps of a tenth. Larger ones than it has room for count as its
// largest. Any goroutine may use it.
type histogram struct{ counts [50_000]atomic.Uint32 }

func (h *histogram) add(v float64) {
	h.counts[min(max(int(math.Ceil(v*10)), 0), len(h.counts)-1)].Add(1)
}

func (h *histogram) reset() {
	for i := range h.counts {
		h.counts[i].Store(0)
	}
}

func (h *histogram) percentiles() Percentiles { return Percentiles{h.quantile(0.5), h.quantile(0.99)} }

func (h *histogram) quantile(q float64) float64 {
	var total, below float64
	for i := range h.counts {
		total += float64(h.counts[i].Load())
	}
	for i := range h.counts {
		if below += float64(h.counts[i].Load()); below >= q*total {
			return float64(i) / 10
		}
	}
	return 0
}
