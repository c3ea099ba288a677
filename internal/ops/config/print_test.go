package config

import (
	"encoding/json"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestPrintedFileReadsBack(t *testing.T) {
	type inner struct {
		Text  string
		Small float32
		Wait  time.Duration
	}
	type game struct {
		Tables []struct {
			Inner inner
			More  []inner
		}
		Pair  [2]inner
		Grid  [][]inner
		Count int64
		Scale []float64
		On    bool
	}
	path := file(t, "")
	rapid.Check(t, func(t *rapid.T) {
		want := Default()
		want.World.Seed = rapid.Uint64().Draw(t, "seed")
		want.Store.Redis = "redis://localhost:6379/1"
		wantGame := rapid.Make[game]().Draw(t, "game")
		wantGame.Pair[0].Small = math.MaxFloat32
		var text strings.Builder
		if err := Print(&text, want, &wantGame); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		gotGame := game{Grid: [][]inner{{{}}}, Count: 9, On: true}
		got, err := Load(Sources{File: path}, &gotGame)
		// Values makes no difference between a nil slice and an empty one.
		if err != nil || !same(got, want) || !reflect.DeepEqual(Values(got, &gotGame), Values(want, &wantGame)) ||
			gotGame.Pair != wantGame.Pair {
			t.Fatalf("error %v, game %+v, from:\n%s", err, gotGame, &text)
		}
	})
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestOutputHoldsNoSecrets(t *testing.T) {
	c, game := Default(), newGame()
	c.Admin.Token, c.Login.Secret, game.APIKey = "hunter2", strings.Repeat("hunter2", 5), "hunter2"
	for url, shown := range map[string]string{
		"redis://me:hunter2@host:1/2":   "redis://REDACTED@host:1/2",
		"redis://hunter2@host":          "redis://REDACTED@host",
		"redis://:a@/hunter2@host":      "redis://REDACTED@host",
		"unix:///sock?password=hunter2": "unix:///sock?password=REDACTED",
	} {
		c.Store.Redis = url
		var text strings.Builder
		if err := Print(&text, c, game); err != nil {
			t.Fatal(err)
		}
		asJSON, err := json.Marshal(Values(c, game))
		if err != nil || strings.Contains(text.String()+string(asJSON), "hunter2") {
			t.Errorf("error %v, or a secret in:\n%s\n%s", err, &text, asJSON)
		}
		wantParts(t, text.String(), "\n# token = \"REDACTED\"\n", "\n# redis = \""+shown+"\"\n")
		wantParts(t, string(asJSON), `"api_key":"REDACTED"`, shown, `"session_ttl":"2m"`, `"walk":{"max_speed":600}`)
		if got := mustLoad(t, Sources{File: file(t, text.String())}, newGame()); !same(got, Default()) {
			t.Errorf("a placeholder was read as a value: %+v", got)
		}
	}
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	for _, text := range []string{
		"login.secret = 'Z9876'",
		"login.secret = Z9876",
		"login.secret = 9876",
		"login.secret = 9876e9876",
		"login.secret = ['Z9876']",
		`login.secret = "a\Z9876"`,
		`login.secret = "a"Z9876"`,
		"login.secret = “Z9876”",
		"login.secert = 'Z9876'",
		"[login]\nZ9876==",
		"store.redis = 'http://:Z9876@host'",
		"store.redis = 'redis://:9876/Z@host'",
		"store.redis = 'redis://:9876?Z@host'",
		"server.listen = 'redis://:Z9876@host:1'",
		"game = {title = 'leak', api_key = 'Z\"9876'}",
	} {
		_, err := Load(Sources{File: file(t, text)}, newGame())
		if err == nil || strings.Contains(err.Error(), "9876") || strings.ContainsAny(err.Error(), "Z\n") || strings.Contains(err.Error(), "U+") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
