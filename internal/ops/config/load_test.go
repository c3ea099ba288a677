package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

type testLoot struct {
	Item   string
	Chance float32 `min:"0" max:"0.9"`
}

type testMonster struct {
	Name    string
	Health  uint16 `min:"1"`
	Respawn time.Duration
	Loot    []testLoot
}

type testWalk struct {
	MaxSpeed float64 `doc:"Top speed | units a second." min:"0"`
}

type testShared struct{ Title string }

type testGame struct {
	testShared
	PvP      bool       `toml:"pvp"`
	Spawn    [3]float64 `min:"-1000"`
	APIKey   string     `secret:"true"`
	Waves    [][]int8
	Walk     testWalk
	Monsters []testMonster
	Hook     func() `toml:"-"`
}

func newGame() *testGame {
	return &testGame{
		Walk:     testWalk{MaxSpeed: 600},
		Monsters: []testMonster{{Name: "wolf", Health: 37, Respawn: time.Minute}, {Name: "bear", Health: 90}},
	}
}

func (g *testGame) Validate() error {
	if g.Walk.MaxSpeed == 13 {
		return errors.New("walk.max_speed: must not be 13")
	}
	if g.Title == "leak" {
		return errors.Join(fmt.Errorf("bad key %q", g.APIKey), errors.New("ask for another"))
	}
	for i, m := range g.Monsters {
		if m.Name == "dragon" {
			return fmt.Errorf("monsters[%d].name: no dragons", i)
		}
	}
	return nil
}

// file writes w.toml in a fresh working directory, so that messages are short.
func file(t *testing.T, text string) string {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("w.toml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "w.toml"
}

func mustLoad(t *testing.T, s Sources, game any) Config {
	t.Helper()
	c, err := Load(s, game)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// wantError checks that the error is one line with the given start and parts.
func wantError(t *testing.T, err error, start string, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", start)
	}
	if !strings.HasPrefix(err.Error(), start) || strings.ContainsAny(err.Error(), "\r\n\x1b") {
		t.Errorf("got %q, want one line starting %q", err, start)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got %q, want it to contain %q", err, part)
		}
	}
}

func TestDefaultsAreValidAndDocumented(t *testing.T) {
	c := mustLoad(t, Sources{}, nil)
	if !same(c, Default()) || c.CellSize() != 3000 {
		t.Errorf("got %+v", c)
	}
	all, _ := sections(&c, nil)
	for _, s := range declared(all) {
		if err := s.checkSchema(map[reflect.Type]bool{}); err != nil || s.tag.Get("doc") == "" {
			t.Errorf("%s: doc %q, error %v", s.key, s.tag.Get("doc"), err)
		}
	}
}

func TestLaterSourcesWin(t *testing.T) {
	game := newGame()
	got := mustLoad(t, Sources{
		File: file(t, "[world]\nname = 'file'\nseed = 2\nfar_ticks = 3\n[game]\nspawn = [9, 9, 9]"),
		Env: []string{
			"WORLDMESH_WORLD_SEED=18446744073709551615", "WORLDMESH_WORLD_FAR_TICKS=4", "WORLDMESH_WORLD_TICK=50ms",
			"WORLDMESH_STORE_PREFIX=a=b", "WORLDMESH_GAME_WALK_MAX_SPEED=7.5", "WORLDMESH_GAME_PVP=1",
			"WORLDMESH_GAME_SPAWN=[1, 2, 3]", "WORLDMESH_TEST_REDIS=x", "HOME=/",
		},
		Overrides: []Override{{"world.far_ticks", "5", "--far"}, {"server.listen", ":0", "--listen"}},
	}, game)

	want, wantGame := Default(), newGame()
	want.World.Name, want.World.Seed, want.World.FarTicks, want.World.Tick = "file", 1<<64-1, 5, 50*time.Millisecond
	want.Store.Prefix, want.Server.Listen = "a=b", ":0"
	wantGame.Walk.MaxSpeed, wantGame.PvP, wantGame.Spawn = 7.5, true, [3]float64{1, 2, 3}
	if !same(got, want) || !reflect.DeepEqual(game, wantGame) {
		t.Errorf("got %+v\n%+v", got, game)
	}
}

func TestArrayOfTablesReplacesTheDefault(t *testing.T) {
	game := newGame()
	defaults := game.Monsters
	mustLoad(t, Sources{File: file(t, "[[game.monsters]]\nhealth = 5\n[[game.monsters.loot]]\nchance = 0.9")}, game)
	if want := []testMonster{{Health: 5, Loot: []testLoot{{Chance: 0.9}}}}; !reflect.DeepEqual(game.Monsters, want) {
		t.Errorf("got %+v", game.Monsters)
	}
	if !reflect.DeepEqual(defaults, newGame().Monsters) {
		t.Errorf("the default slice was written to: %+v", defaults)
	}
}

