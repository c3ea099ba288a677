package config

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

func (s Server) checkPublic() *problem {
	if host, port, _ := net.SplitHostPort(s.PublicAddress); s.PublicAddress != "" && (!isHostPort(s.PublicAddress) || isWildcard(host) || port == "0") {
		return refuse("server.public_address", "%s is no address that a player can reach; write HOST:PORT, such as %q",
			quoteForMessage(s.PublicAddress), "play.example.com:7777")
	}
	for i, origin := range s.Origins {
		u, err := url.Parse(origin)
		if origin != "*" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Host, "*") ||
			!strings.EqualFold(strings.TrimSuffix(origin, "/"), u.Scheme+"://"+u.Host)) {
			return refuse(fmt.Sprintf("server.origins[%d]", i), "%s is not an origin; write only the scheme, the host and any port, such as %q",
				quoteForMessage(origin), "https://play.example.com").with("server.origins")
		}
	}
	return nil
}

// sharedAddresses are those of RFC 6598, which clouds and VPNs use as private ones.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

// checkReachable refuses a node that cannot know where players reach it. The other nodes send
// players there, and only a public IP address in cluster.peer is sure to do.
func (c Config) checkReachable() *problem {
	listening, port, _ := net.SplitHostPort(c.Server.Listen)
	if c.Cluster.Peer == "" || c.Server.PublicAddress != "" || !isWildcard(listening) {
		return nil
	}
	host, _, _ := net.SplitHostPort(c.Cluster.Peer)
	if peer, _ := netip.ParseAddr(host); peer.IsGlobalUnicast() && !peer.IsPrivate() && !sharedAddresses.Contains(peer.Unmap()) {
		return nil
	}
	return refuse("server.public_address", "is needed, since this node listens on every address and players may not reach that of cluster.peer; "+
		"set it or --public-address to what they should dial, or if they do reach it, listen on %q",
		net.JoinHostPort(host, port)).with("server.listen", "cluster.peer")
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// PublicAddress returns the address that players are told. Port 0 stands for the one that the
// server listens on, and an empty result for its whole address.
func (c Config) PublicAddress() string {
	listening, _, _ := net.SplitHostPort(c.Server.Listen)
	peer, _, _ := net.SplitHostPort(c.Cluster.Peer)
	if c.Server.PublicAddress == "" && isWildcard(listening) && peer != "" {
		return net.JoinHostPort(peer, "0")
	}
	return c.Server.PublicAddress
}

var nodeName = regexp.MustCompile(`^[\w.-]{0,64}$`)

func (c Config) checkCluster() *problem {
	cluster := c.Cluster
	host, _, _ := net.SplitHostPort(cluster.Peer)
	address, _ := netip.ParseAddr(host)
	switch {
	case !nodeName.MatchString(cluster.Node):
		return refuse("cluster.node", "%s is not a node's name; use up to 64 ASCII letters, digits, dots, dashes and underscores", quoteForMessage(cluster.Node))
	case cluster.Secret != "" && len(cluster.Secret) < minSecretBytes:
		return refuse("cluster.secret", "is too short; use at least %d random bytes", minSecretBytes)
	case cluster.Peer == "":
		return nil
	case !isHostPort(cluster.Peer):
		return badAddress("cluster.peer", cluster.Peer, "10.0.0.1:7790")
	case host == "" || address.IsUnspecified():
		return refuse("cluster.peer", "%s is no address that another node can reach; give this machine's own, such as %q", quoteForMessage(cluster.Peer), "10.0.0.1:7790")
	case c.Store.Redis == "":
		return refuse("cluster.peer", "needs a Redis, through which nodes find each other; set store.redis or --redis")
	case cluster.Secret == "" && !IsLoopback(cluster.Peer):
		return refuse("cluster.peer", "%s is not loopback, so it needs a secret; set cluster.secret or %s to the same value on every node",
			quoteForMessage(cluster.Peer), envName("cluster.secret"))
	}
	return nil
}
