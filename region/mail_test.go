package region_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type guild struct {
	Gold   int32
	Payday region.Timer
	Log    []int32
}

type postbag struct {
	Got []int32 `mesh:"saved"`
}

// treasury is a game in which coins go by mail: N is what a player or a prop has, and a guild has a bank.
type treasury struct {
	*stage
	guilds         *region.Record[guild]
	coins          *region.Mail[int32]
	orders         *region.Mail[string]
	chat           *region.Notice[word]
	shop           *region.Service[word, word]
	cave, crypt    *region.Space
	dead           int32
	faults         []string
	shut, hookedUp bool
	more           func(*stage, *region.Game)
	failOnReturn   bool
}

// unlucky is the amount that every handler of coins fails on.
const unlucky = 13

var (
	knights   = region.Address{Record: "guild", Key: "Knights"}
	quickMail = settings{"world.far_ticks": "3"}
)

// roundTrip is ample for mail to go somewhere and come back, with a far path of 3 ticks.
const roundTrip = 40

func (k *treasury) declare(s *stage, g *region.Game) {
	k.cave = g.Space("cave", region.SpaceOptions{})
	k.crypt = g.Space("crypt", region.SpaceOptions{Instanced: true, Linger: time.Millisecond})
	k.guilds, k.coins, k.orders = region.NewRecord[guild](g, "guild"), region.NewMail[int32](g, "coins"), region.NewMail[string](g, "orders")
	if k.more != nil {
		k.more(s, g)
	}
	k.chat = region.NewReliableNotice[word](g, "chat")
	bags := region.NewComponent[postbag](s.players, "postbag")
	take := func(gold *int32, n int32) {
		if *gold += n; n == unlucky {
			panic("unlucky")
		}
	}
	refund := func(_ *region.Ctx, self *thing, _ region.Address, n int32) {
		if self.N += n; k.failOnReturn {
			panic("no refunds")
		}
	}
	region.OnMail(s.players, k.coins, func(c *region.Ctx, self *thing, _ region.Address, n int32) {
		take(&self.N, n)
		bags.Edit(c).Got = append(bags.Edit(c).Got, n)
	})
	region.OnMail(s.props, k.coins, func(_ *region.Ctx, self *thing, _ region.Address, n int32) { take(&self.N, n) })
	region.OnMailReturn(s.players, k.coins, refund)
	region.OnMailReturn(s.props, k.coins, refund)
	region.OnMail(k.guilds, k.coins, func(c *region.Ctx, self *guild, from region.Address, n int32) {
		if self.Log = append(self.Log, n); from.IsPlayer() {
			c.Members().Add(from.ID)
		}
		take(&self.Gold, n)
	})
	region.OnMailReturn(k.guilds, k.coins, func(_ *region.Ctx, self *guild, _ region.Address, n int32) { self.Gold += n })
	k.coins.OnDeadLetter(func(_ *region.Ctx, n int32) { k.dead += n })
	region.OnMail(k.guilds, k.orders, k.obey(s, g))
	k.guilds.OnTimer(func(c *region.Ctx, self *guild) {
		if self.Payday.Fired(c) {
			self.Gold -= int32(c.Members().Len())
			k.coins.PostToMembers(c, 1)
		}
	})

	k.shop = region.NewService(g, "shop", func(_ context.Context, w word) (word, error) {
		if k.shut {
			return w, region.Retry(errors.New("shut"))
		}
		return w, nil
	})
	region.OnReply(s.players, k.shop, func(_ *region.Ctx, self *thing, w word, _ error) { self.N += w.N })
	if k.hookedUp {
		k.shop.OnDeadLetter(func(_ *region.Ctx, w word, _ error) { k.dead += w.N })
	}
	grant := region.NewCommand[int32, int32](g, "grant")
	region.OnCommand(s.players, grant, func(_ *region.Ctx, self *thing, n int32) (int32, error) { take(&self.N, n); return self.N, nil })
	region.OnCommand(k.guilds, grant, func(_ *region.Ctx, self *guild, n int32) (int32, error) { take(&self.Gold, n); return self.Gold, nil })
}

