package game_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// match is a world that bots play in, with a tally of what happens there.
type match struct {
	*world
	players []*regiontest.Player

	tally map[string]int
	// The rest is as of the last tick.
	regions  map[region.ID]int
	holders  map[game.Serial]region.ID
	previous map[region.ID]game.Player
	orders   map[region.ID]uint32
	// killed holds the last region of each monster that has died, by its home.
	killed map[region.Vec3]int
	homes  map[region.ID]region.Vec3
}

func newMatch(t *testing.T, layout string, players, monsters int, pattern func(int) bot.Pattern) *match {
	cfg := game.Defaults()
	cfg.Items.Lifetime, cfg.Combat.Health, cfg.Combat.Respawn = 0, 50, time.Second
	for i := range cfg.Monsters {
		cfg.Monsters[i].Respawn = 2 * time.Second
	}
	m := &match{
		world: newWorldWith(t, cfg, regiontest.Options{
			Settings: map[string]string{"world.regions": layout},
			Scenario: &region.Scenario{Monsters: monsters, Sites: []region.Vec3{{}}, SiteRadius: 1500},
		}),
		tally: map[string]int{}, regions: map[region.ID]int{}, holders: map[game.Serial]region.ID{},
		previous: map[region.ID]game.Player{}, orders: map[region.ID]uint32{},
		killed: map[region.Vec3]int{}, homes: map[region.ID]region.Vec3{},
	}
	for i := range players {
		p := m.JoinAt(fmt.Sprint("bot", i), at(float64(i%4*500-750), float64(i/4%4*500-750)))
		p.Play(game.NewBot(game.Config{}), pattern(i))
		m.players = append(m.players, p)
	}
	return m
}

// count notes something that took two parties.
func (m *match) count(what string, a, b region.ID) {
	if m.tally[what]++; m.regions[a] != m.regions[b] {
		m.tally[what+" across a border"]++
	}
}

// watch tallies the last tick, and returns how many items are carried or on the ground.
func (m *match) watch() (items int) {
	holders := map[game.Serial]bool{}
	hold := func(serial game.Serial, holder region.ID, how string) {
		want(m.t, "an item exists twice", holders[serial], false)
		if old := m.holders[serial]; old != 0 && old != holder {
			if _, fromPlayer := m.previous[old]; fromPlayer && how == "pickup" {
				how = "gift"
			}
			m.count(how, old, holder)
		}
		holders[serial], m.holders[serial] = true, holder
	}
	for _, p := range regiontest.All[game.Player](m.World, game.KindPlayer) {
		before, known := m.previous[p.ID]
		m.regions[p.ID], m.previous[p.ID] = p.Region, p.State
		if known && before.Health == 0 && p.State.Health > 0 {
			m.tally["player respawn"]++
		}
		if before.TeleportCooldown != p.State.TeleportCooldown {
			m.tally["teleport"]++
		}
		for _, serial := range m.carried(p.ID) {
			hold(serial, p.ID, "pickup")
		}
	}
	for _, item := range m.items() {
		m.regions[item.ID] = item.Region
		hold(item.State.Serial, item.ID, "drop")
	}
	m.watchUnits()
	m.watchMonsters()
	return len(holders)
}

// watchUnits counts the orders in queues. An ability is mostly over within its tick, so it is
// also counted by its notice.
func (m *match) watchUnits() {
	for _, u := range m.units() {
		m.regions[u.ID] = u.Region
		for place, a := range m.queue(u.ID) {
			if a.Number > m.orders[u.ID] {
				m.orders[u.ID] = a.Number
				m.count(fmt.Sprint("order ", a.Type), u.ID, u.Owner)
				m.tally["queued order"] += min(place, 1)
			}
		}
	}
}

