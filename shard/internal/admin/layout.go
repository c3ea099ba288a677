package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

func (e *Generation) tellLayout(context.Context, rpc.None) (adminapi.Layout, error) {
	if e.isInstance() {
		return adminapi.Layout{}, nil
	}
	return adminapi.Layout{Automatic: e.Balancer.Automatic(), Pins: e.Balancer.Pins(), Changes: e.Balancer.Changes()}, nil
}

func (e *Generation) layout(r *http.Request) (adminapi.Layout, error) {
	if e.isInstance() {
		return filled(adminapi.Layout{}), nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), minStall)
	defer cancel()
	layout, err := e.layouts.Leader(ctx, false)
	return filled(layout), unavailable(err)
}

// filled restores the empty lists that gob has made nil, which JSON would write as null.
func filled(layout adminapi.Layout) adminapi.Layout {
	layout.Pins, layout.Changes = append([]grid.RegionID{}, layout.Pins...), append([]layoutlog.Change{}, layout.Changes...)
	return layout
}

// order is an adminapi.Order on its way to the leader. It stays in JSON, since gob would take a
// pointer to region 0, or to a cut at 0, for nil.
type order struct {
	Path string
	JSON []byte
}

// verdict is the leader's answer. An error would lose its status on the way.
type verdict struct {
	Outcome adminapi.Outcome
	Status  int
	Refusal string
}

var errHeldUp = refuse(http.StatusServiceUnavailable, `the regions are held up, and the change may yet be made; "regions changes" will show it`)

func (e *Generation) order(r *http.Request) (adminapi.Outcome, error) {
	var o adminapi.Order
	body := json.NewDecoder(http.MaxBytesReader(nil, r.Body, 4096))
	if body.DisallowUnknownFields(); body.Decode(&o) != nil || o.Region == nil {
		return adminapi.Outcome{}, refuse(http.StatusBadRequest,
			`the body is not an order; send {"region": 3}, with "axis" and "at" for a split or "other" for a merge`)
	}
	text, _ := json.Marshal(o) // it has just been read from JSON
	ctx, cancel := context.WithTimeout(r.Context(), 2*e.patience()+silence)
	defer cancel()
	v, err := e.orders.Leader(ctx, order{r.URL.Path, text})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return v.Outcome, errHeldUp
	case v.Status != 0:
		return v.Outcome, refuse(v.Status, "%s", v.Refusal)
	}
	v.Outcome.Pins = append([]grid.RegionID{}, v.Outcome.Pins...)
	return v.Outcome, unavailable(err)
}

// carryOut runs on the leader.
func (e *Generation) carryOut(ctx context.Context, o order) (verdict, error) {
	// An order may first have to wait for a change that is under way.
	ctx, cancel := context.WithTimeout(ctx, 2*e.patience())
	defer cancel()
	change, err := e.apply(ctx, o)
	if reason, ok := errors.AsType[balance.Refusal](err); ok {
		return verdict{Status: http.StatusBadRequest, Refusal: reason.Error()}, nil
	} else if errors.Is(err, context.DeadlineExceeded) {
		return verdict{Status: http.StatusServiceUnavailable, Refusal: errHeldUp.Error()}, nil
	}
	return verdict{Outcome: adminapi.Outcome{Change: change, Automatic: e.Balancer.Automatic(), Pins: e.Balancer.Pins()}}, err
}

func (e *Generation) apply(ctx context.Context, sent order) (*layoutlog.Change, error) {
	var o adminapi.Order
	if json.Unmarshal(sent.JSON, &o) != nil || o.Region == nil {
		return nil, balance.Refusal("the leader cannot read the order; run one build on every node")
	}
	switch sent.Path {
	case adminapi.PathSplit:
		change, err := e.Balancer.Split(ctx, *o.Region, balance.Axis(o.Axis), o.At)
		return &change, err
	case adminapi.PathMerge:
		if o.Other == nil {
			return nil, balance.Refusal(`a merge needs two regions; send {"region": 3, "other": 4}`)
		}
		change, err := e.Balancer.Merge(ctx, *o.Region, *o.Other)
		return &change, err
	}
	return nil, e.Balancer.Pin(ctx, *o.Region, sent.Path == adminapi.PathPin)
}
