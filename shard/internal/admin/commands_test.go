package admin_test

// The inspectors are tested here, as a real process against the real handler, because no package
// under cmd may import this one.

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

const asCommand = "ADMIN_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		cmd.Main(cmd.App[struct{}]{Name: "game", Define: defineGame})
		return
	}
	m.Run()
}

func (w *testWorld) command(t *testing.T, args ...string) (c *exec.Cmd, stderr *strings.Builder) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	c, stderr = exec.CommandContext(t.Context(), self, append(args, "--admin", w.address)...), &strings.Builder{}
	c.Env = []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir(), "WORLDMESH_ADMIN_TOKEN=sesame"}
	c.Stderr = stderr
	return c, stderr
}

func (w *testWorld) run(t *testing.T, wantCode int, args ...string) (stdout, stderr string) {
	t.Helper()
	c, errors := w.command(t, args...)
	out, err := c.Output()
	if c.ProcessState.ExitCode() != wantCode {
		t.Fatalf("%q: %v, want exit status %d\n%s%s", args, err, wantCode, out, errors)
	}
	t.Logf("%s\n%s%s", strings.Join(args, " "), out, errors)
	return string(out), errors.String()
}

func wantLines(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("no line matches %s in:\n%s", pattern, text)
		}
	}
	if strings.Contains(text, "\x1b") {
		t.Errorf("there is an escape character in %q", text)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func wantKeys(t *testing.T, object map[string]any, keys string) {
	t.Helper()
	for key := range strings.FieldsSeq(keys) {
		if _, ok := object[key]; !ok {
			t.Errorf("there is no key %q in %v", key, object)
		}
	}
}

func TestRegionsCommand(t *testing.T) {
	w := startWorld(t, "sesame")
	out, _ := w.run(t, 0, "regions")
	wantLines(t, out, `^1 +node-a +16 +\d+ +[34] +[23] +[01] `, `^│ +#0 +│ +#1 +│$`, `^│ +#2 +│ +#3 +│$`, `8x8 cells of 3000`)
	out, _ = w.run(t, 0, "regions", "--json")
	regions := decode[[]map[string]any](t, out)
	if len(regions) != 4 || regions[3]["cells"] != 16.0 || regions[3]["tick_ms_p99"] == 0.0 {
		t.Fatalf("the regions are %v", regions)
	}
	wantKeys(t, regions[0], "id node cells tick entities players ghosts tick_ms_p99")
}

func TestSplittingMergingAndPinningByHand(t *testing.T) {
	w := startWorld(t, "sesame")
	out, _ := w.run(t, 0, "regions", "split", "1", "--axis", "y", "--at=-2")
	wantLines(t, out, `^Tick \d+: split 4 from 1 at y=-2\.$`, `^Region 1 is pinned`, `^Region 4 is pinned`)
	out, _ = w.run(t, 0, "entity", idler)
	wantLines(t, out, `^Owner +region 4 `, `1 → 4 +rebalanced .* 1  carol$`)
	out, _ = w.run(t, 0, "regions", "unpin", "1")
	wantLines(t, out, `^Region 1 is not pinned`)
	out, _ = w.run(t, 0, "regions")
	wantLines(t, out, `^1 +node-a +8 .*% *$`, `^4 +node-a +8 +\d+ +[34] .* pinned$`, `#4`, `split 4 from 1 at y=-2: an operator asked for it$`)

	out, _ = w.run(t, 0, "regions", "merge", "1", "4", "--json")
	if o := decode[adminapi.Outcome](t, out); o.Change.Regions != 4 || len(o.Pins) != 1 || o.Pins[0] != 1 {
		t.Errorf("the merge gave %s", out)
	}
	out, _ = w.run(t, 0, "handoffs", "--summary", "--region", "4") // which is gone
	wantLines(t, out, `^\d+ of them were caused by changes of layout`, `^1 ↔ 4 rebalanced +[678] `)
	out, _ = w.run(t, 0, "regions", "split", "1")
	wantLines(t, out, `split 5 from 1 at x=2`)
	out, _ = w.run(t, 0, "regions", "changes", "--json")
	if changes := decode[[]map[string]any](t, out); len(changes) != 3 {
		t.Errorf("the changes are %s", out)
	}
	w.run(t, 0, "audit")
	_, out = w.request(t, "GET", "/metrics", "Authorization", "Bearer sesame")
	wantLines(t, out, `^worldmesh_layout_changes_total 3$`, `^worldmesh_regions 5$`, `^worldmesh_handoffs_total\{reason="rebalanced"\} [1-9]`)
	_, note := w.run(t, 1, "regions", "split", "5", "--axis", "x")
	wantLines(t, note, `2x4 cells, too small .* world.min_region_cells`)
}

func TestHandoffsCommand(t *testing.T) {
	w := startWorld(t, "sesame")
	w.awaitHandoffs(t, pacer, 5)
	w.awaitHandoffs(t, warper, 2)
	out, _ := w.run(t, 0, "handoffs")
	wantLines(t, out, `^TIME +TICK +FROM → TO`, `^\d\d:\d\d:\d\d +\d+ +0 → 1 +walked +\S+s +\d+  alice$`, `3 → 2 +teleported .* bob / \.\./é\?&$`)

	out, _ = w.run(t, 0, "handoffs", "--json", "--region", "0", "-n", "3")
	if strings.Count(out, "\n") != 3 || strings.Count(out, `"alice"`) != 3 {
		t.Errorf("want three lines on alice, got %s", out)
	}
	for line := range strings.Lines(out) {
		wantKeys(t, decode[map[string]any](t, line), "tick entity from to epoch reason latency_us")
	}

	out, note := w.run(t, 0, "handoffs", "--entity", idler)
	if out != "" || !strings.Contains(note, "no recent handoffs of carol") {
		t.Errorf("for one who stands still: %q and %q", out, note)
	}
	out, _ = w.run(t, 0, "handoffs", "--summary", "--bounce", "1s")
	wantLines(t, out, `^\d+ handoffs in the last`, `^0 ↔ 1 +\d+`, `^2 ↔ 3 teleported +\d+`, `^1 entity bounced .* within 1s`, `^\d+ +0 ↔ 1 +alice$`)
}

// follow returns the first lines of a command, and interrupts it.
func (w *testWorld) follow(t *testing.T, n int, args ...string) []string {
	t.Helper()
	c, stderr := w.command(t, args...)
	out, err := c.StdoutPipe()
	must(t, err)
	must(t, c.Start())
	var lines []string
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		if lines = append(lines, scanner.Text()); len(lines) == n {
			must(t, c.Process.Signal(os.Interrupt))
		}
	}
	if err := c.Wait(); err != nil || len(lines) < n {
		t.Fatalf("%q: %v after %d lines: %s", args, err, len(lines), stderr)
	}
	return lines[:n]
}

