package redistest

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// MasterName is what the sentinels of a Group call its master.
const MasterName = "world"

// Group is a master, its replica and three sentinels. Only the test's own goroutine may use it.
type Group struct {
	// URL is the Sentinel URL, with the passwords.
	URL string
	// Master and Replica change places in a failover.
	Master, Replica *Server
	Sentinels       []*Server

	t         testing.TB
	passwords Passwords
}

// Passwords guard a Group. Either may be empty. They are a plain value.
type Passwords struct{ Redis, Sentinel string }

// StartGroup runs a Group until the test ends, and returns once it is able to fail over.
func StartGroup(t testing.TB, passwords Passwords) *Group {
	t.Helper()
	g := &Group{t: t, passwords: passwords}
	settings := []string{"--requirepass", passwords.Redis, "--masterauth", passwords.Redis, "--repl-diskless-sync-delay", "0"}
	g.Master = Start(t, settings...)
	g.Replica = Start(t, append(settings, "--replicaof", "127.0.0.1", g.Master.port)...)
	testkit.Eventually(g.t, "the replica follows", func() bool {
		return strings.Contains(g.Replica.client(passwords.Redis).Info(t.Context(), "replication").Val(), "master_link_status:up")
	})

	// Left to find the replica and each other, sentinels would take seconds.
	config := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]s 2\nsentinel known-replica %[1]s 127.0.0.1 %[3]s\n"+
		"sentinel down-after-milliseconds %[1]s 1000\nsentinel failover-timeout %[1]s 3000\nrequirepass %[4]q\n",
		MasterName, g.Master.port, g.Replica.port, passwords.Sentinel)
	if passwords.Redis != "" {
		config += fmt.Sprintf("sentinel auth-pass %s %q\n", MasterName, passwords.Redis)
	}
	var addresses []string
	for i := range 3 {
		id := fmt.Sprintf("%040d", i)
		s := StartSentinel(t, config+"sentinel myid "+id)
		config += fmt.Sprintf("sentinel known-sentinel %s 127.0.0.1 %s %s\n", MasterName, s.port, id)
		g.Sentinels, addresses = append(g.Sentinels, s), append(addresses, "127.0.0.1:"+s.port)
	}
	user := ""
	if passwords.Sentinel != "" {
		user = url.UserPassword("", passwords.Sentinel).String() + "@"
	}
	g.URL = "redis+sentinel://" + user + strings.Join(addresses, ",") + "/" + MasterName
	if passwords.Redis != "" {
		g.URL += "?password=" + strings.ReplaceAll(url.QueryEscape(passwords.Redis), "+", "%20")
	}
	g.awaitSentinels("the sentinels know each other", func(master map[string]string) bool { return master["num-other-sentinels"] == "2" })
	return g
}

// StartSentinel runs one sentinel with those lines of configuration until the test ends.
func StartSentinel(t testing.TB, config string) *Server {
	t.Helper()
	s := &Server{t: t, dir: t.TempDir()}
	s.sentinel = filepath.Join(s.dir, "sentinel.conf")
	testkit.Must(t, os.WriteFile(s.sentinel, []byte(config+"\n"), 0o600))
	return s.start()
}

// Sync waits until the replica has all that the master has been sent so far.
func (g *Group) Sync() {
	g.t.Helper()
	ctx, mark := g.t.Context(), rand.Text()
	master, replica := g.Master.client(g.passwords.Redis), g.Replica.client(g.passwords.Redis)
	testkit.Eventually(g.t, "the replica has caught up", func() bool {
		return master.Set(ctx, "redistest:mark", mark, 0).Err() == nil && replica.Get(ctx, "redistest:mark").Val() == mark
	})
}

// Failover kills the master and waits until the replica has taken its place. What the replica did
// not have is lost, unless Sync was called.
func (g *Group) Failover() {
	g.t.Helper()
	g.Master.Kill()
	g.AwaitFailover()
}

// AwaitFailover waits until the replica has taken the place of a master that is stopped or paused.
func (g *Group) AwaitFailover() {
	g.t.Helper()
	g.awaitSentinels("the replica is the master", func(master map[string]string) bool { return master["port"] == g.Replica.port })
	g.Master, g.Replica = g.Replica, g.Master
}

// awaitSentinels waits until all sentinels that run have that to say of the master.
func (g *Group) awaitSentinels(what string, holds func(master map[string]string) bool) {
	g.t.Helper()
	for _, s := range g.Sentinels {
		if s.process == nil || s.paused {
			continue
		}
		client := s.client(g.passwords.Sentinel)
		testkit.Eventually(g.t, what, func() bool {
			master := redis.NewMapStringStringCmd(g.t.Context(), "sentinel", "master", MasterName)
			return client.Process(g.t.Context(), master) == nil && holds(master.Val())
		})
	}
}

// client returns the one connection that the Group has to the server.
func (s *Server) client(password string) *redis.Client {
	if s.operator == nil {
		s.operator = redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + s.port, Password: password, Protocol: 2, DisableIdentity: true})
		s.t.Cleanup(func() { _ = s.operator.Close() })
	}
	return s.operator
}
