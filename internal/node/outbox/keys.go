package outbox

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A call is named by its caller, its tick and its number within that tick. No durable tick comes twice in
// one store, a new world's included, so a salt for each store makes the name unique everywhere.

// SaltsEntry is the key under which the store has the salts.
const SaltsEntry = "call-salts"

// salt is for the calls of the ticks from From on, until the next salt's.
type salt struct {
	From  world.Tick `json:"from"`
	Value string     `json:"salt"`
}

// salts are in order, and the first is from tick zero.
type salts []salt

func (s salts) at(tick world.Tick) string {
	last := len(s) - 1
	for s[last].From > tick {
		last--
	}
	return s[last].Value
}

// keyOf mixes in the space, since an avatar has one id everywhere and spaces can have the same ticks.
func (s salts) keyOf(rules *world.Rules, call world.EventKey) string {
	text := call.Append([]byte(s.at(call.Sent)))
	if rules.Space != world.Main {
		text = fmt.Appendf(text, "%d %s", rules.Life, rules.Space)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

func (s salts) entry() store.Entry {
	text, _ := json.Marshal(s) // numbers and strings
	return store.Entry{Key: SaltsEntry, Value: envelope.Seal(text)}
}

// loadSalts stores first unless the store has salts.
func loadSalts(ctx context.Context, accounts store.Accounts, first string) (s salts, err error) {
	values, err := accounts.AddEntries(ctx, salts{{Value: first}}.entry())
	if err != nil {
		return nil, err
	}
	text, err := envelope.Unseal(values[0])
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err == nil && (len(s) == 0 || s[0].From != 0) {
		err = errors.New("it has no first salt")
	}
	if err != nil {
		return nil, fmt.Errorf("the entry %q: %w: %w: restore a backup", SaltsEntry, store.ErrUnreadable, err)
	}
	return s, nil
}

// Resalt gives new keys to the calls after a tick. It is for a world that goes back to that tick although
// later ones were durable, as in a restore, and must be called before that world runs.
func Resalt(ctx context.Context, accounts store.Accounts, after world.Tick) error {
	s, err := loadSalts(ctx, accounts, rand.Text())
	if err != nil {
		return err
	}
	s = slices.DeleteFunc(s, func(old salt) bool { return old.From > after })
	return accounts.ReplaceEntry(ctx, append(s, salt{after + 1, rand.Text()}).entry())
}

func (o *Outbox) needSalts() {
	if !o.askedForSalts {
		o.askedForSalts = true
		o.readSalts(false)
	}
}

func (o *Outbox) readSalts(failing bool) {
	var read salts
	first := fmt.Sprintf("%016x%016x", o.Loop.Random(), o.Loop.Random())
	o.Loop.Do(o.Timeout, func(ctx context.Context) (err error) {
		read, err = loadSalts(ctx, o.Store, first)
		return err
	}, func(err error) {
		if o.salts = read; err != nil {
			if !failing {
				o.Log.Error("mail and calls to the game's services wait until the store gives their keys", "error", err)
			}
			o.Loop.After(o.Timeout/20, func() { o.readSalts(true) })
		}
		for _, s := range o.rules.Services {
			o.begin(o.services[s])
		}
		o.postDurable()
	})
}
