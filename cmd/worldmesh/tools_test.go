package main

import (
	"encoding/json"
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// span is the values that a number may have, both ends included.
type span [2]float64

var positive = span{math.SmallestNonzeroFloat64, math.MaxFloat64}

func exactly(v float64) span { return span{v, v} }

// wantNumbers checks the numbers in a JSON text, by paths such as "runs.0.cores".
func wantNumbers(t *testing.T, text string, want map[string]span) {
	t.Helper()
	var root any
	must(t, json.Unmarshal([]byte(text), &root))
	for path, span := range want {
		value := root
		for key := range strings.SplitSeq(path, ".") {
			object, _ := value.(map[string]any)
			array, _ := value.([]any)
			value = object[key]
			if i, err := strconv.Atoi(key); err == nil && i < len(array) {
				value = array[i]
			}
		}
		if number, ok := value.(float64); !ok || number < span[0] || number > span[1] {
			t.Errorf("%s is %v, want from %g to %g, in %s", path, value, span[0], span[1], text)
		}
	}
}

// botNumbers are what healthy bots report, on a machine of any speed.
func botNumbers(players float64) map[string]span {
	return map[string]span{
		"players": exactly(players), "connected": exactly(players), "disconnects": exactly(0), "view_errors": exactly(0),
		"snapshot_hz": positive, "visible_mean": {1, players - 1}, "payload_bytes_per_player_s": {1, 64000},
		"input_latency_ms.p50": positive, "input_latency_ms.p99": positive,
	}
}

func TestBots(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_LOGIN_GUESTS=never", "WORLDMESH_ADMIN_TOKEN="+adminToken)
	s := sh.serve("--workload", "10")
	bots := []string{"bots", "--admin", s.Admin, "--players", "6", "--duration", "2s", "--json"}
	wantNumbers(t, sh.succeeds(bots...), botNumbers(6))

	lossy := botNumbers(6)
	lossy["input_latency_ms.p50"] = span{100, math.MaxFloat64}
	wantNumbers(t, sh.succeeds(append(bots, "--pattern", "border", "--prefix", "far", "--loss", "0.05", "--delay", "50ms")...), lossy)

	// Bots log out when they are done.
	wantNumbers(t, sh.succeeds("audit", "--admin", s.Admin, "--json"), map[string]span{"players": exactly(0), "lost": exactly(0)})
	newShell(t).fails("token", bots...)
	s.interrupt()
}

func TestServeWithBotsStopsCleanly(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	s := sh.serve("--bots", "3")
	for ctx := bounded(t); !strings.Contains(sh.succeeds("audit", "--admin", s.Admin, "--json"), `"players":3,`); {
		must(t, ctx.Err())
	}
	s.interrupt()
}

func TestBenchScaleWithSleepers(t *testing.T) {
	t.Parallel()
	out := newShell(t).succeeds(strings.Fields("bench scale --players 20 --idle 2000 --cores 1 --ticks 4 --rounds 2 --json")...)
	wantNumbers(t, out, map[string]span{
		"runs.0.sleepers": exactly(2000), "runs.0.sleepers_woken_per_tick": {1, 200}, "runs.0.bytes_per_sleeper": {200, 5000},
		"runs.0.visible_mean": {30, 120}, "even_runs.0.visible_mean": {5, 19},
	})
}

func TestBenchScale(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	cores := slices.Compact([]string{"1", strconv.Itoa(min(runtime.NumCPU(), 2))})
	out := sh.succeeds("bench", "scale", "--players", "20", "--cores", strings.Join(cores, ","),
		"--ticks", "4", "--rounds", "2", "--project", "4", "--plot", "scale.svg", "--json")
	projection := "projections." + strconv.Itoa(len(cores)-1)
	want := map[string]span{
		"runs.0.speedup": exactly(1), projection + ".cores": exactly(4),
		projection + ".projected_tick_ms": positive, projection + ".projected_speedup": positive,
	}
	for i := range cores {
		for key, span := range map[string]span{
			"cores": exactly(float64(i + 1)), "players": exactly(20), "regions": {1, 16}, "visible_mean": {5, 19},
			"tick_ms": positive, "tick_ms_p99": positive, "cpu_us_per_player_tick": positive, "speedup": positive,
			"allocs_per_tick": {0, math.MaxFloat64},
		} {
			want["runs."+strconv.Itoa(i)+"."+key] = span
		}
	}
	wantNumbers(t, out, want)

	svg, err := os.ReadFile(filepath.Join(sh.dir, "scale.svg"))
	must(t, err)
	var plot struct {
		XMLName xml.Name `xml:"svg"`
		Texts   []string `xml:"text"`
		Points  []struct {
			X float64 `xml:"cx,attr"`
			Y float64 `xml:"cy,attr"`
		} `xml:"circle"`
	}
	must(t, xml.Unmarshal(svg, &plot))
	if len(plot.Points) != 2*len(cores) || !slices.Contains(plot.Texts, "projected, not measured") {
		t.Errorf("the plot lacks a point or the projection's label:\n%s", svg)
	}
	for _, point := range plot.Points {
		if !(point.X > 0 && point.Y > 0) {
			t.Errorf("a point is at %v", point)
		}
	}
}

func TestBenchNet(t *testing.T) {
	t.Parallel()
	want := botNumbers(6)
	want["cpu_us_per_player_tick"], want["baseline_cpu_us_per_player_tick"] = positive, positive
	// So few players can weigh less than the garbage of the server's start.
	want["rss_kb_per_player"] = span{-1e5, 1e5}
	wantNumbers(t, newShell(t).succeeds("bench", "net", "--players", "6", "--duration", "1s", "--json"), want)
}
