package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

var kills = flag.Int("kills", 3, "how many times TestKillsNeitherCopyNorDestroyItems kills the server, on each store")

func TestKillsNeitherCopyNorDestroyItems(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { killWhileTrading(t, "") })
	t.Run("redis", func(t *testing.T) { killWhileTrading(t, redistest.Start(t).URL) })
}

func killWhileTrading(t *testing.T, redisURL string) {
	t.Parallel()
	const allowedLoss, spareKills = 2 * time.Second, 15
	m := newMarket(t, redisURL)
	hit := map[string]int{}
	// Kills are random, so there may have to be more before each awkward case has come up.
	awkward := []string{"transfers replayed", "logouts replayed"}
	missing := func() bool { return slices.ContainsFunc(awkward, func(what string) bool { return hit[what] == 0 }) }
	var kill int
	var worstLoss time.Duration
	for kill < *kills || missing() {
		if kill++; kill > *kills+spareKills {
			t.Fatalf("the kills hit only %v", hit)
		}
		trade := m.trade(m.server)
		time.Sleep(time.Second + m.below(2*time.Second))
		transfers, logouts := trade.awaitBusyMoment()
		m.server.kill()
		trade.stop()

		m.start()
		recovered, replayed := m.server.recovery()
		loss := time.Duration(max(trade.lastTick, recovered)-recovered) * m.rules.Period
		if worstLoss = max(worstLoss, loss); loss > allowedLoss {
			t.Errorf("kill %d lost %v of game time", kill, loss)
		}
		hit["transfers in the last second"] += transfers
		hit["logouts in the last second"] += logouts
		hit["transfers replayed"] += countAfter(trade.transfers, recovered-replayed) - countAfter(trade.transfers, recovered)
		hit["logouts replayed"] += countAfter(trade.logouts, recovered-replayed) - countAfter(trade.logouts, recovered)

		if kill%3 == 0 {
			time.Sleep(m.below(500 * time.Millisecond))
			m.server.kill()
			m.start()
			hit["further kills just after a recovery"]++
		}
		if err := m.judge(m.locate()); err != nil {
			t.Fatalf("after kill %d: %v", kill, err)
		}
	}
	t.Logf("%d kills left each of %d items once, and lost at most %v; they hit %v", kill, len(m.serials), worstLoss, hit)
}

