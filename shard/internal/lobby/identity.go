package lobby

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/account"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// Identity is a character's name, as it is stored, and its avatar's id. It is a plain value.
type Identity struct {
	Name string
	ID   world.ID
}

// credential is what a hello proves: a proof, or else the hash of a resume token.
type credential struct {
	name, resumeHash string
	proof            account.Proof
}

func (l *Lobby) readCredential(hello wire.Hello) (c credential, err error) {
	switch {
	case hello.Resume != "":
		c.name, c.resumeHash, err = token.ParseResume(hello.Resume)
	case hello.Token != "":
		var login token.Login
		login, err = token.Verify(l.Secret, l.Audience, hello.Token)
		if c.name, c.proof = login.Name, account.Token; login.Bot {
			c.proof = account.Bot
		}
	case hello.Guest == "":
		err = errors.New("the hello has no token, resume token or guest name")
	case !l.Guests:
		err = errors.New("this server admits no guests: log in with a token")
	default:
		c.name, c.proof, err = hello.Guest, account.Guest, token.CheckName(hello.Guest)
	}
	if err != nil {
		return c, wire.Refuse(wire.CodeDenied, "%v", err)
	}
	return c, nil
}

// Avatar returns the id that a player's avatar has whenever it is in the world.
func (l *Lobby) Avatar(ctx context.Context, name string) (world.ID, bool) {
	if id := ident.OfPlayer(name); l.Name(id) == name && name != "" {
		return id, true // which needs no store
	}
	a, found, _ := l.accounts.Find(ctx, name)
	return a.ID, found
}

func (l *Lobby) findAccount(ctx context.Context, name string) (a account.Account, found bool, err error) {
	err = l.useAccounts(ctx, name, func(ctx context.Context) (err error) {
		a, found, err = l.accounts.Find(ctx, name)
		return err
	})
	return a, found, err
}

// useAccounts makes a request on behalf of a login, and returns what to tell the client if it fails.
func (l *Lobby) useAccounts(ctx context.Context, name string, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	started := time.Now()
	err := request(ctx)
	l.Metrics.Store("account", time.Since(started), err)
	return l.refusalFor(name, err)
}

// register makes the account of a name that has none. In a world so slow that the client gives up
// first it goes on, so that the next attempt finds the account.
func (l *Lobby) register(ctx context.Context, c credential) (account.Account, error) {
	name := account.Normal(c.name)
	if err := token.CheckName(name); err != nil { // that form can be the longer one
		return account.Account{}, wire.Refuse(wire.CodeDenied, "%v", err)
	}
	result := l.registering.DoChan(name, func() (any, error) {
		a := account.Account{Name: name, ID: ident.OfPlayer(name), Proof: c.proof}
		switch taken, err := l.ids.taken(a.ID); {
		case err != nil:
			return a, errWorldPaused
		case taken && l.Name(a.ID) == name: // the store has lost the account of someone who is playing
			a.Proof = account.Unknown
		case taken:
			a.ID = 0
		}
		err := l.useAccounts(ctx, name, func(ctx context.Context) (err error) {
			a, err = l.accounts.Add(ctx, a)
			return err
		})
		if err == nil && a.ID != ident.OfPlayer(name) {
			l.Log.Warn("a new player's name hashes to an id that is taken, so the player has got another: "+
				"one of the two names was computed for that", "player", name, "taken", ident.OfPlayer(name), "avatar", a.ID)
		}
		return a, err
	})
	select {
	case r := <-result:
		a, _ := r.Val.(account.Account)
		return a, r.Err
	case <-ctx.Done():
		return account.Account{}, errWorldPaused
	}
}

func (l *Lobby) checkProof(a account.Account, proof account.Proof) error {
	switch {
	case proof == "" || a.Admits(proof, l.LoginService):
		return nil
	case proof == account.Bot:
		return wire.Refuse(wire.CodeDenied, "%v", token.ErrNotABot)
	}
	return wire.Refuse(wire.CodeDenied, "that name belongs to a player who logs in with a token: choose another")
}

// authorise is called with the name's turn held, so that no guest comes in between a token holder's
// mark on the account and their claim of the session.
func (l *Lobby) authorise(ctx context.Context, a account.Account, proof account.Proof) (err error) {
	switch {
	case proof == "" || a.Proof == account.Token && proof == account.Token:
		return nil
	case proof != account.Token:
		var found bool
		if a, found, err = l.findAccount(ctx, a.Name); err != nil {
			return err
		} else if !found {
			return errSessionEnded
		}
		return l.checkProof(a, proof)
	}
	a.Proof = proof
	return l.useAccounts(ctx, a.Name, func(ctx context.Context) error { return l.accounts.Update(ctx, a) })
}

// playing is that of an account.Registry.
func (l *Lobby) playing() map[string]world.ID {
	l.mu.Lock()
	defer l.mu.Unlock()
	ids := maps.Clone(l.recovered)
	for name, p := range l.players {
		ids[name] = p.id
	}
	return ids
}

// refusalFor turns the store's error into what a client is told, and logs it.
func (l *Lobby) refusalFor(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrUnreadable):
		return l.unreadable(name, err)
	}
	l.failedLogins.Do(func() {
		l.Log.Warn("logins fail, since a request to the store has; this is logged once a minute", "error", l.Explain(err))
	})
	return wire.Refuse(wire.CodeUnavailable, "the session store is not answering: try again shortly")
}

func (l *Lobby) unreadable(name string, err error) error {
	l.Log.Error("a saved character cannot be read; it is left as it is", "player", name, "error", err)
	return errUnreadable
}

var errUnreadable = wire.Refuse(wire.CodeUnreadable, "the saved character cannot be read: ask the operator to repair it")
