package main

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/browsertest"
	"github.com/worldmesh/worldmesh/transport/client"
)

// newGame runs "new" outside the checkout, and returns a shell in the game's folder.
func newGame(t *testing.T) *shell {
	clone, err := filepath.Abs("../..")
	must(t, err)
	sh := newShell(t, "GOPROXY=off", "GOWORK=off", "TMPDIR="+t.TempDir())
	var made struct{ Name, Dir string }
	must(t, json.Unmarshal([]byte(sh.succeeds("new", "My Game", "--from", clone, "--json")), &made))
	if made.Name != "my-game" {
		t.Fatalf("the game is named %q", made.Name)
	}
	sh.dir, sh.patience = made.Dir, 10*time.Minute
	sh.runGo("list", "-export", ".") // compiles it, which takes longer than a test waits if the build cache is empty
	return sh
}

func (sh *shell) runGo(args ...string) string {
	sh.t.Helper()
	command := exec.CommandContext(sh.t.Context(), "go", args...)
	command.Dir, command.Env = sh.dir, sh.env
	out, err := command.CombinedOutput()
	if err != nil {
		sh.t.Fatalf("go %q: %v\n%s", args, err, out)
	}
	return string(out)
}

// edit saves a file as many editors do: by renaming a new one over it.
func (sh *shell) edit(name, old, now string) {
	sh.t.Helper()
	path := filepath.Join(sh.dir, name)
	text, err := os.ReadFile(path)
	if must(sh.t, err); !strings.Contains(string(text), old) {
		sh.t.Fatalf("%s has no %q", name, old)
	}
	must(sh.t, os.WriteFile(path+"~", []byte(strings.ReplaceAll(string(text), old, now)), 0o600))
	must(sh.t, os.Rename(path+"~", path))
}

func (sh *shell) dev(args ...string) *server {
	sh.t.Helper()
	return sh.start(sh.command(append([]string{"dev", "--json"}, args...)...))
}

func TestDevSwapsBuildsAndKeepsTheWorld(t *testing.T) {
	t.Parallel()
	sh := newGame(t)
	if out := sh.runGo("test", "-v", "./..."); !strings.Contains(out, "--- PASS") {
		t.Errorf("no test ran:\n%s", out)
	}
	must(t, os.WriteFile(filepath.Join(sh.dir, "world.toml"), []byte("[game]\nspeed = 600\n"), 0o600))
	s := sh.dev("--fresh", "--config", "world.toml")
	c, err := s.dial(client.Options{Guest: "ada", ReconnectFor: patience})
	must(t, err)
	var avatar client.ID
	until(t, c, "ada is in the world", func(r *client.Replica) bool { avatar = r.Avatar(); return r.Self() != nil })
	sees := func(what string, check func(*client.Replica) bool) {
		t.Helper()
		until(t, c, what, func(r *client.Replica) bool { return r.Self() != nil && r.Avatar() == avatar && check(r) })
	}

	sh.edit("game.go", "for in := range walk", "luck.Spread(&c.Yaw)\nfor in := range walk")
	sh.edit("game.go", "import (", "import (\n\"example.com/my-game/luck\"")
	s.awaitLog("the build failed, so the last one keeps running")
	if len(s.log.With("game.go:")) == 0 || len(s.log.With("stopping")) > 0 {
		t.Error("a failed build must be shown, and must not stop the server")
	}

	must(t, os.Mkdir(filepath.Join(sh.dir, "luck"), 0o700))
	must(t, os.WriteFile(filepath.Join(sh.dir, "luck", "luck.go"), []byte("package luck\nfunc Spread(yaw *float64) { *yaw = 1 }\n"), 0o600))
	sees("the package that was missing runs", func(r *client.Replica) bool { return r.Body().Yaw > 0.9 })

	sh.edit("world.toml", "600", "1000")
	sees("the new setting is in force", func(r *client.Replica) bool {
		var step float64
		return r.Shared("step", &step) == nil && step > 30
	})

	sh.edit("game.go", `(g, "coin"`, `(g, "gem"`)
	s.awaitLog("the new build did not start, so the last one runs again")
	sh.succeeds("audit", "--admin", s.Admin)
	if coins := sh.succeeds("entities", "--admin", s.Admin, "--kind", "coin", "--json"); strings.Count(coins, `"coin"`) != 300 {
		t.Errorf("a build that would drop the coins has left %.200s", coins)
	}

	s.kill()
	eventually(t, "the server has followed dev", func() bool {
		conn, err := net.Dial("tcp", s.Admin)
		return err != nil || conn.Close() != nil
	})
	// The folder's lock is the last thing that it lets go of.
	eventually(t, "the data folder is free", func() bool {
		_, stderr, _ := sh.run("saves", "check")
		return !strings.Contains(stderr, "in use")
	})
}

