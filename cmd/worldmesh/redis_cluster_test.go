//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
)

var redisFaults = flag.Int("redis-faults", 1, "how many times TestTradeGoesOnWhileARedisClusterMovesSlotsAndFailsOver does each")

// documentedUser makes the user of the manual on every node, and returns its URL.
func documentedUser(t *testing.T, c *redistest.Cluster, nodes ...*redistest.Server) string {
	var manual []byte
	for _, page := range []string{"operations.md", "redis-cluster.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		must(t, err)
		manual = append(manual, text...)
	}
	for _, line := range regexp.MustCompile(`ACL SETUSER worldmesh (.*)`).FindAllSubmatch(manual, -1) {
		for _, node := range nodes {
			must(t, node.Client().ACLSetUser(t.Context(), "worldmesh", strings.Fields(string(line[1]))...).Err())
		}
	}
	return strings.Replace(c.URL, "//", "//worldmesh:PASSWORD@", 1)
}

func TestTradeGoesOnWhileARedisClusterMovesSlotsAndFailsOver(t *testing.T) {
	c := redistest.StartCluster(t, 3, true)
	url := documentedUser(t, c, slices.Concat(c.Masters, c.Replicas)...)
	f := newFleet(t, url, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=20s")
	f.server.awaitNodes(3)
	find := func(pattern string) string {
		for _, m := range c.Masters {
			if keys := m.Client().Keys(t.Context(), pattern).Val(); len(keys) > 0 {
				return keys[0]
			}
		}
		t.Fatalf("there is no key %s", pattern)
		return ""
	}
	for round := range *redisFaults {
		trade := f.trade(f.nodes...)
		trade.awaitMore(2, 2)
		for _, pattern := range []string{"*:world:checkpoint", "*:journal:*:fence", "*:player:trader0"} {
			c.MoveSlot(find(pattern), func() { time.Sleep(300 * time.Millisecond) })
			trade.awaitMore(2, 2)
		}
		victim, failed := c.MasterOf(find("*:world:checkpoint")), time.Now()
		if round%2 == 0 {
			c.Failover(victim)
		} else {
			victim = round % len(c.Masters)
			c.Masters[victim].Pause()
			c.AwaitFailover(victim)
		}
		elected := time.Since(failed)
		trade.awaitMore(marketPlayers, marketPlayers)
		t.Logf("a replica was elected after %v, and %d players had come and gone after %v", elected, marketPlayers, time.Since(failed))
		trade.stop()
		if f.server.recoveries() != 0 {
			t.Error("the world has gone back")
		}
		must(t, f.judge(f.locate()))
		if round+1 < *redisFaults {
			c.Replicas[victim].Kill()
			c.Replicas[victim].Restart()
			documentedUser(t, c, c.Replicas[victim])
			c.AwaitWhole()
		}
	}

	path := filepath.Join(t.TempDir(), "world.backup")
	f.shell.succeeds("backup", path, "--admin", f.nodes[0].Admin)
	f.shell.succeeds("saves", "check", "--config", "market.toml")
	for _, node := range f.nodes {
		node.kill()
	}
	f.shell.env = append(f.shell.env, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=1s", "WORLDMESH_STORE_PREFIX=restored")
	var restored struct{ Characters int }
	must(t, json.Unmarshal([]byte(f.shell.succeeds("restore", path, "--json", "--redis", c.URL, "--data", "restored")), &restored))
	f.start("--redis", c.URL, "--data", "restored")
	if must(t, f.judge(f.locate("hunter"))); restored.Characters != marketPlayers+1 {
		t.Errorf("%d characters are restored", restored.Characters)
	}
	for _, m := range c.Masters {
		for _, denied := range m.Client().ACLLog(t.Context(), 100).Val() {
			t.Errorf("the server needs %s too", denied.Object)
		}
	}
}
