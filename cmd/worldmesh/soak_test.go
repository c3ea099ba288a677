package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/transport/client"
)

var (
	soakFor     = flag.Duration("soak", 8*time.Second, "how long TestSoak's bots play")
	soakPlayers = flag.Int("soak-players", 12, "how many of them there are")
)

const (
	soakSamples = 30
	soakRegions = 6
	// A connection or a player that is never freed keeps several times leakedBytes.
	loginsPerBatch, loginBatches, leakedBytes = 32, 3, 8 << 10
	// lingering is how long the timeouts of a login keep its connection in memory.
	lingering = 11 * time.Second
	// A shorter run has no steady state in which to judge a trend.
	shortestTrend = 3 * time.Minute
	// flat is how much the last third of a run may be above the first.
	flat = 1.1
)

// TestSoak is "make soak". At any length it wants the server to let go of players who have left. A
// long run also wants memory and goroutines to stay flat under load.
func TestSoak(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_LOG_LEVEL=warn", "WORLDMESH_ADMIN_TOKEN="+adminToken)
	sh.patience += *soakFor + (loginBatches+1)*lingering
	s := sh.serve()
	admin := adminapi.NewClient(s.Admin, adminToken)
	defer admin.Close()
	random, idle := testkit.Rand(t), s.otherGoroutines()

	// The crowd drifts, so that the layout has a load to follow.
	var bots sync.WaitGroup
	defer bots.Wait()
	for pattern, players := range map[string]int{"roam": *soakPlayers / 2, "border": *soakPlayers / 3, "crowd": *soakPlayers / 6} {
		command := sh.command("bots", "--json", "--admin", s.Admin, "--pattern", pattern, "--prefix", pattern,
			"--players", fmt.Sprint(players), "--duration", soakFor.String(), "--churn", min(time.Minute, *soakFor/4).String(),
			"--loss", "0.05", "--delay", "20ms")
		bots.Go(func() { wantHappyBots(t, command, pattern) })
	}

	var goroutines, heap []float64
	period := max(*soakFor/soakSamples, 2*time.Second)
	for started := time.Now(); time.Since(started)+period < *soakFor; {
		time.Sleep(period)
		result, err := admin.Audit(bounded(t))
		if must(t, err); result.Violations() > 0 {
			t.Errorf("the audit found %+v", result)
		}
		goroutines, heap = append(goroutines, s.metric("go_goroutines")), append(heap, s.liveHeap()/1e6)
		t.Logf("%4.0f s: %d players, %d entities, %.0f goroutines, %.1f MB live, %.0f MB resident, %.0f regions, %.0f layouts, %.0f handoffs",
			time.Since(started).Seconds(), result.Players, result.Entities, goroutines[len(goroutines)-1], heap[len(heap)-1],
			s.metric("process_resident_memory_bytes")/1e6, s.metric("worldmesh_regions"),
			s.metric("worldmesh_layout_changes_total"), s.metric(`worldmesh_handoffs_total{reason="walked"}`))
		disturbLayout(t, admin, random)
	}
	if s.metric("worldmesh_layout_changes_total") == 0 {
		t.Error("the layout never changed")
	}
	if *soakFor >= shortestTrend {
		wantFlat(t, "goroutines", goroutines)
		wantFlat(t, "MB of live heap", heap)
	}
	bots.Wait()
	admin.Close()
	wantLoginsFreed(t, s)
	for deadline := time.Now().Add(patience / 4); s.otherGoroutines() > idle; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%.0f goroutines outlive the players:\n%s", s.otherGoroutines()-idle, s.get("/debug/pprof/goroutine?debug=1"))
		}
	}
}

func (s *server) liveHeap() float64 {
	for range 2 { // a sync.Pool takes two collections to empty
		s.get("/debug/pprof/heap?gc=1")
	}
	return s.metric("go_memstats_heap_alloc_bytes")
}

// otherGoroutines leaves out the one that each region has.
func (s *server) otherGoroutines() float64 {
	page := s.get("/metrics")
	all, _ := servertest.Metric(page, "go_goroutines")
	regions, _ := servertest.Metric(page, "worldmesh_regions")
	return all - regions
}

// wantLoginsFreed logs batches of players in and out. A leak makes the heap grow with every batch,
// and a table that doubles does so with only one.
func wantLoginsFreed(t *testing.T, s *server) {
	time.Sleep(lingering)
	var growth []float64
	for len(growth) < loginBatches {
		before, regions := s.liveHeap(), s.metric("worldmesh_regions")
		var players errgroup.Group
		for i := range loginsPerBatch {
			c, err := s.dial(client.Options{Guest: fmt.Sprint("visitor", i)})
			must(t, err)
			players.Go(func() error { return c.Logout(bounded(t)) })
		}
		must(t, players.Wait())
		each := math.Inf(1)
		for deadline := time.Now().Add(lingering); each >= leakedBytes && time.Now().Before(deadline); {
			time.Sleep(time.Second)
			each = (s.liveHeap() - before) / loginsPerBatch
		}
		if s.metric("worldmesh_regions") != regions {
			continue // a region that is merged away frees more than a leak would keep
		}
		if t.Logf("the heap has grown by %.0f bytes for each login", each); each < leakedBytes {
			return
		}
		growth = append(growth, each)
	}
	t.Errorf("each login leaves bytes on the heap, in every batch: %.0f", growth)
}

func wantHappyBots(t *testing.T, command *exec.Cmd, pattern string) {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	var result struct{ Players, Connected, Returns int }
	if err = cmp.Or(err, json.Unmarshal(stdout.Bytes(), &result)); err != nil || result.Connected != result.Players {
		t.Errorf("%s: %v\n%s", pattern, err, &stderr)
	}
	if pattern == "roam" && result.Returns == 0 {
		t.Error("no bot left and came back")
	}
	t.Logf("%s: %s", pattern, &stdout)
}

// disturbLayout splits a region, and merges others while there are too many. The policy keeps a
// needless region that costs little time, and each has a megabyte or two of queues.
func disturbLayout(t *testing.T, admin *adminapi.Client, random *rand.Rand) {
	// An order is refused if its regions do not suit it, or the policy has just changed them.
	order := func(path string, order adminapi.Order) bool {
		outcome, refusal := admin.Order(bounded(t), path, order)
		for _, id := range outcome.Pins {
			_, err := admin.Order(bounded(t), adminapi.PathUnpin, adminapi.Order{Region: &id})
			must(t, err)
		}
		return refusal == nil
	}
	regions, err := admin.Regions(bounded(t))
	must(t, err)
	order(adminapi.PathSplit, adminapi.Order{Region: &regions[random.IntN(len(regions))].ID})
	count := len(regions)
	for _, pair := range random.Perm(count * count) {
		one, other := regions[pair/len(regions)].ID, regions[pair%len(regions)].ID
		if count >= soakRegions && one != other && order(adminapi.PathMerge, adminapi.Order{Region: &one, Other: &other}) {
			count--
		}
	}
}

// wantFlat compares the medians of the first and the last third, after a tenth for warming up.
func wantFlat(t *testing.T, what string, samples []float64) {
	samples = samples[len(samples)/10:]
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	first, last := median(samples[:len(samples)/3]), median(samples[len(samples)-len(samples)/3:])
	if t.Logf("%s: %.1f at first, %.1f at last", what, first, last); last > flat*first {
		t.Errorf("the %s have grown by %.0f%%", what, 100*(last/first-1))
	}
}
