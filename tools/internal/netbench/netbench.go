// Package netbench measures the whole server under real QUIC clients, beside a yardstick. The
// server and the yardstick are child processes, so that the clients' CPU is not counted.
package netbench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/hugepage"
	"github.com/worldmesh/worldmesh/tools/internal/echo"
	"github.com/worldmesh/worldmesh/tools/internal/swarm"
)

// Options configure the benchmark.
type Options struct {
	// Bots lacks only Admin.
	Bots swarm.Options
	// ConfigFile, if set, is passed to the server.
	ConfigFile string
	// ProfileFile, if set, gets a CPU profile of the server, taken after it has been measured.
	ProfileFile string
	Period      time.Duration
	// Each of the Pairs measures the server and then the yardstick, for Duration and on Cores.
	Pairs, Cores int
	Duration     time.Duration
	// Still adds a run to each pair, in which nobody moves.
	Still    bool
	Progress func(format string, args ...any)
}

// Result is the pair whose ratio is the median.
type Result struct {
	swarm.Result
	CPUMicros         float64 `json:"cpu_us_per_player_tick"`
	BaselineCPUMicros float64 `json:"baseline_cpu_us_per_player_tick"`
	Ratio             float64 `json:"cpu_ratio"`
	// ResidentKB is the memory that each player added to the empty server's.
	ResidentKB float64 `json:"rss_kb_per_player"`
	PacketsIn  float64 `json:"packets_in_per_player_tick"`
	PacketsOut float64 `json:"packets_out_per_player_tick"`
	// Still is that of the pair whose share is the median, if it was asked for.
	Still *Still `json:"still,omitempty"`
}

// Yardstick is a line that the yardstick's process prints: first its port, and then its result.
type Yardstick struct {
	Port     int           `json:"port,omitempty"`
	TickCost time.Duration `json:"cpu_ns_per_tick,omitempty"`
}

// warmUp lets the empty server write its first checkpoint. settle lets the views fill, and the clients find
// the timing of their inputs after the rush of logins.
const warmUp, settle = 2 * time.Second, 4 * time.Second

// Measure runs the benchmark. It stops at the first pair in which a bot had a problem.
func Measure(ctx context.Context, options Options) (Result, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(runtime.NumCPU()-options.Cores, 1)))
	defer debug.SetGCPercent(debug.SetGCPercent(swarm.GCPercent))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go hugepage.Keep(ctx)
	var results []Result
	var stills []*Still
	for pair := 1; pair <= options.Pairs; pair++ {
		result, err := measureServer(ctx, &options)
		if err == nil && options.Still {
			err = result.addStill(ctx, options)
		}
		if err == nil {
			result.BaselineCPUMicros, err = measureYardstick(ctx, &options)
		}
		if err != nil {
			return Result{}, err
		}
		result.Ratio = round(result.CPUMicros / result.BaselineCPUMicros)
		options.Progress("pair %d of %d: %.1f µs against the yardstick's %.1f", pair, options.Pairs, result.CPUMicros, result.BaselineCPUMicros)
		if still := result.Still; still != nil {
			options.Progress("standing still: %.1f µs, which is %.2f of that", still.CPUMicros, still.Share)
			stills = append(stills, still)
		}
		if result.Problem != "" {
			return result, nil
		}
		results = append(results, result)
	}
	slices.SortFunc(results, func(a, b Result) int { return cmp.Compare(a.Ratio, b.Ratio) })
	median := results[len(results)/2]
	if slices.SortFunc(stills, func(a, b *Still) int { return cmp.Compare(a.Share, b.Share) }); options.Still {
		median.Still = stills[len(stills)/2]
	}
	return median, nil
}

func measureServer(ctx context.Context, options *Options) (_ Result, err error) {
	data, err := os.MkdirTemp("", "worldmesh-bench-")
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(data)) }()
	args := []string{
		"serve", "--json", "--workload", strconv.Itoa(options.Bots.Players), "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0",
		"--data", data, "--own-store",
	}
	if options.ConfigFile != "" {
		args = append(args, "--config", options.ConfigFile)
	}
	// The token replaces any that the configuration has.
	token := rand.Text()
	server, err := startChild(ctx, args, "GOMAXPROCS="+strconv.Itoa(options.Cores), "WORLDMESH_ADMIN_TOKEN="+token)
	if err != nil {
		return Result{}, err
	}
	defer server.stop()
	var started adminapi.Started
	if err := server.read(&started); err != nil {
		return Result{}, err
	}
	options.Bots.Admin = adminapi.NewClient(started.Admin, token)
	return observe(ctx, options)
}

func observe(ctx context.Context, options *Options) (Result, error) {
	var errs []error
	status := func() adminapi.Status {
		s, err := options.Bots.Admin.Status(ctx)
		errs = append(errs, err)
		return s
	}
	time.Sleep(warmUp)
	empty := status()
	bots, err := swarm.Start(ctx, options.Bots)
	if err != nil {
		return Result{}, err
	}
	defer bots.Stop()
	bots.Measure(ctx, settle)
	before := status()
	result := Result{Result: bots.Measure(ctx, options.Duration)}
	after := status()
	if err := cmp.Or(errs...); err != nil {
		return Result{}, err
	}
	players := float64(options.Bots.Players)
	playerTicks := players * float64(max(after.Tick-before.Tick, 1))
	result.CPUMicros = round((after.CPUSeconds - before.CPUSeconds) * 1e6 / playerTicks)
	result.ResidentKB = round((float64(after.RSSBytes) - float64(empty.RSSBytes)) / 1000 / players)
	result.PacketsIn = round(float64(after.PacketsIn-before.PacketsIn) / playerTicks)
	result.PacketsOut = round(float64(after.PacketsOut-before.PacketsOut) / playerTicks)
	return result, saveProfile(ctx, options)
}

func saveProfile(ctx context.Context, options *Options) error {
	if options.ProfileFile == "" {
		return nil
	}
	profile, err := options.Bots.Admin.CPUProfile(ctx, int(math.Ceil(options.Duration.Seconds())))
	if err != nil {
		return err
	}
	return os.WriteFile(options.ProfileFile, profile, 0o666)
}

func measureYardstick(ctx context.Context, options *Options) (cpuMicros float64, err error) {
	players := options.Bots.Players
	server, err := startChild(ctx, []string{
		"bench", "echo", "--players", strconv.Itoa(players), "--period", options.Period.String(),
		"--ticks", strconv.Itoa(max(int(options.Duration/options.Period), 1)),
	}, "GOMAXPROCS="+strconv.Itoa(options.Cores))
	if err != nil {
		return 0, err
	}
	defer server.stop()
	var line Yardstick
	if err := server.read(&line); err != nil {
		return 0, err
	}
	playing, stop := context.WithCancel(ctx)
	played := make(chan error, 1)
	go func(port int) {
		played <- echo.Play(playing, players, port, options.Period)
		server.stop()
	}(line.Port)
	err = server.read(&line)
	stop()
	if playErr := <-played; err != nil {
		return 0, cmp.Or(playErr, err)
	}
	return round(line.TickCost.Seconds() * 1e6 / float64(players)), nil
}

func round(v float64) float64 { return math.Round(v*100) / 100 }