func (k *treasury) obey(s *stage, g *region.Game) func(*region.Ctx, *guild, region.Address, string) {
	hour := g.Ticks(time.Hour)
	return func(c *region.Ctx, self *guild, from region.Address, order string) {
		switch order {
		case "withdraw":
			k.coins.SendTo(c, from, self.Gold)
			self.Gold = 0
		case "merge":
			k.coins.SendTo(c, k.guilds.Key("Squires"), self.Gold)
			c.Despawn()
		case "pay in an hour":
			self.Payday.Start(c, hour)
		case "pay soon":
			self.Payday.Start(c, 2*roundTrip)
		case "chat":
			k.chat.TellMembers(c, word{self.Gold})
		case "spawn":
			self.Gold = 99
			s.props.Spawn(c, region.Body{}, thing{})
		case "grow":
			self.Log = make([]int32, 1<<20)
		}
	}
}

func newTreasury(t *testing.T, options regiontest.Options, change ...func(*treasury)) *treasury {
	t.Helper()
	k := &treasury{}
	for _, fn := range change {
		fn(k)
	}
	options.OnFault = func(_ region.ID, _ region.Tick, cause string) { k.faults = append(k.faults, cause) }
	k.stage = newStage(t, options, k.declare)
	return k
}

func (k *treasury) as(id region.ID, fn func(*region.Ctx, *thing)) {
	regiontest.As(k.World, id, fn)
}

func (k *treasury) pay(id region.ID, to region.Address, amounts ...int32) {
	k.as(id, func(c *region.Ctx, self *thing) {
		for _, n := range amounts {
			self.N -= n
			k.coins.SendTo(c, to, n)
		}
	})
}

func (k *treasury) order(id region.ID, order string) {
	k.as(id, func(c *region.Ctx, _ *thing) { k.orders.SendTo(c, knights, order) })
}

func (k *treasury) move(p *regiontest.Player, to region.Destination) {
	from := p.Location()
	k.as(p.ID, func(c *region.Ctx, _ *thing) { c.TeleportTo(to, vec{}) })
	k.Until(roundTrip, func() bool { return p.Location() != from })
	k.Step(1)
}

func (k *treasury) enter(name string) *regiontest.Player {
	p := k.Join(name)
	k.Step(1)
	return p
}

func (k *treasury) has(id region.ID) int32 {
	return k.get(id).State.N
}

func (k *treasury) bank() int32 {
	state, _ := regiontest.Record[guild](k.World, knights)
	return state.Gold
}

func TestGoldGoesIntoARecordAndOutAgainOnEveryLayout(t *testing.T) {
	hashes := map[uint64]bool{}
	inEachLayout(t, quickMail, func(t *testing.T, options regiontest.Options) {
		k := newTreasury(t, options)
		ann, prop := k.JoinAt("ann", vec{X: 9000, Y: 40}), regiontest.Spawn(k.World, "prop", regiontest.Entity[thing]{})
		k.Step(1)
		k.pay(ann.ID, knights, 1, 2, 3)
		k.pay(prop, knights, 4)
		k.Step(roundTrip)
		state, members := regiontest.Record[guild](k.World, knights)
		equal(t, "the deposits and the members", fmt.Sprint(state.Log, members), fmt.Sprint([]int{1, 2, 3, 4}, []region.ID{ann.ID}))
		k.order(prop, "withdraw")
		k.Step(4)
		hash := k.Hash()
		k.Step(roundTrip)
		equal(t, "the gold", [3]int32{k.has(ann.ID), k.has(prop), k.bank()}, [3]int32{-6, 6, 0})
		hashes[hash+k.Hash()] = true
	})
	equal(t, "the number of hashes", len(hashes), 1)
}

func TestMailArrivesOnceAndInOrderWheneverItsPlayerLeavesOrMoves(t *testing.T) {
	for _, how := range []string{"logout", "map", "instance", "there and back", "restart"} {
		for delay := range 14 {
			k := newTreasury(t, regiontest.Options{Settings: quickMail, NoReplay: delay > 0})
			ann, bob := k.enter("ann"), k.enter("bob")
			var sent []int32
			for i := range 30 {
				switch {
				case i == delay && how == "logout":
					bob.Leave()
				case i == delay && how == "map":
					k.as(bob.ID, func(c *region.Ctx, _ *thing) { c.TeleportTo(k.cave, vec{}) })
				case i == delay && how == "restart":
					k.restart(k.declare)
					ann = k.enter("ann")
				case i == delay:
					k.move(bob, k.crypt.Instance("ours"))
				case i == delay+2 && how == "there and back":
					k.as(bob.ID, func(c *region.Ctx, _ *thing) { c.TeleportTo(region.Location{Space: "world"}, vec{}) })
				}
				sent = append(sent, int32(100+i))
				k.pay(ann.ID, region.PlayerAddress(bob.ID), sent[i])
				k.Step(1)
			}
			if how == "logout" || how == "restart" {
				bob = k.enter("bob")
			}
			k.Step(roundTrip)
			got := regiontest.Component[postbag](k.World, bob.ID, "postbag").Got
			equal(t, fmt.Sprint(how, " after ", delay), fmt.Sprint(got), fmt.Sprint(sent))
		}
	}
}