func TestFollowingEndsWellOnAnInterrupt(t *testing.T) {
	w := startWorld(t, "sesame")
	old := w.awaitHandoffs(t, pacer, 1)[0]
	lines := w.follow(t, 2, "handoffs", "--follow", "--json", "--entity", pacer)
	first, second := decode[adminapi.Handoff](t, lines[0]), decode[adminapi.Handoff](t, lines[1])
	if first.Epoch <= old.Epoch || second.Epoch != first.Epoch+1 {
		t.Errorf("after %+v came %q", old, lines)
	}
	wantLines(t, strings.Join(w.follow(t, 2, "handoffs", "-f", "--region", "3"), "\n"), `^TIME`, `teleported`)

	lines = w.follow(t, 2, "handoffs", "--follow", "--summary", "--json")
	if decode[adminapi.Summary](t, lines[1]).Seconds <= decode[adminapi.Summary](t, lines[0]).Seconds {
		t.Errorf("the summary was not refreshed: %q", lines)
	}
}

func TestNodesDrainAndTopCommands(t *testing.T) {
	w := startWorld(t, "sesame")
	out, _ := w.run(t, 0, "nodes")
	wantLines(t, out, `^node-a +4 +[3-6] +[2-5] +4 +\d+ `, `^node-a +127.0.0.1:7777 .* leader$`)
	out, _ = w.run(t, 0, "nodes", "--json")
	wantKeys(t, decode[[]map[string]any](t, out)[0], "name leader answering peer address admin regions entities players connections tick load uptime_seconds")
	out, _ = w.run(t, 0, "top", "--json")
	wantKeys(t, decode[map[string]any](t, out), "nodes regions layout")

	w.drain.Store(new(func(context.Context) error { return nil }))
	out, _ = w.run(t, 0, "drain")
	wantLines(t, out, `^Node node-a was drained`)
}

