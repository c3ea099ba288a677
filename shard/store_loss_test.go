package shard_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/transport/client"
)

// stopsItself waits for that, and checks the reason.
func (s *server) stopsItself(parts ...string) {
	s.t.Helper()
	select {
	case <-s.Done():
	case <-bounded(s.t).Done():
		s.t.Fatal("the world plays on")
	}
	if status, _ := s.Get("/readyz"); status == http.StatusOK {
		s.t.Error("the server says that it is ready")
	}
	wantError(s.t, s.Close(), parts...)
}

// visit has Ann come, count and log out.
func (s *server) visit(from, to int) {
	s.t.Helper()
	p := s.guest("ann")
	p.count(from, to)
	p.logout()
}

func acceptingLoss(cfg config.Config) config.Config {
	cfg.Store.AcceptLoss = true
	return cfg
}

// Ann's count and Bob's rise together, as when one gives the other an item. Ann then leaves, so
// that only the store has her half. Neither may ever be found with the half of another moment.
func TestRedisThatGoesBackStopsTheWorldAndKeepsItsOlderCheckpoint(t *testing.T) {
	t.Parallel()
	for name, names := range map[string][]string{"alone": {""}, "cluster": {"a", "b"}} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			var configs []config.Config
			var nodes []*server
			for _, name := range names {
				cfg := f.settings(name)
				if cfg.Cluster.FailureTimeout = 5 * time.Second; name == "" {
					cfg.Cluster.Peer = ""
				}
				configs, nodes = append(configs, cfg), append(nodes, start(t, cfg))
			}
			first, last := nodes[0], nodes[len(nodes)-1]
			bob := first.guest("bob")
			bob.count(1, 1)
			last.visit(1, 1)
			restore := f.redis.Backup()
			bob.count(2, 2)
			last.visit(2, 2)

			restore()
			if _, err := first.dial(client.Options{Guest: "ann"}); err == nil {
				t.Fatal("a character that has gone back is let into the world")
			}
			for _, node := range nodes {
				node.stopsItself("has gone back to 20", "--accept-loss")
			}
			wantNoStart(t, configs[0], "has gone back", "--accept-loss")

			first = start(t, acceptingLoss(configs[0]))
			for _, cfg := range configs[1:] {
				start(t, cfg) // the loss is accepted for all
			}
			first.guest("ann").wantCharacter(home, 1)
			first.guest("bob").wantCharacter(home, 1)
			first.Stop()
			start(t, configs[0])
		})
	}
}

func TestFailoverToAStaleReplicaStopsTheWorld(t *testing.T) {
	t.Parallel()
	redis, cfg := redistest.StartGroup(t, redistest.Passwords{}), settings(t)
	cfg.Store.Redis, cfg.Store.CheckpointEvery = redis.URL, 100*time.Millisecond
	s := start(t, cfg)
	s.visit(1, 1)
	redis.CutOffReplica()
	s.visit(2, 2)
	redis.Master.Kill()
	redis.Replica.Resume()
	redis.AwaitFailover()
	s.stopsItself("has gone back")
}

// The node that wrote is gone, and the leader has lost nothing of its own.
func TestLostWriteOfAnotherNodeStopsTheWorld(t *testing.T) {
	f := newFleet(t)
	const history = "worldmesh:world:history"
	operator, leader := f.client(), f.start("a")[0]
	before := operator.HKeys(t.Context(), history).Val()
	other := f.start("b")[0]
	other.visit(1, 1)
	other.Stop()
	for _, field := range operator.HKeys(t.Context(), history).Val() {
		if strings.HasPrefix(field, "writer:") && !slices.Contains(before, field) {
			must(t, operator.HDel(t.Context(), history, field).Err())
		}
	}
	leader.stopsItself("has gone back")
}

func TestEmptiedRedisStopsTheWorldAndGetsWhatIsLeft(t *testing.T) {
	t.Parallel()
	for name, names := range map[string][]string{"alone": {""}, "cluster": {"a", "b"}} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			cfg := f.settings(names[0])
			if names[0] == "" {
				cfg.Cluster.Peer = ""
			}
			nodes := append([]*server{start(t, cfg)}, f.start(names[1:]...)...)
			nodes[0].guest("ann").stray()
			must(t, f.client().FlushAll(t.Context()).Err())
			for _, node := range nodes {
				node.stopsItself("has been emptied", "--accept-loss")
			}
			wantNoStart(t, cfg, "has been emptied")
			start(t, acceptingLoss(cfg)).guest("ann").hasStrayed()
		})
	}
}

func TestRestartedRedisStopsNothing(t *testing.T) {
	cfg, redis, _ := onRedis(t)
	s := start(t, cfg)
	s.visit(1, 3)
	redis.Kill()
	redis.Restart()
	s.awaitCheckpoint()
	s.guest("ann").wantCharacter(home, 3)
}

func TestRedisThatWentBackBetweenTwoRunsIsRefused(t *testing.T) {
	cfg, redis, operator := onRedis(t)
	s := start(t, cfg)
	s.visit(1, 1)
	s.Stop()
	restore := redis.Backup()
	s = start(t, cfg)
	s.visit(2, 2)
	s.Stop()

	restore()
	wantNoStart(t, cfg, "has gone back to", cfg.Store.Data, "--accept-loss")
	s = start(t, acceptingLoss(cfg))
	s.guest("ann").wantCharacter(home, 1)
	s.Stop()

	must(t, operator.FlushAll(t.Context()).Err())
	wantNoStart(t, cfg, "has been emptied")
	stranger := cfg
	stranger.Store.Data = t.TempDir()
	start(t, stranger).Stop()
	wantNoStart(t, cfg, "has begun another world")
}

func TestStoreThatIsReplacedUnderTheServerConfirmsNoMoreSaves(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows lets nobody move or write a file that is in use")
	}
	for want, replace := range map[string]func(path string, older []byte) error{
		"replaced by another file": func(path string, older []byte) error {
			if err := os.WriteFile(path+".old", older, 0o600); err != nil {
				return err
			}
			return os.Rename(path+".old", path)
		},
		"moved or deleted": func(path string, _ []byte) error {
			return os.Rename(filepath.Dir(path), filepath.Dir(path)+".moved")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			cfg := settings(t)
			cfg.Store.Data = filepath.Join(cfg.Store.Data, "data")
			s, path := start(t, cfg), filepath.Join(cfg.Store.Data, "store.db")
			ann := s.guest("ann")
			ann.count(1, 3)
			must(t, replace(path, readFile(t, path)))
			confirmed := make(chan bool)
			go func() { confirmed <- ann.Logout(t.Context()) == nil }()
			s.stopsItself(path, want)
			if <-confirmed {
				t.Error("a logout was confirmed")
			}
		})
	}
}

func TestServerWhoseFolderHasMovedLeavesItsSuccessorAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows lets nobody move a folder that is in use")
	}
	t.Parallel()
	cfg := settings(t)
	cfg.Store.Data, cfg.Store.CheckpointEvery = filepath.Join(cfg.Store.Data, "data"), time.Hour
	first := start(t, cfg)
	first.guest("ann")
	must(t, os.Rename(cfg.Store.Data, cfg.Store.Data+".moved"))
	start(t, cfg).Stop()
	before := readFolder(t, cfg.Store.Data)
	first.stopsItself("under the running server")
	if !maps.Equal(before, readFolder(t, cfg.Store.Data)) {
		t.Error("the first server has written to the second's folder")
	}
}
