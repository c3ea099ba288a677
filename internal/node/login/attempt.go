package login

import (
	"context"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

type step string

// The steps of an attempt, in order. Each is the method of that name, here or in identity.go.
const (
	begun step = ""
	// identify finds the name's account.
	identify step = "identify"
	// queue waits for a newcomer's turn.
	queue step = "queue"
	// search and register make the account of a name that has none.
	search   step = "search"
	register step = "register"
	// reserve locks the name against all other attempts, on every node.
	reserve step = "reserve"
	// authorise checks the credential against the account.
	authorise step = "authorise"
	// claim starts the session in the store, and reads the character.
	claim step = "claim"
	// takeOver gets the player from the node that has them, and load makes an avatar if none does.
	takeOver step = "take over"
	load     step = "load"
	// welcome sends the client its first message, and then connects it to the avatar.
	welcome step = "welcome"
	ended   step = "ended"
)

var steps = loop.States[step]{
	begun:     {identify, reserve},
	identify:  {identify, queue, reserve, ended},
	queue:     {search, reserve, ended},
	search:    {register, ended},
	register:  {reserve, ended},
	reserve:   {reserve, authorise, takeOver, ended},
	authorise: {claim, ended},
	claim:     {takeOver, load, welcome, ended},
	takeOver:  {reserve, welcome, ended},
	load:      {welcome, ended},
	welcome:   {ended},
}

// attempt is one try to get a player onto this node.
type attempt struct {
	*Manager
	step step
	// credential is empty for a player who is known already.
	credential
	account account.Account
	// newcomer is set if the avatar is not in the world, and registered if the name has an account.
	newcomer, registered bool

	// binding is nil if no client waits: the attempt then adopts a player from a node that drains.
	binding *Binding
	greet   func(context.Context, *protocol.Welcome) error
	// done is nil once it has been called. The attempt then ends as soon as it safely can.
	done func(error)

	// player is set while the attempt holds it busy.
	player *player
	// keepers has the other node that has the player, if one does.
	keepers     []grid.NodeID
	resumeToken string
	stored      []byte
	join        tickio.Join
}

// Admit logs a connection in. It calls greet off the loop, with the client's first message, and
// then done. An error that is a *protocol.Refusal is for the client.
func (m *Manager) Admit(b *Binding, hello protocol.Hello, timeout time.Duration, greet func(context.Context, *protocol.Welcome) error, done func(error)) {
	c, err := m.readCredential(hello)
	if err != nil {
		done(err)
		return
	}
	(&attempt{Manager: m, credential: c, binding: b, greet: greet, done: done}).begin(identify, timeout)
}

// Readmit is Admit for a connection whose last world has ended in a recovery.
func (m *Manager) Readmit(b *Binding, timeout time.Duration, done func(error)) {
	(&attempt{Manager: m, account: account.Account{Name: b.Name, ID: b.ID}, binding: b, greet: b.Peer.Restart, done: done}).begin(reserve, timeout)
}

func (a *attempt) begin(first step, timeout time.Duration) {
	if a.binding != nil {
		a.binding.manager, a.binding.attempt = a.Manager, a
	}
	a.Loop.After(timeout, func() { a.answer(errBusy) })
	a.next(first)
}

func (a *attempt) next(next step) {
	// A new account is made even if the client has given up, so that a slow world lets it in next time.
	if a.done == nil && next != register {
		a.end(nil)
		return
	}
	steps.Move(&a.step, next, a.Log, "login", "player", a.name())
	switch next {
	case identify:
		a.identify()
	case queue:
		a.queue()
	case search:
		a.search()
	case register:
		a.register()
	case reserve:
		a.reserve()
	case authorise:
		a.authorise()
	case claim:
		a.claim()
	case takeOver:
		a.takeOver()
	case load:
		a.load()
	case welcome:
		a.welcome()
	}
}

// retry takes the step again, after a pause that differs from that of any attempt in its way.
func (a *attempt) retry() { a.retryFrom(a.step) }

func (a *attempt) retryFrom(first step) {
	a.letGo()
	a.Loop.After(retryEvery/2+time.Duration(a.Loop.Random()%uint64(retryEvery)), func() { a.next(first) })
}

func (a *attempt) answer(err error) {
	if done := a.done; done != nil {
		if a.done = nil; a.binding != nil {
			a.binding.attempt = nil
		}
		done(err)
	}
}

func (a *attempt) end(err error) {
	steps.Move(&a.step, ended, a.Log, "login", "player", a.name())
	a.answer(err)
	if p := a.player; p != nil && p.state == arriving && p.lease.Holder != "" && len(a.keepers) == 0 {
		a.release(p, a.letGo)
	} else {
		a.letGo()
	}
	a.binding, a.greet, a.stored = nil, nil, nil // or the timeout's timer would keep a closed connection in memory
}

// letGo frees the name, and forgets a player who has not got in.
func (a *attempt) letGo() {
	if p := a.player; p != nil {
		if p.busy, a.player = false, nil; p.state == arriving {
			a.become(p, gone)
		}
	}
}

// ask makes a request to the store, and ends the attempt if that fails.
func (a *attempt) ask(operation string, work func(context.Context) error, then func()) {
	a.request(operation, work, func(err error) {
		if err != nil {
			a.end(a.refusalFor(a.name(), err))
		} else {
			then()
		}
	})
}

// refusal returns why this node cannot take the player, or nil.
func (a *attempt) refusal() error {
	switch {
	case a.binding == nil && a.adopts():
		return nil
	case a.closed:
		return errShuttingDown
	// The limit is on newcomers. Those whose node has gone must fit in on the others.
	case a.newcomer && a.players[a.name()] == nil && len(a.players) >= a.MaxPlayers:
		return protocol.Refuse(protocol.CodeFull, "the server is full, with %d players: try again later", a.MaxPlayers)
	}
	return nil
}

// reserve first holds the name here, and then asks all other nodes. Of two that do so at once, at
// least one finds the other busy and tries again.
func (a *attempt) reserve() {
	p := a.players[a.name()]
	switch err := a.refusal(); {
	case err != nil:
		a.end(err)
		return
	case p == nil:
		p = a.add(Identity{a.account.Name, a.account.ID})
	case p.unreadable && !p.inWorld():
		a.end(errUnreadable)
		return
	case p.busy || !p.inWorld(): // a logout must be stored first, or the login would load an older character
		a.retry()
		return
	}
	p.busy, a.player, a.keepers = true, p, nil
	var others []grid.NodeID
	if p.state == arriving {
		others = a.RPC.Others()
	}
	a.methods.presence.Call(others, p.Name, storeTimeout, func(answers []rpc.Answer[presence], err error) {
		for _, answer := range answers {
			if answer.Value == present {
				a.keepers = append(a.keepers, answer.Node)
			}
		}
		switch {
		case err != nil || slices.ContainsFunc(answers, func(a rpc.Answer[presence]) bool { return a.Err != nil || a.Value == busy }):
			a.retry()
		case a.binding != nil:
			a.next(authorise)
		case len(a.keepers) > 0:
			a.next(takeOver)
		default:
			a.end(nil)
		}
	})
}

func (a *attempt) claim() {
	p, lease := a.player, store.Lease{}
	request := store.Claim{Name: p.Name, Node: a.Node, Presented: a.presented, TTL: a.TTL}
	a.resumeToken, request.ResumeHash = token.NewResume(p.Name)
	a.ask("claim", func(ctx context.Context) (err error) {
		lease, a.stored, err = a.Store.Claim(ctx, request)
		return err
	}, func() {
		switch p.lease, p.resumeHash = lease, request.ResumeHash; {
		case len(a.keepers) > 0:
			a.next(takeOver)
		case p.state == arriving:
			a.next(load)
		default:
			a.next(welcome)
		}
	})
}

// takeOver has no timeout: a request that was given up on could still be acted on, and leave the avatar to nobody.
func (a *attempt) takeOver() {
	a.methods.yield.CallOne(a.keepers[0], yielding{a.player.Name, a.binding == nil}, func(yielded bool) {
		if !yielded && a.binding != nil { // the avatar has left meanwhile, as when its grace ends
			a.retryFrom(reserve)
		} else if !yielded {
			a.end(errSessionEnded)
		} else if a.keep(a.player); a.binding == nil {
			a.end(nil)
		} else {
			a.next(welcome)
		}
	})
}

func (a *attempt) load() {
	who, join := a.player.Identity, &tickio.Join{Name: a.player.Name, New: a.stored == nil || string(a.stored) == character.None}
	a.Loop.Do(0, func(context.Context) error {
		if join.New {
			return a.Host.Supervise("Start", who.ID, func() (err error) { join.Row, err = character.New(a.rules, who.Name); return err })
		}
		return a.Host.Supervise("Migrate", who.ID, func() (err error) { join.Row, err = character.Decode(a.rules, who.Name, a.stored); return err })
	}, func(err error) {
		switch {
		case err == nil:
			a.join, join.Row.Head().ID, join.Row.Head().Owner = *join, who.ID, who.ID
			a.next(welcome)
		case !join.New:
			a.end(a.unreadable(who.Name, err))
		default:
			a.Log.Error("the game could not place a new character", "player", who.Name, "error", err)
			a.end(errNoCharacter)
		}
	})
}

// greetTimeout bounds a client's answer to a second welcome.
const greetTimeout = 10 * time.Second

func (a *attempt) welcome() {
	message := &protocol.Welcome{
		Version: protocol.Version, Player: a.player.Name, Avatar: a.player.ID, ResumeToken: a.resumeToken, Tick: a.Engine.Tick(), World: a.description,
	}
	a.Loop.Do(greetTimeout, func(ctx context.Context) error {
		a.binding.greeting.Lock()
		defer a.binding.greeting.Unlock()
		return a.greet(ctx, message)
	}, func(err error) {
		if err == nil && a.done != nil {
			err = a.connect()
		}
		a.end(err)
	})
}

// connect makes the attempt's connection the player's only one. An avatar that is not in the world
// joins only now, so that the player hears what the game says to it on its first tick.
func (a *attempt) connect() error {
	p, b, session := a.player, a.binding, a.player.session
	switch {
	case a.closed:
		return errShuttingDown
	case p.state == arriving: // its region refuses one that is in quarantine
		session = a.newSession(p)
	case a.Engine.Holds(p.ID):
		return errFaulted
	case !p.inWorld():
		return errSessionEnded
	}
	a.disconnect(p, errReplaced)
	queue := session.Connect(b.Peer)
	if p.state == arriving {
		if err := a.Engine.Join(a.join, session); err != nil {
			return protocol.Refuse(protocol.CodeUnavailable, "%v: try again shortly", err)
		}
	}
	p.session, p.binding, b.player, b.Identity = session, b, p, p.Identity
	b.queue.Store(queue)
	a.become(p, playing)
	return nil
}
