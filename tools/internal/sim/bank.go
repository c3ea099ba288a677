package sim

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// With Options.AddSpaces most games also get guild banks. Avatars earn coins and mail them off, and each coin changes hands
// a few times: between guilds, players who may be offline or moving, and entities that do not exist. Every coin has a
// number, so that a lost one cannot hide a doubled one.

const (
	bankName = "(bank)"
	guilds   = 2
	// An avatar earns a coin about every earnTicks. A guild keeps some coins for holdTicks before it sends them on.
	earnTicks, holdTicks = 32, 6
	mostHops             = 3
)

// coin is the Number-th that a player has earned. It has yet to be mailed Hops times.
type coin struct {
	Earner       region.ID
	Number, Hops int
}

type wallet struct {
	Earned int    `mesh:"saved"`
	Coins  []coin `mesh:"saved"`
}

type vault struct {
	Coins, Held []coin
	Release     region.Timer
}

// declareBank is part of a world.Settings.Extend.
func declareBank(g *region.Game, avatars *region.Kind[struct{}], players int) {
	seed, wallets := g.World().Seed, region.NewComponent[wallet](avatars, bankName)
	vaults, mail := region.NewRecord[vault](g, bankName), region.NewMail[coin](g, bankName)
	// c.Rand would shift the game's own draws.
	roll := func(c coin, what, sides int) int {
		return int(ident.Mix(seed^uint64(c.Earner), uint64(c.Number), uint64(c.Hops), uint64(what)) % uint64(sides))
	}
	send := func(c *region.Ctx, one coin) {
		to := vaults.Key(strconv.Itoa(roll(one, 0, guilds)))
		switch n := roll(one, 1, 8); {
		case n == 0:
			to = region.Address{ID: 1, Space: world.MainSpace}
		case n == 1:
			to = region.Address{ID: 1, Space: dungeonName + "/0", Life: 1}
		case n < 5:
			to = region.PlayerAddress(ident.OfPlayer(playerName(roll(one, 2, players))))
		}
		one.Hops--
		mail.SendTo(c, to, one)
	}
	avatars.Each(g.Phase(bankName), func(c *region.Ctx, _ *struct{}) {
		if ident.Mix(seed, uint64(c.ID()), uint64(c.Tick()), 1)%earnTicks == 0 && wallets.Get(c).Earned < mostItems {
			w := wallets.Edit(c)
			one := coin{Earner: c.ID(), Number: w.Earned}
			one.Hops, w.Earned = 1+roll(one, 3, mostHops), w.Earned+1
			send(c, one)
		}
	})
	pocket := func(c *region.Ctx, _ *struct{}, _ region.Address, one coin) {
		if one.Hops > 0 {
			send(c, one)
		} else {
			wallets.Edit(c).Coins = append(wallets.Edit(c).Coins, one)
		}
	}
	deposit := func(c *region.Ctx, v *vault, _ region.Address, one coin) {
		switch {
		case one.Hops == 0:
			v.Coins = append(v.Coins, one)
		case roll(one, 4, 2) == 0:
			send(c, one)
		default:
			if v.Held = append(v.Held, one); !v.Release.Started() {
				v.Release.Start(c, holdTicks)
			}
		}
	}
	region.OnMail(avatars, mail, pocket)
	region.OnMailReturn(avatars, mail, pocket)
	region.OnMail(vaults, mail, deposit)
	region.OnMailReturn(vaults, mail, deposit)
	vaults.OnTimer(func(c *region.Ctx, v *vault) {
		if v.Release.Fired(c) {
			for _, one := range v.Held {
				send(c, one)
			}
			v.Held = nil
		}
	})
}

// coins returns how many places have each coin, and how many each player has earned. Those in the mail are in no place.
func (l *ledger) coins(all population) (places map[coin]int, earned map[world.ID]int) {
	places, earned = map[coin]int{}, map[world.ID]int{}
	add := func(coins []coin) {
		for _, one := range coins {
			places[coin{Earner: one.Earner, Number: one.Number}]++
		}
	}
	for id, row := range all.avatars {
		w := componentIn[wallet](l.rules, row, bankName)
		earned[id] = w.Earned
		add(w.Coins)
	}
	stored := inbox.Mail{Rows: &l.store.rows, Program: l.program}
	for key := range guilds {
		event, state, err := stored.Record(l.ctx, world.Address{Record: bankName, Key: strconv.Itoa(key)})
		if l.fail(err); err == nil {
			v := schema.Unpack[struct {
				Members []world.ID
				Value   vault
			}](l.rules.Events[event].Type, state).Value
			add(slices.Concat(v.Coins, v.Held))
		}
	}
	return places, earned
}

// checkCoins wants no coin twice, and none that its earner has forgotten.
func (l *ledger) checkCoins(e *generation, all population) {
	places, earned := l.coins(all)
	for _, p := range e.people {
		for n := range mostItems {
			if have := places[coin{Earner: p.id, Number: n}]; have > 1 || have > 0 && n >= earned[p.id] {
				l.violate("coin %d of %s, who has earned %d, is in %d places", n, p.name, earned[p.id], have)
			}
		}
	}
}

// missingCoin returns one from before the end of the faults that is in no wallet and no vault, or "".
func (l *ledger) missingCoin(e *generation, all population) string {
	places, earned := l.coins(all)
	if l.earned == nil {
		l.earned = earned
		for _, n := range earned {
			l.counts.Ledger.Coins += n
		}
	}
	for _, p := range e.people {
		for n := range l.earned[p.id] {
			if places[coin{Earner: p.id, Number: n}] == 0 {
				return fmt.Sprintf("coin %d of %s is in no wallet and no guild's bank", n, p.name)
			}
		}
	}
	return ""
}
