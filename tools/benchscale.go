package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/tools/internal/scale"
)

func benchScaleCommand(app *cli.App) *cobra.Command {
	var options scale.Options
	var pattern, plot string
	var idle int
	c := &cobra.Command{
		Use:   "scale",
		Short: "Measure how the tick scales with cores",
		Long: "Run the standard workload on the real regions, mailboxes, interest, snapshot encoding and\n" +
			"acknowledgements, without sockets and as fast as they go. Each core count gets its best layout.\n\n" +
			"The patterns corner and towns test the automatic layout against that. Players roam at the standard\n" +
			"density in a corner of a world 16 times their area, or in three towns on 1,000 x 1,000 cells.\n\n" +
			"The pattern instances puts the players in instances of five, and crowd within one view distance.\n" +
			"Both are compared with the open world.\n\n" +
			"--idle puts the players in the middle of a world of sleepers, which lie as densely as they do, on four\n" +
			"regions. It prints the share of a core that the sleepers add, against the same world without them.",
		Example: fmt.Sprintf("  %[1]s bench scale --players 10000 --project 8,32 --plot scale.svg\n  %[1]s bench scale --pattern corner --cores 2", app.Name),
		Args:    cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			if err := checkScale(&options); err != nil {
				return err
			}
			setup, err := app.Load(c)
			if err != nil {
				return err
			}
			if options.Program, err = setup.Compile(setup.Config.Workload(options.Players)); err != nil {
				return err
			}
			if err := choosePattern(&options, setup, pattern); err != nil {
				return err
			}
			if err := chooseIdle(&options, setup, pattern, idle); err != nil {
				return err
			}
			options.NewBrain, options.HugePages = setup.NewBrain, setup.Config.Server.HugePages
			options.Progress = func(format string, args ...any) { cli.Progress(c, format, args...) }
			return runScale(c, options, plot)
		},
	}
	cli.AddConfigFlag(c)
	flags := c.Flags()
	flags.StringVar(&pattern, "pattern", "roam", "where players are and how they move: `roam|border|crowd|corner|towns|instances`")
	flags.IntVar(&options.Players, "players", 10000, "how many players there are")
	flags.IntVar(&idle, "idle", 0, "how many sleeping entities there are too")
	flags.IntSliceVar(&options.Cores, "cores", doublingUpTo(runtime.NumCPU()), "the core `counts` to measure")
	flags.IntSliceVar(&options.Project, "project", nil, "core `counts` to estimate from the measured time of each region")
	flags.IntVar(&options.Ticks, "ticks", 210, "how many ticks to measure at each core count")
	flags.IntVar(&options.Rounds, "rounds", 7, "how many turns the core counts take at those ticks")
	flags.StringVar(&plot, "plot", "", "write an SVG plot to this `file`")
	return withProfile(c)
}

func choosePattern(options *scale.Options, setup *cli.Setup, pattern string) (err error) {
	settings := setup.Config.Workload(options.Players)
	uneven := &scale.Uneven{MinCells: setup.Config.World.MinRegionCells}
	switch {
	case pattern == "instances":
		scale.AddInstances(&settings)
		options.Pattern = bot.Roam
		options.Instanced, err = setup.Compile(settings)
		return err
	case pattern == "corner":
		uneven.Towns = scale.Corner(&settings)
	case pattern == "towns":
		uneven.Towns = scale.Towns(&settings)
	case options.Pattern.UnmarshalText([]byte(pattern)) != nil:
		return fmt.Errorf("--pattern: there is no pattern %q: use roam, border, crowd, corner, towns or instances", pattern)
	default:
		return nil
	}
	options.Pattern, options.Uneven = bot.Roam, uneven
	uneven.Program, err = setup.Compile(settings)
	return err
}

// mostSleepers take about 10 GB while they are spawned.
const mostSleepers = 5_000_000

func chooseIdle(options *scale.Options, setup *cli.Setup, pattern string, sleepers int) (err error) {
	switch {
	case sleepers < 0 || sleepers > mostSleepers:
		return fmt.Errorf("--idle is %d: use from 0 to %d", sleepers, mostSleepers)
	case sleepers == 0:
		return nil
	case pattern != "roam" || len(options.Project) > 0:
		return errors.New("--idle measures players who roam, and projects nothing: leave out --pattern and --project")
	}
	options.Idle, err = scale.NewIdle(setup.Config.Workload(options.Players), options.Players, sleepers, setup.Compile)
	return err
}

func doublingUpTo(most int) []int {
	var counts []int
	for n := 1; n < most; n *= 2 {
		counts = append(counts, n)
	}
	return append(counts, most)
}

// These bound the memory that a benchmark takes for its samples.
const mostCores, mostTicks = 4096, 1_000_000

