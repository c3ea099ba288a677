package shard

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/cluster"
	"github.com/worldmesh/worldmesh/internal/edge"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/store"
	"github.com/worldmesh/worldmesh/transport"
)

// member is a shard's part in a cluster. It drives a cluster.Node, and is its cluster.Host.
type member struct {
	shard *Shard
	store store.Shared
	links edge.Links
	node  *cluster.Node
	// peer is the address that other nodes reach this one at.
	peer string
	wake chan struct{}
	// polling stops the node, and waits until it has.
	polling lifetime

	// current is the era that the node has begun, which it may not be inside of yet.
	current atomic.Pointer[era]
	// obstacle is why the last poll failed, or nil.
	obstacle atomic.Pointer[error]
	// joined is set once the node has been inside an era, and stranded while it is cut off.
	joined, stranded atomic.Bool
	// founded is set if it last set out to start a world that nobody was running.
	founded atomic.Bool

	// draining is never unset. leaving is held by whoever moves the node out.
	draining atomic.Bool
	leaving  sync.Mutex
	left     bool
	// lapse is why the node has left while it was needed, if it has.
	lapse error
}

// join returns once this node ticks in the cluster, which it starts if there is none.
func (s *Shard) join(ctx context.Context) (err error) {
	cfg := s.config.Cluster
	m := &member{shard: s, wake: make(chan struct{}, 1)}
	m.store, _ = s.store.(store.Shared) // the configuration has a Redis, or is refused
	if s.config.Store.Fresh {
		if err := m.awaitDeserted(ctx, cfg.FailureTimeout); err != nil {
			return err
		}
	}
	secret := []byte(cfg.Secret)
	if cfg.Secret == "" {
		if secret, err = m.store.OfferSecret(ctx, "cluster", token.NewSecret()); err != nil {
			return err
		}
	}
	var node atomic.Pointer[cluster.Node]
	m.links, err = transport.Link(edge.LinkOptions{Address: cfg.Peer, Secret: secret, Log: s.log, Receive: func(frame []byte) {
		if n := node.Load(); n != nil {
			n.Receive(frame)
		}
	}})
	if err != nil {
		return err
	}
	s.onClose(m.links.Close)
	host, _, _ := net.SplitHostPort(cfg.Peer)
	_, port, _ := net.SplitHostPort(m.links.Addr().String())
	m.peer = net.JoinHostPort(host, port)
	identity := cluster.Identify(s.config.World.Name, s.rules)
	identity["the fingerprint of login.secret"] = token.Fingerprint(s.secret)
	m.node = cluster.New(cluster.Options{
		Self: cluster.Member{Name: s.node, Peer: m.peer, Cores: runtime.GOMAXPROCS(0)}, Rules: s.rules,
		World: identity, Timeout: cfg.FailureTimeout,
		Shape: s.shape, FirstTick: func() world.Tick { return firstTick(s.rules.Period) },
		Store: m.store, Stamps: m.store, Network: m.links, Host: m, Now: time.Now, Random: rand.Uint64, Wake: m.poke, Log: s.log,
	})
	node.Store(m.node)
	s.member = m
	s.metrics.WatchLinks(m.links.Stats)

	s.watchStore()
	s.background(m.beat)
	m.polling.background(m.poll)
	s.onClose(m.close)
	if err := m.awaitEntry(ctx); err != nil {
		return err
	}
	if !m.founded.Load() {
		s.log.Info("the node has joined the running world", "world", s.config.World.Name, "store", s.store.Place())
	}
	return s.labelStore(ctx)
}

// awaitEntry gives up on an obstacle that outlasts anything that a dead process could cause.
func (m *member) awaitEntry(ctx context.Context) error {
	patience := time.Now().Add(3 * m.shard.config.Cluster.FailureTimeout)
	for ; !m.joined.Load(); time.Sleep(m.node.Interval() / 4) {
		if ctx.Err() != nil {
			return fmt.Errorf("joining the cluster: %w", context.Cause(ctx))
		}
		if m.shard.lost.Load() != nil {
			return errors.New("the node cannot join")
		}
		if err := m.obstacle.Load(); err != nil && (time.Now().After(patience) || errors.Is(*err, errUnloadable)) {
			return *err
		}
	}
	return nil
}

