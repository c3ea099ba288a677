package admin

import (
	"context"
	"net/http"
	"slices"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// regionCensus is a region's census, and the layout of that tick, which may be gone when it is judged.
type regionCensus struct {
	census audit.Census
	layout grid.Layout
}

func (e *Generation) count(_ rpc.None, runner *engine.Runner) regionCensus {
	return regionCensus{audit.Take(runner.Region(), runner.Block()), e.Engine.Layout()}
}

func (e *Generation) condense(_ context.Context, _ rpc.None, counts []regionCensus) (audit.Part, error) {
	censuses := make([]audit.Census, len(counts))
	for i := range counts {
		censuses[i] = counts[i].census
	}
	elsewhere := slices.DeleteFunc(slices.Clone(counts[0].layout.Blocks), func(b grid.Block) bool { return b.Node == e.Endpoint.Self() })
	return audit.Condense(e.Engine.Rules(), censuses, elsewhere), nil
}

func (e *Generation) audit(r *http.Request) (audit.Result, error) {
	if e.auditing.Acquire(r.Context(), 1) != nil {
		return audit.Result{}, unavailable(context.Cause(r.Context()))
	}
	defer e.auditing.Release(1)
	// The audit itself makes one tick of a large world long.
	parts, err := barrierUntil(r.Context(), e, e.audits, false, e.hung)
	if err != nil {
		return audit.Result{}, err
	}
	return audit.Combine(e.Engine.Rules(), parts), nil
}
