package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/balance"
)

func (s *Era) regions(r *http.Request) ([]adminapi.Region, error) {
	s.Monitor.awaitReports(r.Context())
	regions, pins := s.Monitor.describe(), s.Balancer.Pins()
	for i := range regions {
		regions[i].Node, regions[i].CellSize = s.Node, s.Mesh.Rules().Grid.CellSize
		regions[i].Pinned = slices.Contains(pins, regions[i].ID)
	}
	return regions, nil
}

func (s *Era) layout(*http.Request) (adminapi.Layout, error) {
	return adminapi.Layout{Automatic: s.Balancer.Automatic(), Pins: s.Balancer.Pins(), Changes: s.Balancer.Changes()}, nil
}

// order serves an operator's order, which is the request's body.
func (s *Era) order(carryOut func(context.Context, adminapi.Order) (*balance.Change, error)) http.Handler {
	return answer(func(r *http.Request) (adminapi.Outcome, error) {
		var order adminapi.Order
		body := json.NewDecoder(http.MaxBytesReader(nil, r.Body, 4096))
		if body.DisallowUnknownFields(); body.Decode(&order) != nil || order.Region == nil {
			return adminapi.Outcome{}, refuse(http.StatusBadRequest,
				`the body is not an order; send {"region": 3}, with "axis" and "at" for a split or "other" for a merge`)
		}
		// An order may first have to wait for a change that is under way.
		limit := 2 * patience(s.Mesh)
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		change, err := carryOut(ctx, order)
		if refusal, ok := errors.AsType[balance.Refusal](err); ok {
			return adminapi.Outcome{}, refuse(http.StatusBadRequest, "%v", refusal)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return adminapi.Outcome{}, refuse(http.StatusServiceUnavailable,
				`the regions are held up, and the change may yet be made; "regions changes" will show it`)
		}
		return adminapi.Outcome{Change: change, Automatic: s.Balancer.Automatic(), Pins: s.Balancer.Pins()}, unavailable(err, limit)
	})
}

func (s *Era) split(ctx context.Context, o adminapi.Order) (*balance.Change, error) {
	change, err := s.Balancer.Split(ctx, *o.Region, o.Axis, o.At)
	return &change, err
}

func (s *Era) merge(ctx context.Context, o adminapi.Order) (*balance.Change, error) {
	if o.Other == nil {
		return nil, balance.Refusal(`a merge needs two regions; send {"region": 3, "other": 4}`)
	}
	change, err := s.Balancer.Merge(ctx, *o.Region, *o.Other)
	return &change, err
}

func (s *Era) pin(ctx context.Context, o adminapi.Order) (*balance.Change, error) {
	return nil, s.Balancer.Pin(ctx, *o.Region, true)
}

func (s *Era) unpin(ctx context.Context, o adminapi.Order) (*balance.Change, error) {
	return nil, s.Balancer.Pin(ctx, *o.Region, false)
}
