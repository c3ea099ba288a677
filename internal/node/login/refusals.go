package login

import (
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
)

// What clients are told.
var (
	// ErrMoved is for the players of a node that drains.
	ErrMoved = protocol.Refuse(protocol.CodeMoved, "this node is leaving the cluster: resume on another")

	errNoWorld      = protocol.Refuse(protocol.CodeUnavailable, "the server is joining or recovering the world: try again shortly")
	errElsewhere    = protocol.Refuse(protocol.CodeUnavailable, "the character has moved to another space: try again")
	errLinkBroken   = protocol.Refuse(protocol.CodeUnavailable, "the link to the node with the avatar has broken: connect again")
	errShuttingDown = protocol.Refuse(protocol.CodeShutdown, "the server is shutting down")
	errReplaced     = protocol.Refuse(protocol.CodeReplaced, "the player has logged in somewhere else")
	errSessionEnded = protocol.Refuse(protocol.CodeUnavailable, "the session ended during the login: try again")
	errBusy         = protocol.Refuse(protocol.CodeUnavailable, "the server is busy or paused, or the player's last session is still being saved: try again shortly")
	errNotSaving    = protocol.Refuse(protocol.CodeUnavailable, "the server cannot save at the moment: try again shortly")
	errNoStore      = protocol.Refuse(protocol.CodeUnavailable, "the session store is not answering: try again shortly")
	errNoCharacter  = protocol.Refuse(protocol.CodeUnavailable, "the game could not create the character")
	errUnreadable   = protocol.Refuse(protocol.CodeUnreadable, "the saved character cannot be read: ask the operator to repair it")
	errTokenHolders = protocol.Refuse(protocol.CodeDenied, "that name belongs to a player who logs in with a token: choose another")
	// errFaulted is final, since a client that came straight back would meet the same fault.
	errFaulted = protocol.Refuse(protocol.CodeDenied, "the game has failed for this character, which was taken out of the world: the server's log has the cause")
)

// failureOf returns nil for an error that is the store's sound answer.
func failureOf(err error) error {
	if errors.Is(err, store.ErrNoSession) || errors.Is(err, account.ErrNotIndexed) || errors.As(err, new(*protocol.Refusal)) {
		return nil
	}
	return err
}

// refusalFor turns the store's error into what a client is told, and logs it.
func (m *Manager) refusalFor(name string, err error) error {
	switch {
	case errors.As(err, new(*protocol.Refusal)):
		return err
	case errors.Is(err, store.ErrNoSession):
		return protocol.Refuse(protocol.CodeSessionEnded, "%v", err)
	case errors.Is(err, store.ErrUnreadable):
		return m.unreadable(name, err)
	}
	return m.Router.noStore(m.Host.Explain(err))
}

func (r *Router) noStore(err error) error {
	if now := r.Loop.Now(); now.Sub(r.complained) > time.Minute {
		r.complained = now
		r.Log.Warn("logins fail, since a request to the store has; this is logged once a minute", "error", err)
	}
	return errNoStore
}

func (m *Manager) unreadable(name string, err error) error {
	m.Log.Error("a saved character cannot be read; it is left as it is", "player", name, "error", err)
	return errUnreadable
}