func TestFileMistakes(t *testing.T) {
	for _, c := range []struct{ text, start, remedy string }{
		{"[world]\n\ntcik = '1ms'\nalso = 1", "3: world.tcik: unknown key", "did you mean tick?"},
		{"[world]\ntick_ms = 33", "2: world.tick_ms: unknown key", "did you mean tick?"},
		{"[world]\ncellSize = 3", "2: world.cellSize: unknown key", "did you mean cell_size?"},
		{"[world]\nview_distance = 1", "2: world.view_distance: unknown key", "move it under [interest]"},
		{"[world]\nveiw_distance = 1", "2: world.veiw_distance: unknown key", "view_distance under [interest]"},
		{"listen = ':1'", "1: listen: unknown key", "move it under [server] or [admin]"},
		{"[game]\nmax_speed = 1", "2: game.max_speed: unknown key", "move it under [game.walk]"},
		{"[log]\ncolour = 1", "2: log.colour: unknown key", "use level or format"},
		{"[log]\n\"\\u001b\" = 1", "2: log.?: unknown key", "use level or format"},
		{"\n[wrold]\nseed = 1", "2: wrold: unknown section", "did you mean [world]?"},
		{"[walk]", "1: walk: unknown section", "did you mean [game.walk]?"},
		{"[[world]]", "1: world: found an array", "under [world]"},
		{"[game.monsters]", "1: game.monsters: found a table", "[[game.monsters]]"},
		{"[world]\ntick = 33", "2: world.tick: 33 has no unit", `"33ms"`},
		{"[world]\ntick = '33'", "2: world.tick: 33 has no unit", `"33ms"`},
		{"[world]\ntick = 33ms", "2: world.tick: not valid TOML", `in quotes`},
		{"[world]\ntick = '2s'", `2: world.tick: "2s" is out of range`, "from 1ms to 1s"},
		{"[world]\nwidth = '600'", `2: world.width: found the text "600"`, "without quotes"},
		{"[world]\nwidth = 24,000", "2: world.width: not valid TOML", "or commas"},
		{"[world]\nwidth = nan", "2: world.width: nan is not allowed", "finite"},
		{"[world]\nheight = inf", "2: world.height: +inf is not allowed", "finite"},
		{"[world]\nfar_ticks = 2.5", "2: world.far_ticks: found 2.5", "whole number"},
		{"[world]\nfar_ticks = inf", "2: world.far_ticks: found +Inf", "whole number"},
		{"[world]\nseed = -1", "2: world.seed: -1 is out of range", "0 to 18446744073709551615"},
		{"[world]\nseed = 18446744073709551615", "2: world.seed: not valid TOML", "in quotes"},
		{"[world]\nseed = 1\nseed = 2", "3: world.seed: ", "keep only one"},
		{"[world]\n[log]\n[world]", "3: table world already exists", "keep only one"},
		{"[world]\nname = ''", "2: world.name: is empty", "such as"},
		{"[world]\nhandoff_margin = 0", "2: world.handoff_margin: 0 is out of range", "above 0"},
		{"[interest]\nview_distance = 100", "2: world.handoff_margin: 150 is more", "raise interest.view_distance"},
		{"[world]\ncell_size = 0.01", "2: world.width: 24000 is more than 1,000,000 cells", "raise world.cell_size"},
		{"[world]\ndepth = 3000000001", "2: world.depth: ", "1,000,000 cells"},
		{"[world]\nheight = 1e300", "2: world.height: ", "1,000,000 cells"},
		{"[world]\nregions = '9x8'", "2: world.regions: 9x8 is finer than the world's 8x8 cells", "fewer"},
		{"[world]\nregions = '3*5'", "2: world.regions: ", `"3x5"`},
		{"interest = {shape = 'cube'}", `1: interest.shape: "cube" is not allowed`, `"cylinder" or "sphere"`},
		{"server.listen = '7777'", "1: server.listen: ", "HOST:PORT"},
		{"admin.listen = 'localhost:65536'", "1: admin.listen: ", "0 to 65535"},
		{"server.cert_file = 'a'", "1: server.cert_file: ", "set both"},
		{"server.key_file = 'a'", "1: server.key_file: ", "set both"},
		{"admin.listen = ':7780'", "1: admin.listen: ", "WORLDMESH_ADMIN_TOKEN"},
		{"login.grace = '3m'", "1: login.session_ttl: 2m is shorter", "lower login.grace"},
		{"store.redis = 'localhost:6379'", "1: store.redis: ", "redis://"},
		{`store.data = "C:\temp"`, "1: store.data: ", "single quotes"},
		{`store.data = "C:\worlds"`, "1: store.data: not valid TOML", "single quotes"},
		{"[game]\nspawn = [1, 2]", "2: game.spawn: has 2 values", "exactly 3"},
		{"[game]\nspawn = [\n1,\n-2000,\n3]", "4: game.spawn[1]: ", "at least -1000"},
		{"[game]\nwaves = [[1], [300]]", "2: game.waves[1][0]: ", "-128 to 127"},
		{"[[game.monsters]]\nhealth = 1\n[[game.monsters]]\nname = 'x'", "3: game.monsters[1].health: ", "at least 1"},
		{"[[game.monsters]]\n[[game.monsters]]\n[[game.monsters.loot]]\nchance = 1e39", "4: game.monsters[1].loot[0].chance: ", "3.4e38"},
		{"game.monsters = [\n{health = 1},\n{helth = 1}]", "3: game.monsters[1].helth: ", "did you mean health?"},
		{"[game.walk]\n\nmax_speed = 13", "3: game.walk.max_speed: must not be 13", ""},
		{"[[game.monsters]]\nhealth = 1\nname = 'dragon'", "3: game.monsters[0].name: no dragons", ""},
		{"[world]\nname = “Vale”", "2: world.name: curly quotes", "straight quotes"},
		{"[world]\nname\u00a0= 'Vale'", "2: world.name: ", "non-breaking"},
		{"[world]\nname = 'Vall\xe9e'", "2: world.name: ", "save the file as UTF-8"},
		{"```toml\n[world]\n```", "1: a Markdown code fence", "remove"},
	} {
		t.Run(c.start, func(t *testing.T) {
			game := newGame()
			_, err := Load(Sources{File: file(t, c.text)}, game)
			wantError(t, err, "w.toml:"+c.start, c.remedy)
			if !reflect.DeepEqual(game, newGame()) {
				t.Errorf("a refused file changed the game: %+v", game)
			}
		})
	}
}

