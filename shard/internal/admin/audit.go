package admin

import (
	"context"
	"net/http"
	"slices"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
)

// headcount is a region's census, and the layout of that tick, which may be gone when it is judged.
type headcount struct {
	census audit.Census
	layout space.Layout
}

func (e *Era) count(_ ask.None, station *mesh.Station) headcount {
	return headcount{audit.Take(station.Region(), station.Block()), e.Mesh.Layout()}
}

func (e *Era) condense(_ context.Context, _ ask.None, counts []headcount) (audit.Part, error) {
	censuses := make([]audit.Census, len(counts))
	for i := range counts {
		censuses[i] = counts[i].census
	}
	elsewhere := slices.DeleteFunc(slices.Clone(counts[0].layout.Blocks), func(b space.Block) bool { return b.Node == e.Desk.Self() })
	return audit.Condense(e.Mesh.Rules(), censuses, elsewhere), nil
}

func (e *Era) audit(r *http.Request) (audit.Result, error) {
	if err := e.auditing.enter(r.Context()); err != nil {
		return audit.Result{}, err
	}
	defer e.auditing.leave()
	parts, err := survey(r.Context(), e, e.audits, false)
	if err != nil {
		return audit.Result{}, err
	}
	return audit.Combine(e.Mesh.Rules(), parts), nil
}