func TestDevRecoversACrashWithTheBuildThatCrashed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it interrupts a process")
	}
	t.Parallel()
	sh := newGame(t)
	const crash = `if _, err := os.Stat("crash"); err == nil && os.Remove("crash") == nil { os.Exit(3) }`
	sh.edit("game.go", "import (", "import (\n\"os\"")
	sh.edit("game.go", "for in := range walk", crash+"\nfor in := range walk")
	s := sh.dev()
	c, err := s.dial(client.Options{Guest: "ada", ReconnectFor: patience})
	must(t, err)
	s.awaitCheckpoints(1)
	must(t, os.WriteFile(filepath.Join(sh.dir, "crash"), nil, 0o600))
	s.awaitLog("exit status 3; save a file to start it again")

	sh.edit("game.go", crash, "_, c.Yaw = os.Args, 1")
	until(t, c, "the mended build runs", func(r *client.Replica) bool { return r.Self() != nil && r.Body().Yaw > 0.9 })
	s.interrupt()
}

func TestNewAndDevRefuseTheWrongFolder(t *testing.T) {
	t.Parallel()
	clone, err := filepath.Abs("../..")
	must(t, err)
	sh := newShell(t)
	sh.fails("the folder of a game's module", "dev")
	sh.fails("is no clone of worldmesh", "new", "game", "--from", ".")
	sh.fails("choose a name such as mygame", "new", "v2", "--from", clone)
	if _, err := os.Stat(filepath.Join(sh.dir, "game")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a refused command has made its folder: %v", err)
	}
	sh.succeeds("new", "game", "--from", clone)
	sh.fails("already holds", "new", "game", "--from", clone)
}

func newGameIsPlayedAndFollowsEdits(t *testing.T, page *browsertest.Page) {
	page.AllowWebSocket()
	page.AllowErrors(browsertest.RequestFailed, "status of 503")
	sh := newGame(t)
	s := sh.dev("--bots", "3")
	page.Open(s.playURL())
	page.UntilText("#status", "score")
	var name string
	page.Eval("sessionStorage.guest", &name)
	x := func() float64 {
		var found []struct{ Pos []float64 }
		must(t, json.Unmarshal([]byte(sh.succeeds("entities", "--admin", s.Admin, "--owner", name, "--json")), &found))
		return found[0].Pos[0]
	}
	start, key := x(), "KeyD"
	if start > 0 {
		key = "KeyA"
	}
	page.KeyDown(key)
	page.UntilFunc("the avatar has walked", func() bool { return max(x()-start, start-x()) > 200 })
	page.KeyUp(key)
	page.Screenshot("starter")

	sh.edit("page/main.js", "guest: sessionStorage.guest", `guest: "edited"`)
	// The browser takes no questions while it loads a page, so the server is asked.
	eventually(t, "the page has reloaded itself", func() bool {
		_, _, err := sh.run("entity", "edited", "--admin", s.Admin)
		return err == nil
	})
	page.UntilText("#status", "edited, score")
	s.interrupt()
}
