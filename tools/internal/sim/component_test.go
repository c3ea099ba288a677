package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

type (
	shopper struct {
		Name  string `mesh:"all,max=64"`
		Motto string `mesh:"all,saved"` // too large for a snapshot
	}
	// satchel is sent to its owner, and read by others.
	satchel struct {
		Wares []ware                    `mesh:"owner,saved"`
		Count region.Map[string, int32] `mesh:"owner,saved"`
		Worn  *ware                     `mesh:"owner,saved"`
	}
	ware struct {
		Name string
		Mark []byte
	}
	stall struct{ Sold int32 }
	// shelf is sent to all, but for its Ledger.
	shelf struct {
		Wares  region.Map[uint16, ware] `mesh:"all"`
		Ledger []string
	}
)

// bazaar is a game whose data is in strings and components. What it reads of others, and what its bots
// see, ends up in the world's hash.
type bazaar struct {
	// buggy has code fail halfway through edits.
	buggy bool
	// mischief, if set, runs for every stall on every tick.
	mischief func(c *region.Ctx, game *bazaar)
	// tally counts what has happened. The simulator runs one region at a time.
	tally map[string]int

	shoppers *region.Kind[shopper]
	stalls   *region.Kind[stall]
	satchels *region.Component[satchel]
	shelves  *region.Component[shelf]
	walks    *region.Input[walk]
	mottos   *region.Input[string]
	asks     *region.Event[uint16]
	wares    *region.Event[ware]
	receipts *region.Notice[[]string]
}

func (b bazaar) define(g *region.Game) error {
	b.shoppers = region.NewKind[shopper](g, "shopper", region.KindOptions{})
	b.stalls = region.NewKind[stall](g, "stall", region.KindOptions{})
	b.satchels = region.NewComponent[satchel](b.shoppers, "satchel").Readable()
	b.shelves = region.NewComponent[shelf](b.stalls, "shelf")
	b.walks, b.mottos = region.NewInput[walk](g, "walk"), region.NewReliableInput[string](g, "motto")
	b.asks, b.wares = region.NewEvent[uint16](g, "ask"), region.NewEvent[ware](g, "ware")
	b.receipts = region.NewReliableNotice[[]string](g, "receipt")

	b.shoppers.Avatar(region.AvatarHooks[shopper]{Join: func(_ *region.Ctx, s *shopper, login region.Login) { s.Name = login.Name }})
	region.OnEvent(b.stalls, b.asks, b.sell)
	region.OnEvent(b.shoppers, b.wares, b.take)
	phase := g.Phase("all")
	b.shoppers.Each(phase, b.stepShopper)
	b.stalls.Each(phase, b.stepStall)
	g.OnStart(func(c *region.Ctx) {
		scenario := g.World().Scenario
		for i := range scenario.Monsters {
			b.open(c, around(c, scenario.Sites[i%len(scenario.Sites)], scenario.SiteRadius))
		}
	})
	return nil
}

func (b *bazaar) open(c *region.Ctx, at region.Vec3) {
	var stock shelf
	for range 5 {
		n := uint16(c.Rand().IntN(1000))
		stock.Wares.Set(n, ware{Name: fmt.Sprint("épée ", n%7), Mark: []byte{byte(n), 0xff}})
	}
	b.shelves.Init(c, b.stalls.Spawn(c, region.Body{Pos: at}, stall{}), stock)
}

func (b *bazaar) bug(c *region.Ctx) {
	if b.buggy && c.Rand().IntN(8) == 0 {
		panic("a bug")
	}
}

func (b *bazaar) sell(c *region.Ctx, s *stall, buyer region.ID, key uint16) {
	if sold, ok := b.shelves.Get(c).Wares.Get(key); ok {
		b.shelves.Edit(c).Wares.Delete(key)
		b.bug(c)
		s.Sold++
		b.wares.Send(c, buyer, sold)
	}
}

func (b *bazaar) take(c *region.Ctx, s *shopper, _ region.ID, bought ware) {
	own := b.satchels.Edit(c)
	own.Wares = slices.Insert(own.Wares, c.Rand().IntN(len(own.Wares)+1), bought)
	b.bug(c)
	count, _ := own.Count.Get(bought.Name)
	own.Count.Set(bought.Name, count+1)
	if own.Worn = nil; count%2 == 0 {
		own.Worn = &bought
	}
	b.receipts.Multicast(c, []string{s.Name, bought.Name})
}

func (b *bazaar) stepShopper(c *region.Ctx, s *shopper) {
	for in := range b.walks.Received(c) {
		c.Pos = c.Pos.Add(geom.Heading(in.Yaw).Scale(30))
	}
	for motto := range b.mottos.Received(c) {
		s.Motto = motto
	}
	own, counted := b.satchels.Get(c), 0
	for _, count := range own.Count.All() {
		counted += int(count)
	}
	if counted != len(own.Wares) {
		b.tally["half an edit"]++
	}
	switch c.Rand().IntN(60) {
	case 0:
		c.Teleport(around(c, c.Pos, 1500))
	case 1, 2, 3, 4, 5, 6:
		other, _ := c.Nearest(c.Pos, 3000, nil, b.stalls)
		if theirs, ok := b.shelves.Read(other); ok {
			for key := range theirs.Wares.All() {
				b.asks.Send(c, other.ID, key)
				break
			}
		}
	}
}

