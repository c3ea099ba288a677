package shard_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/transport/client"
)

// mintOffline does as the command "token".
func mintOffline(t *testing.T, cfg config.Config, name string) client.Options {
	t.Helper()
	secret, err := token.LoadSecret(cfg.Login.Secret, cfg.Store.Data)
	must(t, err)
	minted, err := token.Mint(secret, cfg.World.Name, name, time.Hour)
	must(t, err)
	return client.Options{Token: minted}
}

func TestTokensOutlastAChangeBetweenOneServerAndACluster(t *testing.T) {
	f := newFleet(t)
	node := f.settings("a")
	alone := node
	alone.Cluster.Peer = ""
	ann := mintOffline(t, alone, "ann")
	other := f.settings("b")
	other.Cluster.Peer = ""
	for _, cfg := range []config.Config{alone, f.settings("with a new folder"), node, other} {
		s := start(t, cfg)
		s.login(ann)
		s.Stop()
	}
	start(t, other).login(mintOffline(t, other, "bob"))
}

func TestChangedLoginSecretIsRefusedUntilItIsAskedFor(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		start(t, cfg).Stop()
		old, path := mintOffline(t, cfg, "ann"), filepath.Join(cfg.Store.Data, "login.secret")
		configured := cfg
		configured.Login.Secret = strings.Repeat("another", 5)
		wantNoStart(t, configured, "the setting login.secret differs", "--new-secret")
		must(t, os.Truncate(path, 40))
		wantNoStart(t, cfg, path+" differs", "--new-secret")

		cfg.Store.NewSecret = true
		start(t, cfg).Stop()
		cfg.Store.NewSecret = false
		s := start(t, cfg)
		s.refuses(old, client.CodeDenied, "")
		s.login(mintOffline(t, cfg, "ann"))
	})
}

func TestForgottenLoginSecretIsNotReplacedByAGeneratedOne(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		cfg.Login.Secret = strings.Repeat("configured", 4)
		start(t, cfg).Stop()
		cfg.Login.Secret = ""
		wantNoStart(t, cfg, "neither in login.secret nor in", "--new-secret")
		if _, err := os.Stat(filepath.Join(cfg.Store.Data, "login.secret")); err == nil {
			t.Error("the refused start has made a secret")
		}
	})
}

func TestNodeWithAnotherLoginSecretIsRefusedAtTheJoin(t *testing.T) {
	f := newFleet(t)
	first, second := f.settings("a"), f.settings("b")
	first.Login.Secret, second.Login.Secret = strings.Repeat("one", 11), strings.Repeat("two", 11)
	running := start(t, first)
	wantNoStart(t, second, "differs", "--new-secret")
	second.Store.NewSecret, second.Cluster.FailureTimeout = true, 300*time.Millisecond
	wantNoStart(t, second, "the cluster refuses this node", "login.secret")

	second = f.settings("b")
	second.Login.Secret = first.Login.Secret
	start(t, second).login(mintOffline(t, first, "ann"))
	running.wantNodes("a", "b")
}
