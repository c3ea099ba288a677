package redistest

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

const hashSlots = 16384

// Nodes gossip, and give each other up, at the pace of their timeout. It is short only while a test waits for that,
// so that a busy machine fails no node.
const quickTimeout, slowTimeout = "500", "600000"

// Cluster is a Redis Cluster. Only the test's own goroutine may use it.
type Cluster struct {
	// URL names all its nodes.
	URL string
	// Masters start with even shares of the slots, in order. Each changes places with its replica, if it has one, in a failover.
	Masters, Replicas []*Server

	t testing.TB
}

// StartCluster runs one that syncs every write until the test ends, and returns once that takes writes.
func StartCluster(t testing.TB, masters int, replicas bool, settings ...string) *Cluster {
	t.Helper()
	c, ctx := &Cluster{t: t}, t.Context()
	var addresses []string
	join := func() *Server {
		s := (&Server{t: t, dir: t.TempDir(), clustered: true, settings: append([]string{
			"--cluster-enabled", "yes", "--cluster-node-timeout", quickTimeout, "--cluster-replica-no-failover", "yes",
			"--cluster-allow-replica-migration", "no", "--cluster-replica-validity-factor", "0",
			"--appendfsync", "always", "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1",
		}, settings...)}).start()
		for _, other := range c.nodes() {
			testkit.Must(t, s.Client().Do(ctx, "cluster", "meet", "127.0.0.1", other.port, other.busPort).Err())
		}
		addresses = append(addresses, "127.0.0.1:"+s.port)
		return s
	}
	for i := range masters {
		s := join()
		c.Masters = append(c.Masters, s)
		testkit.Must(t, s.Client().ClusterAddSlotsRange(ctx, i*hashSlots/masters, (i+1)*hashSlots/masters-1).Err())
	}
	for i := 0; replicas && i < masters; i++ {
		s, master := join(), c.Masters[i].id()
		c.Replicas = append(c.Replicas, s)
		testkit.Eventually(t, "a replica has met its master", func() bool { return s.Client().ClusterReplicate(ctx, master).Err() == nil })
	}
	c.URL = "redis+cluster://" + strings.Join(addresses, ",")
	c.AwaitWhole()
	return c
}

func (c *Cluster) nodes() []*Server { return slices.Concat(c.Masters, c.Replicas) }

// Client returns a connection to a server that has no password.
func (s *Server) Client() *redis.Client { return s.client("") }

func (s *Server) id() string {
	id, err := s.Client().Do(s.t.Context(), "cluster", "myid").Text()
	testkit.Must(s.t, err)
	return id
}

// AwaitWhole waits until all nodes are up and agree on their roles, and the replicas have their copies.
func (c *Cluster) AwaitWhole() {
	c.t.Helper()
	ctx := c.t.Context()
	c.await("the Redis Cluster is whole", func(s *Server) bool {
		nodes := s.Client().ClusterNodes(ctx).Val()
		return !failed.MatchString(nodes) && strings.Count(nodes, "slave") == len(c.Replicas) &&
			(c.Replicas == nil || slices.Contains(c.Replicas, s) || strings.Contains(s.Client().Info(ctx, "replication").Val(), "state=online"))
	})
}

var failed = regexp.MustCompile(`,fail\b`)

// await returns once every node that runs is up, and has that to say.
func (c *Cluster) await(what string, holds func(*Server) bool) {
	c.t.Helper()
	ctx, running := c.t.Context(), slices.DeleteFunc(c.nodes(), func(s *Server) bool { return s.process == nil || s.paused })
	setTimeout := func(millis string) {
		for _, s := range running {
			testkit.Must(c.t, s.Client().ConfigSet(ctx, "cluster-node-timeout", millis).Err())
		}
	}
	lags := func(s *Server) bool {
		return !strings.Contains(s.Client().ClusterInfo(ctx).Val(), "cluster_state:ok") || !holds(s)
	}
	for slices.ContainsFunc(running, lags) {
		setTimeout(quickTimeout)
		testkit.Eventually(c.t, what, func() bool { return !slices.ContainsFunc(running, lags) })
		setTimeout(slowTimeout)
	}
	setTimeout(slowTimeout)
}

// Failover kills a master, and waits until its replica has been elected and takes writes. Restart makes the old one its replica.
func (c *Cluster) Failover(i int) {
	c.t.Helper()
	c.Masters[i].Kill()
	c.AwaitFailover(i)
}

// AwaitFailover is Failover for a master that is stopped or paused.
func (c *Cluster) AwaitFailover(i int) {
	c.t.Helper()
	c.Masters[i], c.Replicas[i] = c.Replicas[i], c.Masters[i]
	ctx, elected := c.t.Context(), c.Masters[i]
	testkit.Must(c.t, elected.Client().ConfigSet(ctx, "cluster-replica-no-failover", "no").Err())
	isMaster := regexp.MustCompile(`(?m)^` + elected.id() + ` \S+ (myself,)?master`)
	c.await("the replica is a master", func(s *Server) bool { return isMaster.MatchString(s.Client().ClusterNodes(ctx).Val()) })
	testkit.Must(c.t, elected.Client().ConfigSet(ctx, "cluster-replica-no-failover", "yes").Err())
}

// MasterOf returns the index of the master that has a key's slot.
func (c *Cluster) MasterOf(key string) int {
	c.t.Helper()
	i := slices.IndexFunc(c.Masters, func(s *Server) bool {
		return !redis.HasErrorPrefix(s.Client().Exists(c.t.Context(), key).Err(), "MOVED")
	})
	if i < 0 {
		c.t.Fatalf("no master has %s", key)
	}
	return i
}

// MoveSlot takes a key's slot to the next master, as redis-cli does. It calls midway once the first key has moved.
func (c *Cluster) MoveSlot(key string, midway func()) {
	c.t.Helper()
	ctx, i := c.t.Context(), c.MasterOf(key)
	from, to := c.Masters[i], c.Masters[(i+1)%len(c.Masters)]
	slot := int(from.Client().ClusterKeySlot(ctx, key).Val())
	mark := func(s *Server, state string, node *Server) {
		testkit.Must(c.t, s.Client().Do(ctx, "cluster", "setslot", slot, state, node.id()).Err())
	}
	mark(to, "importing", from)
	mark(from, "migrating", to)
	for batch := 1; ; batch, midway = 100, func() {} {
		keys, err := from.Client().ClusterGetKeysInSlot(ctx, slot, batch).Result()
		if testkit.Must(c.t, err); len(keys) == 0 {
			break
		}
		migrate(ctx, from, to, keys)
		midway()
	}
	mark(to, "node", to)
	for _, s := range c.Masters {
		mark(s, "node", to)
	}
	c.await("all know where the slot is", func(s *Server) bool {
		err := s.Client().Exists(ctx, key).Err()
		return s == to || err != nil && strings.HasSuffix(err.Error(), ":"+to.port)
	})
}

func migrate(ctx context.Context, from, to *Server, keys []string) {
	args := []any{"migrate", "127.0.0.1", to.port, "", 0, testkit.Patience.Milliseconds(), "keys"}
	for _, key := range keys {
		args = append(args, key)
	}
	testkit.Must(from.t, from.Client().WithTimeout(testkit.Patience).Do(ctx, args...).Err())
}
