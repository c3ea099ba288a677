package cmd

import (
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
)

func TestVersionTellsAGameFromItsEngine(t *testing.T) {
	info := &debug.BuildInfo{
		Main: debug.Module{Version: "v2.0.0+dirty"}, Deps: []*debug.Module{{Path: engineModule, Version: "v1.2.3"}},
		Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.time", Value: "noon"}, {Key: "vcs.modified", Value: "true"}},
	}
	var text strings.Builder
	table := cli.NewTable(&text)
	describeBuild("game", info).addRows(table)
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	if want := "game        v2.0.0+dirty\nengine      v1.2.3\ncommit      abc of noon, with changes\n"; !strings.HasPrefix(text.String(), want) {
		t.Errorf("got\n%s", &text)
	}
	info.Deps[0].Replace = &debug.Module{Path: "../worldmesh"}
	if engine := describeBuild("game", info).Engine; engine != "(devel)" {
		t.Errorf("an engine from a folder is %q", engine)
	}
}

func TestShellsAreToldWhatFits(t *testing.T) {
	const nothing, files, folders = cobra.ShellCompDirectiveNoFileComp, cobra.ShellCompDirectiveDefault, cobra.ShellCompDirectiveFilterDirs
	for line, want := range map[string]struct {
		words     string
		otherwise cobra.ShellCompDirective
	}{
		"ver":                    {"version", nothing},
		"serve --li":             {"--listen", nothing},
		"serve --listen ":        {"", nothing},
		"serve --config ":        {"", files},
		"serve --data ":          {"", folders},
		"token ":                 {"", nothing},
		"config check ":          {"", files},
		"replay ":                {"", files},
		"regions split --axis ":  {"x y", nothing},
		"sim --pattern ":         {"roam border crowd", nothing},
		"bench scale --pattern ": {"roam border crowd corner towns instances", nothing},
	} {
		out, _, err := runOffline(t, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...)...)
		if got := strings.Join(strings.Fields(out), " "); err != nil || got != strings.TrimSpace(fmt.Sprintf("%s :%d", want.words, want.otherwise)) {
			t.Errorf("%q: got %q, %v", line, got, err)
		}
	}
}
