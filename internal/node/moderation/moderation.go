// Package moderation is what a game master does to players: kick, ban, and read, change or delete a character.
//
// Package login carries each order to the space that has the character, and runs it in turn with that
// player's logins. Every change is logged as a warning, with what it replaced.
package moderation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/node/access"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// orderTime is how long an order is tried, through moves and recoveries.
const orderTime = 20 * time.Second

// maxReason fits in a close message beside the end of a ban.
const maxReason = 400

var (
	// ErrUnknown marks a name that has no character.
	ErrUnknown = errors.New("there is no character")
	// ErrInvalid marks a request that has changed nothing, and would fail again.
	ErrInvalid = errors.New("nothing was changed")
)

// Moderator acts on the players of the whole world, from any node. Any goroutine but the node's loop may use it.
type Moderator struct {
	Rules *world.Rules
	Store store.Store
	Log   *slog.Logger
	Now   func() time.Time
	// Intervene is that of login.Router, for any goroutine.
	Intervene func(name string, order login.Order, timeout time.Duration, done func(login.Outcome, error))
	// EraseMail ends what waits for a player's id, or names it as a member.
	EraseMail func(player world.ID, done func())
}

func (m *Moderator) bans() access.Bans { return access.Bans{Store: m.Store, Now: m.Now} }

// find returns the account of a name that has a character.
func (m *Moderator) find(ctx context.Context, name string) (account.Account, error) {
	if err := token.CheckName(name); err != nil {
		return account.Account{}, fmt.Errorf("%w, so %w", err, ErrInvalid)
	}
	a, found, err := (&account.Registry{Store: m.Store}).Find(ctx, name)
	if err == nil && (!found || a.Proof == account.None) {
		err = errUnknown(name)
	}
	return a, err
}

func errUnknown(name string) error {
	return fmt.Errorf(`%w named %q; check the spelling with "character list"`, ErrUnknown, name)
}

func (m *Moderator) order(ctx context.Context, name string, order login.Order) (login.Outcome, error) {
	type result struct {
		outcome login.Outcome
		err     error
	}
	results := make(chan result, 1)
	m.Intervene(name, order, orderTime, func(outcome login.Outcome, err error) { results <- result{outcome, err} })
	got, err := wait.For(ctx, results)
	if err != nil {
		return got.outcome, err
	}
	return got.outcome, got.err
}

func checkReason(reason string) error {
	if len(reason) > maxReason {
		return fmt.Errorf("the reason has %d bytes and may have %d, so %w", len(reason), maxReason, ErrInvalid)
	}
	return nil
}

// Kick takes a player out of the world and ends their session. It reports whether they were online.
func (m *Moderator) Kick(ctx context.Context, name, reason string) (online bool, err error) {
	if err := checkReason(reason); err != nil {
		return false, err
	}
	a, err := m.find(ctx, name)
	if err != nil {
		return false, err
	}
	why := protocol.Refuse(protocol.CodeKicked, "a game master has removed you")
	if reason != "" {
		why.Reason += ": " + reason
	}
	outcome, err := m.order(ctx, a.Name, login.Order{Kick: why})
	if err != nil {
		m.Log.Warn("a game master's kick may not have been carried out", "player", a.Name, "reason", reason, "error", err)
		return false, err
	}
	m.Log.Warn("a game master has kicked a player", "player", a.Name, "reason", reason, "was_online", outcome.Online)
	return outcome.Online, nil
}

// Banned is what Ban has done. It is a plain value.
type Banned struct {
	Ban      access.Ban
	Replaced *access.Ban
	Online   bool
}

// Ban keeps a name out for that long, or for good if that is zero, and kicks its player. Unless
// unseen is set, it refuses a name that has no character, since that is likelier a slip.
func (m *Moderator) Ban(ctx context.Context, name, reason string, length time.Duration, unseen bool) (s Banned, err error) {
	if err := checkReason(reason); err != nil {
		return s, err
	}
	if _, err = m.find(ctx, name); errors.Is(err, ErrUnknown) && !unseen {
		return s, fmt.Errorf("%w, or ban the name in advance with --force", err)
	} else if err != nil && !errors.Is(err, ErrUnknown) {
		return s, err
	}
	now := m.Now().UTC()
	if s.Ban = (access.Ban{Name: account.Normal(name), Reason: reason, Since: now}); length > 0 {
		s.Ban.Until = now.Add(length)
	}
	// The ban is stored first: a login that holds the name before the kick is kicked, and a later one finds the ban.
	if s.Replaced, err = m.bans().Replace(ctx, name, &s.Ban); err != nil {
		m.Log.Warn("a game master's ban may not have been stored", "player", name, "ban", describe(&s.Ban), "error", err)
		return s, err
	}
	m.Log.Warn("a game master has banned a player", "player", name, "ban", describe(&s.Ban), "replaced", describe(s.Replaced))
	outcome, err := m.order(ctx, name, login.Order{Kick: s.Ban.Refusal()})
	if s.Online = outcome.Online; err != nil {
		return s, fmt.Errorf("the ban is stored, but the avatar may still be in the world: %w", err)
	}
	return s, nil
}

// Unban returns the ban that it has lifted, or nil if there was none.
func (m *Moderator) Unban(ctx context.Context, name string) (*access.Ban, error) {
	_, unknown := m.find(ctx, name)
	if errors.Is(unknown, ErrInvalid) {
		return nil, unknown
	}
	lifted, err := m.bans().Replace(ctx, name, nil)
	switch {
	case err != nil:
		m.Log.Warn("a game master's unban may not have been stored", "player", name, "error", err)
	case lifted != nil:
		m.Log.Warn("a game master has lifted a ban", "player", name, "replaced", describe(lifted))
	case errors.Is(unknown, ErrUnknown):
		err = unknown
	}
	return lifted, err
}

// Bans returns those that are in force.
func (m *Moderator) Bans(ctx context.Context) ([]access.Ban, error) { return m.bans().List(ctx) }

func describe(ban *access.Ban) string {
	switch {
	case ban == nil:
		return "no ban"
	case ban.Until.IsZero():
		return fmt.Sprintf("from %s for good: %s", ban.Since.Format(time.RFC3339), ban.Reason)
	}
	return fmt.Sprintf("from %s until %s: %s", ban.Since.Format(time.RFC3339), ban.Until.Format(time.RFC3339), ban.Reason)
}
