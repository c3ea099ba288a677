package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// While nodes fail, any game gets a shop, so that the ledger has something to confirm: avatars order from
// a service, and a web shop grants them things by a command. No client and no code of the game sees it.

const (
	shopName = "(simulator)"
	// An avatar orders about every orderTicks, and the web shop grants about every grantTicks.
	orderTicks, grantTicks = 24, 6
	// mostItems bounds each list of an account, and so what a long run costs.
	mostItems  = 256
	orderShift = 48
)

// account is what an avatar has had from the shop, in order. An order is named by its tick, with its
// number above that, since each space has the same ticks.
type account struct {
	Ordered, Delivered []world.Tick `mesh:"saved"`
	Granted            []int        `mesh:"saved"`
}

type order struct {
	Player region.ID
	Tick   world.Tick
}

func describeOrder(name world.Tick) string { return describeTick(name % (1 << orderShift)) }

// declareShop is part of a world.Settings.Extend.
func (l *ledger) declareShop(g *region.Game, avatars *region.Kind[struct{}]) {
	accounts := region.NewComponent[account](avatars, shopName)
	shop := region.NewService(g, shopName, l.serve)
	avatars.Each(g.Phase(shopName), func(c *region.Ctx, _ *struct{}) {
		// c.Rand would shift the game's own draws.
		if ident.Mix(uint64(c.ID()), uint64(c.Tick()), 0, 0)%orderTicks == 0 && len(accounts.Get(c).Ordered) < mostItems {
			a := accounts.Edit(c)
			name := c.Tick() + world.Tick(len(a.Ordered))<<orderShift
			a.Ordered = append(a.Ordered, name)
			shop.Call(c, order{c.ID(), name})
		}
	})
	region.OnReply(avatars, shop, func(c *region.Ctx, _ *struct{}, ordered world.Tick, _ error) {
		a := accounts.Edit(c)
		a.Delivered = append(a.Delivered, ordered) // which is zero after an error
	})
	region.OnCommand(avatars, region.NewCommand[int, world.Tick](g, shopName), func(c *region.Ctx, _ *struct{}, item int) (world.Tick, error) {
		a := accounts.Edit(c)
		a.Granted = append(a.Granted, item)
		return c.Tick(), nil
	})
}

// serve acts at once and answers later, so that crashes fall between the two. Now and then it is unsure.
func (l *ledger) serve(ctx context.Context, o order) (world.Tick, error) {
	l.ordered(region.CallKey(ctx), o)
	if err := sleep(ctx, l.upTo(4*l.period)); err != nil || l.oneIn(16) {
		return 0, region.Retry(errors.Join(err, errNoAnswer))
	}
	return o.Tick, nil
}

// grant is one order of the web shop.
type grant struct {
	item   int
	player string
	// answer is the last that was confirmed. waiting is set if that said that the player is offline.
	answer          string
	waiting, failed bool
	// tries counts the times that it was sent, so that only the last is followed up.
	tries int
}

// sell has the web shop grant things until the faults end.
func (l *ledger) sell() {
	if l.injector.ended || l.options.Players == 0 || len(l.grants) >= mostItems*l.options.Players {
		return
	}
	g := &grant{item: len(l.grants), player: playerName(l.random.IntN(l.options.Players))}
	l.grants = append(l.grants, g)
	l.send(g)
	l.schedule(l.now+l.upTo(2*grantTicks*l.period), nil, l.sell)
}

// send tries any node until it has an answer, and often goes on after that, as if the answer had been lost.
func (l *ledger) send(g *grant) {
	g.tries++
	try, key := g.tries, strconv.Itoa(g.item)
	again := func() {
		if g.tries == try {
			l.send(g)
		}
	}
	l.schedule(l.now+l.between(l.timeout, 4*l.timeout), nil, again)
	p := pick(&l.timeline, l.machines).process
	w := p.node.World()
	if p.dead || w == nil {
		return
	}
	if l.forgetKeys {
		key = fmt.Sprint(key, " ", try)
	}
	declared, _ := l.rules.CommandNamed(shopName)
	request, _ := json.Marshal(g.item)
	command, err := declared.Message(key, world.Addressee{ID: ident.OfPlayer(g.player), Player: true}, request)
	l.fail(err)
	w.Outbox.Send(command, func(receipt world.Event, err error) {
		if err != nil {
			return
		}
		reply, err := l.rules.Answer(&receipt, &command)
		if l.answered(g, string(reply), err); !g.waiting && l.oneIn(2) {
			g.tries++
		}
	})
}
