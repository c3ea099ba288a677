package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/world"
)

// ledger is all that the world has confirmed to a service, a caller or a player, as those have it. It
// knows nothing of durable ticks, outboxes or receipts, and is held against the characters alone.
type ledger struct {
	*simulator
	// orders are those that the service has acted on, oldest first, and keys and byKey how they were named.
	orders []order
	keys   map[order]string
	byKey  map[string]order
	grants []*grant
	// left has each account as it was at its player's last confirmed logout.
	left map[world.ID]account
	// due has the accounts as they were when the faults ended.
	due map[world.ID]account
	// earned has how many coins each player had earned by then.
	earned map[world.ID]int
	// hasDungeon is set if the game has been given the simulator's spaces, and hasBank its guilds.
	hasDungeon, hasBank bool
	// void is set once the operator has accepted the loss of what was confirmed.
	void bool
	// forgetKeys makes the web shop retry under new keys, to show that the ledger notices.
	forgetKeys bool
}

// Ledger counts what the ledger has checked. It belongs to the caller of Run.
type Ledger struct {
	// Calls reached the service, and RepeatedCalls did so again with the same key.
	Calls         int `json:"calls"`
	RepeatedCalls int `json:"repeated_calls"`
	// Commands were answered, RepeatedCommands were answered again, and WaitingCommands found their player offline.
	Commands         int `json:"commands"`
	RepeatedCommands int `json:"repeated_commands"`
	WaitingCommands  int `json:"waiting_commands"`
	Logouts          int `json:"logouts"`
	Comparisons      int `json:"comparisons"`
	// Coins were mailed before the end of the faults, and then found exactly once.
	Coins int `json:"coins"`
}

func newLedger() *ledger {
	return &ledger{keys: map[order]string{}, byKey: map[string]order{}, left: map[world.ID]account{}}
}

func (l *ledger) violate(format string, args ...any) {
	if !l.void {
		l.result.violate(l.latest, "ledger", format, args...)
	}
}

// ordered sees each call that reaches the service.
func (l *ledger) ordered(key string, o order) {
	first, repeated := l.keys[o]
	switch other, taken := l.byKey[key]; {
	case repeated && key != first:
		l.violate("the order of %s on %s has come again under another key, and is charged twice", o.Player, describeOrder(o.Tick))
	case taken && other != o:
		l.violate("two orders have the key %q, and the second is taken for a repeat", key)
	case repeated:
		l.counts.Ledger.RepeatedCalls++
	default:
		l.orders, l.keys[o], l.byKey[key] = append(l.orders, o), key, o
		l.counts.Ledger.Calls++
	}
}

// answered sees each answer that the web shop gets.
func (l *ledger) answered(g *grant, reply string, err error) {
	if errors.Is(err, world.ErrWaiting) {
		if g.answer == "" && !g.waiting { // otherwise it has only been overtaken
			g.waiting = true
			l.counts.Ledger.WaitingCommands++
		}
		return
	}
	if err != nil {
		reply = err.Error()
	}
	switch {
	case err != nil && l.options.faulted == nil:
		l.violate("grant %d is refused: %v", g.item, err)
	case g.answer == "":
		l.counts.Ledger.Commands++
	case g.answer != reply:
		l.violate("grant %d was answered with %s, and now with %s", g.item, g.answer, reply)
	default:
		l.counts.Ledger.RepeatedCommands++
	}
	g.answer, g.waiting, g.failed = reply, false, err != nil
}

// loggedOut sees a player being told that their logout is stored.
func (l *ledger) loggedOut(p *player, record []byte) {
	if a, was := l.accountIn(p.name, record), l.left[p.id]; len(a.Ordered)+len(a.Delivered)+len(a.Granted) >= len(was.Ordered)+len(was.Delivered)+len(was.Granted) {
		l.left[p.id] = a
	}
	l.counts.Ledger.Logouts++
}

func (l *ledger) accountIn(name string, record []byte) account {
	row, _ := character.Decode(l.rules, name, record) // it fails if the player has never left, or the check of saves has said so
	return componentIn[account](l.rules, row, shopName)
}

// accounts returns those of all players, in a space or as they have left the last.
func (l *ledger) accounts(all population) map[world.ID]account {
	accounts := map[world.ID]account{}
	for id, row := range all.avatars {
		accounts[id] = componentIn[account](l.rules, row, shopName)
	}
	return accounts
}

// compare holds the ledger against the world: after each recovery, between rounds of faults, and at the end.
func (l *ledger) compare(e *generation) {
	l.counts.Ledger.Comparisons++
	all := l.census(e)
	if l.hasDungeon {
		l.checkItems(e, all)
	}
	if l.hasBank {
		l.checkCoins(e, all)
	}
	accounts := l.accounts(all)
	for _, o := range l.orders {
		if !slices.Contains(accounts[o.Player].Ordered, o.Tick) {
			l.violate("the service has acted on the order of %s on %s, which the world has forgotten", o.Player, describeOrder(o.Tick))
		}
	}
	for _, g := range l.grants {
		has := count(accounts[ident.OfPlayer(g.player)].Granted, g.item)
		if has > 1 || g.answer != "" && (has == 0) != g.failed {
			l.violate("%s has grant %d %d times, and its answer is %q", g.player, g.item, has, g.answer)
		}
	}
	for _, p := range e.people {
		a, left := accounts[p.id], l.left[p.id]
		if !extends(a.Ordered, left.Ordered) || !extends(a.Delivered, left.Delivered) || !extends(a.Granted, left.Granted) {
			l.violate("%s has gone back behind a logout that was confirmed", p.name)
		}
		for _, tick := range a.Delivered {
			if n := count(a.Delivered, tick); tick != 0 && (n > 1 || l.keys[order{p.id, tick}] == "") {
				l.violate("%s has %d replies to the order of %s, whose key is %q", p.name, n, describeOrder(tick), l.keys[order{p.id, tick}])
			}
		}
		if len(a.Delivered) > len(a.Ordered) {
			l.violate("%s has %d answers to %d orders", p.name, len(a.Delivered), len(a.Ordered))
		}
	}
}

// outstanding returns something from before the end of the faults that has yet to arrive, or "".
func (l *ledger) outstanding(e *generation) string {
	if l.void || l.options.faulted != nil { // then a reply may wait for a login that never comes
		return ""
	}
	all := l.census(e)
	accounts := l.accounts(all)
	if l.due == nil {
		l.due = accounts
	}
	if l.hasBank {
		if missing := l.missingCoin(e, all); missing != "" {
			return missing
		}
	}
	for _, p := range e.people {
		a := accounts[p.id]
		missing := slices.DeleteFunc(slices.Clone(l.due[p.id].Ordered), func(tick world.Tick) bool { return slices.Contains(a.Delivered, tick) })
		if len(missing) > count(a.Delivered, 0) {
			return fmt.Sprintf("%s has no answer to the order of %s", p.name, describeOrder(missing[0]))
		}
	}
	for _, g := range l.grants {
		if g.waiting && !slices.Contains(accounts[ident.OfPlayer(g.player)].Granted, g.item) {
			return fmt.Sprintf("grant %d was accepted, and has not reached %s", g.item, g.player)
		}
	}
	return ""
}

func count[T comparable](list []T, wanted T) (n int) {
	for _, item := range list {
		if item == wanted {
			n++
		}
	}
	return n
}

func extends[T comparable](list, start []T) bool {
	return len(list) >= len(start) && slices.Equal(list[:len(start)], start)
}