func TestAFullInboxArrivesWholeAtTheFirstLogin(t *testing.T) {
	k := newTreasury(t, regiontest.Options{Settings: quickMail})
	ann, amounts := k.enter("ann"), make([]int32, 900)
	for i := range amounts {
		amounts[i] = int32(100 + i)
	}
	k.pay(ann.ID, region.PlayerAddress(region.PlayerID("bob")), amounts...)
	k.Step(roundTrip)
	bob := k.enter("bob")
	k.Step(roundTrip)
	equal(t, "the mail", fmt.Sprint(regiontest.Component[postbag](k.World, bob.ID, "postbag").Got), fmt.Sprint(amounts))
}

func TestMailThatIsNotTakenGoesBack(t *testing.T) {
	k := newTreasury(t, regiontest.Options{Settings: quickMail})
	ann, bob := k.enter("ann"), k.enter("bob")
	k.move(bob, k.crypt.Instance("ours"))
	var inCrypt region.Address
	prop := regiontest.Spawn(k.In(bob.Location()), "prop", regiontest.Entity[thing]{})
	k.Step(1)
	k.as(prop, func(c *region.Ctx, _ *thing) { inCrypt = c.Address() })
	k.Step(1)
	k.pay(ann.ID, inCrypt, 1)
	k.Step(roundTrip)
	equal(t, "the prop in the instance", k.has(inCrypt.ID), 1)
	k.move(bob, k.cave)
	k.Until(roundTrip, func() bool { return len(k.Spaces()) == 2 })
	k.move(bob, k.crypt.Instance("ours"))

	k.pay(ann.ID, inCrypt, 2)
	k.pay(ann.ID, region.Address{ID: 7, Space: "cave"}, 4)
	k.pay(ann.ID, region.Address{Record: "no such kind"}, 8)
	k.pay(ann.ID, region.PlayerAddress(bob.ID), unlucky)
	k.pay(ann.ID, knights, 16, unlucky, 32)
	k.Step(roundTrip)
	equal(t, "ann, bob, the bank and the dead letters", [4]int32{k.has(ann.ID), k.has(bob.ID), k.bank(), k.dead}, [4]int32{-49, 0, 48, 0})
	equal(t, "the faults", len(k.faults), 2)
}

func TestMailWhoseSenderIsGoneTooIsADeadLetter(t *testing.T) {
	k := newTreasury(t, regiontest.Options{Settings: quickMail})
	prop := regiontest.Spawn(k.World, "prop", regiontest.Entity[thing]{})
	k.Step(1)
	k.pay(prop, knights, unlucky)
	k.as(prop, func(c *region.Ctx, _ *thing) { c.Despawn() })
	k.Step(roundTrip)
	equal(t, "the dead letters", k.dead, unlucky)
}

func TestARefundThatFailsWaitsForTheNextLogin(t *testing.T) {
	k := newTreasury(t, regiontest.Options{Settings: quickMail, NoReplay: true}, func(k *treasury) { k.failOnReturn = true })
	ann := k.enter("ann")
	k.pay(ann.ID, region.Address{ID: 7, Space: "world"}, 5)
	k.Step(3 * roundTrip)
	equal(t, "the faults", len(k.faults), 1)
	k.failOnReturn = false
	k.enter("ann")
	k.Step(roundTrip)
	equal(t, "ann's gold", k.has(ann.ID), 0)
}