func TestVariableAndFlagMistakes(t *testing.T) {
	path := file(t, "[[game.monsters]]\nhealth = 3")
	for variable, want := range map[string]string{
		"WORLDMESH_WORLD_TIKC=1ms":             "unknown variable; did you mean WORLDMESH_WORLD_TICK?",
		"WORLDMESH_SERVER_REDIS=x":             "unknown variable; did you mean WORLDMESH_STORE_REDIS?",
		"WORLDMESH_WORLD_TICK=33":              "world.tick: 33 has no unit",
		"WORLDMESH_WORLD_WIDTH=":               "world.width: is empty",
		"WORLDMESH_WORLD_WIDTH=1\nx=2":         "world.width: found the text",
		"WORLDMESH_WORLD_WIDTH=inf":            "world.width: +inf is not allowed",
		"WORLDMESH_GAME_SPAWN=1,2,3":           "game.spawn: found text that is not a TOML array",
		"WORLDMESH_GAME_WALK_MAX_SPEED=13":     "game.walk.max_speed: must not be 13",
		"WORLDMESH_GAME_MONSTERS=[{name='x'}]": "game.monsters[0].health: 0 is out of range",
	} {
		_, err := Load(Sources{File: path, Env: []string{variable}}, newGame())
		name, _, _ := strings.Cut(variable, "=")
		wantError(t, err, name+": "+want)
	}
	_, err := Load(Sources{Overrides: []Override{{"world.regions", "1x9", "--regions"}}}, nil)
	wantError(t, err, "--regions: world.regions: 1x9 is finer")
	_, err = Load(Sources{Overrides: []Override{{"world.sed", "1", "--set"}}}, nil)
	wantError(t, err, "--set: world.sed: unknown key; did you mean seed?")
	_, err = Load(Sources{File: path}, nil)
	wantError(t, err, "w.toml:1: game: unknown section; this game has no settings")
}

func TestValuesAtTheirLimitsAreAccepted(t *testing.T) {
	for _, text := range []string{
		"world = {width = 3000000000, handoff_margin = 3000, regions = '1000000x8'}",
		"world = {width = 9000, depth = 1, regions = '4x2'}", // cells -2 to 1, and -1 to 0
		"replication.tolerance = 0\nlogin = {grace = '3s', session_ttl = '3s'}",
		"admin = {listen = '[::]:0', token = 'sixteen-letters!'}",
		"store.redis = 'unix:///run/redis.sock?db=2'",
		"store.redis = 'rediss://me:p%2Fw@host:1/3'",
	} {
		mustLoad(t, Sources{File: file(t, text)}, nil)
	}
}

func TestUnusableGameStructs(t *testing.T) {
	type node struct{ Children []node }
	for want, game := range map[string]any{
		"the game's settings are a config.testGame":  testGame{},
		"the game's settings are a *config.testGame": (*testGame)(nil),
		"game.m: a setting cannot be a map":          &struct{ M map[string]int }{},
		"game.at: a setting cannot be a time.Time":   &struct{ At time.Time }{},
		"game.children[]: the type":                  &node{},
		"game.d: the tag min": &struct {
			D time.Duration `min:"5"`
		}{},
		"game.walk: the secret tag": &struct {
			Walk testWalk `secret:"true"`
		}{},
		"game.title: unusable name": &struct {
			testShared
			Title string
		}{},
	} {
		_, err := Load(Sources{}, game)
		wantError(t, err, want)
	}
}

func TestSnakeCase(t *testing.T) {
	for name, want := range map[string]string{
		"MaxSpeed": "max_speed", "SessionTTL": "session_ttl", "HTTPPort": "http_port", "ItemIDs": "item_ids", "X": "x", "Tier2Cost": "tier2_cost",
	} {
		if got := snakeCase(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
