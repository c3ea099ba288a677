package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/adminapi"
)

const maxFollowers = 64

func (s *Era) parseQuery(r *http.Request) (adminapi.Query, filter, error) {
	q, err := adminapi.ParseQuery(r.URL.Query())
	if err != nil {
		return q, nil, refuse(http.StatusBadRequest, "%v", err)
	}
	if q.Region != nil && *q.Region > s.Monitor.roster.Load().highest {
		return q, nil, refuse(http.StatusNotFound, `there is no region %d; "regions" lists them`, *q.Region)
	}
	ids := meanings(q.Entity)
	return q, func(h *adminapi.Handoff) bool {
		return (q.Entity == "" || slices.Contains(ids, h.Entity)) && (q.Region == nil || h.From == *q.Region || h.To == *q.Region)
	}, nil
}

func (s *Era) handoffs(r *http.Request) ([]adminapi.Handoff, error) {
	q, wanted, err := s.parseQuery(r)
	if err != nil {
		return nil, err
	}
	handoffs, _ := s.Monitor.history.recent(wanted, cmp.Or(q.Limit, adminapi.DefaultLimit))
	return handoffs, nil
}

func (s *Era) summary(r *http.Request) (adminapi.Summary, error) {
	q, wanted, err := s.parseQuery(r)
	if err != nil {
		return adminapi.Summary{}, err
	}
	return s.Monitor.summary(wanted, cmp.Or(q.Window, adminapi.DefaultWindow), cmp.Or(q.Bounce, adminapi.DefaultBounce)), nil
}

// follow streams an adminapi.Event a line. Every handoff after its headers is in the stream, or
// is counted there as missed.
func (s *Era) follow(w http.ResponseWriter, r *http.Request) {
	q, wanted, err := s.parseQuery(r)
	defer s.followers.Add(-1)
	if s.followers.Add(1) > maxFollowers {
		err = refuse(http.StatusServiceUnavailable, "%d others are following handoffs; stop one of them", maxFollowers)
	}
	if err != nil {
		fail(w, err)
		return
	}
	backlog, at := s.Monitor.history.recent(wanted, q.Limit)
	events := make([]adminapi.Event, len(backlog))
	for i := range backlog {
		events[i].Handoff = &backlog[i]
	}

	ctx, control, lines := r.Context(), http.NewResponseController(w), json.NewEncoder(w)
	defer writeUntil(ctx, control)()
	w.Header().Set("Content-Type", "application/x-ndjson")
	for ctx.Err() == nil {
		for _, event := range events {
			if lines.Encode(event) != nil {
				return
			}
		}
		if control.Flush() != nil {
			return
		}
		events = s.Monitor.history.await(ctx, wanted, &at)
	}
}

// await returns the next events, or none if ctx ends first.
func (h *history) await(ctx context.Context, wanted filter, at *cursor) []adminapi.Event {
	for {
		events, more := h.read(wanted, at)
		if len(events) > 0 {
			return events
		}
		select {
		case <-more:
		case <-ctx.Done():
			return nil
		}
	}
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