func checkScale(o *scale.Options) error {
	switch {
	case o.Players < 1 || o.Ticks < 1 || o.Rounds < 1:
		return errors.New("--players, --ticks and --rounds must be 1 or more")
	case len(o.Cores) == 0 || slices.Min(slices.Concat(o.Cores, o.Project)) < 1:
		return errors.New("--cores and --project take counts of 1 or more, such as 1,2")
	case o.Players > cli.MostPlayers || o.Ticks > mostTicks:
		return fmt.Errorf("--players goes up to %d, and --ticks up to %d", cli.MostPlayers, mostTicks)
	case len(o.Project) > 0 && slices.Max(o.Project) > mostCores:
		return fmt.Errorf("--project goes up to %d cores, such as 8,32", mostCores)
	case slices.Max(o.Cores) > runtime.NumCPU():
		return fmt.Errorf("this machine has %d cores, not %d: use --project for an estimate", runtime.NumCPU(), slices.Max(o.Cores))
	}
	o.Rounds = min(o.Rounds, o.Ticks)
	return nil
}

func runScale(c *cobra.Command, options scale.Options, plot string) error {
	if plot != "" {
		if err := checkOutput("--plot", plot, "a plot", isSVG); err != nil {
			return err
		}
	}
	result, err := scale.Measure(c.Context(), options)
	if err != nil {
		return err
	}
	err = cli.Report(c, result, func(t cli.Table) { addScaleRows(t, &result) })
	if err == nil && plot != "" {
		err = os.WriteFile(plot, []byte(result.SVG()), 0o666)
	}
	return err
}

func isSVG(file io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(file, 1024))
	return bytes.Contains(start, []byte("<svg"))
}

func addScaleRows(table cli.Table, result *scale.Result) {
	f := fmt.Sprintf
	table.Row("CORES", "LAYOUT", "TICK MS", "P99 MS", "SPEEDUP", "CPU µS/PLAYER", "IN VIEW", "KB/S/PLAYER", "ALLOCS/TICK")
	for _, r := range slices.Concat(result.Even, result.Runs) {
		table.Row(r.Cores, r.Layout, f("%.2f", r.TickMs), f("%.2f", r.TickMsP99), f("%.2f", r.Speedup), f("%.2f", r.CPUMicros),
			f("%.1f", r.VisibleMean), f("%.2f", r.PayloadBytes/1000), f("%.1f", r.AllocsPerTick))
	}
	switch first := result.Runs[0]; {
	case first.IdleCosts != nil:
		table.Row()
		table.Row("CORES", "SLEEPERS", "SHARE OF A CORE", "OF THAT IN VIEWS", "WOKEN/TICK", "BYTES EACH")
		for _, r := range result.Runs {
			table.Row(r.Cores, r.Sleepers, f("%.1f%%", 100*r.CoreShare), f("%.1f%%", 100*r.ViewShare), r.Woken, r.Bytes)
		}
	case first.InstanceCosts != nil:
		table.Row()
		table.Row("CORES", "INSTANCES", "CPU AGAINST OPEN WORLD", "EMPTY INSTANCE KB", "START µS")
		for _, r := range result.Runs {
			table.Row(r.Cores, r.Instances, f("%.2f x", r.OverOpen), f("%.1f", float64(r.EmptyBytes)/1000), f("%.0f", r.StartMicros))
		}
	case first.OverOpen > 0:
		table.Row()
		table.Row("CORES", "CPU AGAINST OPEN WORLD")
		for _, r := range result.Runs {
			table.Row(r.Cores, f("%.2f x", r.OverOpen))
		}
	case len(result.Even) > 0:
		table.Row()
		table.Row("CORES", "REGIONS", "SETTLED AT", "CHANGES", "LATER CHANGES", "TICK AGAINST EVEN")
		for _, r := range result.Runs {
			table.Row(r.Cores, r.Regions, f("%.1f s", r.SettledSeconds), r.Changes, r.LaterChanges, f("%+.0f%%", 100*(r.OverEven-1)))
		}
	}
	if len(result.Projections) > 0 {
		table.Row()
		table.Row("Projected from the time of each region on one core, not measured:")
		table.Row("CORES", "LAYOUT", "TICK MS", "SPEEDUP", "CHECK")
	}
	for _, p := range result.Projections {
		check := ""
		if p.MeasuredMs > 0 {
			check = f("%+.0f%% against the measured %.2f ms", 100*(p.TickMs/p.MeasuredMs-1), p.MeasuredMs)
		}
		table.Row(p.Cores, p.Layout, f("%.2f", p.TickMs), f("%.2f", p.Speedup), check)
	}
}
