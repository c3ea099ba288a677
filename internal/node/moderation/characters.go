package moderation

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/node/access"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Character is all that is known of one. It belongs to whoever gets it.
type Character struct {
	Name   string
	Online bool
	Space  world.SpaceID
	Ban    *access.Ban
	character.View
}

// Stored returns the space of each character in the store, by name.
func (m *Moderator) Stored(ctx context.Context) (map[string]world.SpaceID, error) {
	spaces := map[string]world.SpaceID{}
	return spaces, m.Store.EachName(ctx, func(names []string) error {
		records, err := m.Store.ReadCharacters(ctx, names)
		for i, record := range records {
			if stamp, _ := character.Split(record); !character.IsNone(record) {
				spaces[names[i]] = stamp.Owner()
			}
		}
		return err
	})
}

// Get returns a character as it is now: from the world if it is online, and otherwise from the store.
func (m *Moderator) Get(ctx context.Context, name string) (Character, error) {
	a, err := m.find(ctx, name)
	if err != nil {
		return Character{}, err
	}
	outcome, err := m.order(ctx, a.Name, login.Order{})
	if err != nil {
		return Character{}, err
	}
	return m.character(ctx, a.Name, outcome, outcome.After)
}

func (m *Moderator) character(ctx context.Context, name string, outcome login.Outcome, record []byte) (Character, error) {
	if record == nil {
		return Character{}, errUnknown(name)
	}
	ban, _ := m.bans().Find(ctx, name) // it is only shown beside the character
	return Character{name, outcome.Online, outcome.Space, ban, character.Inspect(m.Rules, name, record)}, nil
}

// change is a login.Order's Change.
type change struct {
	Edit   character.Edit
	Delete bool
}

// Set changes fields of a character, all or none. A player who is online keeps the connection.
func (m *Moderator) Set(ctx context.Context, name string, edit character.Edit) (Character, []character.Replacement, error) {
	// A trial first, so that a slip does not take the avatar out of the world for nothing.
	a, err := m.find(ctx, name)
	if err != nil {
		return Character{}, nil, err
	}
	now, err := m.order(ctx, a.Name, login.Order{})
	if err == nil {
		err = m.try(a.Name, now, edit)
	}
	if err != nil {
		return Character{}, nil, err
	}
	text, err := json.Marshal(change{Edit: edit})
	if err != nil {
		return Character{}, nil, err
	}
	outcome, err := m.order(ctx, a.Name, login.Order{Change: text})
	if err != nil {
		return Character{}, nil, err
	}
	_, replaced, _ := edit.Apply(m.Rules, a.Name, outcome.Before) // as Change has just done
	after, err := m.character(ctx, a.Name, outcome, outcome.After)
	return after, replaced, err
}

func (m *Moderator) try(name string, now login.Outcome, edit character.Edit) error {
	if now.After == nil {
		return errUnknown(name)
	}
	if space := m.Rules.SpaceNamed(now.Space.Name); edit.Pos != nil && space != nil {
		if pos, bounds := (geom.Vec3{X: edit.Pos[0], Y: edit.Pos[1], Z: edit.Pos[2]}), space.Grid.Bounds; bounds.Clamp(pos) != pos {
			return fmt.Errorf("%w: the position is outside %q, which reaches from %v to %v", ErrInvalid, space.Name, bounds.Min, bounds.Max)
		}
	}
	if _, _, err := edit.Apply(m.Rules, name, now.After); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

var errDeleted = protocol.Refuse(protocol.CodeKicked, "a game master has deleted this character")

// Delete erases a character, and returns it as it was. Its name is then free for anyone, but a ban stays.
func (m *Moderator) Delete(ctx context.Context, name string) (Character, error) {
	a, err := m.find(ctx, name)
	if err != nil {
		return Character{}, err
	}
	text, _ := json.Marshal(change{Delete: true}) // it holds no number
	outcome, err := m.order(ctx, a.Name, login.Order{Kick: errDeleted, Change: text})
	if err != nil {
		return Character{}, err
	}
	if outcome.Before == nil { // an earlier try got half-way
		return Character{Name: a.Name, Space: world.Main, View: character.View{Fields: map[string]any{}}}, nil
	}
	return m.character(ctx, a.Name, outcome, outcome.Before)
}

// Change is login.RouterOptions.Change. It logs here, where the outcome is known even if the asking node has given up.
func (m *Moderator) Change(ctx context.Context, a account.Account, record, order []byte, write func(record []byte) error) error {
	var c change
	if err := json.Unmarshal(order, &c); err != nil {
		return fmt.Errorf("the order cannot be read: %w: run one build on every node", err)
	}
	if c.Delete {
		// The character goes first. Otherwise a failure in between would leave it to whoever asks for the name.
		if err := write([]byte(character.None)); err != nil {
			m.Log.Warn("a game master's deletion may not have been stored", "player", a.Name, "replaced", string(record), "error", err)
			return err
		}
		m.Log.Warn("a game master has deleted a character", "player", a.Name, "avatar", a.ID, "replaced", string(record))
		// The account goes last, since a repeat of the order needs its id.
		if err := m.eraseMail(ctx, a.ID); err != nil {
			return fmt.Errorf("the character is erased, but its mail has yet to be sent back: %w", err)
		}
		return (&account.Registry{Store: m.Store}).Retire(ctx, a)
	}
	if record == nil {
		return errUnknown(a.Name)
	}
	edited, replaced, err := c.Edit.Apply(m.Rules, a.Name, record)
	if err != nil {
		return err
	}
	if err = write(edited); err != nil {
		m.Log.Warn("a game master's change may not have been stored", "player", a.Name, "changes", list(replaced), "error", err)
		return err
	}
	m.Log.Warn("a game master has changed a character", "player", a.Name, "changes", list(replaced))
	return nil
}

func list(replaced []character.Replacement) string {
	lines := make([]string, len(replaced))
	for i, r := range replaced {
		before, _ := json.Marshal(r.Before) // both have been read from JSON
		after, _ := json.Marshal(r.After)
		lines[i] = fmt.Sprintf("%s was %s and is %s", r.Field, before, after)
	}
	return strings.Join(lines, "; ")
}

func (m *Moderator) eraseMail(ctx context.Context, player world.ID) error {
	if m.Rules.Mail == nil {
		return nil
	}
	erased := make(chan struct{})
	m.EraseMail(player, func() { close(erased) })
	_, err := wait.For(ctx, erased)
	return err
}
