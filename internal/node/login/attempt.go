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
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

type step string

// The steps of an attempt, in order. Each is the method of that name, in this or another file.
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
	// locate makes sure that the character belongs to this space, and evict takes out an avatar that it has outlived.
	locate step = "locate"
	evict  step = "evict"
	// authorise checks the credential against the account.
	authorise step = "authorise"
	// intervene takes the avatar out for a game master's order, and change stores what that asks for.
	intervene step = "intervene"
	change    step = "change"
	// claim starts the session in the store, and reads the character.
	claim step = "claim"
	// takeOver gets the player from the node that has them, and load makes an avatar if none does.
	takeOver step = "take over"
	load     step = "load"
	// accept stores that a character has come from another space.
	accept step = "accept"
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
	reserve:   {reserve, locate, authorise, intervene, takeOver, ended},
	locate:    {evict, authorise, intervene, ended},
	evict:     {reserve, ended},
	authorise: {claim, ended},
	intervene: {reserve, claim, ended},
	claim:     {takeOver, load, welcome, change, ended},
	change:    {ended},
	takeOver:  {reserve, welcome, ended},
	load:      {accept, welcome, ended},
	accept:    {welcome, ended},
	welcome:   {ended},
}

// greeting is what a welcome says beside the space. It may cross nodes.
type greeting struct {
	Identity
	ResumeToken string
	Tick        world.Tick
	Life        uint64
}

// attempt is one try to get a player onto this node, or to carry out an order about one.
type attempt struct {
	*Manager
	request
	step    step
	account account.Account
	// newcomer is set if the avatar is not in the world, and registered if the name has an account.
	newcomer, registered bool
	// resumed is set once the store has taken the token that was presented, which cannot be presented again.
	resumed bool

	// binding is nil if no client waits. Without an order, the attempt then adopts a player from a node that drains.
	binding *Binding
	greet   func(g greeting, done func(error))
	// arrival is set if the player to adopt brings a connection.
	arrival *arrival
	// done is nil once it has been called. The attempt then ends as soon as it safely can.
	done    func(Outcome, error)
	outcome Outcome

	// player is set while the attempt holds it busy.
	player *player
	// others has the other node that has the player, if one does.
	others      []grid.NodeID
	resumeToken string
	// stored is the character, and stamp what was last read of that.
	stored []byte
	stamp  character.Stamp
	join   tickio.Join
}

// newAttempt returns one that has yet to begin. An error that done gets is for the client if it is a *protocol.Refusal.
func (m *Manager) newAttempt(b *Binding, q request, greet func(greeting, func(error)), done func(Outcome, error)) *attempt {
	return &attempt{Manager: m, request: q, account: account.Account{Name: q.Known.Name, ID: q.Known.ID}, binding: b, greet: greet, done: done}
}

func (a *attempt) begin() {
	a.attempts[a] = a.Router.next()
	a.Loop.After(a.Timeout, func() { a.answer(errBusy) })
	if a.Known.Name == "" {
		a.next(identify)
	} else {
		a.next(reserve)
	}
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
	case locate:
		a.locate()
	case evict:
		a.evict()
	case authorise:
		a.authorise()
	case intervene:
		a.intervene()
	case change:
		a.change()
	case accept:
		a.accept()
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
		a.done = nil
		delete(a.attempts, a)
		done(a.outcome, err)
	}
}

func (a *attempt) end(err error) {
	steps.Move(&a.step, ended, a.Log, "login", "player", a.name())
	a.answer(err)
	if p := a.player; p != nil && p.state == arriving && p.lease.Holder != "" && len(a.others) == 0 && !a.keepsSession() {
		a.release(p, a.letGo)
	} else {
		a.letGo()
	}
	a.binding, a.arrival, a.greet, a.stored, a.join = nil, nil, nil, nil, tickio.Join{} // or the timeout's timer would keep a closed connection in memory
}

// keepsSession reports that the client had a session before the attempt, which a failure is not to end.
func (a *attempt) keepsSession() bool { return (a.resumed || a.Resume != "") && a.kicked() == nil }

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
	a.call(operation, work, func(err error) {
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
	case a.binding == nil && a.Order == nil && a.adopts():
		return nil
	case a.closed:
		return errShuttingDown
	// The limit is on newcomers. Those whose node has gone must fit in on the others.
	case a.newcomer && a.players[a.name()] == nil && (a.Full || a.binding.remote == nil && !a.Router.Room(a.binding)):
		return protocol.Refuse(protocol.CodeFull, "the server is full, with %d players: try again later", a.Router.MaxPlayers)
	}
	return nil
}

// reserve first holds the name here, and then asks the other nodes that may have it. Of two that do so at once, at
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
	if p.busy, a.player, a.others = true, p, nil; p.state != arriving {
		a.reserved(nil, nil)
		return
	}
	a.otherKeepers(p.Name, func(nodes []grid.NodeID, err error) {
		if err != nil {
			a.retry()
		} else {
			a.methods.presence.Call(nodes, p.Name, storeTimeout, a.reserved)
		}
	})
}

