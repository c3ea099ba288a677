package cmd

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

const engineModule = "github.com/worldmesh/worldmesh"

// build is what "version" prints.
type build struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Engine is the version of this module, which differs for a game in a module of its own.
	Engine    string `json:"engine"`
	Commit    string `json:"commit"`
	Committed string `json:"committed"`
	Modified  bool   `json:"modified"`
	Go        string `json:"go"`
	Platform  string `json:"platform"`
	Formats   struct {
		Wire       int `json:"wire"`
		Link       int `json:"link"`
		Character  int `json:"character"`
		Store      int `json:"store"`
		Checkpoint int `json:"checkpoint"`
		Recording  int `json:"recording"`
		Roll       int `json:"roll"`
	} `json:"formats"`
}

func versionCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Identify this build, and the formats that it speaks and stores",
		Example: fmt.Sprintf("  %[1]s version\n  %[1]s version --json", app.Name),
		Args:    cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			info, _ := debug.ReadBuildInfo()
			b := describeBuild(app.Name, cmp.Or(info, &debug.BuildInfo{}))
			return cli.Report(c, b, b.addRows)
		},
	}
}

// describeBuild needs no linker flags: Go takes the version from the clone's tags and commit.
func describeBuild(name string, info *debug.BuildInfo) build {
	b := build{Name: name, Version: cmp.Or(info.Main.Version, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	b.Engine = b.Version
	for _, module := range info.Deps {
		if module.Path == engineModule {
			b.Engine = cmp.Or(cmp.Or(module.Replace, module).Version, "(devel)")
		}
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.Commit = setting.Value
		case "vcs.time":
			b.Committed = setting.Value
		case "vcs.modified":
			b.Modified = setting.Value == "true"
		}
	}
	f := &b.Formats
	f.Wire, f.Link, f.Character, f.Checkpoint = protocol.Version, network.LinkVersion, character.Format, checkpoint.Format
	f.Store, f.Recording, f.Roll = envelope.Format, recording.Format, membership.Format
	return b
}

func (b build) addRows(table cli.Table) {
	table.Row(b.Name, b.Version)
	if b.Engine != b.Version {
		table.Row("engine", b.Engine)
	}
	if commit := b.Commit + " of " + b.Committed; b.Modified {
		table.Row("commit", commit+", with changes")
	} else if b.Commit != "" {
		table.Row("commit", commit)
	}
	table.Row("built with", b.Go+" for "+b.Platform)
	f := b.Formats
	table.Row("speaks", fmt.Sprintf("wire %d, link %d", f.Wire, f.Link))
	table.Row("stores", fmt.Sprintf("character %d, store %d, checkpoint %d, recording %d, roll %d",
		f.Character, f.Store, f.Checkpoint, f.Recording, f.Roll))
}
