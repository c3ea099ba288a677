package tools

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/tools/internal/echo"
	"github.com/worldmesh/worldmesh/tools/internal/netbench"
	"github.com/worldmesh/worldmesh/transport/client"
)

func benchNetCommand(app *cli.App) *cobra.Command {
	var options netbench.Options
	c := &cobra.Command{
		Use:   "net",
		Short: "Measure the whole server under real clients",
		Long: "Run the server on the standard workload and bots in separate processes, on loopback.\n" +
			"Each run is paired with a yardstick: one datagram each way per player and tick over untuned quic-go.",
		Example: fmt.Sprintf("  %s bench net --players 500 --pairs 5", app.Name),
		Args:    cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			if options.Bots.Players < 1 || options.Pairs < 1 || options.Cores < 1 || options.Duration <= 0 {
				return errors.New("--players, --pairs, --cores and --duration must be above 0")
			}
			if options.Bots.Players > cli.MostPlayers || options.Cores > mostCores {
				return fmt.Errorf("--players goes up to %d, and --cores up to %d", cli.MostPlayers, mostCores)
			}
			if options.ProfileFile != "" {
				if err := checkOutput("--server-profile", options.ProfileFile, "a profile", isProfile); err != nil {
					return err
				}
			}
			setup, err := app.Load(c)
			if err != nil {
				return err
			}
			options.Bots.NewBrain, options.Bots.Prefix, options.Period = setup.NewBrain, "bot", setup.Config.World.Tick
			options.ConfigFile, _ = c.Flags().GetString("config")
			options.Progress = func(format string, args ...any) { cli.Progress(c, format, args...) }
			result, err := netbench.Measure(c.Context(), options)
			if err != nil {
				return err
			}
			return errors.Join(cli.Report(c, result, func(t cli.Table) { addNetRows(t, &result) }), problemOf(&result.Result))
		},
	}
	cli.AddConfigFlag(c)
	addPatternFlag(c, &options.Bots.Pattern)
	c.Flags().IntVar(&options.Bots.Players, "players", 500, "how many bots play")
	c.Flags().TextVar(&options.Bots.Transport, "transport", client.QUIC, "what carries the bots' connections: `quic|websocket`")
	c.Flags().StringVar(&options.ProfileFile, "server-profile", "", "write a CPU profile of the server to a `file`, such as \"go build -pgo\" takes")
	c.Flags().IntVar(&options.Cores, "cores", 1, "how many cores the server may use")
	c.Flags().IntVar(&options.Pairs, "pairs", 1, "how many pairs to run; the one with the median ratio is reported")
	c.Flags().BoolVar(&options.Still, "still", false, "also measure the same players when none of them moves")
	c.Flags().DurationVar(&options.Duration, "duration", 5*time.Second, "how long each half of a pair is measured")
	return c
}

func addNetRows(table cli.Table, r *netbench.Result) {
	addBotRows(table, &r.Result)
	table.Row("packets", fmt.Sprintf("%.2f in and %.2f out per player and tick", r.PacketsIn, r.PacketsOut))
	table.Row("memory", fmt.Sprintf("%.0f kB per added player", r.ResidentKB))
	table.Row("CPU", fmt.Sprintf("%.1f µs per player and tick", r.CPUMicros))
	table.Row("yardstick", fmt.Sprintf("%.1f µs, so the whole server costs %.2f of untuned quic-go", r.BaselineCPUMicros, r.Ratio))
	if s := r.Still; s != nil {
		table.Row("standing still", fmt.Sprintf("%.1f µs, which is %.2f of a moving player; %.2f packets in and %.2f out; %.1f snapshots a second",
			s.CPUMicros, s.Share, s.PacketsIn, s.PacketsOut, s.SnapshotHz))
	}
}

// benchEchoCommand is the yardstick's process. Only "bench net" runs it.
func benchEchoCommand() *cobra.Command {
	var players, ticks int
	var period time.Duration
	c := &cobra.Command{
		Use: "echo", Hidden: true, Args: cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			if players < 1 || ticks < 1 || period <= 0 {
				return errors.New(`this command is part of "bench net": run that`)
			}
			cost, err := echo.Serve(c.Context(), players, ticks, period, func(port int) {
				_ = cli.PrintJSON(c, netbench.Yardstick{Port: port}) // the parent notices a missing line
			})
			if err != nil {
				return err
			}
			return cli.PrintJSON(c, netbench.Yardstick{TickCost: cost})
		},
	}
	c.Flags().IntVar(&players, "players", 0, "")
	c.Flags().IntVar(&ticks, "ticks", 0, "")
	c.Flags().DurationVar(&period, "period", 0, "")
	return c
}
