package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/space"
)

// drainTimeout is how long a node that is told to stop tries to leave without loss.
const drainTimeout = time.Minute

// drain moves this node's players and regions to the other nodes, after which Done is closed.
// Once it has begun it goes on, even if ctx ends.
func (s *Shard) drain(ctx context.Context) error {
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
		} else if e := m.current.Load(); e != nil && e.watchdog.stuck() != nil {
			m.left = true
			if len(e.mesh.Needs()) > 1 { // the last node has no others, and says so when it saves
				m.lapse = fmt.Errorf("%w; the other nodes will recover from the last checkpoint", e.watchdog.stuck())
			}
		} else if e != nil {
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

// depart takes the next steps out of the cluster, and reports whether none is left.
func (d *duties) depart(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.ctx, cancel)()
	defer context.AfterFunc(d.watchdog.whenStuck(ctx), cancel)()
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
	d.shard.settleInputs(ctx)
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
