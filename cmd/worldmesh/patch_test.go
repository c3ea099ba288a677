package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/transport/client"
)

func monsterType(name string, health int) string {
	return fmt.Sprintf("[[game.monsters]]\nname = %q\nhealth = %d\nspeed = 1\nrange = 1\nleash = 1\nrespawn = \"1h\"\n", name, health)
}

func unitType(name string, abilities ...string) string {
	text := fmt.Sprintf("[[game.units]]\nname = %q\ncount = 1\nhealth = 1\nspeed = 1\nrange = 1\n", name)
	for _, ability := range abilities {
		text += fmt.Sprintf("[[game.units.abilities]]\nname = %q\namount = 1\nrange = 1\nradius = 1\n", ability)
	}
	return text
}

func spawnPoint(monster string) string {
	return fmt.Sprintf("[[game.spawn_points]]\nmonster = %q\ncount = 1\n", monster)
}

// configured returns the flags for a world with those tables, in which all see each other.
func (sh *shell) configured(tables ...string) []string {
	text := "[world]\nwidth = 1000\ndepth = 1000\n[login]\ngrace = \"1m\"\n" + strings.Join(tables, "")
	must(sh.t, os.WriteFile(filepath.Join(sh.dir, "lists.toml"), []byte(text), 0o600))
	return []string{"--config", "lists.toml"}
}

func TestEditedListsGiveNoMonsterAnothersRules(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	wolf, ogre, dragon := monsterType("wolf", 60), monsterType("ogre", 180), monsterType("dragon", 900)
	guard, archer := unitType("guard"), unitType("archer", "volley", "mend")
	// A monster keeps its health, which shows what it was.
	wantTypes := func(want map[int64]int64, tables ...string) {
		t.Helper()
		s := sh.serve(sh.configured(tables...)...)
		c, err := s.dial(client.Options{Guest: "ann"})
		must(t, err)
		got := map[int64]int64{}
		until(t, c, "both monsters are in view", func(r *client.Replica) bool {
			for e := range r.Others() {
				if e.Kind == "monster" {
					got[e.Int("Health")] = e.Int("Type")
				}
			}
			return len(got) == 2
		})
		if s.interrupt(); !maps.Equal(got, want) {
			t.Errorf("by health the types are %v, want %v", got, want)
		}
	}
	refused := func(want string, tables ...string) {
		t.Helper()
		sh.fails(want, append([]string{"serve"}, sh.configured(append(tables, spawnPoint("wolf"))...)...)...)
	}
	wantTypes(map[int64]int64{60: 0, 180: 1}, wolf, ogre, spawnPoint("wolf"), spawnPoint("ogre"), guard, archer)
	wantTypes(map[int64]int64{60: 1, 180: 2}, dragon, wolf, ogre, spawnPoint("wolf"), guard, archer)
	refused(`"ogre"`, dragon, wolf, guard, archer)
	refused(`"archer"`, wolf, ogre, guard)
	refused(`"guard"`, wolf, ogre, archer, guard)
	refused(`"volley"`, wolf, ogre, guard, unitType("archer", "mend"))
	wantTypes(map[int64]int64{60: 0, 180: 1}, wolf, dragon, spawnPoint("wolf"), guard, archer, unitType("mage"),
		"[[game.replaced_monsters]]\nold = \"ogre\"\nnew = \"dragon\"\n")
}

// The folder is of the default world, with the units of two bots in it.
func TestReleasedWorldOpensWholeAndOnlyAtItsSize(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_LOG_LEVEL=warn") // the first start says that it makes the copy private
	must(t, os.CopyFS(filepath.Join(sh.dir, "data"), os.DirFS("testdata/released/v1-data")))
	usual := sh.env
	narrow := append(slices.Clone(usual), "WORLDMESH_WORLD_WIDTH=4800")
	entities := func(args ...string) (n int) {
		s := sh.serve(args...)
		for _, region := range s.regions() {
			n += region.Entities
		}
		s.interrupt()
		return n
	}
	sh.fails(`entry number 3 of the list "monsters"`, append([]string{"serve"}, sh.configured(monsterType("wolf", 1), monsterType("imp", 1), spawnPoint("imp"))...)...)
	sh.env = narrow
	sh.fails("needs a size of at least", "serve")
	sh.env = usual
	const want = 150 + 2*4
	if got := entities(); got != want {
		t.Errorf("there are %d entities, want %d", got, want)
	}
	sh.env = narrow
	sh.fails("it has the size 48000 x 48000, and at 4800 x 48000, 1", "serve")
	if got := entities("--resize"); got != want {
		t.Errorf("there are %d entities after the resize, want %d", got, want)
	}
}

// regions returns them once each has ticked.
func (s *server) regions() (regions []adminapi.Region) {
	s.t.Helper()
	eventually(s.t, "every region has ticked", func() bool {
		regions = nil
		err := json.Unmarshal([]byte(s.get(adminapi.PathRegions)), &regions)
		return err == nil && len(regions) > 0 && !slices.ContainsFunc(regions, func(r adminapi.Region) bool { return r.Silent || r.TickMsMean == 0 })
	})
	return regions
}

// layout describes the regions, or only those that are pinned.
func (s *server) layout(onlyPinned bool) (lines []string) {
	s.t.Helper()
	for _, r := range s.regions() {
		if r.Pinned || !onlyPinned {
			lines = append(lines, fmt.Sprint(r.ID, r.Rect, r.Pinned))
		}
	}
	slices.Sort(lines)
	return lines
}

func (s *server) wantLayout(when string, onlyPinned bool, want []string) {
	s.t.Helper()
	if got := s.layout(onlyPinned); !slices.Equal(got, want) || len(got) == 0 {
		s.t.Errorf("%s the layout is %q, want %q", when, got, want)
	}
}

func TestLayoutAndPinsSurviveARestart(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	s := sh.serve("--regions", "2x2")
	sh.succeeds("regions", "split", "3", "--admin", s.Admin)
	whole, pinned := s.layout(false), s.layout(true)
	s.interrupt()

	s = sh.serve("--regions", "2x2")
	s.wantLayout("with the same flag", false, whole)
	s.interrupt()
	s = sh.serve()
	s.wantLayout("without it", true, pinned)
	s.interrupt()
	if got := sh.serve("--regions", "3x1").layout(false); len(got) != 3 || strings.Contains(fmt.Sprint(got), "true") {
		t.Errorf("with another flag the layout is %q", got)
	}
}

func TestLayoutAndPinsSurviveTheLossOfEachLeader(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_STORE_REDIS="+redistest.Start(t, "--appendonly", "yes").URL, "WORLDMESH_CLUSTER_PEER=127.0.0.1:0", noTransfers,
		"WORLDMESH_STORE_CHECKPOINT_EVERY=100ms")
	node := func(name string) *server { return sh.serve("--regions", "2x2", "--node", name, "--data", name) }
	a, b, c := node("a"), node("b"), node("c")
	sh.succeeds("regions", "split", "3", "--admin", a.Admin)
	want := a.layout(false)
	a.awaitCheckpoints(2)

	a.kill()
	eventually(t, "the others have recovered", func() bool {
		return b.metric("worldmesh_recoveries_total") > 0 && c.metric("worldmesh_recoveries_total") > 0
	})
	c.wantLayout("after the recovery", false, want)
	b.interrupt()
	c.interrupt()
	node("d").wantLayout("after a drain and a restart", false, want)
}