func TestARecordReachesItsMembersWhereverTheyAre(t *testing.T) {
	k := newTreasury(t, regiontest.Options{Settings: quickMail})
	ann, bob, cat, stranger := k.enter("ann"), k.enter("bob"), k.enter("cat"), k.enter("dan")
	for _, p := range []*regiontest.Player{ann, bob, cat} {
		k.pay(p.ID, knights, 10)
	}
	k.move(bob, k.crypt.Instance("ours"))
	cat.Leave()
	k.order(ann.ID, "chat")
	k.order(ann.ID, "pay soon")
	k.Step(roundTrip)
	equal(t, "the bank before payday", k.bank(), 30)
	k.Step(2 * roundTrip)
	cat = k.enter("cat")
	k.Step(roundTrip)
	equal(t, "the gold", [4]int32{k.has(ann.ID), k.has(bob.ID), k.has(cat.ID), k.bank()}, [4]int32{-9, -9, -9, 27})
	equal(t, "the chat", [4]int{len(ann.Told("chat")), len(bob.Told("chat")), len(cat.Told("chat")), len(stranger.Told("chat"))}, [4]int{1, 1, 0, 0})
}

func TestARecordsTimerRunsWhileTheServerIsDown(t *testing.T) {
	k := newTreasury(t, regiontest.Options{Settings: quickMail})
	ann := k.enter("ann")
	k.pay(ann.ID, knights, 10)
	k.order(ann.ID, "pay in an hour")
	k.Step(roundTrip)
	for _, want := range []int32{10, 9, 9} {
		k.World = k.RestartAfter(40*time.Minute, func(g *region.Game) error { k.stage.declare(g); k.declare(k.stage, g); return nil })
		k.Step(1)
		equal(t, "the bank", k.bank(), want)
	}
}

func TestARecordCanMailAnotherAndDeleteItself(t *testing.T) {
	k := newTreasury(t, regiontest.Options{Settings: quickMail})
	ann := k.enter("ann")
	k.pay(ann.ID, knights, 10)
	k.order(ann.ID, "merge")
	k.Step(roundTrip)
	old, members := regiontest.Record[guild](k.World, knights)
	merged, _ := regiontest.Record[guild](k.World, k.guilds.Key("Squires"))
	equal(t, "the guilds", fmt.Sprint(old.Gold, old.Log, members, merged.Gold), "0 [] [] 10")
}

func TestWhatARecordCannotDoIsItsFault(t *testing.T) {
	for order, cause := range map[string]string{"spawn": "cannot spawn", "grow": "share it among more keys"} {
		k := newTreasury(t, regiontest.Options{Settings: quickMail})
		ann := k.enter("ann")
		k.pay(ann.ID, knights, 10)
		k.order(ann.ID, order)
		k.Step(roundTrip)
		if equal(t, "the bank", k.bank(), 10); len(k.faults) != 1 || !strings.Contains(k.faults[0], cause) {
			t.Errorf("%s: the faults are %q", order, k.faults)
		}
	}
}

func TestAReplyFollowsAPlayerWhoChangesSpace(t *testing.T) {
	for _, hookedUp := range []bool{false, true} {
		for delay := range 10 {
			k := newTreasury(t, regiontest.Options{Settings: quickMail, NoReplay: true}, func(k *treasury) { k.hookedUp = hookedUp })
			ann := k.enter("ann")
			k.move(ann, k.crypt.Instance("ours"))
			k.shut = true
			k.as(ann.ID, func(c *region.Ctx, _ *thing) { k.shop.Call(c, word{5}); c.TeleportTo(k.cave, vec{}) })
			k.Step(delay)
			k.shut = false
			k.Step(roundTrip)
			equal(t, fmt.Sprint("ann, the dead letters and the spaces after ", delay), [3]int{int(k.has(ann.ID)), int(k.dead), len(k.Spaces())}, [3]int{5, 0, 2})

			k.shut = true
			k.as(ann.ID, func(c *region.Ctx, _ *thing) { k.shop.Call(c, word{2}) })
			ann.Leave()
			k.Step(delay + 2)
			k.shut = false
			k.Step(roundTrip)
			k.enter("ann")
			k.Step(roundTrip)
			equal(t, "ann and the dead letters after a logout", [2]int32{k.has(ann.ID), k.dead}, map[bool][2]int32{false: {7, 0}, true: {5, 2}}[hookedUp])
		}
	}
}

