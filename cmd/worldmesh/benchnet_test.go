package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"
)

func TestBenchNetProfilesAServerOfWebSockets(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "server.prof")
	out := newShell(t).succeeds("bench", "net", "--players", "6", "--duration", "1s", "--transport", "websocket", "--server-profile", path, "--json")
	wantNumbers(t, out, map[string]span{"connected": {6, 6}, "cpu_us_per_player_tick": positive})
	saved, err := os.ReadFile(path)
	must(t, err)
	parsed, err := profile.ParseData(saved)
	if must(t, err); parsed.PeriodType.Type != "cpu" {
		t.Errorf("the server's profile is of %s", parsed.PeriodType.Type)
	}
}
