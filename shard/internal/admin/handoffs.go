package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// traceRequest asks a node for the handoffs into its regions: those After a position if Following,
// else those of the last Window if there is one, else the last Limit.
type traceRequest struct {
	Filter    filter
	Following bool
	After     position
	Window    time.Duration
	Limit     int
}

func (e *Generation) tellTrace(_ context.Context, q traceRequest) (found excerpt, _ error) {
	// A region traces a tick's handoffs before it reports the tick, so this is read first.
	m, through := e.Monitor, e.Monitor.roster.Load().tick()
	switch {
	case q.Following:
		found = m.history.after(q.Filter, q.After.Cursors[m.node], q.After.Through)
	case q.Window > 0:
		found = m.history.within(q.Filter, q.Window)
	default:
		found = m.history.recent(q.Filter, q.Limit)
	}
	if found.Through, found.Age = through, time.Since(m.started); found.More {
		found.Through = min(through, found.Handoffs[len(found.Handoffs)-1].Tick)
	}
	return found, nil
}

func (e *Generation) label(h *adminapi.Handoff) {
	h.Player, h.Space = e.PlayerName(h.Entity), e.space()
	h.FromNode, h.ToNode = e.Endpoint.Name(e.Monitor.roster.Load().sender(&h.Record)), e.Endpoint.Name(e.Endpoint.Self())
}

func (e *Generation) trace(ctx context.Context, q traceRequest) ([]rpc.Answer[excerpt], error) {
	if e.isInstance() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, minStall)
	defer cancel()
	answers, err := e.traces.All(ctx, q)
	return answers, unavailable(err)
}

func (e *Generation) space() string { return e.Engine.Rules().Space.String() }

func byTick(a, b adminapi.Handoff) int { return cmp.Compare(a.Tick, b.Tick) }

// recent returns the last handoffs of the whole world, oldest first.
func (e *Generation) recent(ctx context.Context, wanted filter, limit int) ([]adminapi.Handoff, error) {
	answers, err := e.trace(ctx, traceRequest{Filter: wanted, Limit: limit})
	handoffs := []adminapi.Handoff{}
	for _, a := range answers {
		handoffs = append(handoffs, a.Value.Handoffs...)
	}
	slices.SortStableFunc(handoffs, byTick)
	return handoffs[max(len(handoffs)-limit, 0):], err
}

func (e *Generation) parseQuery(r *http.Request) (q adminapi.Query, wanted filter, err error) {
	if q, err = adminapi.ParseQuery(r.URL.Query()); err != nil {
		return q, wanted, refuse(http.StatusBadRequest, "%v", err)
	}
	if q.Region != nil {
		if *q.Region > e.Monitor.roster.Load().highest {
			return q, wanted, refuse(http.StatusNotFound, `there is no region %d; "regions" lists them`, *q.Region)
		}
		wanted.Regions = []grid.RegionID{*q.Region}
	}
	if q.Entity != "" {
		id, avatar := e.meanings(r.Context(), q.Entity)
		if wanted.Entities = known(id, avatar); avatar == 0 {
			wanted.Player = norm.NFC.String(q.Entity)
		}
	}
	return q, wanted, nil
}

func (e *Generation) handoffs(r *http.Request) ([]adminapi.Handoff, error) {
	q, wanted, err := e.parseQuery(r)
	if err != nil {
		return nil, err
	}
	return e.recent(r.Context(), wanted, cmp.Or(q.Limit, adminapi.DefaultLimit))
}

func (e *Generation) summary(r *http.Request) (adminapi.Summary, error) {
	q, wanted, err := e.parseQuery(r)
	if err != nil {
		return adminapi.Summary{}, err
	}
	answers, err := e.trace(r.Context(), traceRequest{Filter: wanted, Window: cmp.Or(q.Window, adminapi.DefaultWindow)})
	if err != nil {
		return adminapi.Summary{}, err
	}
	return summarise(valuesOf(answers), e.Monitor.period, cmp.Or(q.Bounce, adminapi.DefaultBounce)), nil
}