func (a *attempt) reserved(answers []rpc.Answer[presence], err error) {
	for _, answer := range answers {
		if answer.Value == present {
			a.others = append(a.others, answer.Node)
		}
	}
	switch adopting := a.binding == nil && a.Order == nil; {
	case err != nil || slices.ContainsFunc(answers, func(a rpc.Answer[presence]) bool { return a.Err != nil || a.Value == busy }):
		a.retry()
	case adopting && len(a.others) > 0:
		a.next(takeOver)
	case adopting:
		a.end(nil)
	case a.Router.spaces:
		a.next(locate)
	default:
		a.located()
	}
}

// online reports that the avatar is in the world.
func (a *attempt) online() bool { return a.player.inWorld() || len(a.others) > 0 }

func (a *attempt) located() {
	switch {
	case a.Order != nil:
		a.next(intervene)
	case a.Moved && a.online():
		a.end(errReplaced)
	default:
		a.next(authorise)
	}
}

func (a *attempt) claim() {
	p, who, check, lease := a.player, a.account, a.Router.Check, store.Lease{}
	request := store.Claim{Name: p.Name, Node: a.Router.Node, Presented: a.Presented, TTL: a.Router.TTL}
	if a.resumeToken = a.Resume; a.Resume == "" {
		a.resumeToken, request.ResumeHash = token.NewResume(p.Name)
	} else {
		_, request.ResumeHash, _ = token.ParseResume(a.Resume) // this cluster has made it
	}
	a.ask("claim", func(ctx context.Context) (err error) {
		if check != nil && a.Order == nil {
			if err := check(ctx, who); err != nil {
				return err
			}
		}
		lease, a.stored, err = a.Store.Claim(ctx, request)
		return err
	}, func() {
		a.stamp, _ = character.Split(a.stored)
		a.resumed, a.Presented = a.resumed || a.Presented != "", ""
		switch p.lease, p.resumeHash, p.epoch = lease, request.ResumeHash, a.stamp.Epoch; {
		case !a.owns() && !a.online():
			a.end(errElsewhere)
		case a.Order != nil:
			a.next(change)
		case len(a.others) > 0:
			a.next(takeOver)
		case p.state != arriving:
			a.next(welcome)
		case a.kicked() != nil:
			a.end(a.kicked())
		default:
			a.next(load)
		}
	})
}

func (a *attempt) takeOver() {
	if a.arrival != nil {
		a.takeConnection()
		return
	}
	a.takeFrom(a.others[0], a.player, a.binding == nil, func(yielded bool) {
		switch {
		case !yielded && a.binding != nil: // the avatar has left meanwhile, as when its grace ends
			a.retryFrom(reserve)
		case !yielded:
			a.end(errSessionEnded)
		case a.binding == nil:
			a.end(nil)
		default:
			a.next(welcome)
		}
	})
}

func (a *attempt) load() {
	who, record, rescued, gone := a.player.Identity, a.stored, a.rescues(), a.stamp.Owner()
	isNew, join := character.IsNone(record), tickio.Join{}
	a.Loop.Do(0, func(context.Context) error {
		if isNew {
			return a.Host.Supervise("Start", who.ID, func() (err error) { join.Row, err = character.New(a.rules, who.Name); return err })
		}
		return a.Host.Supervise("Migrate", who.ID, func() (err error) {
			if rescued {
				if record, err = character.Relocate(a.rules, who.Name, record, gone); err != nil {
					return err
				}
			}
			join, err = character.Load(a.rules, who.Name, record)
			return err
		})
	}, func(err error) {
		switch {
		case err == nil:
			a.loaded(join, isNew, record)
		case !isNew:
			a.end(a.unreadable(who.Name, err))
		default:
			a.Log.Error("the game could not place a new character", "player", who.Name, "error", err)
			a.end(errNoCharacter)
		}
	})
}

func (a *attempt) loaded(join tickio.Join, isNew bool, record []byte) {
	who := a.player.Identity
	if join.Name, join.New, join.Row.Head().ID, join.Row.Head().Owner = who.Name, isNew, who.ID, who.ID; join.Move != nil {
		for _, row := range join.Move.Owned { // a record has no id of its player
			row.Head().Owner = who.ID
		}
	}
	if a.join, a.stored = join, record; a.settledHere(a.stamp) && a.stamp.Kick == (character.Kick{}) {
		a.next(welcome)
	} else {
		a.next(accept)
	}
}

func (a *attempt) welcome() {
	a.greet(greeting{a.player.Identity, a.resumeToken, a.Engine.Tick(), a.life()}, func(err error) {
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
	queue := session.Connect(b.sink())
	if p.state == arriving {
		if err := a.Engine.Join(a.join, session); err != nil {
			return protocol.Refuse(protocol.CodeUnavailable, "%v: try again shortly", err)
		}
		p.sent = sending{Nodes: a.keepers.nodes}
	}
	p.session, p.binding, p.queue, b.manager, b.player = session, b, queue, a.Manager, p
	b.use(p.Identity, queue)
	a.become(p, playing)
	return nil
}
