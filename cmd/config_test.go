package cmd

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
)

type offlineConfig struct {
	Lives int `doc:"How many lives a player has."`
}

func TestAGameSetsTheDefaultSizeOfItsWorld(t *testing.T) {
	app := App[offlineConfig]{WorldSize: region.Vec3{X: 9000, Z: 500}}.erase()
	for _, env := range [][]string{nil, {"WORLDMESH_WORLD_WIDTH=7000"}} {
		setup, err := app.LoadFrom(config.Sources{Env: env})
		if err != nil {
			t.Fatal(err)
		}
		if w := setup.Config.World; w.Width != float64(9000-2000*len(env)) || w.Depth != 24000 || w.Height != 500 {
			t.Errorf("with %q the world is %+v", env, w)
		}
	}
}

// runOffline runs a command of a game that refuses thirteen lives.
func runOffline(t *testing.T, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	app := App[offlineConfig]{Name: "game", Defaults: offlineConfig{Lives: 3}, Define: func(g *region.Game, c offlineConfig) error {
		region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		if c.Lives == 13 {
			return errors.New("thirteen is unlucky")
		}
		return nil
	}}
	var out, notes strings.Builder
	root := newRoot(app.erase(), "")
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&notes)
	err = root.ExecuteContext(t.Context())
	return out.String(), notes.String(), err
}

func writeOffline(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAPrintedConfigPassesTheCheckAndKeepsSecrets(t *testing.T) {
	t.Chdir(t.TempDir())
	writeOffline(t, "mine.toml", "[game]\nlives = 5\n[admin]\ntoken = \"open-sesame-please\"\n")
	printed, _, err := runOffline(t, "config", "print", "--config", "mine.toml")
	if err != nil || !strings.Contains(printed, "# How many lives a player has.\nlives = 5\n") || strings.Contains(printed, "sesame") {
		t.Fatalf("%v:\n%s", err, printed)
	}
	writeOffline(t, "printed.toml", printed)
	if out, _, err := runOffline(t, "config", "check", "printed.toml"); out != "printed.toml is valid.\n" {
		t.Errorf("%q, %v", out, err)
	}
	out, _, err := runOffline(t, "config", "print", "--config", "mine.toml", "--json")
	if !json.Valid([]byte(out)) || !strings.Contains(out, `"lives":5`) || strings.Contains(out, "sesame") {
		t.Errorf("%s, %v", out, err)
	}
	if files, _ := os.ReadDir("."); len(files) != 2 {
		t.Errorf("files were written: %v", files)
	}
}

func TestConfigCheckFindsWhatWouldStopAServer(t *testing.T) {
	t.Chdir(t.TempDir())
	public, private, _ := ed25519.GenerateKey(nil)
	for name, until := range map[string]time.Time{"cert": time.Now().Add(time.Hour), "old": time.Now().Add(-time.Hour)} {
		certificate, _ := x509.CreateCertificate(rand.Reader, &x509.Certificate{NotAfter: until}, &x509.Certificate{}, public, private)
		writeOffline(t, name, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	writeOffline(t, "key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	for text, want := range map[string]string{
		"[world]\nsed = 1":                                "w.toml:2",
		"[game]\nlives = 13":                              "thirteen is unlucky",
		"[world]\ncell_size = 200\nregions = '100x100'":   "too many regions",
		"[server]\ncert_file = 'gone'\nkey_file = 'key'":  "server.cert_file: open gone",
		"[server]\ncert_file = 'cert'\nkey_file = 'gone'": "server.key_file: open gone",
		"[server]\ncert_file = 'key'\nkey_file = 'cert'":  "give a PEM certificate",
		"[server]\ncert_file = 'old'\nkey_file = 'key'":   "the certificate expired on",
		"[server]\ncert_file = 'cert'\nkey_file = 'key'":  "",
	} {
		writeOffline(t, "w.toml", text)
		if _, _, err := runOffline(t, "config", "check", "w.toml"); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestOfflineMistakesAreRefusedAndWriteNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, args := range [][]string{
		{"config", "chek"}, {"config", "check"}, {"config", "check", ""}, {"config", "check", "gone.toml"}, {"config", "print", "w.toml"},
		{"token"}, {"token", "a\nb"}, {"token", "alice", "--ttl", "0s"}, {"token", "alice", "--config", "gone.toml"},
	} {
		if out, _, err := runOffline(t, args...); err == nil || out != "" {
			t.Errorf("%q printed %q, and its error is %v", args, out, err)
		}
	}
	if files, _ := os.ReadDir("."); len(files) != 0 {
		t.Errorf("files were written: %v", files)
	}
}

func TestAMintedTokenOpensItsWorld(t *testing.T) {
	t.Chdir(t.TempDir())
	first, note, err := runOffline(t, "token", "alice", "--data", "here")
	if err != nil || !strings.Contains(note, "new secret") {
		t.Fatalf("%q, %v", note, err)
	}
	secret, _ := token.LoadSecret("", "here")
	if login, err := (token.Verifier{Secret: secret, Audience: "world"}).Verify(t.Context(), strings.TrimSpace(first)); login.Name != "alice" {
		t.Errorf("the token is for %+v: %v", login, err)
	}

	configured := strings.Repeat("s", 32)
	writeOffline(t, "w.toml", "[world]\nname = 'north'\n[login]\nsecret = '"+configured+"'")
	out, note, _ := runOffline(t, "token", "bob", "--config", "w.toml", "--ttl", "48h", "--json")
	var minted struct {
		Token   string
		Expires time.Time
	}
	if err := json.Unmarshal([]byte(out), &minted); err != nil || note != "" || time.Until(minted.Expires).Round(time.Hour) != 48*time.Hour {
		t.Errorf("%s%s%v", out, note, err)
	}
	if login, err := (token.Verifier{Secret: []byte(configured), Audience: "north"}).Verify(t.Context(), minted.Token); login.Name != "bob" {
		t.Errorf("the token is for %+v: %v", login, err)
	}
}
