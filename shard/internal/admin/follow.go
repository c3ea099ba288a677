package admin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	maxFollowers = 64
	// followEvery is how often a follower asks the nodes. They keep nothing for it.
	followEvery = 100 * time.Millisecond
)

// follower merges the nodes' histories into one, in order of tick.
type follower struct {
	position
	// held are later than the tick that the slowest node has told all about.
	held []adminapi.Handoff
	// more is set if a node has more to tell at once.
	more bool
}

// follow streams an adminapi.Event a line, until the generation ends. Every handoff after its headers, or
// after the position that it is given, is in the stream or is counted there as missed.
func (e *Generation) follow(w http.ResponseWriter, r *http.Request) {
	defer e.followers.Add(-1)
	if e.followers.Add(1) > maxFollowers {
		fail(w, refuse(http.StatusServiceUnavailable, "%d others are following handoffs; stop one of them", maxFollowers))
		return
	}
	ctx, f := r.Context(), follower{position: position{Cursors: map[grid.NodeID]cursor{}}}
	q, wanted, err := e.parseQuery(r)
	var events []adminapi.Event
	if err == nil {
		events, err = e.begin(ctx, &f, q, wanted)
	}
	if err != nil {
		fail(w, err)
		return
	}

	control, lines := http.NewResponseController(w), json.NewEncoder(w)
	defer writeUntil(ctx, control)()
	w.Header().Set("Content-Type", "application/x-ndjson")
	send := func(events []adminapi.Event) bool {
		if q.After != "" {
			events = append(events, adminapi.Event{Position: f.encode()})
		}
		for _, event := range events {
			if lines.Encode(event) != nil {
				return false
			}
		}
		return control.Flush() == nil
	}
	for err == nil && send(events) && (f.more || wait.Sleep(ctx, followEvery)) {
		events, err = e.readOn(ctx, &f, wanted)
	}
	// The history ends with the generation, so what it still has cannot wait for another stream.
	if err != nil {
		wait.Sleep(ctx, minStall)
	}
	for f.more = e.ctx.Err() != nil; f.more; {
		last := e.Monitor.history.after(wanted, f.Cursors[e.Endpoint.Self()], endOfTime)
		if last.Through = endOfTime; !send(f.take([]rpc.Answer[excerpt]{{Node: e.Endpoint.Self(), Value: last}})) {
			return
		}
	}
}

// begin returns a stream's first events.
func (e *Generation) begin(ctx context.Context, f *follower, q adminapi.Query, wanted filter) ([]adminapi.Event, error) {
	from, err := parsePosition(q.After)
	if err != nil {
		return nil, err
	}
	if from != nil {
		answers, err := e.trace(ctx, traceRequest{Filter: wanted, Following: true, After: *from})
		return f.take(answers), err
	}
	answers, err := e.trace(ctx, traceRequest{Filter: wanted, Limit: q.Limit})
	events := f.take(answers)
	events = events[max(len(events)-q.Limit, 0):]
	for i := range events {
		events[i].Earlier = true
	}
	return events, err
}

// readOn returns nothing while a node is silent, when the world is paused anyway.
func (e *Generation) readOn(ctx context.Context, f *follower, wanted filter) ([]adminapi.Event, error) {
	patient, cancel := context.WithTimeout(ctx, minStall)
	defer cancel()
	// What is behind the cursors and has not been sent is held here.
	after := position{Cursors: maps.Clone(f.Cursors), Through: endOfTime}
	answers, err := e.traces.Some(patient, e.Endpoint.Nodes(), traceRequest{Filter: wanted, Following: true, After: after})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return f.take(slices.DeleteFunc(answers, func(a rpc.Answer[excerpt]) bool { return a.Err != nil })), nil
}

// take returns what can be told, now that the nodes have said this.
func (f *follower) take(answers []rpc.Answer[excerpt]) (events []adminapi.Event) {
	through, missed := endOfTime, uint64(0)
	f.more = false
	for _, a := range answers {
		f.Cursors[a.Node], f.held, f.more = a.Value.End, append(f.held, a.Value.Handoffs...), f.more || a.Value.More
		through, missed = min(through, a.Value.Through), missed+a.Value.Missed
	}
	if missed > 0 {
		events = append(events, adminapi.Event{Missed: missed})
	}
	slices.SortStableFunc(f.held, byTick)
	for ; len(f.held) > 0 && f.held[0].Tick <= through; f.held = f.held[1:] {
		events = append(events, adminapi.Event{Handoff: new(f.held[0])})
	}
	if f.Through = endOfTime; len(f.held) > 0 {
		f.Through = through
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

// position is how far a stream of handoffs has got. Its client keeps it, so that any node can go on from there.
type position struct {
	// Cursors lacks a node that has joined since, whose history is then read from its start.
	Cursors map[grid.NodeID]cursor
	// Through is the last tick up to which the handoffs behind the cursors have been sent.
	Through world.Tick
}

func (p position) encode() string {
	data, _ := json.Marshal(p) // it has only numbers
	return base64.RawURLEncoding.EncodeToString(data)
}

// parsePosition returns nil for a stream that begins anew.
func parsePosition(text string) (*position, error) {
	if text == "" || text == adminapi.FromNow {
		return nil, nil
	}
	var p position
	if data, err := base64.RawURLEncoding.DecodeString(text); err != nil || json.Unmarshal(data, &p) != nil {
		return nil, refuse(http.StatusBadRequest, "after is no position; give %q, or the last position of an earlier stream", adminapi.FromNow)
	}
	return &p, nil
}
