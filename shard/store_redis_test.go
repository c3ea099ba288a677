package shard_test

import (
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/transport/client"
)

func connect(t *testing.T, url string) *redis.Client {
	options, err := redis.ParseURL(url)
	must(t, err)
	operator := redis.NewClient(options)
	t.Cleanup(func() { _ = operator.Close() })
	return operator
}

// asUser makes a user with those rules, and returns its URL.
func asUser(t *testing.T, server *redistest.Server, rules string) string {
	must(t, connect(t, server.URL).ACLSetUser(t.Context(), "game", strings.Fields("reset on >hunter2 "+rules)...).Err())
	return strings.Replace(server.URL, "//", "//game:hunter2@", 1)
}

const undangerous = "~* +@all -@dangerous"

func TestRedisThatWouldLoseSavesIsRefused(t *testing.T) {
	t.Parallel()
	unlogged, evicting := []string{"--appendonly", "no"}, []string{"--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"}
	noConfig := []string{"--rename-command", "CONFIG", ""}
	for name, c := range map[string]struct {
		settings  []string
		acl, want string
	}{
		"no log, no CONFIG": {slices.Concat(unlogged, noConfig), "", "set appendonly yes"},
		"evicts, no CONFIG": {slices.Concat(evicting, noConfig), "", "set maxmemory-policy noeviction"},
		"no log, no INFO":   {unlogged, undangerous, "set appendonly yes"},
		"tells nothing":     {nil, undangerous + " -memory", "add +info"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, server := settings(t), redistest.Start(t, c.settings...)
			if cfg.Store.Redis = server.URL; c.acl != "" {
				cfg.Store.Redis = asUser(t, server, c.acl)
			}
			wantNoStart(t, cfg, c.want, "store.allow_unsafe_redis")
			cfg.Store.AllowUnsafeRedis = true
			start(t, cfg)
		})
	}
}

func TestRedisThatBecomesUnsafeIsReported(t *testing.T) {
	cfg, _, operator := onRedis(t)
	s := start(t, cfg)
	must(t, operator.ConfigSet(t.Context(), "appendonly", "no").Err())
	s.awaitLog("set appendonly yes")
}

func TestReplicaGivenAsTheMasterIsRefused(t *testing.T) {
	cfg, master, _ := onRedis(t)
	replica := master.StartReplica()
	cfg.Store.AllowUnsafeRedis = true
	for _, cfg.Store.Redis = range []string{replica.URL, asUser(t, replica, undangerous)} {
		wantNoStart(t, cfg, "is a replica", "its master's URL")
	}
}

func TestClusterRunsUnderTheDocumentedACL(t *testing.T) {
	f := newFleet(t)
	documented := regexp.MustCompile(`ACL SETUSER worldmesh on >PASSWORD (.*)`).FindSubmatch(readFile(t, "../docs/operations.md"))
	if documented == nil {
		t.Fatal("the docs have no ACL")
	}
	f.redis.StartReplica()
	url, operator := asUser(t, f.redis, string(documented[1]))+"/2", f.client()
	alone, first, second := f.settings("a"), f.settings("a"), f.settings("b")
	alone.Cluster.Peer, alone.Store.Redis, first.Store.Redis, second.Store.Redis = "", url, url, url
	playOnce(t, alone, 1)
	nodes := []*server{start(t, first), start(t, second)}
	nodes[1].visit(2, 2)
	nodes[1].Stop()
	if status, body := nodes[0].Get("/readyz"); status != http.StatusOK {
		t.Errorf("/readyz says %s", body)
	}
	must(t, operator.FlushAll(t.Context()).Err())
	nodes[0].stopsItself("has been emptied")
	start(t, acceptingLoss(first)).Stop()

	denied, err := operator.ACLLog(t.Context(), 100).Result()
	must(t, err)
	for _, entry := range denied {
		t.Errorf("the server needs %s too", entry.Object)
	}
}

func TestWithoutInfoAnEvictedCharacterDoesNotStartAnew(t *testing.T) {
	cfg, server, operator := onRedis(t)
	server.StartReplica()
	cfg.Store.Redis = asUser(t, server, undangerous)
	s := start(t, cfg)
	s.awaitLog("add +info")
	s.visit(1, 3)
	must(t, operator.Del(t.Context(), "worldmesh:player:ann").Err())
	s.refuses(client.Options{Guest: "ann"}, client.CodeUnreadable, "ask the operator")
	s.awaitLog("remove the name from the set worldmesh:world:characters")
	must(t, operator.SRem(t.Context(), "worldmesh:world:characters", "ann").Err())
	s.guest("ann").wantCharacter(home, 0)
}

func TestRedisThatTakesNoWritesIsNotReady(t *testing.T) {
	cfg, _, operator := onRedis(t)
	s := start(t, cfg)
	for remedy, commands := range map[string][2][]any{
		"raise its maxmemory":     {{"CONFIG", "SET", "maxmemory", 1}, {"CONFIG", "SET", "maxmemory", 0}},
		"bring its replicas back": {{"CONFIG", "SET", "min-replicas-to-write", 1}, {"CONFIG", "SET", "min-replicas-to-write", 0}},
		"it is a replica":         {{"REPLICAOF", "127.0.0.1", silentPort(t)}, {"REPLICAOF", "NO", "ONE"}},
	} {
		must(t, operator.Do(t.Context(), commands[0]...).Err())
		// A checkpoint that the last fault has failed is reported until it has been tried again.
		testkit.Eventually(t, "/readyz says: "+remedy, func() bool {
			status, body := s.Get("/readyz")
			if status == http.StatusOK {
				t.Fatalf("after %v, the server is ready", commands[0])
			}
			return strings.Contains(body, remedy)
		})
		must(t, operator.Do(t.Context(), commands[1]...).Err())
		s.awaitReady()
	}
}

func TestLoginsDoNotWaitForTheNextCheckpointAfterAnOutage(t *testing.T) {
	cfg, _, operator := onRedis(t)
	cfg.Store.CheckpointEvery = time.Hour
	s := start(t, cfg)
	s.visit(1, 1)
	must(t, operator.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	s.awaitLog("saving checkpoints fails")
	must(t, operator.ConfigSet(t.Context(), "min-replicas-to-write", "0").Err())
	s.awaitReady()
	s.visit(2, 2)
}

// silentPort takes connections and never answers.
func silentPort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}
