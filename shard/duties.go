package shard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/shard/internal/repeat"
)

// advertiseEvery is how often a node asks where else its clients can go.
const advertiseEvery = 5 * time.Second

// duties are what an era does only in a cluster.
type duties struct {
	*era
	dismiss  *ask.Question[space.NodeID, ask.None]
	endpoint *ask.Question[ask.None, wire.Endpoint]
	// news says that the nodes may have changed.
	news chan struct{}
}

func newDuties(e *era) *duties {
	d := &duties{era: e, news: make(chan struct{}, 1)}
	d.dismiss = ask.Define(e.desk, "dismiss", func(ctx context.Context, node space.NodeID) (ask.None, error) {
		_, err := e.balancer.Reassign(ctx, func(nodes []space.NodeID) []space.NodeID {
			if len(nodes) == 1 {
				return nodes
			}
			return slices.DeleteFunc(nodes, func(other space.NodeID) bool { return other == node })
		})
		return false, err
	})
	d.endpoint = ask.Define(e.desk, "endpoint", func(context.Context, ask.None) (wire.Endpoint, error) {
		if e.shard.member.draining.Load() {
			return wire.Endpoint{}, errDraining
		}
		endpoint := e.shard.transport.Endpoint()
		endpoint.Node = e.shard.node
		return endpoint, nil
	})
	return d
}

var errDraining = errors.New("the node is draining")

// admitNodes lets the nodes that have joined the roll take their share, if this one leads.
func (d *duties) admitNodes(ctx context.Context) {
	m := d.shard.member
	repeat.Every(ctx, d.shard.log, m.node.Interval(), "admitting nodes", func(ctx context.Context) error {
		if d.leads() && !m.draining.Load() && len(m.node.Candidates()) > 0 {
			_, _ = d.balancer.Reassign(ctx, func(nodes []space.NodeID) []space.NodeID { // it is tried again
				if m.draining.Load() {
					return nodes
				}
				return append(nodes, m.node.Candidates()...)
			})
		}
		return nil
	})
}

// rearranged is called while no region runs, so it does not block.
func (d *duties) rearranged() {
	select {
	case d.news <- struct{}{}:
	default:
	}
}

// advertise keeps clients told of the other nodes, whose certificates change too.
func (d *duties) advertise(ctx context.Context) {
	for {
		if d.mesh.Layout().Has(d.mesh.Node()) {
			d.tellClients(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-d.news:
		case <-time.After(advertiseEvery):
		}
	}
}

func (d *duties) tellClients(ctx context.Context) {
	answers, err := d.endpoint.Some(ctx, d.others(), false)
	var others []wire.Endpoint
	for _, a := range answers {
		if a.Err == nil {
			others = append(others, a.Value)
		}
	}
	if err == nil {
		d.shard.transport.Advertise(others)
	}
}
