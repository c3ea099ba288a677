package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/mesh"
)

// gather asks every region a question at the end of one tick. The answers are in the layout's order.
func gather[T any](ctx context.Context, m *mesh.Mesh, ask func(*mesh.Station) T) ([]T, error) {
	limit := minStall + 4*time.Duration(m.Rules().FarTicks+2)*m.Rules().Period
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	places := map[*mesh.Station]int{}
	for i, station := range m.Stations() {
		places[station] = i
	}
	answers := make([]T, len(places))
	err := m.AtOneTick(ctx, func(station *mesh.Station) { answers[places[station]] = ask(station) })
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, refuse(http.StatusServiceUnavailable,
			"the regions did not reach a common tick within %s; /debug/pprof/goroutine?debug=1 shows what holds them up", limit.Round(time.Second))
	case errors.Is(err, mesh.ErrQueueFull):
		return nil, refuse(http.StatusServiceUnavailable, "%v; try again", err)
	case err != nil:
		return nil, refuse(http.StatusServiceUnavailable, "the server is shutting down; ask again once it is back")
	}
	return answers, nil
}

func (s *server) audit(r *http.Request) (audit.Result, error) {
	select {
	case s.auditing <- struct{}{}:
		defer func() { <-s.auditing }()
	case <-r.Context().Done():
		return audit.Result{}, r.Context().Err()
	}
	censuses, err := gather(r.Context(), s.Mesh, func(station *mesh.Station) audit.Census {
		return audit.Take(station.Region(), station.Block())
	})
	if err != nil {
		return audit.Result{}, err
	}
	return audit.Judge(s.Mesh.Rules(), censuses), nil
}