func TestACommandReachesAPlayerInAnySpaceAndARecord(t *testing.T) {
	k := newTreasury(t, regiontest.Options{Settings: quickMail})
	ann := k.enter("ann")
	k.move(ann, k.crypt.Instance("ours"))
	grant := func(c regiontest.Command) string {
		var total int32
		c.Name = "grant"
		err := k.Command(c, &total)
		return fmt.Sprint(total, " ", err)
	}
	for range 2 {
		equal(t, "in an instance", grant(regiontest.Command{Player: "ann", Key: "a", Request: 5}), "5 <nil>")
		equal(t, "for a record", grant(regiontest.Command{Record: knights, Key: "b", Request: 7}), "7 <nil>")
	}
	equal(t, "for another record", grant(regiontest.Command{Record: k.guilds.Key("Squires"), Key: "b", Request: 7}), "0 "+regiontest.ErrKeyUsed.Error())
	for _, c := range []regiontest.Command{{Player: "ann", Request: unlucky}, {Record: knights, Request: unlucky}} {
		if answer := grant(c); !strings.Contains(answer, "has had no effect") {
			t.Errorf("the answer to a command that fails is %q", answer)
		}
	}
	k.move(ann, k.cave)
	ann.Leave()
	equal(t, "offline", grant(regiontest.Command{Player: "ann", Key: "c", Request: 1}), "0 "+regiontest.ErrWaiting.Error())
	k.restart(k.declare)
	k.enter("ann")
	k.Step(roundTrip)
	equal(t, "after the login", grant(regiontest.Command{Player: "ann", Key: "c", Request: 1}), "6 <nil>")
}

func TestAPatchConvertsRecordsAndWaitingMail(t *testing.T) {
	type clan struct {
		Silver int64
		Log    []int32
	}
	k := newTreasury(t, regiontest.Options{Settings: quickMail})
	ann := k.enter("ann")
	k.pay(ann.ID, knights, 10)
	k.pay(ann.ID, region.PlayerAddress(region.PlayerID("bob")), 2)
	k.Step(roundTrip)
	k.pay(ann.ID, knights, 5) // which is under way at the patch
	var clans *region.Record[clan]
	k.restart(func(s *stage, g *region.Game) {
		g.Space("cave", region.SpaceOptions{})
		g.DropService("shop")
		region.NewComponent[postbag](s.players, "postbag")
		clans = region.NewRecord[clan](g, "clan")
		clans.Was("guild")
		region.Migrate(clans, func(old struct{ Gold int32 }) (struct{ Silver int64 }, error) {
			return struct{ Silver int64 }{100 * int64(old.Gold)}, nil
		})
		silver := region.NewMail[int64](g, "silver")
		silver.Was("coins")
		region.Migrate(silver, func(gold int32) (int64, error) { return 100 * int64(gold), nil })
		region.OnMail(clans, silver, func(_ *region.Ctx, self *clan, _ region.Address, n int64) { self.Silver += n })
		region.OnMail(s.players, silver, func(_ *region.Ctx, self *thing, _ region.Address, n int64) { self.N += int32(n) })
	})
	bob := k.enter("bob")
	k.Step(roundTrip)
	state, members := regiontest.Record[clan](k.World, clans.Key("Knights"))
	equal(t, "the clan and bob", fmt.Sprint(state.Silver, len(members), k.has(bob.ID)), "1500 1 200")
}

func TestARefundFollowsAPlayerOutOfAnInstance(t *testing.T) {
	var walls *region.Kind[thing]
	k := newTreasury(t, regiontest.Options{Settings: quickMail}, func(k *treasury) {
		k.more = func(s *stage, g *region.Game) {
			walls = region.NewKind[thing](g, "wall", region.KindOptions{Tile: 100})
			region.OnRefused(s.players, walls, func(_ *region.Ctx, self *thing, r region.Refusal[thing]) { self.N += r.State.N })
			walls.OnDeadLetter(func(_ *region.Ctx, r region.Refusal[thing]) { k.dead += r.State.N })
		}
	})
	ann := k.enter("ann")
	k.move(ann, k.crypt.Instance("ours"))
	k.as(ann.ID, func(c *region.Ctx, _ *thing) {
		for price := range int32(3) {
			walls.Spawn(c, region.Body{Pos: vec{X: 9000}}, thing{N: 1 << price})
		}
	})
	ann.Leave()
	k.Until(roundTrip, func() bool { return len(k.Spaces()) == 2 })
	k.restart(k.declare)
	k.enter("ann")
	k.Step(roundTrip)
	equal(t, "the refunds and the dead letters", [2]int32{k.has(ann.ID), k.dead}, [2]int32{6, 0})
}