func (m *match) watchMonsters() {
	for _, monster := range m.monsters() {
		if diedIn, ok := m.killed[monster.State.Home]; ok && m.homes[monster.ID] != monster.State.Home {
			if m.tally["respawn"]++; diedIn != monster.Region {
				m.tally["respawn across a border"]++
			}
		}
		m.regions[monster.ID], m.homes[monster.ID] = monster.Region, monster.State.Home
	}
	heard := map[region.ID]bool{}
	for _, p := range m.players {
		for _, n := range p.Notices {
			home, isMonster := m.homes[n.Source]
			switch e := p.View.Entity(n.Source); {
			case n.Name == game.NoticeCast && e != nil && e.Mine:
				m.count(fmt.Sprint("order ", game.Ability), n.Source, p.ID)
			case n.Name != game.NoticeDied || heard[n.Source]:
			case isMonster:
				heard[n.Source], m.killed[home] = true, m.regions[n.Source]
				m.count("kill", n.Source, n.Ref("Killer"))
			case m.previous[n.Source].Stance == game.Dead:
				heard[n.Source] = true
				m.count("player death", n.Source, n.Ref("Killer"))
			}
		}
		p.Notices = nil
	}
}

func TestBotsMakeOneWorldOnEveryLayout(t *testing.T) {
	const players, monsters, length = 16, 40, 500
	mostlyAtBorders := func(i int) bot.Pattern { return []bot.Pattern{bot.Border, bot.Border, bot.Roam}[i%3] }
	watched, hashes := newMatch(t, "8x8", players, monsters, mostlyAtBorders), []uint64(nil)
	for range length {
		watched.Step(1)
		watched.watch()
		hashes = append(hashes, watched.Hash())
	}
	for _, layout := range []string{"1x1", "2x2", "3x5"} {
		m := newMatch(t, layout, players, monsters, mostlyAtBorders)
		for _, hash := range hashes {
			if m.Step(1); m.Hash() != hash {
				t.Fatalf("%s differs from 8x8 on tick %d", layout, m.Tick())
			}
		}
	}

	// Once the bots rest and all has arrived, every item that was ever seen is there.
	tally := maps.Clone(watched.tally)
	watched.Until(300, func() bool { return watched.watch() == len(watched.holders) })
	if len(watched.holders) < tally["kill"] {
		t.Fatalf("%d kills left %d items", tally["kill"], len(watched.holders))
	}

	t.Log(tally)
	wanted := []string{"player respawn", "queued order", "drop", "gift"}
	for _, what := range []string{"kill", "respawn", "player death", "pickup"} {
		wanted = append(wanted, what+" across a border")
	}
	for order := game.Move; order <= game.Ability; order++ {
		wanted = append(wanted, fmt.Sprint("order ", order, " across a border"))
	}
	for _, what := range wanted {
		if tally[what] == 0 {
			t.Errorf("the run on 8x8 had no %s", what)
		}
	}
}

// recorder is a bot's hands, without a world.
type recorder struct{ held []game.Control }

func (r *recorder) Send(string, any) { panic("a bot that sees nothing asked for something") }

func (r *recorder) Hold(_ string, value any) {
	if control, ok := value.(*game.Control); ok {
		r.held = append(r.held, *control)
	}
}

func TestABotWithoutAViewWalks(t *testing.T) {
	brain, hands := game.NewBot(game.Config{}), &recorder{}
	for _, heading := range []float64{0, 0, math.Pi / 2} {
		brain.Think(&bot.Turn{Heading: heading, Hands: hands})
	}
	want(t, "controls", slices.Equal(hands.held, []game.Control{east, game.NewControl(at(0, 1), math.Pi/2, false)}), true)
}

func TestOnlyRoamingBotsTeleport(t *testing.T) {
	for _, pattern := range []bot.Pattern{bot.Roam, bot.Border} {
		m := newMatch(t, "2x2", 10, 5, func(int) bot.Pattern { return pattern })
		for range 600 {
			m.Step(1)
			m.watch()
		}
		want(t, "teleports", m.tally["teleport"] > 0, pattern == bot.Roam)
	}
}

func TestFightingBotsKeepCrossingBorders(t *testing.T) {
	m := newMatch(t, "2x2", 8, 20, func(int) bot.Pattern { return bot.Border })
	for range 600 {
		m.Step(1)
	}
	handoffs := 0
	for _, p := range m.players {
		handoffs += m.Handoffs(p.ID)
	}
	if len(m.players[0].Told(game.NoticeDied)) == 0 || handoffs < 5*len(m.players) {
		t.Fatalf("%d deaths and %d handoffs", len(m.players[0].Told(game.NoticeDied)), handoffs)
	}
}
