// Package admission decides which clients may shake hands and log in, by how many there are and
// how fast they come.
package admission

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/worldmesh/worldmesh/internal/node/network"
)

const (
	// burstSeconds is how many seconds' worth of a server's rates may come at once.
	burstSeconds = 2
	// unprovenShare of the handshakes may be from addresses that could be forged.
	unprovenShare = 0.25
	// An address may log all of its connections in twice at once, and again every refillSeconds.
	refillSeconds = 8
	// subscriberBits is the IPv6 prefix within which one subscriber can pick any address.
	subscriberBits = 64
)

// Gate applies limits. Any goroutine may use it.
type Gate struct {
	limits                       network.Limits
	unproven, handshakes, logins *rate.Limiter

	mu          sync.Mutex
	connections int
	sources     map[netip.Prefix]*source
}

// source is what one address has used. It is charged before the server as a whole, so that a
// flood from it leaves the others their share.
type source struct {
	connections        int
	handshakes, logins *rate.Limiter
}

// Refusal names a limit for the metrics, and explains it to the client. It is a plain value.
type Refusal struct{ Limit, Reason string }

// New returns a gate.
func New(limits network.Limits) *Gate {
	perSecond := func(n float64) *rate.Limiter { return rate.NewLimiter(rate.Limit(n), int(burstSeconds*n)) }
	return &Gate{
		limits: limits, sources: map[netip.Prefix]*source{},
		unproven:   perSecond(unprovenShare * float64(limits.HandshakesPerSecond)),
		handshakes: perSecond(float64(limits.HandshakesPerSecond)),
		logins:     perSecond(float64(limits.LoginsPerSecond)),
	}
}

// MustProve reports whether a client has to prove its address, by QUIC's Retry, before it is
// worth a handshake.
func (g *Gate) MustProve() bool { return !g.unproven.Allow() }

// Handshake reports whether a handshake may start. An address that is not proven may be forged,
// so it is not held against its owner.
func (g *Gate) Handshake(from net.Addr, proven bool) bool {
	if proven {
		g.mu.Lock()
		defer g.mu.Unlock()
		if s := g.source(from); s != nil && !s.handshakes.Allow() {
			return false
		}
	}
	return g.handshakes.Allow()
}

// Enter counts a connection that is about to log in, until leave is called.
func (g *Gate) Enter(from net.Addr) (leave func(), refusal *Refusal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.source(from)
	switch {
	case s != nil && s.connections >= g.limits.ConnectionsPerAddress:
		return nil, &Refusal{"address_connections", fmt.Sprintf(
			"this address has %d connections, the most that limits.connections_per_address allows", s.connections)}
	case s != nil && !s.logins.Allow():
		return nil, &Refusal{"address_logins", "this address logs in too often: try again shortly"}
	case g.connections >= g.limits.Connections:
		return nil, &Refusal{"connections", "the server has all the connections that limits.connections allows: try again later"}
	case !g.logins.Allow():
		return nil, &Refusal{"logins", "more players are logging in than limits.logins_per_second allows: try again shortly"}
	}
	g.count(s, 1)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.count(s, -1)
	}, nil
}

func (g *Gate) count(s *source, n int) {
	if g.connections += n; s != nil {
		s.connections += n
	}
}

// source returns nil for loopback, which is exempt.
func (g *Gate) source(from net.Addr) *source {
	ip, ok := from.(interface{ AddrPort() netip.AddrPort })
	if !ok || ip.AddrPort().Addr().Unmap().IsLoopback() {
		return nil
	}
	address := ip.AddrPort().Addr().Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), subscriberBits)) // the length is in range
	s := g.sources[prefix]
	if s == nil {
		// There is room for more handshakes than logins, since only a login can be told why not.
		n := g.limits.ConnectionsPerAddress
		refill := rate.Limit(n) / refillSeconds
		s = &source{logins: rate.NewLimiter(refill, 2*n), handshakes: rate.NewLimiter(2*refill, 4*n)}
		g.sources[prefix] = s
	}
	return s
}

// Sweep forgets the addresses that have nothing held against them.
func (g *Gate) Sweep() {
	now := time.Now()
	rested := func(l *rate.Limiter) bool { return l.TokensAt(now) >= float64(l.Burst()) }
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.sources, func(_ netip.Prefix, s *source) bool {
		return s.connections == 0 && rested(s.logins) && rested(s.handshakes)
	})
}
