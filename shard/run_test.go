package shard_test

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/shard"
	"github.com/worldmesh/worldmesh/transport/client"
)

// embedded returns the options of a small game on free ports, which counts the worlds that it begins.
func embedded(t *testing.T, begun *atomic.Int32) shard.Options {
	return shard.Options{
		Name: "stroll", Log: slog.New(slog.DiscardHandler),
		Settings: map[string]string{"server.listen": "127.0.0.1:0", "admin.listen": "127.0.0.1:0", "store.data": t.TempDir(), "world.regions": "1x1"},
		Define: func(g *region.Game) error {
			region.NewKind[struct{}](g, "walker", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
			g.OnStart(func(*region.Ctx) { begun.Add(1) })
			return nil
		},
	}
}

// whileRunning calls use once Run is ready, and then stops it. Its Ready stays blocked until the test ends.
func whileRunning(t *testing.T, options shard.Options, use func(shard.Addresses)) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ready, done := make(chan shard.Addresses, 1), make(chan error, 1)
	options.Ready = func(at shard.Addresses) { ready <- at; <-t.Context().Done() }
	go func() { done <- shard.Run(ctx, options) }()
	select {
	case at := <-ready:
		use(at)
	case err := <-done:
		t.Fatalf("Run returned before it was ready: %v", err)
	}
	stop()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}

func TestRunServesPlayersAndSavesWhenItsContextEnds(t *testing.T) {
	var begun atomic.Int32
	options := embedded(t, &begun)
	visit := func(at shard.Addresses) {
		player, err := client.Dial(t.Context(), client.Options{Address: at.Players, CertificateSHA256: at.CertificateSHA256, Guest: "ada"})
		if err != nil {
			t.Fatal(err)
		}
		player.Close()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+at.Admin+"/metrics", nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("the metrics answer %s", response.Status)
		}
	}
	whileRunning(t, options, visit)
	whileRunning(t, options, visit)
	if begun.Load() != 1 {
		t.Fatalf("two runs began %d worlds, so the second did not load the first's", begun.Load())
	}
	options.Fresh = true
	if whileRunning(t, options, visit); begun.Load() != 2 {
		t.Fatal("Fresh did not begin a new world")
	}
}

func TestRunPutsSettingsOverTheEnvironmentOverTheFile(t *testing.T) {
	game := struct{ Deer, Boars, Wolves, Bears int }{1, 1, 1, 1}
	options := embedded(t, new(atomic.Int32))
	options.GameConfig, options.ConfigFile = &game, filepath.Join(t.TempDir(), "world.toml")
	if err := os.WriteFile(options.ConfigFile, []byte("[game]\nboars = 2\nwolves = 2\nbears = 2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("WORLDMESH_GAME_DEER", "9") // only Env counts
	options.Env, options.Settings["game.bears"] = []string{"WORLDMESH_GAME_WOLVES=3", "WORLDMESH_GAME_BEARS=3"}, "4"
	whileRunning(t, options, func(shard.Addresses) {})
	if game.Deer != 1 || game.Boars != 2 || game.Wolves != 3 || game.Bears != 4 {
		t.Errorf("the game's settings are %+v", game)
	}
}

func TestRunRefusesBadOptionsInOneLineWithoutSecrets(t *testing.T) {
	const password = "correct-horse"
	for want, spoil := range map[string]func(*shard.Options){
		"set Options.Name":               func(o *shard.Options) { o.Define = nil },
		"Options.Settings: server.lisen": func(o *shard.Options) { o.Settings["server.lisen"] = "127.0.0.1:0" },
		"pointer":                        func(o *shard.Options) { o.GameConfig = struct{ Deer int }{} },
		"there is no kind for players":   func(o *shard.Options) { o.Define = func(*region.Game) error { return nil } },
		"store.redis":                    func(o *shard.Options) { o.Settings["store.redis"] = "redis://:" + password + "@127.0.0.1:0/first" },
	} {
		options := embedded(t, new(atomic.Int32))
		spoil(&options)
		err := shard.Run(t.Context(), options)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), password) {
			t.Errorf("want one line with %q, and got: %v", want, err)
		}
	}
}