// A world that is older than its characters is what checkpoints exist to prevent.
func TestItemCountNoticesAWorldOlderThanItsCharacters(t *testing.T) {
	t.Parallel()
	m := newMarket(t, "")
	exchange := func(drop game.Serial) (taken game.Serial) {
		ann := m.login(m.names[0])
		ann.Do(func(r *client.Replica) {
			item := othersOf(r, game.KindItem)[0]
			taken = item.Ref("Serial")
			must(t, r.Send(game.InputPickUp, game.PickUp{Item: item.ID}))
			must(t, r.Send(game.InputDrop, game.Drop{Serial: drop}))
		})
		until(t, ann, "the items have changed places", func(r *client.Replica) bool { return slices.Equal(carried(r), []game.Serial{taken}) })
		must(t, ann.Logout(bounded(t)))
		m.server.interrupt()
		return taken
	}
	lost := exchange(0)
	data, older := filepath.Join(m.shell.dir, "data"), t.TempDir()
	must(t, os.CopyFS(older, os.DirFS(data)))
	m.start()
	copied := exchange(lost)
	for _, name := range []string{"world.checkpoint", "checkpoints"} {
		must(t, errors.Join(os.RemoveAll(filepath.Join(data, name)), os.Rename(filepath.Join(older, name), filepath.Join(data, name))))
	}
	must(t, os.RemoveAll(filepath.Join(data, "journal"))) // which would bring it up to date
	m.start("--accept-loss")
	err := m.judge(m.locate())
	for _, want := range []string{fmt.Sprint(lost, " is in 0 places"), fmt.Sprint(copied, " is in 2 places")} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

const marketPlayers, marketItems = 12, 24

// marketConfig is a world so small that everyone reaches everything, across any borders. Each
// monster dies of one blow, leaves one item, and does not come back.
var marketConfig = fmt.Sprintf(`
world = {width = 1200, depth = 1200, cell_size = 300}
login = {grace = "500ms"}
log = {level = "warn"}
[game]
units = []
obstacles = []
items = {range = 2000, lifetime = "0s"}
teleport = {cooldown = "0s"}
combat = {health = 30000, damage = 1, radius = 1000}
monsters = [{name = "crate", health = 1, speed = 1, range = 1, leash = 1, respawn = "1000h"}]
spawn_points = [{monster = "crate", count = %d, radius = 300}]
`, marketItems)

// market is a server with a known set of items, across restarts. It belongs to the test's goroutine.
type market struct {
	t       *testing.T
	random  *rand.Rand
	shell   *shell
	rules   *world.Rules
	server  *server
	starts  int
	names   []string
	serials []game.Serial
}

func newMarket(t *testing.T, redisURL string, env ...string) *market {
	rules := game.Defaults() // with the types that the server's checkpoints name
	rules.Monsters, rules.SpawnPoints = []game.MonsterType{{Fighter: game.Fighter{Name: "crate"}}}, nil
	program, err := tickio.Compile("worldmesh", config.Default().Settings(), func(g *region.Game) error { return game.Define(g, rules) })
	must(t, err)
	m := &market{t: t, random: testkit.Rand(t), shell: newShell(t, env...), rules: program.Rules()}
	if redisURL != "" {
		m.shell.env = append(m.shell.env, "WORLDMESH_STORE_REDIS="+redisURL)
	}
	for i := range marketPlayers {
		m.names = append(m.names, fmt.Sprint("trader", i))
	}
	must(t, os.WriteFile(filepath.Join(m.shell.dir, "market.toml"), []byte(marketConfig), 0o600))
	m.start()

	hunter := m.login("hunter")
	must(t, hunter.Send(game.InputTeleport, game.Teleport{}))
	until(t, hunter, "every monster has left an item", func(r *client.Replica) bool {
		must(t, r.Send(game.InputControl, game.NewControl(region.Vec3{}, 0, true)))
		m.serials = nil
		for _, item := range othersOf(r, game.KindItem) {
			m.serials = append(m.serials, item.Ref("Serial"))
		}
		return len(m.serials) == marketItems
	})
	must(t, hunter.Logout(bounded(t))) // which makes the items durable
	return m
}

func (m *market) start(flags ...string) {
	layouts := []string{"2x2", "1x1", "4x3", "1x4", "3x2"}
	m.server = m.shell.serve(append(flags, "--config", "market.toml", "--regions", layouts[m.starts%len(layouts)])...)
	m.starts++
}

func (m *market) login(name string) *client.Client {
	m.t.Helper()
	c, err := m.server.dial(client.Options{Guest: name})
	must(m.t, err)
	until(m.t, c, name+" is in the world", func(r *client.Replica) bool { return r.Self() != nil })
	return c
}

// locate logs everyone in, which brings in the stored characters, lets what is in flight land,
// and returns where each item is then.
func (m *market) locate(bystanders ...string) map[game.Serial][]string {
	var clients []*client.Client
	names := slices.Concat(m.names, bystanders)
	for _, name := range names {
		c, err := m.server.dial(client.Options{Guest: name})
		must(m.t, err)
		clients = append(clients, c)
		defer c.Close()
	}
	// At worst a handover goes out and back by the far path, and waits for a receipt each way.
	var settled client.Tick
	until(m.t, clients[0], "the world is seen", func(r *client.Replica) bool { settled = r.Tick() + 5*m.rules.FarTicks; return r.Self() != nil })
	places := map[game.Serial][]string{}
	for i, c := range clients {
		until(m.t, c, "all has landed", func(r *client.Replica) bool { return r.Self() != nil && r.Tick() >= settled })
		c.Do(func(r *client.Replica) {
			for _, serial := range carried(r) {
				places[serial] = append(places[serial], names[i])
			}
		})
	}
	clients[0].Do(func(r *client.Replica) {
		for _, item := range othersOf(r, game.KindItem) {
			places[item.Ref("Serial")] = append(places[item.Ref("Serial")], "the ground")
		}
	})
	return places
}

func (m *market) judge(places map[game.Serial][]string) error {
	var errs []error
	for _, serial := range m.serials {
		if in := places[serial]; len(in) != 1 {
			errs = append(errs, fmt.Errorf("the item %v is in %d places: %q", serial, len(in), in))
		}
	}
	for serial, in := range places {
		if !slices.Contains(m.serials, serial) {
			errs = append(errs, fmt.Errorf("the unknown item %v is in %q", serial, in))
		}
	}
	return errors.Join(errs...)
}

var recoveryLine = regexp.MustCompile(`the world has recovered.* tick=(\d+) replayed_ticks=(\d+)`)

// recovery returns the tick that the server has recovered the world on, and how many it has replayed.
func (s *server) recovery() (tick, replayed client.Tick) {
	s.t.Helper()
	s.awaitLog("the world has recovered")
	_, err := fmt.Sscan(strings.Join(recoveryLine.FindStringSubmatch(s.log.String())[1:], " "), &tick, &replayed)
	must(s.t, err)
	return tick, replayed
}

func othersOf(r *client.Replica, kind string) []*client.Entity {
	return slices.DeleteFunc(slices.Collect(r.Others()), func(e *client.Entity) bool { return e.Kind != kind })
}

func carried(r *client.Replica) (serials []game.Serial) {
	var bag game.Bag
	if r.Self() == nil || r.Self().Component(game.ComponentBag).Decode(&bag) != nil {
		return nil
	}
	for _, item := range bag.Items {
		serials = append(serials, item.Serial)
	}
	return serials
}
