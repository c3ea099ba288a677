package lobby

import (
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/character"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/account"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// storeTimeout bounds one request to the store.
const storeTimeout = 5 * time.Second

// Admit is that of a door.Lobby.
func (l *Lobby) Admit(ctx context.Context, hello wire.Hello, peer door.Peer, welcome func(*wire.Welcome) error) (*Stay, error) {
	c, err := l.readCredential(hello)
	if err == nil {
		l.mu.Lock()
		err = l.hasRoom(c.name, false)
		l.mu.Unlock()
	}
	if err != nil {
		return nil, err
	}
	a, found, err := l.findAccount(ctx, c.name)
	switch {
	case err != nil:
		return nil, err
	case found:
		err = l.checkProof(a, c.proof)
	case c.resumeHash != "":
		err = wire.Refuse(wire.CodeSessionEnded, "%v", store.ErrNoSession)
	}
	// The limits are on newcomers. Those whose node has gone must fit in on the others.
	who := applicant{credential: c, newcomer: !found || l.Name(a.ID) == ""}
	if err == nil && who.newcomer {
		l.mu.Lock()
		err = l.hasRoom(a.Name, true)
		if l.mu.Unlock(); err == nil {
			err = l.awaitPlace(ctx)
		}
	}
	if err == nil && !found {
		a, err = l.register(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	who.account = a
	return l.login(ctx, who, peer, welcome)
}

// hasRoom returns why a login is refused whoever it is from, or nil. The lock must be held.
func (l *Lobby) hasRoom(name string, newcomer bool) error {
	if l.closed {
		return errShuttingDown
	}
	if newcomer && l.players[name] == nil && len(l.players) >= l.MaxPlayers {
		return wire.Refuse(wire.CodeFull, "the server is full, with %d players: try again later", l.MaxPlayers)
	}
	return nil
}

// Readmit is Admit for a connection that an earlier era has identified. It waits for a world that
// is paused, until ctx ends.
func (l *Lobby) Readmit(ctx context.Context, who Identity, peer door.Peer, welcome func(*wire.Welcome) error) (*Stay, error) {
	for {
		stay, err := l.login(ctx, applicant{account: account.Account{Name: who.Name, ID: who.ID}}, peer, welcome)
		if !errors.Is(err, errWorldPaused) {
			return stay, err
		}
		select {
		case <-time.After(backOff):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// applicant is who wants to log in. One who is readmitted has no credential.
type applicant struct {
	credential
	account  account.Account
	newcomer bool
}

func (l *Lobby) login(ctx context.Context, who applicant, peer door.Peer, welcome func(*wire.Welcome) error) (*Stay, error) {
	name := who.account.Name
	p, keepers, err := l.reserve(ctx, Identity{name, who.account.ID}, func() error { return l.hasRoom(name, who.newcomer) })
	if err != nil {
		return nil, err
	}
	defer l.endTurn(p)
	if err := l.authorise(ctx, who.account, who.proof); err != nil {
		return nil, err
	}
	resumeToken, record, err := l.claim(ctx, p, who.resumeHash)
	if err == nil && len(keepers) > 0 {
		err = l.takeOver(ctx, p, keepers[0], false)
	}
	if err != nil {
		return nil, err
	}
	var join core.Join
	if p.session == nil {
		defer func() {
			if p.session == nil {
				l.release(context.WithoutCancel(ctx), p.lease)
			}
		}()
		if join, err = l.load(p, record); err != nil {
			return nil, err
		}
	}
	message := wire.Welcome{
		Version: wire.Version, Player: name, Avatar: p.id, ResumeToken: resumeToken, Tick: l.Mesh.Tick(), World: l.world,
	}
	if err := welcome(&message); err != nil {
		return nil, err
	}
	return l.connect(p, peer, join)
}

// takeTurn returns a name's player with its turn held. If the avatar is on its way out, it waits
// until that has been saved, so that a login never loads an older character.
func (l *Lobby) takeTurn(ctx context.Context, who Identity, admits func() error) (*player, error) {
	for {
		p, err := l.find(who, admits)
		if err != nil {
			return nil, err
		}
		p.turn <- struct{}{}
		l.mu.Lock()
		leaving, blocked := p.leaving, p.unreadable
		l.mu.Unlock()
		if !leaving {
			return p, nil
		}
		if <-p.turn; blocked {
			return nil, errUnreadable
		}
		select {
		case <-p.forgotten:
		case <-ctx.Done():
			return nil, wire.Refuse(wire.CodeUnavailable, "the character's last session is still being saved: try again shortly")
		}
	}
}

// claim takes the name in the store, and returns the saved character if there is one.
func (l *Lobby) claim(ctx context.Context, p *player, presented string) (resumeToken string, record []byte, err error) {
	// A claim that was cut short might still succeed, and leave a live avatar without its lease.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	resumeToken, hash := token.NewResume(p.name)
	started := time.Now()
	lease, record, err := l.Store.Claim(ctx, store.Claim{Name: p.name, Node: l.Node, ResumeHash: hash, Presented: presented, TTL: l.TTL})
	if errors.Is(err, store.ErrNoSession) {
		l.Metrics.Store("claim", time.Since(started), nil)
		return "", nil, wire.Refuse(wire.CodeSessionEnded, "%v", err)
	}
	l.Metrics.Store("claim", time.Since(started), err)
	if err != nil {
		return "", nil, l.refusalFor(p.name, err)
	}
	l.mu.Lock()
	p.lease, p.resumeHash = lease, hash
	l.mu.Unlock()
	return resumeToken, record, nil
}

// load makes the avatar of a record, or a new one if there is none.
func (l *Lobby) load(p *player, record []byte) (core.Join, error) {
	var row world.Row
	var err error
	if record == nil {
		err = l.Supervise("Start", p.id, func() (err error) { row, err = character.New(l.rules, p.name); return err })
	} else {
		err = l.Supervise("Migrate", p.id, func() (err error) { row, err = character.Decode(l.rules, p.name, record); return err })
	}
	if err != nil && record != nil {
		return core.Join{}, l.unreadable(p.name, err)
	} else if err != nil {
		l.Log.Error("the game could not place a new character", "player", p.name, "error", err)
		return core.Join{}, wire.Refuse(wire.CodeUnavailable, "the game could not create the character")
	}
	row.Head().ID, row.Head().Owner = p.id, p.id
	return core.Join{Row: row, Name: p.name, New: record == nil}, nil
}

// connect makes peer the player's one connection. An avatar that is not in the world joins only
// now, so that the player hears what the game says to it on its first tick.
func (l *Lobby) connect(p *player, peer door.Peer, join core.Join) (*Stay, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
		return nil, errShuttingDown
	case p.leaving:
		return nil, errSessionEnded
	case p.stay != nil:
		p.stay.peer.Close(errReplaced)
	}
	session := p.session
	if session == nil {
		session = l.newSession(p)
	}
	line := session.Connect(peer)
	if p.session == nil {
		if err := l.Mesh.Join(join, session); err != nil {
			return nil, wire.Refuse(wire.CodeUnavailable, "%v: try again shortly", err)
		}
		p.session = session
	}
	p.endGrace()
	p.stay = &Stay{lobby: l, player: p, peer: peer, line: line}
	l.Log.Debug("a player has connected", "player", p.name, "avatar", p.id)
	return p.stay, nil
}

var (
	errReplaced     = wire.Refuse(wire.CodeReplaced, "the player has logged in somewhere else")
	errSessionEnded = wire.Refuse(wire.CodeUnavailable, "the session ended during the login: try again")
)
