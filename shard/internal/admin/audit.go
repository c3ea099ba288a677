package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/mesh"
)

// patience is how long the regions may take to agree on a tick and reach it.
func patience(m *mesh.Mesh) time.Duration {
	return minStall + 4*time.Duration(m.Rules().FarTicks+2)*m.Rules().Period
}

// gather asks every region a question at the end of one tick. The answers are in the layout's order.
func gather[T any](ctx context.Context, m *mesh.Mesh, ask func(*mesh.Station) T) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience(m))
	defer cancel()
	answers, err := mesh.Gather(ctx, m, ask)
	return answers, unavailable(err, patience(m))
}

// unavailable explains why the mesh did not do something within limit.
func unavailable(err error, limit time.Duration) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return refuse(http.StatusServiceUnavailable,
			"the regions did not reach a common tick within %s; /debug/pprof/goroutine?debug=1 shows what holds them up", limit.Round(time.Second))
	case errors.Is(err, mesh.ErrQueueFull), errors.Is(err, mesh.ErrOutdated):
		return refuse(http.StatusServiceUnavailable, "%v; try again", err)
	}
	return refuse(http.StatusServiceUnavailable, "the server is shutting down; ask again once it is back")
}

func (s *Era) audit(r *http.Request) (audit.Result, error) {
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
