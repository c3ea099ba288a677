package admin

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	maxFollowers = 64
	// followEvery is how often a follower asks the nodes. They keep nothing for it.
	followEvery = 100 * time.Millisecond
)

// follower merges the nodes' histories into one, in order of tick.
type follower struct {
	// cursors lacks a node that has joined since, whose history is then read from its start.
	cursors map[space.NodeID]cursor
	// held are later than the tick that the slowest node has told all about.
	held []adminapi.Handoff
	// more is set if a node has more to tell at once.
	more bool
}

// follow streams an adminapi.Event a line, until the era ends. Every handoff after its headers is
// in the stream, or is counted there as missed.
func (e *Era) follow(w http.ResponseWriter, r *http.Request) {
	defer e.followers.Add(-1)
	if e.followers.Add(1) > maxFollowers {
		fail(w, refuse(http.StatusServiceUnavailable, "%d others are following handoffs; stop one of them", maxFollowers))
		return
	}
	ctx := r.Context()
	q, wanted, err := e.parseQuery(r)
	var answers []ask.Answer[excerpt]
	if err == nil {
		answers, err = e.trace(ctx, traceRequest{Filter: wanted, Limit: q.Limit})
	}
	if err != nil {
		fail(w, err)
		return
	}
	f := follower{cursors: map[space.NodeID]cursor{}}
	events := f.take(answers)
	events = events[max(len(events)-q.Limit, 0):]
	for i := range events {
		events[i].Earlier = true
	}

	control, lines := http.NewResponseController(w), json.NewEncoder(w)
	defer writeUntil(ctx, control)()
	w.Header().Set("Content-Type", "application/x-ndjson")
	for err == nil {
		for _, event := range events {
			if lines.Encode(event) != nil {
				return
			}
		}
		if control.Flush() != nil || !f.more && !pause(ctx, followEvery) {
			return
		}
		events, err = e.readOn(ctx, &f, wanted)
	}
}

// readOn returns nothing while a node is silent, when the world is paused anyway.
func (e *Era) readOn(ctx context.Context, f *follower, wanted filter) ([]adminapi.Event, error) {
	patient, cancel := context.WithTimeout(ctx, minStall)
	defer cancel()
	answers, err := e.traces.Some(patient, e.Desk.Nodes(), traceRequest{Filter: wanted, Following: true, After: maps.Clone(f.cursors)})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return f.take(slices.DeleteFunc(answers, func(a ask.Answer[excerpt]) bool { return a.Err != nil })), nil
}

// take returns what can be told, now that the nodes have said this.
func (f *follower) take(answers []ask.Answer[excerpt]) (events []adminapi.Event) {
	through, missed := world.Tick(math.MaxUint64), uint64(0)
	f.more = false
	for _, a := range answers {
		f.cursors[a.Node], f.held, f.more = a.Value.End, append(f.held, a.Value.Handoffs...), f.more || a.Value.More
		through, missed = min(through, a.Value.Through), missed+a.Value.Missed
	}
	if missed > 0 {
		events = append(events, adminapi.Event{Missed: missed})
	}
	slices.SortStableFunc(f.held, byTick)
	for ; len(f.held) > 0 && f.held[0].Tick <= through; f.held = f.held[1:] {
		events = append(events, adminapi.Event{Handoff: new(f.held[0])})
	}
	return events
}

// writeUntil lifts the server's time limit on a response until ctx ends. Then it frees a write
// that is blocked on a follower who has stopped reading. The handler must call release.
func writeUntil(ctx context.Context, control *http.ResponseController) (release func()) {
	_ = control.SetWriteDeadline(time.Time{}) // a writer without deadlines has none to lift
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = control.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		close(done)
	})
	return func() {
		if !stop() {
			<-done
		}
	}
}
