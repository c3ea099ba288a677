package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/wire"
)

const (
	// drainTimeout is how long a node that is told to stop tries to leave without loss.
	drainTimeout = time.Minute
	// advertiseEvery is how often a node asks where else its clients can go.
	advertiseEvery = 5 * time.Second
)

// Drain moves this node's players and regions to the other nodes, after which Done is closed.
// Once it has begun it goes on, even if ctx ends.
func (s *Shard) Drain(ctx context.Context) error {
	if !s.started.Load() {
		return errStarting
	}
	if e := s.era.Load(); s.member == nil || e != nil && len(e.mesh.Needs()) == 1 {
		return errors.New("this process runs the world alone, so there is nowhere to move it: stop it with Ctrl-C or SIGTERM")
	}
	done := make(chan error, 1)
	go func() {
		done <- s.member.drain()
		s.finish()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// drain returns nil once the world does not need this node, or has no other.
func (m *member) drain() error {
	m.draining.Store(true)
	m.leaving.Lock()
	defer m.leaving.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	// Until the leader has heard of that, it may still invite a node that is waiting to join.
	m.node.Withdraw()
	heeded := time.Now().Add(4 * m.node.Interval())
	for ; !m.left; time.Sleep(m.node.Interval() / 2) {
		if ctx.Err() != nil {
			m.left = true
			m.lapse = fmt.Errorf("the other nodes did not take over within %s, so they will recover from the last checkpoint", drainTimeout)
		} else if e := m.current.Load(); e != nil {
			m.left = e.duties.depart(ctx)
		} else {
			m.left = m.failedToBegin() || time.Now().After(heeded) && !m.node.Needed() && m.current.Load() == nil
		}
	}
	return m.lapse
}

// failedToBegin reports that the node has never ticked, and that waiting will not change that.
func (m *member) failedToBegin() bool {
	return !m.joined.Load() && (m.founded.Load() || m.obstacle.Load() != nil)
}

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

func (d *duties) others() []space.NodeID {
	return slices.DeleteFunc(slices.Clone(d.desk.Nodes()), func(node space.NodeID) bool { return node == d.desk.Self() })
}

// depart takes the next steps out of the cluster, and reports whether none is left.
func (d *duties) depart(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.ctx, cancel)()
	self := d.mesh.Node()
	d.lobby.Close()
	if !d.mesh.Layout().Has(self) {
		return !slices.Contains(d.mesh.Needs(), self) && d.settleAffairs(ctx)
	}
	if len(d.mesh.Needs()) == 1 {
		// A node may be just about to be let in.
		_, err := d.balancer.Reassign(ctx, func(nodes []space.NodeID) []space.NodeID { return nodes })
		return err == nil && len(d.mesh.Needs()) == 1
	}
	if d.tellClients(ctx); d.lobby.HandOver(ctx) {
		_, _ = d.dismiss.Leader(ctx, self) // the layout shows whether it has worked
	}
	return false
}

// settleAffairs passes on what a node that has left the layout still has, and makes sure that the
// others have it all: they answer only once they have read all that came before the question.
func (d *duties) settleAffairs(ctx context.Context) bool {
	d.services.finish(ctx)
	// A node that does not answer has left too, or failed.
	briefly := func(ask func(context.Context)) {
		ctx, cancel := context.WithTimeout(ctx, d.shard.config.Cluster.FailureTimeout)
		defer cancel()
		ask(ctx)
	}
	briefly(func(ctx context.Context) { _ = d.balancer.Bequeath(ctx) }) // only pins and history are at stake
	briefly(func(ctx context.Context) { _, _ = d.endpoint.Some(ctx, d.others(), false) })
	return true
}

// admitNodes lets the nodes that have joined the roll take their share, if this one leads.
func (d *duties) admitNodes(ctx context.Context) {
	m := d.shard.member
	ticker := time.NewTicker(m.node.Interval())
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if d.leads() && !m.draining.Load() && len(m.node.Candidates()) > 0 {
			_, _ = d.balancer.Reassign(ctx, func(nodes []space.NodeID) []space.NodeID { // it is tried again
				if m.draining.Load() {
					return nodes
				}
				return append(nodes, m.node.Candidates()...)
			})
		}
	}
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
