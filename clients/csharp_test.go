package clients_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/region"
)

const csharpTasks = "csharp/tasks"

var csharpBuild = sync.OnceValues(exec.Command(csharpTasks, "build").CombinedOutput)

func buildCSharp(t testing.TB) {
	t.Helper()
	testkit.Program(t, "WORLDMESH_TEST_DOTNET", "dotnet", "../.tools/dotnet/lib/dotnet/dotnet")
	testkit.Program(t, "WORLDMESH_TEST_MONO", "mono", "../.tools/mono/bin/mono")
	if output, err := csharpBuild(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func init() {
	builders = append(builders, func(t *testing.T) []program {
		buildCSharp(t)
		return []program{csharpPlayer("cs-net-ws", "dotnet", "websocket"), csharpPlayer("cs-mono-ws", "mono", "websocket")}
	}, func(t *testing.T) []program {
		buildCSharp(t)
		library := "LD_LIBRARY_PATH=" + filepath.Dir(buildC(t, "quic", "release/libworldmesh_quic.so"))
		return []program{csharpPlayer("cs-net-quic", "dotnet", "quic", library), csharpPlayer("cs-mono-quic", "mono", "quic", library)}
	})
}

func csharpPlayer(name, runtime, transport string, env ...string) program {
	// Mono's own warnings would go to standard output.
	return program{name, transport, slices.Concat([]string{"env", "MONO_LOG_DEST=/dev/stderr"}, env, []string{csharpTasks, "run", runtime, "Player"})}
}

func TestTheCSharpExamplePlaysOnlyWithAServerThatItCanTrust(t *testing.T) {
	buildCSharp(t)
	type walker struct {
		Health int32 `mesh:"all"`
	}
	server, err := servertest.Start(t, servertest.Config(t), "field", func(g *region.Game) error {
		walkers, controls := region.NewKind[walker](g, "walker", region.KindOptions{}), region.NewInput[walk](g, "control")
		walkers.Avatar(region.AvatarHooks[walker]{})
		walkers.Each(g.Phase("walk"), func(c *region.Ctx, w *walker) {
			for in := range controls.Received(c) {
				c.Pos.X += float64(in.X)
				w.Health = 100
			}
		})
		return nil
	}, launch.Extras{})
	must(t, err)

	address, pin := server.Status().Address, server.Status().CertificateSHA256
	for _, runtime := range []string{"dotnet", "mono"} {
		for _, c := range []struct{ address, pin, want string }{
			{address, "", "LoggedOut"},
			{address, pin, "LoggedOut"},
			{address, strings.Repeat("0", len(pin)), "which is not the pinned one"},
			{"wss://" + address, "", "no authority vouches for its certificate"},
		} {
			output, err := runExample(t, []string{"has joined", c.want}, csharpTasks, "run", runtime, "Example", c.address, c.pin)
			trusted := c.want == "LoggedOut"
			if !strings.Contains(output, c.want) || strings.Contains(output, "with 100 health") != trusted || (err == nil) != trusted {
				t.Errorf("on %s, with %s and the pin %q, want %q, but it ends with %v:\n%s", runtime, c.address, c.pin, c.want, err, output)
			}
		}
	}
}
