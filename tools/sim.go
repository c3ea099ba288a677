package tools

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/config"
	"github.com/worldmesh/worldmesh/tools/internal/sim"
)

// simFlags are the flags of sim. Those that are text here have yet to be parsed.
type simFlags struct {
	options                   sim.Options
	regions, compare, pattern string
}

func simCommand(app *cli.App) *cobra.Command {
	var f simFlags
	c := &cobra.Command{
		Use:   "sim",
		Short: "Run the game under a seeded scheduler and check every tick",
		Long: `Run the real regions and clients without a network or a clock, in an order that the seed decides.
Ownership, ghosts and every client's view are checked on each tick. The hash is the same for every
layout; if it is not, --compare names the first tick, entity and field that differ.
The exit status is 1 if there is a violation.`,
		Example: fmt.Sprintf(`  %[1]s sim --seed 7 --regions 3x5 --players 500 --monsters 2000
  %[1]s sim --regions 8x8 --compare 1x1 --faults
  %[1]s sim --rebalance --compare 1x1`, app.Name),
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return runSim(c, app, &f) },
	}
	cli.AddConfigFlag(c)
	cli.AddKeyFlag(c, "seed", "world.seed", "1", "`number` that decides the world, the players and the schedule")
	flags := c.Flags()
	flags.StringVar(&f.regions, "regions", "2x2", "layout as `CxR`, columns by rows")
	flags.StringVar(&f.compare, "compare", "", "also run the layout `CxR`, and name the first difference")
	flags.IntVar(&f.options.Players, "players", 100, "number of simulated players")
	flags.IntVar(&f.options.Monsters, "monsters", 200, "number of monsters that the game is asked for")
	flags.IntVar(&f.options.Ticks, "ticks", 300, "number of ticks to run")
	flags.StringVar(&f.pattern, "pattern", "roam", "how players move: `roam`, border or crowd")
	flags.BoolVar(&f.options.Faults, "faults", false, "stall regions, and lose, delay and repeat clients' datagrams")
	flags.BoolVar(&f.options.Rebalance, "rebalance", false, "keep splitting and merging regions and moving their borders, at random")
	flags.BoolVar(&f.options.Serialise, "serialise", false, "send every batch and view through its encoding")
	return c
}

func (f *simFlags) parse(c *cobra.Command) (options sim.Options, err error) {
	options = f.options
	if options.Regions.Columns, options.Regions.Rows, err = config.ParseRegions(f.regions); err != nil {
		return options, fmt.Errorf("--regions: %w", err)
	}
	if c.Flags().Changed("compare") {
		if options.Compare.Columns, options.Compare.Rows, err = config.ParseRegions(f.compare); err != nil {
			return options, fmt.Errorf("--compare: %w", err)
		}
	}
	if err := options.Pattern.UnmarshalText([]byte(f.pattern)); err != nil {
		return options, fmt.Errorf("--pattern: %w", err)
	}
	return options, nil
}

func runSim(c *cobra.Command, app *cli.App, flags *simFlags) error {
	options, err := flags.parse(c)
	if err != nil {
		return err
	}
	setup, err := app.Load(c)
	if err != nil {
		return err
	}
	const progressEvery = 2 * time.Second
	told := time.Now()
	options.Progress = func(ticks int) {
		if ticks == options.Ticks || time.Since(told) >= progressEvery {
			cli.Progress(c, "simulated %d of %d ticks", ticks, options.Ticks)
			told = time.Now()
		}
	}
	result, err := sim.Run(c.Context(), sim.Game{Settings: setup.Config.Settings(), Compile: setup.Compile, NewBrain: setup.NewBrain}, options)
	if err != nil {
		return err
	}
	if cli.JSON(c) {
		err = cli.PrintJSON(c, result)
	} else {
		err = printSim(c.OutOrStdout(), result)
	}
	if err == nil && result.Violations > 0 {
		err = fmt.Errorf("violations: %d; the same flags repeat the run; the first is at %s", result.Violations, result.Problems[0])
	}
	return err
}

func printSim(w io.Writer, r *sim.Result) error {
	t := cli.NewTable(w)
	t.Row("hash", r.Hash)
	if r.Comparison != nil {
		t.Row("hash on "+r.Comparison.Regions, r.Comparison.Hash)
	}
	t.Row("ticks", r.Ticks)
	t.Row("entities", r.Entities)
	t.Row("handoffs", r.Handoffs)
	if r.LayoutChanges > 0 {
		t.Row("layout changes", fmt.Sprintf("%d, which caused %d of the handoffs", r.LayoutChanges, r.Rebalanced))
	}
	t.Row("teleports", r.Teleports)
	t.Row("players", fmt.Sprintf("%d logins, %d logouts, %d reconnects", r.Logins, r.Logouts, r.Reconnects))
	t.Row("drift", fmt.Sprintf("up to %d ticks", r.MaxDrift))
	if r.Stalls+r.LostDatagrams > 0 {
		t.Row("faults", fmt.Sprintf("%d stalls, %d datagrams lost", r.Stalls, r.LostDatagrams))
	}
	t.Row("views", fmt.Sprintf("%d checked, %d skipped, %d short of bandwidth", r.ViewsChecked, r.ViewsSkipped, r.StarvedViews))
	var heard []string
	for _, name := range slices.Sorted(maps.Keys(r.Notices)) {
		heard = append(heard, fmt.Sprint(r.Notices[name], " ", name))
	}
	if len(heard) > 0 {
		t.Row("notices", strings.Join(heard, ", "))
	}
	t.Row("violations", r.Violations)
	for _, problem := range r.Problems {
		t.Row("", problem)
	}
	return t.Flush()
}
