package shard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/mail"
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// delegateAfter is longer than a logout waits, even if that takes a checkpoint.
	delegateAfter = 2 * time.Second
	// journalBuffer outlasts a restart or a failover of Redis.
	journalBuffer = time.Minute
)

// host implements node.Host.
type host struct{ *server }

func (h host) Advertise(others []protocol.Endpoint) { h.transport.Advertise(others) }
func (h host) Joined()                              { close(h.joined) }

func (h host) Endpoint() protocol.Endpoint {
	endpoint := h.transport.Endpoint()
	endpoint.Node = h.name
	return endpoint
}

func (h host) Stopped(err error) {
	h.outcome = err
	close(h.stopped)
}

// makeNode makes the node and, in a cluster, its links. It does not join yet.
func (s *server) makeNode(ctx context.Context) error {
	identity, settings := membership.Identify(s.config.World.Name, s.rules), s.config.Login
	identity["the fingerprint of login.secret"] = token.Fingerprint(s.secret)
	members := membership.Options{
		Rules: s.rules, World: identity, Timeout: s.config.Cluster.FailureTimeout, Shape: s.shape, FirstTick: s.firstTick,
	}
	build, err := identifyBuild(identity, s.extras.Game)
	if err != nil {
		return err
	}
	var receiver atomic.Pointer[node.Node]
	if shared, ok := s.store.(backend.Shared); ok && s.config.Cluster.Peer != "" {
		if err := s.openLinks(ctx, shared, &receiver); err != nil {
			return err
		}
		members.Network, members.Stamps = s.links, shared
	}
	members.Self = membership.Member{Name: s.name, Peer: s.peer, Cores: runtime.GOMAXPROCS(0), Build: build}
	tokens, err := s.verifier()
	if err != nil {
		return err
	}
	s.node = node.New(node.Options{
		Config: s.config, Membership: members, Loop: s.loop, Store: s.store, Host: host{s}, Metrics: s.metrics, Log: s.log,
		Program: s.program, JournalBuffer: journalBuffer, RecordPatience: mail.DefaultPatience, CountMail: s.metrics.Mail,
		Login: login.Settings{
			Node: s.name, Tokens: tokens, Guests: s.admitsGuests(), LoginService: settings.HasService(),
			MaxPlayers: s.config.Server.MaxPlayers, Grace: settings.Grace, TTL: settings.SessionTTL, DelegateAfter: delegateAfter,
			TransferAfter: s.config.Cluster.TransferAfter,
		},
	})
	s.metrics.DurableLag = func() (longest time.Duration) {
		for _, w := range s.node.Worlds() {
			longest = max(longest, w.DurableLag())
		}
		return longest
	}
	receiver.Store(s.node)
	return nil
}

func (s *server) openLinks(ctx context.Context, shared backend.Shared, receiver *atomic.Pointer[node.Node]) (err error) {
	cfg, secret := s.config.Cluster, []byte(s.config.Cluster.Secret)
	if cfg.Secret == "" {
		if secret, err = shared.OfferSecret(ctx, "cluster", token.NewSecret()); err != nil {
			return err
		}
	}
	s.links, err = network.Link(network.LinkOptions{Address: cfg.Peer, Secret: secret, Log: s.log, Receive: func(frame []byte) {
		if n := receiver.Load(); n != nil {
			n.Receive(frame)
		}
	}})
	if err != nil {
		return err
	}
	s.onClose(s.links.Close)
	s.metrics.Links = s.links.Stats
	address, _, _ := net.SplitHostPort(cfg.Peer)
	_, port, _ := net.SplitHostPort(s.links.Addr().String())
	s.peer = net.JoinHostPort(address, port)
	return nil
}

// join returns once this node ticks in the world, which it starts if nobody runs it.
func (s *server) join(ctx context.Context) error {
	if s.config.Store.Fresh {
		if err := s.awaitLeaseExpiry(ctx); err != nil {
			return err
		}
	}
	s.node.Start()
	s.onClose(func() error {
		s.node.Stop()
		<-s.stopped
		return s.outcome
	})
	select {
	case <-s.joined:
		if s.config.Store.Fresh { // only now, since a start that is refused must leave the old world as it was
			if err := s.quarantine().ForgetWorld(ctx); err != nil {
				return err
			}
		}
		return s.labelStore(ctx)
	case <-s.stopped:
		return errStopped
	case <-ctx.Done():
		return fmt.Errorf("joining the world: %w", context.Cause(ctx))
	}
}

// errStopped is a placeholder: closing the server returns the node's real error.
var errStopped = errors.New("the node has stopped")

// awaitLeaseExpiry waits out the lease of a process that may have just died.
func (s *server) awaitLeaseExpiry(ctx context.Context) error {
	timeout := s.config.Cluster.FailureTimeout
	for deadline := time.Now().Add(2 * timeout); time.Now().Before(deadline); time.Sleep(timeout / 40) {
		if _, live, err := s.store.ReadMembership(ctx); err != nil || !live {
			return err
		}
	}
	return errors.New("--fresh would replace a world that another process is running: stop that first, or leave it out")
}

// drain moves this node's players and regions to the other nodes. Once it has begun it goes on,
// even if ctx ends.
func (s *server) drain(ctx context.Context) error {
	if !s.started.Load() {
		return errStarting
	}
	if r := s.runtime(); r != nil && len(r.engine.Needs()) == 1 {
		return errors.New("this process runs the world alone, so there is nowhere to move it: stop it with Ctrl-C or SIGTERM")
	}
	s.node.Stop()
	select {
	case <-s.stopped:
		return s.outcome
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// shape returns the configured layout's, or one with more regions than cores.
func (s *server) shape(nodes, cores int) (columns, rows int) {
	if columns, rows, err := config.ParseRegions(s.config.World.Regions); err == nil {
		return columns, rows
	}
	return node.AutomaticShape(s.rules, nodes, cores)
}

// firstTick derives a new world's first tick from the wall clock, so that no tick comes twice. Ids and
// randomness derive from it, and saved characters may hold some from an earlier world.
func (s *server) firstTick() world.Tick {
	return world.Tick(max(time.Since(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))/s.rules.Period, 1))
}