func TestEntityCommand(t *testing.T) {
	w := startWorld(t, "sesame")
	w.awaitHandoffs(t, pacer, 2)
	out, _ := w.run(t, 0, "entity", idler)
	wantLines(t, out, `^carol: hero [0-9a-f]{16} at tick \d+$`, `^Owner +region 1 on node-a$`, `^Ghosts +region 0$`, `^Viewers .*alice, carol$`,
		`^Position +500, -6000, 0$`, `^Motto +all +no +"\\x1b\[2Jgotcha\\n"$`, `^Gold +owner +yes +9223372036854775809$`, `^Nap +nobody +no +\d+ ticks left$`)
	out, _ = w.run(t, 0, "entity", pacer)
	wantLines(t, out, `^Pet +nobody +no +none$`, `walked .* alice$`)
	until(t, "a teleport", func() bool {
		out, _ = w.run(t, 0, "entity", warper)
		return strings.Contains(out, "in transit from region")
	})
	out, _ = w.run(t, 0, "entity", idler, "--json")
	wantKeys(t, decode[map[string]any](t, out), "id state owner epoch ghosts viewers handoffs")
}

func TestEntityCommandShowsAllOfAComponentAsText(t *testing.T) {
	w := startWorld(t, "")
	w.awaitHandoffs(t, pacer, 2)
	out, _ := w.run(t, 0, "entity", idler)
	wantLines(t, out, `^Stun +nobody +no +run out$`, `^pack.Slots +owner +yes +500 items$`,
		`^ +\[1\] \{Name: "<img .*>\\u202e\\u009b2J", Cooldown: run out\}$`, `^ +\[2 to 499\] \{Name: "", Cooldown: stopped\}$`,
		`^pack.Quests +owner +no +\{"__proto__": stopped, "a/b~\\u202e": run out\}$`, `^pack.Scores +nobody +no +\{-1: false, 9: true, 10: true\}$`,
		`^pack.Mount .* \{Name: "mule", Cooldown: run out\}$`, `^pack.Saddle .* absent$`, `^pack.Seal +nobody +yes +3 bytes: 01 02 ff$`,
		`^pack.Journal .* 4000 bytes of text$`, `^ +".*Bye\."$`)

	asJSON, _ := w.run(t, 0, "entity", idler, "--json")
	if strings.ContainsAny(out+asJSON, "\x1b\u009b\u202e") {
		t.Error("a player's control character has reached the terminal")
	}
	e := decode[adminapi.Entity](t, asJSON)
	due := []string{"/Stun", "/pack/Slots/1/Cooldown", "/pack/Quests/a~1b~0\u202e", "/pack/Mount/Cooldown"}
	if !slices.Equal(e.DueTimers, due) || fmt.Sprint(e.State["Stun"]) != "0" || !strings.Contains(fmt.Sprint(e.State["pack"]), graffiti) {
		t.Errorf("the timers %q are due in %v", e.DueTimers, e.State)
	}
}

func TestAuditCommandCatchesALostEntity(t *testing.T) {
	w := startWorld(t, "sesame")
	out, _ := w.run(t, 0, "audit")
	wantLines(t, out, `^\d+ +5 +4 +[01] +\d+ +0 +0 +0$`, `^Clean`)

	w.loseTransfers.Store(true)
	until(t, "the loss", func() bool { _, err := w.client.Entity(t.Context(), pacer); return err != nil })
	out, note := w.run(t, 1, "audit")
	wantLines(t, out+note, `the ledger has 5 entities and the regions 4`, `^game: the audit found 1 violation at tick`)
	out, _ = w.run(t, 1, "audit", "--json")
	result := decode[map[string]any](t, out)
	if wantKeys(t, result, "tick entities players duplicates lost stale_ghosts"); result["lost"] != 1.0 {
		t.Errorf("the result is %v", result)
	}
}

func TestMistakesGetOneLine(t *testing.T) {
	w := startWorld(t, "sesame")
	for args, want := range map[string]string{
		"regions --admin-token guess":     "refused the admin token",
		"regions 3":                       "use changes, merge, pin, split or unpin",
		"audit 3":                         "takes only flags",
		"regions split":                   "give 1 region's id",
		"regions pin one":                 "not a region's id",
		"regions unpin 9":                 "no region 9",
		"regions split 0 --axis z":        "use x or y",
		"regions split 0 --at 1":          "needs an axis",
		"regions split 0 --axis x --at 1": "use a cell from -2 to -2",
		"regions merge 0 3":               "do not form a rectangle",
		"regions merge 0 0":               "with itself",
		"top":                             "needs a terminal",
		"entity":                          "give one id",
		"entity \x1b[2Jnobody":            "is not in the world",
		"handoffs --follow --region 9":    "no region 9",
		"handoffs --entity=":              "--entity is empty",
		"handoffs -n 0":                   "at least 1",
		"handoffs --window 5s":            "add --summary",
		"handoffs --summary --window 0s":  "above 0",
	} {
		out, note := w.run(t, 1, strings.Split(args, " ")...)
		if wantLines(t, note, want); out != "" || strings.Count(note, "\n") != 1 {
			t.Errorf("%s printed %q and %q", args, out, note)
		}
	}
}
