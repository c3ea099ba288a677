package clients_test

import (
	"crypto/tls"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

var must, eventually = testkit.Must, testkit.Eventually

// With one of these as its first argument, the test's binary is a node or the Go client's player.
const nodeRole, playerRole = "node", "player"

func TestMain(m *testing.M) {
	var err error
	switch args := slices.Concat(os.Args[1:], []string{""}); args[0] {
	case nodeRole:
		err = runNode()
	case playerRole:
		err = runPlayer(os.Args[2:])
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func self(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

var (
	// builders has a function for each language, which builds its programs. Each runs in a subtest that ends before
	// they do, so that a missing toolchain skips only that language.
	builders []func(t *testing.T) []program
	// scratch is a folder for what they build.
	scratch string

	chosen = flag.String("players", "", "run only the programs whose names match this `regexp`")
)

// toolchain returns a program's path. Without it the language is skipped, or fails if CI=true.
func toolchain(t testing.TB, name string) string {
	t.Helper()
	return testkit.Program(t, "WORLDMESH_TEST_"+strings.ToUpper(filepath.Base(name)), name)
}

func buildPrograms(t *testing.T) (programs []program) {
	scratch = t.TempDir()
	wanted, err := regexp.Compile(*chosen)
	must(t, err)
	for _, build := range builders {
		t.Run("build", func(t *testing.T) {
			for _, p := range build(t) {
				if wanted.MatchString(p.name) {
					programs = append(programs, p)
				}
			}
		})
	}
	if t.Failed() || len(programs) == 0 {
		t.Fatal("the programs to run are missing")
	}
	return programs
}

// node is a server's process behind its proxy.
type node struct {
	*testkit.Process
	*proxy
	pin string
}

func startNode(t *testing.T, name, redisURL string) node {
	t.Helper()
	n, data := node{proxy: newProxy(t)}, t.TempDir()
	cmd := exec.Command(self(t), nodeRole)
	for key, value := range map[string]string{
		"SERVER_LISTEN": n.inside, "SERVER_PUBLIC_ADDRESS": n.outside, "ADMIN_LISTEN": "127.0.0.1:0",
		"STORE_REDIS": redisURL, "STORE_DATA": data, "LIMITS_LOGIN_TIMEOUT": "1m",
		"CLUSTER_NODE": name, "CLUSTER_PEER": "127.0.0.1:0", "CLUSTER_FAILURE_TIMEOUT": "8s", "CLUSTER_TRANSFER_AFTER": "200ms",
		"WORLD_TICK": "50ms", "WORLD_REGIONS": "2x1", "WORLD_HANDOFF_MARGIN": "10", "REPLICATION_TOLERANCE": "0",
	} {
		cmd.Env = append(cmd.Env, "WORLDMESH_"+key+"="+value)
	}
	var err error
	n.Process, err = testkit.Start(t, cmd, `ready (\w+)\n`)
	must(t, err)
	t.Cleanup(func() {
		if n.Kill(t); t.Failed() {
			t.Logf("the log of %s:\n%s", name, cmd.Stdout)
		}
	})
	n.pin = n.Ready[1]
	file := filepath.Join(data, "certificate.pem")
	certificate, err := tls.LoadX509KeyPair(file, file)
	must(t, err)
	n.start(certificate)
	return n
}
