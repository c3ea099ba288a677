package tools

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/hugepage"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/tools/internal/swarm"
	"github.com/worldmesh/worldmesh/transport/client"
)

func botsCommand(app *cli.App) *cobra.Command {
	var options swarm.Options
	var duration time.Duration
	c := &cobra.Command{
		Use:   "bots",
		Short: "Play bots against a running server, over real connections",
		Long: "Play bots against a running server, over QUIC or WebSocket, and report what they experienced.\n" +
			"They spread over the nodes of a cluster, and reconnect by themselves. It exits with 1 if any\n" +
			"of them lost a connection other than by a planned move, or could prove its view wrong.",
		Example: fmt.Sprintf("  %[1]s bots --players 500 --pattern border\n  %[1]s bots --loss 0.1 --delay 50ms --duration 1m", app.Name),
		Args:    cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			switch {
			case options.Players < 1 || options.Players > cli.MostPlayers:
				return fmt.Errorf("--players must be 1 or more, up to %d", cli.MostPlayers)
			case duration <= 0 || options.Delay < 0 || options.Churn < 0:
				return errors.New("--duration must be above 0, and --delay and --churn not below")
			case !(options.Loss >= 0 && options.Loss < 1):
				return errors.New("--loss is the share of packets that is lost: give 0.05 for 5%")
			case options.Transport == client.WebSocket && (options.Loss > 0 || options.Delay > 0):
				return errors.New("--loss and --delay act on UDP packets: leave them out, or use --transport quic")
			}
			setup, err := app.Load(c)
			if err != nil {
				return err
			}
			options.Admin, options.NewBrain = adminapi.FromFlags(c), setup.NewBrain
			return runBots(c, options, duration)
		},
	}
	adminapi.AddFlags(c)
	cli.AddConfigFlag(c)
	addPatternFlag(c, &options.Pattern)
	c.Flags().TextVar(&options.Transport, "transport", client.QUIC, "what carries the bots' connections: `quic|websocket`")
	c.Flags().IntVar(&options.Players, "players", 100, "how many bots play")
	c.Flags().DurationVar(&duration, "duration", 10*time.Second, "how long they play once all have joined")
	c.Flags().Float64Var(&options.Loss, "loss", 0, "the share of packets to lose, each way")
	c.Flags().DurationVar(&options.Delay, "delay", 0, "how long to delay packets, each way")
	c.Flags().DurationVar(&options.Churn, "churn", 0, "how long a bot plays, on average, before it logs out or hangs up and comes back")
	c.Flags().StringVar(&options.Prefix, "prefix", "bot", "what the bots' names start with")
	return c
}

func addPatternFlag(c *cobra.Command, pattern *bot.Pattern) {
	c.Flags().TextVar(pattern, "pattern", bot.Roam, "how players move: `roam|border|crowd`")
}

func runBots(c *cobra.Command, options swarm.Options, duration time.Duration) error {
	debug.SetGCPercent(swarm.GCPercent)
	go hugepage.Keep(c.Context())
	if net.ParseIP(options.Admin.Host()).IsLoopback() && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0)/2, 1)) // the other cores are the server's
	}
	started := time.Now()
	bots, err := swarm.Start(c.Context(), options)
	if err != nil {
		return err
	}
	cli.Progress(c, "%d bots joined in %.1fs; playing for %s", options.Players, time.Since(started).Seconds(), duration)
	result := bots.Measure(c.Context(), duration)
	bots.Stop()
	err = cli.Report(c, result, func(t cli.Table) { addBotRows(t, &result) })
	return errors.Join(err, problemOf(&result))
}

func addBotRows(table cli.Table, r *swarm.Result) {
	table.Row("players", fmt.Sprintf("%d, of whom %d are still connected", r.Players, r.Connected))
	table.Row("disconnects", r.Disconnects)
	table.Row("reconnects", r.Reconnects)
	table.Row("restarts", r.Restarts)
	if r.Returns > 0 {
		table.Row("returns", r.Returns)
	}
	table.Row("view errors", r.ViewErrors)
	table.Row("snapshots", fmt.Sprintf("%.1f a second", r.SnapshotHz))
	table.Row("in view", fmt.Sprintf("%.1f entities", r.VisibleMean))
	table.Row("downstream", fmt.Sprintf("%.2f kB/s of payload per player", r.PayloadBytesPerPlayer/1000))
	table.Row("input latency", fmt.Sprintf("p50 %.1f ms, p99 %.1f ms", r.InputLatencyMs.P50, r.InputLatencyMs.P99))
	table.Row("position error", fmt.Sprintf("p50 %.1f units, p99 %.1f units", r.PositionError.P50, r.PositionError.P99))
}

func problemOf(r *swarm.Result) error {
	if r.Problem == "" {
		return nil
	}
	return fmt.Errorf("%d disconnects and %d view errors; the first problem was with %s", r.Disconnects, r.ViewErrors, r.Problem)
}

// playBots is cli.PlayBots.
func playBots(ctx context.Context, setup *cli.Setup, admin *adminapi.Client, players int) error {
	bots, err := swarm.Start(ctx, swarm.Options{
		Admin: admin, Players: players, Prefix: "local", Pattern: bot.Roam, NewBrain: setup.NewBrain,
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	bots.Stop()
	return nil
}
