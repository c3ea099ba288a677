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
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/tools/internal/sim"
)

// simFlags are the flags of sim. Those that are text here have yet to be parsed.
type simFlags struct {
	options          sim.Options
	regions, compare string
	seeds            int
	trace            bool
}

func simCommand(app *cli.App) *cobra.Command {
	var f simFlags
	c := &cobra.Command{
		Use:   "sim",
		Short: "Run the game under a seeded scheduler and check every tick",
		Long: `Run the real regions and clients without a network or a clock, in an order that the seed decides.
Ownership, ghosts and every client's view are checked on each tick. The hash is the same for every
layout; if it is not, --compare names the first tick, entity and field that differ.
With --nodes the world is spread over a simulated cluster, and has the same hash. With --faults as
well, nodes crash, pause and are cut off, and the world must recover and heal.
The exit status is 1 if there is a violation.`,
		Example: fmt.Sprintf(`  %[1]s sim --seed 7 --regions 3x5 --players 500 --monsters 2000
  %[1]s sim --regions 8x8 --compare 1x1 --faults
  %[1]s sim --rebalance --compare 1x1
  %[1]s sim --nodes 64 --regions 8x8 --compare 1x1
  %[1]s sim --nodes 4 --faults --players 8 --monsters 16 --seeds 1000`, app.Name),
		Args: cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error { return runSim(c, app, &f) },
	}
	cli.AddConfigFlag(c)
	cli.AddKeyFlag(c, "seed", "world.seed", "1", "`number` that decides the world, the players and the schedule")
	flags := c.Flags()
	flags.StringVar(&f.regions, "regions", "2x2", "layout as `CxR`, columns by rows")
	flags.StringVar(&f.compare, "compare", "", "also run the layout `CxR`, and name the first difference")
	flags.IntVar(&f.options.Nodes, "nodes", 1, "number of processes that share the world")
	flags.IntVar(&f.seeds, "seeds", 1, "number of seeds to run, from --seed upwards, until one fails")
	flags.IntVar(&f.options.Players, "players", 100, "number of simulated players")
	flags.IntVar(&f.options.Monsters, "monsters", 200, "number of monsters that the game is asked for")
	flags.IntVar(&f.options.Ticks, "ticks", 300, "number of ticks to run")
	addPatternFlag(c, &f.options.Pattern)
	flags.BoolVar(&f.options.Faults, "faults", false, "disturb clients' datagrams, and fail nodes, their links and the store")
	flags.BoolVar(&f.trace, "trace", false, "write each fault and what the nodes log to standard error")
	flags.BoolVar(&f.options.Rebalance, "rebalance", false, "keep splitting and merging regions and moving their borders, at random")
	flags.BoolVar(&f.options.Serialise, "serialise", false, "send every batch and view through its encoding")
	return c
}

func (f *simFlags) parse(c *cobra.Command) (options sim.Options, err error) {
	if options = f.options; options.Nodes < 1 {
		return options, fmt.Errorf("--nodes is %d: use at least 1", options.Nodes)
	}
	if f.trace {
		options.Trace = c.ErrOrStderr()
	}
	if options.Regions.Columns, options.Regions.Rows, err = config.ParseRegions(f.regions); err != nil {
		return options, fmt.Errorf("--regions: %w", err)
	}
	if c.Flags().Changed("compare") {
		if options.Compare.Columns, options.Compare.Rows, err = config.ParseRegions(f.compare); err != nil {
			return options, fmt.Errorf("--compare: %w", err)
		}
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
	game := sim.Game{Settings: setup.Config.Settings(), Compile: setup.Compile, NewBrain: setup.NewBrain}
	if flags.seeds != 1 {
		return runSeeds(c, game, options, flags.seeds)
	}
	options.Progress = simProgress(c, options.Ticks, "ticks")
	result, err := sim.Run(c.Context(), game, options)
	if err != nil {
		return err
	}
	if cli.JSON(c) {
		err = cli.PrintJSON(c, result)
	} else {
		err = printSim(c.OutOrStdout(), result, 1)
	}
	if err == nil && result.Violations > 0 {
		err = fmt.Errorf("violations: %d; the same flags repeat the run; the first is at %s", result.Violations, result.Problems[0])
	}
	return err
}

func runSeeds(c *cobra.Command, game sim.Game, options sim.Options, seeds int) error {
	sweep, err := sim.RunSeeds(c.Context(), game, options, seeds, simProgress(c, seeds, "seeds"))
	if err != nil {
		return err
	}
	if cli.JSON(c) {
		err = cli.PrintJSON(c, sweep)
	} else {
		err = printSim(c.OutOrStdout(), sweep.Result, sweep.Seeds)
	}
	if err == nil && sweep.Failed != nil {
		err = fmt.Errorf("seed %d has violations: %d; --seed %[1]d without --seeds repeats the run; the first is at %[3]s",
			*sweep.Failed, sweep.Violations, sweep.Problems[0])
	}
	return err
}

// simProgress tells now and then how far a run has got. A cluster that heals runs past its ticks.
func simProgress(c *cobra.Command, total int, unit string) func(done int) {
	const every = 2 * time.Second
	told := time.Now()
	return func(done int) {
		if done == total || done < total && time.Since(told) >= every {
			cli.Progress(c, "simulated %d of %d %s", done, total, unit)
			told = time.Now()
		}
	}
}

func printSim(w io.Writer, r *sim.Result, seeds int) error {
	t := cli.NewTable(w)
	if seeds > 1 {
		t.Row("seeds", seeds)
	}
	t.Row("hash", r.Hash)
	if r.Comparison != nil && seeds == 1 {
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
	t.Row("drift", fmt.Sprintf("up to %d ticks, with %d stalls", r.MaxDrift, r.Stalls))
	if r.LostDatagrams > 0 {
		t.Row("faults", fmt.Sprintf("%d datagrams lost", r.LostDatagrams))
	}
	t.Row("views", fmt.Sprintf("%d checked, %d skipped, %d short of bandwidth", r.ViewsChecked, r.ViewsSkipped, r.StarvedViews))
	printCounts(t, "notices", r.Notices)
	if r.Cluster != nil {
		printCluster(t, r.Cluster)
	}
	t.Row("violations", r.Violations)
	for _, problem := range r.Problems {
		t.Row("", problem)
	}
	return t.Flush()
}

func printCluster(t cli.Table, c *sim.Cluster) {
	t.Row("nodes", fmt.Sprintf("%d, with %d joins, %d drains and %d checkpoints", c.Nodes, c.Joins, c.Drains, c.Checkpoints))
	t.Row("between nodes", fmt.Sprintf("%d handoffs, %d players taken over, %d frames", c.Handoffs, c.Takeovers, c.Frames))
	if len(c.Faults) == 0 {
		return
	}
	printCounts(t, "cluster faults", c.Faults)
	printCounts(t, "aimed at", c.Aimed)
	t.Row("recoveries", fmt.Sprintf("%d, with %d ticks rolled back and %d orphaned", c.Recoveries, c.RolledBack, c.Orphaned))
	t.Row("fenced", fmt.Sprintf("%d writes, %d frames", c.FencedWrites, c.FencedFrames))
}

// printCounts lists counts by name, on as many rows as they need.
func printCounts(t cli.Table, title string, counts map[string]int) {
	const width = 80
	var row []string
	names := slices.Sorted(maps.Keys(counts))
	for i, name := range names {
		row = append(row, fmt.Sprint(counts[name], " ", name))
		if text := strings.Join(row, ", "); len(text) > width || i == len(names)-1 {
			t.Row(title, text)
			title, row = "", nil
		}
	}
}
