package tools

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/tools/internal/replay"
)

// replayFlags are the flags of replay, as they were typed.
type replayFlags struct {
	regions, entity string
	from, until     uint64
}

func replayCommand(app *cli.App) *cobra.Command {
	var f replayFlags
	c := &cobra.Command{
		Use:   "replay FILE",
		Short: "Run a recording again and verify every tick",
		Long: `Run what "serve --record" wrote, on any layout and as fast as it goes, without a network and without
calling the game's services. The world hash is verified on every tick. The replay stops on the first
tick that differs, and the exit status is then 1.`,
		Example: fmt.Sprintf(`  %[1]s replay evening.rec --regions 4x4
  %[1]s replay evening.rec --from 938102400 --until 938102400 --entity ann`, app.Name),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`replay takes one file: give one that "serve --record" wrote`)
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error { return runReplay(c, app, &f, args[0]) },
	}
	cli.AddConfigFlag(c)
	flags := c.Flags()
	flags.Lookup("config").Usage = "TOML `file` with the game's secrets, which no recording holds"
	flags.StringVar(&f.regions, "regions", "", "layout as `CxR`, columns by rows (default: a region for each core)")
	flags.Uint64Var(&f.from, "from", 0, "start at the last checkpoint at or before this `tick`")
	flags.Uint64Var(&f.until, "until", 0, "stop after this `tick`")
	flags.StringVar(&f.entity, "entity", "", "print the entity with this `id`, or the player with this name, at the last tick")
	return c
}

func (f *replayFlags) parse(c *cobra.Command) (options replay.Options, err error) {
	options.Entity = f.entity
	if c.Flags().Changed("regions") {
		if options.Columns, options.Rows, err = config.ParseRegions(f.regions); err != nil {
			return options, fmt.Errorf("--regions: %w", err)
		}
	}
	if c.Flags().Changed("from") {
		options.From = new(world.Tick(f.from))
	}
	if c.Flags().Changed("until") {
		options.Until = new(world.Tick(f.until))
	}
	const progressEvery = 2 * time.Second
	told := time.Now()
	options.Progress = func(done, total int) {
		if time.Since(told) >= progressEvery {
			cli.Progress(c, "replayed %d of %d ticks", done, total)
			told = time.Now()
		}
	}
	return options, nil
}

func runReplay(c *cobra.Command, app *cli.App, flags *replayFlags, path string) error {
	options, err := flags.parse(c)
	if err != nil {
		return err
	}
	setup, err := app.Load(c)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w: check the path of the recording", err)
	}
	defer func() { _ = file.Close() }()
	result, err := replayFile(c, file, options, func(header *recording.Header) (tickio.Program, error) {
		if err := header.CheckGame(app.Name); err != nil {
			return nil, err
		}
		if err := config.ImportGame(header.Config, setup.Game); err != nil {
			return nil, fmt.Errorf("the game refuses its settings (%w): replay it with the build that recorded it", err)
		}
		return setup.Compile(header.Settings)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if cli.JSON(c) {
		err = cli.PrintJSON(c, result)
	} else {
		err = printReplay(c.OutOrStdout(), result)
	}
	if err != nil {
		return err
	}
	return replayVerdict(result, options.Entity)
}

func replayFile(c *cobra.Command, file *os.File, options replay.Options, compile replay.Compile) (*replay.Result, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New(`it is not a regular file: give one that "serve --record" wrote`)
	}
	opened, err := recording.Open(file, info.Size())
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

func printReplay(w io.Writer, r *replay.Result) error {
	t := cli.NewTable(w)
	if r.Ticks == 0 {
		t.Row("ticks", 0)
		return t.Flush()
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
		for _, field := range e.Fields {
			t.Row("  "+field.Name, field.Value)
		}
		if e.Namesake != 0 {
			t.Row("namesake", fmt.Sprintf("a player has this id as their name, and is entity %s", e.Namesake))
		}
	}
	return t.Flush()
}