func (m *member) poke() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *member) beat(ctx context.Context) {
	ticker := time.NewTicker(m.node.Interval())
	defer ticker.Stop()
	for {
		m.node.Beat()
		if stranded := m.node.Stranded(); m.stranded.Swap(stranded) != stranded && stranded {
			m.shard.log.Error("this node is cut off from the store and from the cluster, so its players are sent to other nodes")
			m.shard.porch.sendAway()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (m *member) poll(ctx context.Context) {
	ticker := time.NewTicker(m.node.Interval())
	defer ticker.Stop()
	for failing, logged := (time.Time{}), false; ; {
		if m.shard.lost.Load() != nil && m.current.Load() == nil {
			m.leave(false) // no era can begin, and the drain must not wait for one
			return
		}
		switch err := m.shard.stopIfLost(m.node.Poll(ctx)); {
		case err == nil:
			if m.obstacle.Store(nil); logged {
				m.shard.log.Info("the node takes part in the cluster again")
			}
			failing, logged = time.Time{}, false
		case failing.IsZero():
			failing = time.Now()
			fallthrough
		default:
			// Most pass within a moment, such as that a node which has just come is not heard yet.
			if m.obstacle.Store(&err); !logged && ctx.Err() == nil && time.Since(failing) > 5*m.node.Interval() {
				m.shard.log.Warn("the node cannot take its full part in the cluster, and keeps trying", "error", err)
				logged = true
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-m.wake:
		}
	}
}

// awaitDeserted waits out the lease of a process that may have just died.
func (m *member) awaitDeserted(ctx context.Context, timeout time.Duration) error {
	for deadline := time.Now().Add(2 * timeout); time.Now().Before(deadline); time.Sleep(worldRetry) {
		if _, live, err := m.store.ReadRoll(ctx); err != nil || !live {
			return err
		}
	}
	return errors.New("--fresh would replace a world that other nodes are running: stop them first, or leave it out")
}

// Begin implements cluster.Host.
func (m *member) Begin(ctx context.Context, start cluster.Start) (prepared cluster.Prepared, err error) {
	s, lease, last := m.shard, store.LeaseOf(start.Lease), &checkpoint.Checkpoint{}
	if m.founded.Store(start.Cold); start.Mesh.Ticket == nil {
		if start.Cold {
			defer m.holdLease(ctx, start.Lease)()
		}
		bounded, cancel := context.WithTimeout(ctx, checkpointTimeout)
		defer cancel()
		data, err := m.store.LoadCheckpoint(bounded, lease)
		if err != nil && !errors.Is(err, store.ErrUnreadable) {
			return prepared, err
		}
		if last, err = s.resume(ctx, data, err, start.Cold && !m.joined.Load(), &start.Mesh); err != nil {
			return prepared, err
		}
		prepared.Origin = xxhash.Sum64(data)
	}
	e := s.newEra(lease, start.Mesh)
	prepared.Mesh, prepared.Start = e.mesh, func() {
		if start.Cold {
			s.logOrigin(last)
		}
		m.current.Store(e)
		e.start(last)
	}
	return prepared, nil
}

// End implements cluster.Host.
func (m *member) End(removed bool) {
	s := m.shard
	if e := m.current.Swap(nil); e != nil {
		e.mesh.Abandon()
		s.porch.suspend()
		_ = e.stop() // nothing of it is saved
		s.publish(nil)
	}
	if removed {
		s.porch.sendAway()
	}
}

// close leaves the cluster. If this is its last node, it stops the world and saves it.
func (m *member) close() error {
	_ = m.polling.end() // it cannot fail
	var err error
	e := m.current.Load()
	last := e != nil && len(e.mesh.Needs()) == 1 && e.leads()
	if last {
		err = errors.Join(e.stop(), m.shard.stopIfLost(e.checkpoints.saveStopped()))
	}
	neverBegun := e == nil && !m.joined.Load() && m.founded.Load()
	if m.leave(last || neverBegun); !last {
		m.End(false)
	}
	return err
}

func (m *member) leave(last bool) {
	ctx, cancel := context.WithTimeout(context.Background(), m.shard.config.Cluster.FailureTimeout)
	defer cancel()
	_ = m.node.Leave(ctx, last) // otherwise the others remove it
}
