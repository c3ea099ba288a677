package cmd_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "github.com/worldmesh/worldmesh/cmd" // so that a change to the product is not answered from the test cache
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	_ "github.com/worldmesh/worldmesh/region/regiontest" // likewise
)

// TestTutorial follows docs/tutorial.md in a module outside the checkout.
func TestTutorial(t *testing.T) {
	m := newTutorialModule(t)
	m.run(t, "go", "install", ".", "./play", "./stroll")
	orchard := filepath.Join(m.dir, "bin", "orchard")

	t.Run("the README's game", func(t *testing.T) {
		if out := m.run(t, filepath.Join(m.dir, "bin", "stroll"), "sim", "--ticks", "30", "--json"); !strings.Contains(out, `"violations":0`) {
			t.Errorf("sim says %s", out)
		}
	})

	t.Run("test", func(t *testing.T) {
		if out := m.run(t, "go", "test", "-v", "."); !strings.Contains(out, "--- PASS") {
			t.Errorf("no test ran:\n%s", out)
		}
	})

	t.Run("sim", func(t *testing.T) {
		flags := regexp.MustCompile(`(?m)^\./orchard (sim .*--compare.*)$`).FindStringSubmatch(m.doc)
		if flags == nil {
			t.Fatal("the tutorial has no sim --compare")
		}
		var result struct {
			Hash     string
			Handoffs int
		}
		out := m.run(t, orchard, append(strings.Fields(flags[1]), "--json")...)
		m.must(t, json.Unmarshal([]byte(out), &result))
		if result.Handoffs == 0 || result.Hash == "" || strings.Count(out, result.Hash) != 2 {
			t.Errorf("want handoffs, and one hash for both layouts:\n%s", out)
		}
	})

	t.Run("play", func(t *testing.T) {
		server, apples := m.serve(t, orchard), 0
		for range 2 {
			had, has, _ := m.play(t, server)
			if had < apples || has <= had {
				t.Fatalf("a player who had saved %d apples had %d, and has %d", apples, had, has)
			}
			apples = has
		}
	})

	t.Run("the released tutorial", func(t *testing.T) {
		m.run(t, "go", "build", "-o", os.DevNull, "./released/play")
		if out := m.run(t, "go", "test", "-v", "./released"); !strings.Contains(out, "--- PASS") {
			t.Errorf("no test ran:\n%s", out)
		}
	})

	t.Run("the released tutorial's saves", func(t *testing.T) {
		const savedApples = 3
		m.must(t, os.CopyFS(filepath.Join(m.dir, "saved"), os.DirFS(releasedTutorial)))
		flags := []string{"--config", filepath.Join("saved", "world.toml"), "--data", filepath.Join("saved", "data")}
		m.run(t, orchard, append([]string{"saves", "check"}, flags...)...)
		server := m.serve(t, orchard, flags...)
		had, _, galas := m.play(t, server)
		if had < savedApples || galas < savedApples { // a tree may be within reach at once
			t.Errorf("the player had %d apples, and has %d Galas: want the %d that were saved", had, galas, savedApples)
		}
	})
}

// releasedTutorial has that release's page, and a data folder that its game wrote.
const releasedTutorial = "testdata/released/v1-tutorial"

// play runs the tutorial's client, which picks an apple.
func (m *tutorialModule) play(t *testing.T, server adminapi.Started) (had, has, galas int) {
	t.Helper()
	out := m.run(t, filepath.Join(m.dir, "bin", "play"), server.Address, server.CertificateSHA256)
	if _, err := fmt.Sscanf(out, "ada had %d, has %d:", &had, &has); err != nil {
		t.Fatalf("the client says %q", out)
	}
	if _, count, found := strings.Cut(out, "Gala:"); found {
		_, err := fmt.Sscanf(count, "%d", &galas)
		m.must(t, err)
	}
	return had, has, galas
}

type tutorialModule struct{ dir, doc string }

func newTutorialModule(t *testing.T) *tutorialModule {
	m := &tutorialModule{dir: t.TempDir()}
	checkout, err := filepath.Abs("..")
	m.must(t, err)
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(checkout, name))
		m.must(t, err)
		return strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	m.doc = read("docs/tutorial.md")
	// The checkout's requirements stand in for "go mod tidy", which may need the network.
	files := map[string]string{"go.mod": read("go.mod"), "go.sum": read("go.sum")}
	for folder, page := range map[string]string{".": m.doc, "released": read("cmd/" + releasedTutorial + "/tutorial.md")} {
		for _, block := range regexp.MustCompile("(?ms)^```go(.*?)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
			name, named := strings.CutPrefix(block[1], " title=")
			if !named {
				t.Fatalf("this block names no file, and so is not tested:\n%s", block[0])
			}
			files[filepath.Join(folder, name)] += block[2] + "\n"
		}
	}
	for name, text := range files {
		m.must(t, os.MkdirAll(filepath.Dir(filepath.Join(m.dir, name)), 0o700))
		m.must(t, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600))
	}
	_, example, _ := strings.Cut(read("README.md"), "```go\n")
	example, _, _ = strings.Cut(example, "```")
	m.must(t, os.Mkdir(filepath.Join(m.dir, "stroll"), 0o700))
	m.must(t, os.WriteFile(filepath.Join(m.dir, "stroll", "main.go"), []byte(example), 0o600))
	const product = "github.com/worldmesh/worldmesh"
	m.run(t, "go", "mod", "edit", "-module", "orchard", "-require", product+"@v0.0.0", "-replace", product+"="+checkout)
	return m
}

func (m *tutorialModule) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	c := exec.CommandContext(ctx, name, args...)
	c.Dir = m.dir
	for _, variable := range c.Environ() {
		if !strings.HasPrefix(variable, "WORLDMESH_") {
			c.Env = append(c.Env, variable)
		}
	}
	c.Env = append(c.Env, "GOPROXY=off", "GOWORK=off", "GOBIN="+filepath.Join(m.dir, "bin"))
	return c
}

// run returns the standard output of a command that must succeed.
func (m *tutorialModule) run(t *testing.T, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var stderr strings.Builder
	c := m.command(ctx, name, args...)
	c.Stderr = &stderr
	out, err := c.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", c, err, out, &stderr)
	}
	return string(out)
}

func (m *tutorialModule) serve(t *testing.T, binary string, flags ...string) (started adminapi.Started) {
	c := m.command(t.Context(), binary, append([]string{"serve", "--json", "--regions", "2x2", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}, flags...)...)
	c.Stderr = t.Output()
	out, err := c.StdoutPipe()
	m.must(t, err)
	m.must(t, c.Start())
	t.Cleanup(func() { _ = c.Wait() }) // the end of the context has killed it
	m.must(t, json.NewDecoder(out).Decode(&started))
	return started
}

func (*tutorialModule) must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
