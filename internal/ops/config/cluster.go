package config

import (
	"net"
	"net/netip"
	"regexp"
)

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
