package tools

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/tools/internal/sim"
)

func simCommand(app *cli.App) *cobra.Command {
	options := sim.Options{Regions: sim.Shape{Columns: 2, Rows: 2}}
	c := &cobra.Command{
		Use:   "sim",
		Short: "Run the game under a seeded scheduler and check every tick",
		Long: `Run the real regions and clients without a network or a clock, in an order that the seed decides.
Ownership, ghosts and every client's view are checked on each tick. The hash is the same for every
layout; if it is not, --compare names the first tick, entity and field that differ.
With --nodes the world is spread over a simulated cluster, and has the same hash. With --faults as
well, nodes crash, pause and are cut off, and the world must recover and heal.
Every space of the game is checked. On odd seeds --faults adds two, and moves players between them.
The exit status is 1 if there is a violation.`,
		Example: fmt.Sprintf(`  %[1]s sim --seed 7 --regions 3x5 --players 500 --monsters 2000
  %[1]s sim --regions 8x8 --compare 1x1 --faults
  %[1]s sim --rebalance --compare 1x1
  %[1]s sim --nodes 64 --regions 8x8 --compare 1x1
  %[1]s sim --nodes 4 --faults --players 8 --monsters 16 --seeds 1000`, app.Name),
		Args: cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error { return runSim(c, app, options) },
	}
	cli.AddConfigFlag(c)
	cli.AddKeyFlag(c, "seed", "world.seed", "1", "`number` that decides the world, the players and the schedule")
	flags := c.Flags()
	addLayoutFlag(c, "regions", "layout as `CxR`, columns by rows (default 2x2)", &options.Regions.Columns, &options.Regions.Rows)
	addLayoutFlag(c, "compare", "also run the layout `CxR`, and name the first difference", &options.Compare.Columns, &options.Compare.Rows)
	flags.IntVar(&options.Nodes, "nodes", 1, "number of processes that share the world")
	flags.IntVar(&options.Seeds, "seeds", 1, "number of seeds to run, from --seed upwards, until one fails")
	flags.IntVar(&options.Players, "players", 100, "number of simulated players")
	flags.IntVar(&options.Monsters, "monsters", 200, "number of monsters that the game is asked for")
	flags.IntVar(&options.Ticks, "ticks", 300, "number of ticks to run")
	addPatternFlag(c, &options.Pattern)
	flags.BoolVar(&options.Faults, "faults", false, "disturb clients' datagrams, and fail nodes, their links and the store")
	flags.BoolVar(&options.GameMaster, "game-master", true, "with --faults, keep kicking, banning and editing players, and have some wait in a queue")
	flags.BoolVar(&options.AddSpaces, "add-spaces", true, "with --faults, give the game a second map, a dungeon and guild banks on most seeds")
	flags.Bool("trace", false, "write each fault and what the nodes log to standard error")
	flags.BoolVar(&options.Rebalance, "rebalance", false, "keep splitting and merging regions and moving their borders, at random")
	flags.BoolVar(&options.Serialise, "serialise", false, "send every batch and view through its encoding")
	return c
}

func addLayoutFlag(c *cobra.Command, name, usage string, columns, rows *int) {
	c.Flags().Func(name, usage, func(text string) (err error) {
		*columns, *rows, err = config.ParseRegions(text)
		return err
	})
}

func runSim(c *cobra.Command, app *cli.App, options sim.Options) error {
	setup, err := app.Load(c)
	if err != nil {
		return err
	}
	if trace, _ := c.Flags().GetBool("trace"); trace {
		options.Trace = c.ErrOrStderr()
	}
	options.Progress = cli.Counter(c, "simulated %d of %d ticks")
	if options.Seeds > 1 {
		options.Progress = cli.Counter(c, "simulated %d of %d seeds")
	}
	options.AddSpaces = options.AddSpaces && options.Faults
	r, err := sim.Run(c.Context(), sim.Game{Settings: setup.Config.Settings(), Compile: setup.Compile, NewBrain: setup.NewBrain}, options)
	if err != nil {
		return err
	}
	if err := cli.Report(c, r, func(t cli.Table) { addSimRows(t, r) }); err != nil || r.Violations == 0 {
		return err
	} else if r.Sweep != nil {
		return fmt.Errorf("seed %d has violations: %d; --seed %[1]d without --seeds repeats the run; the first is at %[3]s", *r.Failed, r.Violations, r.Problems[0])
	}
	return fmt.Errorf("violations: %d; the same flags repeat the run; the first is at %s", r.Violations, r.Problems[0])
}

