package lobby

import (
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/character"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// storeTimeout bounds one request to the store.
const storeTimeout = 5 * time.Second

// Admit is that of a door.Lobby.
func (l *Lobby) Admit(ctx context.Context, hello wire.Hello, peer door.Peer, welcome func([]byte) error) (*Stay, error) {
	name, presented, err := l.identify(hello)
	if err != nil {
		return nil, err
	}
	// The limit is on newcomers. Those whose node has gone must fit in on the others.
	newcomer := l.Name(ident.OfPlayer(name)) == ""
	return l.login(ctx, applicant{name, presented, newcomer}, peer, welcome)
}

// Readmit is Admit for a connection that an earlier era has identified. It waits for a world that
// is paused, until ctx ends.
func (l *Lobby) Readmit(ctx context.Context, name string, peer door.Peer, welcome func([]byte) error) (*Stay, error) {
	for {
		stay, err := l.login(ctx, applicant{name: name}, peer, welcome)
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

// applicant is who wants to log in. presented is the hash of their resume token, if they have one.
type applicant struct {
	name, presented string
	newcomer        bool
}

func (l *Lobby) login(ctx context.Context, who applicant, peer door.Peer, welcome func([]byte) error) (*Stay, error) {
	name := who.name
	p, keepers, err := l.reserve(ctx, name, func() error {
		if l.closed {
			return errShuttingDown
		}
		if who.newcomer && l.players[ident.OfPlayer(name)] == nil && len(l.players) >= l.MaxPlayers {
			return wire.Refuse(wire.CodeFull, "the server is full, with %d players: try again later", l.MaxPlayers)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer l.endTurn(p)

	resumeToken, record, err := l.claim(ctx, p, who.presented)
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
	if err := welcome(message.Message()); err != nil {
		return nil, err
	}
	return l.connect(p, peer, join)
}

// identify returns who a hello is from and, if it resumes a session, the hash that it presents.
func (l *Lobby) identify(hello wire.Hello) (name, presented string, err error) {
	switch {
	case hello.Resume != "":
		name, presented, err = token.ParseResume(hello.Resume)
	case hello.Token != "":
		var login token.Login
		login, err = token.Verify(l.Secret, l.Audience, hello.Token)
		name = login.Name
	case hello.Guest == "":
		err = errors.New("the hello has no token, resume token or guest name")
	case !l.Guests:
		err = errors.New("this server admits no guests: log in with a token")
	default:
		name, err = hello.Guest, token.CheckName(hello.Guest)
	}
	if err != nil {
		return "", "", wire.Refuse(wire.CodeDenied, "%v", err)
	}
	return name, presented, nil
}

// takeTurn returns a name's player with its turn held. If the avatar is on its way out, it waits
// until that has been saved, so that a login never loads an older character.
func (l *Lobby) takeTurn(ctx context.Context, name string, admits func() error) (*player, error) {
	for {
		p, err := l.find(name, admits)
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
	switch {
	case errors.Is(err, store.ErrUnreadable):
		return "", nil, l.unreadable(p, err)
	case err != nil:
		return "", nil, l.unavailable(p, err)
	}
	l.mu.Lock()
	p.lease, p.resumeHash = lease, hash
	l.mu.Unlock()
	return resumeToken, record, nil
}

func (l *Lobby) unavailable(p *player, err error) error {
	l.Log.Warn("the store did not answer a claim of a player's session", "player", p.name, "error", err)
	return wire.Refuse(wire.CodeUnavailable, "the session store is not answering: try again shortly")
}

func (l *Lobby) unreadable(p *player, err error) error {
	l.Log.Error("a saved character cannot be read; it is left as it is", "player", p.name, "error", err)
	return errUnreadable
}

var errUnreadable = wire.Refuse(wire.CodeUnreadable, "the saved character cannot be read: ask the operator to repair it")

// load makes the avatar of a record, or a new one if there is none.
func (l *Lobby) load(p *player, record []byte) (join core.Join, err error) {
	join = core.Join{Name: p.name, New: record == nil}
	if join.New {
		if join.Row, err = character.New(l.rules, p.name); err != nil {
			l.Log.Error("the game could not place a new character", "player", p.name, "error", err)
			return join, wire.Refuse(wire.CodeUnavailable, "the game could not create the character")
		}
	} else if join.Row, err = character.Decode(l.rules, p.name, record); err != nil {
		return join, l.unreadable(p, err)
	}
	return join, nil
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
