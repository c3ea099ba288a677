package region_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type fighter struct {
	Gold, Wounds int32 `mesh:"saved"`
	Ticks        int32
	Heat         float32
	Stung        bool
}

// brawl is a game whose code fails on a negative number, and wherever a test's hooks do.
type brawl struct {
	*regiontest.World
	hit      *region.Event[word]
	faults   int
	attacker region.ID
	// The hooks may be nil.
	onJoin, onLeave, onHit, onTick func(*region.Ctx, *fighter)
}

// spoil fails at once on -1, and leaves a bad number on -2 and a trap for a later phase on -3.
func spoil(f *fighter, w word) {
	switch w.N {
	case -1:
		panic("a bad word")
	case -2:
		f.Heat = float32(math.NaN())
	case -3:
		f.Heat = -1
	}
}

func newBrawl(t *testing.T, options regiontest.Options) *brawl {
	t.Helper()
	b := &brawl{}
	options.NoReplay = true // tests put faults in as they go
	call := func(hook func(*region.Ctx, *fighter), c *region.Ctx, f *fighter) {
		if hook != nil {
			hook(c, f)
		}
	}
	options.OnFault = func(region.ID, region.Tick, string) { b.faults++ }
	b.World = regiontest.New(t, func(g *region.Game) error {
		players, monsters := region.NewKind[fighter](g, "player", region.KindOptions{}), region.NewKind[fighter](g, "monster", region.KindOptions{})
		coins, receipt := region.NewKind[word](g, "coin", region.KindOptions{}), region.NewReliableNotice[word](g, "receipt")
		earn := region.NewReliableInput[word](g, "earn")
		b.hit = region.NewEvent[word](g, "hit")
		players.Avatar(region.AvatarHooks[fighter]{
			Join: func(c *region.Ctx, f *fighter, _ region.Login) { call(b.onJoin, c, f) },
			Leave: func(c *region.Ctx, f *fighter) {
				f.Gold--
				coins.Spawn(c, *c.Body, word{1})
				call(b.onLeave, c, f)
			},
		})
		first, second := g.Phase("first"), g.Phase("second")
		for _, kind := range []*region.Kind[fighter]{players, monsters} {
			region.OnEvent(kind, b.hit, func(c *region.Ctx, f *fighter, _ region.ID, w word) {
				f.Wounds, f.Stung = f.Wounds+w.N, true
				spoil(f, w)
				call(b.onHit, c, f)
			})
			region.OnReturn(kind, b.hit, func(_ *region.Ctx, f *fighter, _ region.ID, w word) { f.Gold += w.N })
			kind.Each(first, func(c *region.Ctx, f *fighter) {
				for w := range earn.Received(c) {
					f.Gold += w.N
					receipt.Tell(c, c.ID(), w)
					spoil(f, w)
				}
			})
			kind.Each(second, func(c *region.Ctx, f *fighter) {
				if f.Heat < 0 {
					panic("a trap")
				}
				if c.ID() != b.attacker {
					call(b.onTick, c, f)
				}
				f.Ticks, f.Stung = f.Ticks+1, false
			})
		}
		return nil
	}, options)
	b.attacker = b.monster(vec{X: -300})
	return b
}

func (b *brawl) monster(at vec) region.ID {
	return regiontest.Spawn(b.World, "monster", regiontest.Entity[fighter]{Body: region.Body{Pos: at}})
}

func (b *brawl) state(id region.ID) fighter { return regiontest.Get[fighter](b.World, id).State }

func (b *brawl) coins() int { return len(regiontest.All[word](b.World, "coin")) }

// strike sends hits on the next tick, which arrive on the one after.
func (b *brawl) strike(target region.ID, amounts ...int32) {
	regiontest.As(b.World, b.attacker, func(c *region.Ctx, _ *fighter) {
		for _, n := range amounts {
			b.hit.Send(c, target, word{n})
		}
	})
	b.Step(1)
}

// saved logs a player in again, with code that works, and returns their character.
func (b *brawl) saved(name string) fighter {
	b.onJoin, b.onLeave, b.onHit, b.onTick = nil, nil, nil, nil
	p := b.Join(name)
	b.Step(1)
	return b.state(p.ID)
}

func fail(*region.Ctx, *fighter) { panic("a bug") }

func TestABadInputOrEventDoesNotTakeTheGoodOnesWithIt(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		for _, bad := range []int32{-1, -2, -3} {
			b := newBrawl(t, options)
			p := b.JoinAt("ann", vec{X: 300})
			b.Step(1)
			b.strike(p.ID, 100, bad, 200)
			for _, n := range []int32{10, bad, 20, bad} {
				p.Send("earn", word{n})
			}
			b.Step(3)
			what := fmt.Sprintf("with %d: ", bad)
			equal(t, what+"the player", b.state(p.ID), fighter{Gold: 30, Wounds: 300, Ticks: 5})
			sameList(t, what+"the receipts", heard(p), 10, 20)
			equal(t, what+"what went back", b.state(b.attacker).Gold, bad)
			equal(t, what+"faults", b.faults, 1)
		}
	})
}