func (b *bazaar) stepStall(c *region.Ctx, s *stall) {
	wander(c, 40)
	switch n := c.Rand().IntN(80); {
	case n == 0:
		c.Teleport(around(c, c.Pos, 1500))
	case n == 1 || s.Sold == 5:
		b.tally["stalls reopened"]++
		b.open(c, around(c, c.Pos, float64(n%2)*1000)) // near, or by the far path
		c.Despawn()
	case n < 10:
		other, _ := c.Nearest(c.Pos, 3000, nil, b.shoppers)
		if theirs, ok := b.satchels.Read(other); ok && theirs.Worn != nil {
			who, _ := b.shoppers.Read(other)
			own := b.shelves.Edit(c)
			own.Ledger = append(own.Ledger, fmt.Sprint(who.Name, len(who.Motto), theirs.Count.Len(), *theirs.Worn))
			b.bug(c)
			b.tally["satchels read"]++
		}
	}
	if b.mischief != nil {
		b.mischief(c, b)
	}
}

func (b bazaar) game(seed uint64) Game {
	game := meadow{}.game(seed)
	game.Compile = func(s world.Settings) (tickio.Program, error) { return tickio.Compile("bazaar", s, b.define) }
	game.NewBrain = func() bot.Brain { return bot.Func(shop) }
	return game
}

func shop(t *bot.Turn) {
	t.Hold("walk", walk{t.Heading})
	if t.View.Self() == nil || t.Rand.IntN(15) != 0 {
		return
	}
	seen := len(componentOf[satchel](t.View.Self(), "satchel").Wares)
	for e := range t.View.Others() {
		if e.Kind == "stall" {
			seen += componentOf[shelf](e, "shelf").Wares.Len()
		} else {
			seen += len(e.Text("Motto"))
		}
	}
	t.Send("motto", strings.Repeat("ß", seen%400))
}

func componentOf[T any](e *client.Entity, name string) (value T) {
	if err := e.Component(name).Decode(&value); err != nil {
		panic(err)
	}
	return value
}

// wantBusy checks that a run of the bazaar had what it is there for.
func (b bazaar) wantBusy(t *testing.T, r *Result) {
	t.Helper()
	if r.Notices["receipt"] == 0 || r.Teleports == 0 || b.tally["stalls reopened"] == 0 || b.tally["satchels read"] == 0 || b.tally["half an edit"] > 0 {
		t.Errorf("the run had %v, and %+v", b.tally, r)
	}
}

func TestComponentsGiveOneHash(t *testing.T) {
	for _, lossy := range []bool{false, true} {
		t.Run(fmt.Sprint("faults ", lossy), func(t *testing.T) {
			b, options, bugs := bazaar{buggy: true, tally: map[string]int{}}, smallRun(Shape{1, 1}), 0
			options.Players, options.Monsters, options.Faults, options.faulted = 10, 12, lossy, func(tickio.Fault) { bugs++ }
			one := runClean(t, b.game(3), options)
			if b.wantBusy(t, one); bugs == 0 {
				t.Error("no edit has failed")
			}
			others := map[string]func(*Options){
				"3x5":        func(o *Options) { o.Regions = Shape{3, 5} },
				"8x8":        func(o *Options) { o.Regions, o.Serialise = Shape{8, 8}, true },
				"rebalanced": layouts["rebalanced"],
			}
			if !lossy { // nodes that fail go back to checkpoints
				maps.Copy(others, layouts)
			}
			for name, change := range others {
				other := options
				change(&other)
				many := runClean(t, b.game(3), other)
				if b.wantBusy(t, many); many.Hash != one.Hash || !maps.Equal(many.Notices, one.Notices) || many.Handoffs == 0 {
					t.Errorf("%s, it gives %s and %v with %d handoffs, and on 1x1 %s and %v", name, many.Hash, many.Notices, many.Handoffs, one.Hash, one.Notices)
				}
			}
		})
	}
}

func TestComponentsSurviveFailingNodes(t *testing.T) {
	recoveries := 0
	for seed := range uint64(3) {
		b, options := bazaar{buggy: true, tally: map[string]int{}}, faultsOn(3)
		options.Monsters, options.Rebalance, options.faulted = 12, seed == 0, func(tickio.Fault) {}
		r := runClean(t, b.game(seed), options)
		b.wantBusy(t, r)
		recoveries += r.Cluster.Recoveries
	}
	if recoveries == 0 {
		t.Error("no world went back to a checkpoint")
	}
}

func TestAWriteThroughAViewIsCaught(t *testing.T) {
	for component, write := range map[string]func(*region.Ctx, *bazaar){
		"shelf": func(c *region.Ctx, b *bazaar) { b.shelves.Get(c).Wares.Set(1000, ware{}) },
		"satchel": func(c *region.Ctx, b *bazaar) {
			other, _ := c.Nearest(c.Pos, 3000, nil, b.shoppers)
			if theirs, ok := b.satchels.Read(other); ok && len(theirs.Wares) > 0 {
				theirs.Wares[0].Mark[0]++
			}
		},
	} {
		game := bazaar{mischief: write, tally: map[string]int{}}.game(1)
		expectCaught(t, game, smallRun(Shape{2, 2}), nil, "game fault", fmt.Sprintf("wrote to the component %q", component))
	}
}
