package login

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Credential is who a client has shown to be: by a proof, or else by the hash of a resume token that it presents.
// It is a plain value.
type Credential struct {
	Name, Presented string
	Proof           account.Proof
}

func (a *attempt) name() string { return cmp.Or(a.account.Name, a.Credential.Name) }

func (a *attempt) findAccount(ctx context.Context) (err error) {
	a.account, a.registered, err = a.accounts.Find(ctx, a.name())
	return err
}

func (a *attempt) identify() {
	a.call("account", a.findAccount, func(err error) {
		a.newcomer = a.Order == nil && (!a.registered || a.Name(a.account.ID) == "")
		switch {
		case errors.Is(err, account.ErrNotIndexed):
			a.index()
			a.retry()
		case err != nil:
			a.end(a.refusalFor(a.Credential.Name, err))
		case !a.registered && a.Order != nil:
			a.end(nil)
		case a.Presented != "" && (!a.registered || a.account.Proof == account.None):
			a.end(a.refusalFor(a.Credential.Name, store.ErrNoSession))
		case a.registered && a.denial() != nil:
			a.end(a.denial())
		case a.newcomer:
			a.next(queue)
		default:
			a.next(reserve)
		}
	})
}

// denial returns why the credential is not good enough for the account, or nil.
func (a *attempt) denial() error {
	switch {
	case a.Proof == "" || a.account.Admits(a.Proof, a.Router.LoginService):
		return nil
	case a.Proof == account.Bot:
		return protocol.Refuse(protocol.CodeDenied, "%v", token.ErrNotABot)
	}
	return errTokenHolders
}

func (a *attempt) register() {
	added := a.account
	a.ask("account", func(ctx context.Context) (err error) {
		added, err = a.accounts.Add(ctx, added)
		return err
	}, func() {
		if a.account = added; added.ID != ident.OfPlayer(added.Name) {
			a.Log.Warn("a new player's name hashes to an id that is taken, so the player has got another: "+
				"one of the two names was computed for that", "player", added.Name, "taken", ident.OfPlayer(added.Name), "avatar", added.ID)
		}
		a.next(reserve)
	})
}

// authorise runs while the name is reserved, so that no guest comes in between a token holder's
// mark on the account and their claim of the session.
func (a *attempt) authorise() {
	if a.Proof == "" {
		a.next(claim)
		return
	}
	id := a.account.ID
	a.ask("account", a.findAccount, func() {
		switch err := a.denial(); {
		case a.account.ID != id: // the character has been deleted since the account was first read
			a.end(errSessionEnded)
		case err != nil:
			a.end(err)
		case a.account.Proof == account.None || a.Proof == account.Token && a.account.Proof != account.Token:
			a.account.Proof = a.Proof
			a.ask("account", func(ctx context.Context) error { return a.accounts.Update(ctx, a.account) }, func() { a.next(claim) })
		default:
			a.next(claim)
		}
	})
}

// index gives accounts to the characters that lack one, unless that is under way.
func (m *Manager) index() {
	if m.indexing {
		return
	}
	playing := maps.Clone(m.recovered)
	for name, p := range m.players {
		playing[name] = p.ID
	}
	m.indexing = true
	// If it fails, the next login starts it again.
	m.Loop.Do(0, func(ctx context.Context) error { return m.accounts.Index(ctx, playing) }, func(error) { m.indexing = false })
}

// Avatar returns the id that a player's avatar has whenever it is in the world. It may ask the
// store, so it is for any goroutine but the loop.
func (m *Manager) Avatar(ctx context.Context, name string) (world.ID, bool) {
	if id := ident.OfPlayer(name); m.Name(id) == name && name != "" {
		return id, true
	}
	a, found, _ := m.accounts.Find(ctx, name)
	return a.ID, found
}