func TestAFaultIsNoShield(t *testing.T) {
	when := func(due func(*region.Ctx, *fighter) bool) func(*region.Ctx, *fighter) {
		return func(c *region.Ctx, f *fighter) {
			if due(c, f) {
				panic("a shield")
			}
		}
	}
	for name, arm := range map[string]func(*brawl){
		"on every tick":       func(b *brawl) { b.onTick = fail },
		"on every other tick": func(b *brawl) { b.onTick = when(func(c *region.Ctx, _ *fighter) bool { return c.Tick()%2 == 0 }) },
		"by a bad number":     func(b *brawl) { b.onTick = func(c *region.Ctx, _ *fighter) { c.Yaw = math.NaN() } },
		"in the handler":      func(b *brawl) { b.onHit = fail },
		"only when hit":       func(b *brawl) { b.onTick = when(func(_ *region.Ctx, f *fighter) bool { return f.Stung }) },
	} {
		t.Run(name, func(t *testing.T) {
			inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
				b := newBrawl(t, options)
				p := b.JoinAt("ann", vec{X: 300})
				b.Step(1)
				p.Send("earn", word{50})
				b.Step(1)
				arm(b)
				for range 3 {
					b.strike(p.ID, 1)
					b.Step(150)
				}
				equal(t, "the avatars in the world", len(regiontest.All[fighter](b.World, "player")), 0)
				equal(t, "the player knows", p.Gone(), true)
				equal(t, "faults", b.faults, 3)
				saved := b.saved("ann")
				sameList(t, "the gold after Leave, and the coin", []int32{saved.Gold, int32(b.coins())}, 49, 1)
				equal(t, "hits that landed or went back", saved.Wounds+b.state(b.attacker).Gold, 3)
			})
		})
	}
}

func TestBadInputsAreNoShieldAndEndTheLogin(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		b := newBrawl(t, options)
		p := b.JoinAt("ann", vec{X: 300})
		b.Step(1)
		for range 30 {
			equal(t, "gone early", p.Gone(), false)
			b.strike(p.ID, 1)
			p.Send("earn", word{-1})
			b.Step(1)
		}
		equal(t, "gone", p.Gone(), true)
		equal(t, "the wounds", b.saved("ann").Wounds, 30)
	})
}

func TestRareFaultsDoNotAddUpToALogout(t *testing.T) {
	b := newBrawl(t, regiontest.Options{})
	b.onTick = func(c *region.Ctx, _ *fighter) {
		if c.Tick()%2000 == 0 {
			panic("a rare bug")
		}
	}
	p := b.Join("ann")
	b.Step(8000)
	equal(t, "faults", b.faults, 4)
	equal(t, "gone", p.Gone(), false)
}

func TestAMonsterThatKeepsFailingCanStillBeKilled(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		b := newBrawl(t, options)
		b.onTick, b.onHit = fail, func(c *region.Ctx, f *fighter) {
			if f.Wounds >= 2 {
				c.Despawn()
			}
		}
		ogre := b.monster(vec{X: 300})
		b.Step(5)
		b.strike(ogre, 1)
		b.Step(1)
		equal(t, "after one hit", b.state(ogre), fighter{Wounds: 1, Stung: true})
		b.strike(ogre, 1)
		b.Step(1)
		equal(t, "monsters", len(regiontest.All[fighter](b.World, "monster")), 1)
	})
}

func TestAFailedJoinLetsNobodyInAndSavesNothing(t *testing.T) {
	for name, arm := range map[string]func(*brawl){
		"a panic": func(b *brawl) { b.onJoin = func(c *region.Ctx, f *fighter) { f.Gold = 7; fail(c, f) } },
		"a bad number": func(b *brawl) {
			b.onJoin = func(_ *region.Ctx, f *fighter) { f.Gold, f.Heat = 7, float32(math.Inf(1)) }
		},
		"a later phase": func(b *brawl) { b.onJoin = func(_ *region.Ctx, f *fighter) { f.Gold, f.Heat = 7, -1 } },
	} {
		t.Run(name, func(t *testing.T) {
			inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
				b := newBrawl(t, options)
				old := b.Join("old")
				b.Step(1)
				old.Leave()
				b.Step(1)
				before := string(b.Saves()["old"])

				arm(b)
				for _, name := range []string{"old", "new"} {
					p := b.Join(name)
					b.Step(1)
					equal(t, "the avatars in the world", len(regiontest.All[fighter](b.World, "player")), 0)
					equal(t, "the player knows", p.Gone(), true)
				}
				equal(t, "saves", len(b.Saves()), 1)
				equal(t, "the old save", string(b.Saves()["old"]), before)
				sameList(t, "gold once the code works", []int32{b.saved("old").Gold, b.saved("new").Gold}, -1, 0)
			})
		})
	}
}

func TestAFailedLeaveKeepsTheLastEventsAndDoublesNothing(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		b := newBrawl(t, options)
		p := b.JoinAt("ann", vec{X: 300})
		b.Step(1)
		b.onLeave = fail
		b.strike(p.ID, 5)
		p.Leave()
		b.Step(3)
		sameList(t, "coins, and hits that went back", []int32{int32(b.coins()), b.state(b.attacker).Gold}, 0, 0)
		equal(t, "the character", b.saved("ann"), fighter{Wounds: 5, Ticks: 1})
	})
}