func addSimRows(t cli.Table, r *sim.Result) {
	if r.Sweep != nil {
		t.Row("seeds", r.Seeds)
	}
	t.Row("hash", r.Hash)
	if r.Comparison != nil && r.Sweep == nil {
		t.Row("hash on "+r.Comparison.Regions, r.Comparison.Hash)
	}
	t.Row("ticks", r.Ticks)
	t.Row("entities", r.Entities)
	t.Row("handoffs", r.Handoffs)
	if r.LayoutChanges > 0 {
		t.Row("layout changes", fmt.Sprintf("%d, which caused %d of the handoffs", r.LayoutChanges, r.Rebalanced))
	}
	t.Row("teleports", r.Teleports)
	if s := r.Spaces; s != nil {
		t.Row("spaces", fmt.Sprintf("%d moves with %d entities, %d instances, %d exits, %d recoveries", s.Moves, s.Carried, s.Instances, s.Exits, s.Recoveries))
	}
	t.Row("players", fmt.Sprintf("%d logins, %d logouts, %d reconnects", r.Logins, r.Logouts, r.Reconnects))
	t.Row("drift", fmt.Sprintf("up to %d ticks, with %d stalls", r.MaxDrift, r.Stalls))
	if r.LostDatagrams > 0 {
		t.Row("faults", fmt.Sprintf("%d datagrams lost", r.LostDatagrams))
	}
	t.Row("views", fmt.Sprintf("%d checked, %d skipped, %d short of bandwidth", r.ViewsChecked, r.ViewsSkipped, r.StarvedViews))
	addCounts(t, "notices", r.Notices)
	if r.Cluster != nil {
		addClusterRows(t, r)
	}
	t.Row("violations", r.Violations)
	for _, problem := range r.Problems {
		t.Row("", problem)
	}
}

// addTraffic gives what a node sends on a tick, and what a login costs all nodes together.
func addTraffic(t cli.Table, r *sim.Result) {
	c := r.Cluster
	each := float64(c.Nodes * max(r.Ticks, 1))
	t.Row("a node and tick", fmt.Sprintf("%.1f frames, %.0f bytes", float64(c.Frames)/each, float64(c.Bytes)/each))
	for _, name := range slices.Sorted(maps.Keys(c.Traffic)) {
		t.Row("", fmt.Sprintf("%s: %.2f messages, %.0f bytes", name, float64(c.Traffic[name].Messages)/each, float64(c.Traffic[name].Bytes)/each))
	}
	if logins := float64(r.Logins + r.Reconnects); logins > 0 {
		sessions := c.Traffic["session"]
		t.Row("a login", fmt.Sprintf("session: %.1f messages, %.0f bytes", float64(sessions.Messages)/logins, float64(sessions.Bytes)/logins))
	}
}

func addClusterRows(t cli.Table, r *sim.Result) {
	c := r.Cluster
	t.Row("nodes", fmt.Sprintf("%d, with %d joins, %d drains and %d checkpoints", c.Nodes, c.Joins, c.Drains, c.Checkpoints))
	t.Row("between nodes", fmt.Sprintf("%d handoffs, %d players taken over, %d connections transferred, %d frames", c.Handoffs, c.Takeovers, c.Transfers, c.Frames))
	if c.Nodes > 1 {
		addTraffic(t, r)
	}
	if len(c.Faults) == 0 {
		return
	}
	addCounts(t, "cluster faults", c.Faults)
	addCounts(t, "aimed at", c.Aimed)
	t.Row("recoveries", fmt.Sprintf("%d, with %d ticks rolled back and %d orphaned", c.Recoveries, c.RolledBack, c.Orphaned))
	t.Row("ledger", fmt.Sprintf("%d calls, %d commands, %d coins and %d logouts, compared %d times",
		c.Ledger.Calls, c.Ledger.Commands, c.Ledger.Coins, c.Ledger.Logouts, c.Ledger.Comparisons))
	t.Row("fenced", fmt.Sprintf("%d writes, %d frames", c.FencedWrites, c.FencedFrames))
}

// addCounts lists counts by name, on as many rows as they need.
func addCounts(t cli.Table, title string, counts map[string]int) {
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
