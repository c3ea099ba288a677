package clients_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/bindings"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
)

// zooBuilds has the servers that a client on the first one's bindings meets, with the difference that it must name.
var zooBuilds = []struct {
	define     func(*region.Game) error
	difference string
}{
	{defineZoo[keeper, every](""), ""},
	{defineZoo[grownKeeper, grownEvery]("grown"), ""},
	{defineZoo[struct {
		Score int64 `mesh:"all"`
	}, every](""), `the field Score of the kind "hero" is int32 in the bindings, but int64`},
	{defineZoo[struct{ Score int32 }, every](""), `the field Score of the kind "hero" is int32 in the bindings, but missing`},
	{defineZoo[keeper, struct {
		Items []struct {
			Name region.Map[uint8, *[2]float32]
		}
	}](""), `the field All.Items.Name of the component "pack" of the kind "hero" is string in the bindings, but map of uint8 to optional array of 2 float32`},
	{defineZoo[keeper, every]("no component"), `the component "score" of the kind "hero" is in the bindings, but missing`},
	{defineZoo[keeper, every]("reliable steps"), `the input "step" is per-tick in the bindings, but reliable`},
	{defineZoo[keeper, every]("no notice"), `the notice "+" is in the bindings, but missing`},
}

// Each program in testdata/bindings takes pairs of an address and a pin. With each server in turn it sends a value of
// every type, checks what comes back through every typed handler, and prints "played" or why the client has ended.
func TestGeneratedBindingsPlayWithTheServersThatFitAndNameWhatDiffers(t *testing.T) {
	cfg := servertest.Config(t)
	game, err := tickio.Compile("zoo", cfg.Settings(), zooBuilds[0].define)
	must(t, err)
	for _, language := range []struct {
		name, file string
		build      func(t *testing.T, dir string) []string
	}{{"ts", "bindings.ts", buildTypeScriptCheck}, {"csharp", "Bindings.cs", buildCSharpCheck}, {"c", "zoo.h", buildCCheck}} {
		t.Run(language.name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS("testdata/bindings")))
			code, err := bindings.Generate(game.Rules(), language.name, "")
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, language.file), code, 0o600))
			command, want := language.build(t, dir), ""
			for _, build := range zooBuilds {
				server, err := servertest.Start(t, servertest.Config(t), "zoo", build.define, launch.Extras{})
				must(t, err)
				command = append(command, server.Status().Address, server.Status().CertificateSHA256)
				if build.difference == "" {
					want += "played\n"
				} else {
					want += "mismatch: " + build.difference + " on the server: generate the bindings again\n"
				}
			}
			var complaints strings.Builder
			check := exec.CommandContext(testkit.Bounded(t), command[0], command[1:]...)
			check.Stderr = &complaints
			if got, err := check.Output(); err != nil || string(got) != want {
				t.Errorf("it has ended with %v after:\n%s%s\nwant:\n%s", err, got, &complaints, want)
			}
		})
	}
}

func execute(t *testing.T, command ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

func buildTypeScriptCheck(t *testing.T, dir string) []string {
	node, tools := toolchain(t, "node"), filepath.Dir(toolchain(t, "../transport/web/node_modules/.bin/esbuild"))
	base, err := filepath.Abs("../transport/web/tsconfig.base.json")
	must(t, err)
	config := `{"extends": "` + base + `", "files": ["check.ts"]}`
	must(t, os.WriteFile(filepath.Join(dir, "tsconfig.json"), []byte(config), 0o600))
	execute(t, node, filepath.Join(tools, "tsc"), "-p", dir)
	execute(t, filepath.Join(tools, "esbuild"), dir+"/check.ts", "--bundle", "--platform=node", "--format=esm", "--outfile="+dir+"/check.mjs")
	return []string{node, "--experimental-websocket", dir + "/check.mjs"}
}

// buildCSharpCheck calls the compiler itself, which takes a third of MSBuild's time.
func buildCSharpCheck(t *testing.T, dir string) []string {
	buildCSharp(t)
	dotnet := strings.TrimSpace(execute(t, "../.ci/ensure-dotnet", "dotnet"))
	sdk := regexp.MustCompile(`(?m)^(8\S+) \[(.*)\]`).FindStringSubmatch(execute(t, dotnet, "--list-sdks"))
	standard, err := filepath.Glob(sdk[2] + "/../packs/NETStandard.Library.Ref/2.1.*/ref/netstandard2.1/netstandard.dll")
	if must(t, err); len(standard) == 0 {
		t.Fatalf("the SDK in %s has no netstandard2.1", sdk[2])
	}
	execute(t, "cp", "csharp/artifacts/bin/Worldmesh/release/Worldmesh.dll", dir)
	env := []string{"env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", "DOTNET_TieredPGO=0", dotnet, "exec"}
	execute(t, slices.Concat(env, []string{
		filepath.Join(sdk[2], sdk[1], "Roslyn/bincore/csc.dll"), "-nologo", "-langversion:9", "-nullable:enable", "-warnaserror", "-warn:9999", "-optimize",
		"-r:" + standard[0], "-r:" + dir + "/Worldmesh.dll", "-doc:" + dir + "/Check.xml", "-out:" + dir + "/Check.dll", dir + "/Check.cs", dir + "/Bindings.cs",
	})...)
	return append(env, "--runtimeconfig", "csharp/programs.runtimeconfig.json", dir+"/Check.dll")
}

func buildCCheck(t *testing.T, dir string) []string {
	libraries, err := filepath.Abs(filepath.Dir(filepath.Dir(buildC(t, "player", "sanitized/test/player"))))
	must(t, err)
	strict := []string{"-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror", "-Ic/include", dir + "/check.c"}
	execute(t, slices.Concat([]string{"c++", "-std=c++11", "-fsyntax-only", "-x", "c++"}, strict)...)
	execute(t, slices.Concat([]string{"../.ci/ensure-c", "cc", "-std=c99", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"}, strict,
		[]string{"c/test/coverage.c", "-o", dir + "/check", "-L" + libraries, "-Wl,-rpath," + libraries, "-lworldmesh", "-lworldmesh_quic", "-lm"})...)
	return []string{"../.ci/ensure-c", dir + "/check"}
}
