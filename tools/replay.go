package tools

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/fieldtable"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/tools/internal/replay"
)

func replayCommand(app *cli.App) *cobra.Command {
	var options replay.Options
	c := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Run a recording again and verify every tick",
		Long: `Run what "serve --record" wrote, on any layout and as fast as it goes, without a network and without
calling the game's services. The world hash is verified on every tick. The replay stops on the first
tick that differs, and the exit status is then 1. For a cluster, give the file of every node.`,
		Example: fmt.Sprintf(`  %[1]s replay evening.rec --regions 4x4
  %[1]s replay evening.rec --from 938102400 --until 938102400 --entity ann`, app.Name),
		Args: func(c *cobra.Command, args []string) error {
			return cli.OneArgument(`a file that "serve --record" wrote`, "evening.rec")(c, args[:min(len(args), 1)])
		},
		RunE: func(c *cobra.Command, args []string) error { return runReplay(c, app, options, args) },
	}
	cli.AddConfigFlag(c)
	flags := c.Flags()
	flags.Lookup("config").Usage = "TOML `file` with the game's secrets, which no recording holds"
	addLayoutFlag(c, "regions", "layout as `CxR`, columns by rows (default: a region for each core)", &options.Columns, &options.Rows)
	flags.Func("from", "start at the last checkpoint at or before this `tick`", tickInto(&options.From))
	flags.Func("until", "stop after this `tick`", tickInto(&options.Until))
	flags.StringVar(&options.Entity, "entity", "", "print the entity with this `id`, or the player with this name, at the last tick")
	return c
}

func tickInto(tick **world.Tick) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseUint(text, 0, 64)
		*tick = new(world.Tick(n))
		return err
	}
}

func runReplay(c *cobra.Command, app *cli.App, options replay.Options, paths []string) error {
	options.Progress = cli.Counter(c, "replayed %d of %d ticks")
	setup, err := app.Load(c)
	if err != nil {
		return err
	}
	var recordings []*recording.File
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("%w: check the path of the recording", err)
		}
		defer func() { _ = file.Close() }()
		opened, err := openRecording(file)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		recordings = append(recordings, opened)
	}
	result, err := replayFiles(c, recordings, options, func(header *recording.Header) (tickio.Program, error) {
		if err := header.CheckGame(app.Name); err != nil {
			return nil, err
		}
		if err := config.ImportGame(header.Config, setup.Game); err != nil {
			return nil, fmt.Errorf("the game refuses its settings (%w): replay it with the build that recorded it", err)
		}
		return setup.Compile(header.Settings)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	return cmp.Or(cli.Report(c, result, func(t cli.Table) { addReplayRows(t, result) }), replayVerdict(result, options.Entity))
}

func openRecording(file *os.File) (*recording.File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New(`it is not a regular file: give one that "serve --record" wrote`)
	}
	return recording.Open(file, info.Size())
}

func replayFiles(c *cobra.Command, files []*recording.File, options replay.Options, compile replay.Compile) (*replay.Result, error) {
	opened, err := recording.Combine(files)
	if err != nil {
		return nil, err
	}
	result, err := replay.Run(c.Context(), opened, compile, options)
	switch {
	case err != nil || !opened.CutShort:
	case opened.Last == 0:
		cli.Progress(c, "the recording was cut short before its first tick")
	default:
		cli.Progress(c, "the recording was cut short: its last whole block ends on tick %d", opened.Last)
	}
	return result, err
}

func replayVerdict(r *replay.Result, entity string) error {
	switch {
	case !r.Matches:
		return fmt.Errorf("tick %d is the first that differs from the recording: use the build that recorded it, "+
			"and check that the game reads no clock, global variable, map order or randomness of its own", r.LastTick)
	case entity == "" || r.Entity != nil:
		return nil
	case r.LeftOn != 0:
		return fmt.Errorf("%q left the world on tick %d: see them with --until %d", entity, r.LeftOn, r.LeftOn-1)
	}
	return fmt.Errorf("%q is not in the world on tick %d: give an id of 16 hexadecimal digits or a player's name, or another tick with --until",
		entity, r.LastTick)
}

func addReplayRows(t cli.Table, r *replay.Result) {
	if r.Ticks == 0 {
		t.Row("ticks", 0)
		return
	}
	t.Row("hash", r.Hash)
	t.Row("ticks", fmt.Sprintf("%d, from %d to %d, on %s", r.Ticks, r.FirstTick, r.LastTick, r.Regions))
	t.Row("from outside", fmt.Sprintf("%d joins, %d leaves, %d inputs, %d service replies", r.Joins, r.Leaves, r.Inputs, r.Replies))
	if r.CutShort {
		t.Row("file", "cut short")
	}
	if r.Matches {
		t.Row("matches", "yes, on every tick")
	} else {
		t.Row("matches", fmt.Sprintf("no: tick %d differs", r.LastTick))
	}
	if d := r.Difference; d != nil {
		t.Row("checkpoint", fmt.Sprintf("entities that differ on tick %d: %d", d.Tick, d.Entities))
		t.Row("", fmt.Sprintf("%s %s: %s was %s, and is now %s", d.Kind, d.Entity, d.Field, d.Recorded, d.Replayed))
	}
	if e := r.Entity; e != nil {
		t.Row()
		t.Row("entity", fmt.Sprintf("%s on tick %d", e.ID, e.Tick))
		for _, fact := range e.Facts {
			t.Row("  "+fact.Name, fact.Value)
		}
		if e.Namesake != 0 {
			t.Row("namesake", fmt.Sprintf("a player has this id as their name, and is entity %s", e.Namesake))
		}
		for i, row := range fieldtable.Rows(&e.GameData) {
			if i == 0 {
				t.Row()
			}
			t.Row(row...)
		}
	}
}
