// Package quarantine keeps the store's list of game code that did not return, and what the operator has decided about each.
//
// Record N is the entry "quarantine:N", with its verdict and its entity's state in two more. Each is added only if
// its key is free, so nodes need no lock, and of two verdicts the first stands. Records have no gaps and are never
// removed: a verdict must still apply to a world that has gone back to before it.
package quarantine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// PollEvery is how often a node reads the list while something in it awaits a verdict.
const PollEvery = 500 * time.Millisecond

// Subject is the sort of code that did not return.
type Subject string

// The subjects.
const (
	Entity Subject = "entity"
	Avatar Subject = "avatar"
	Filter Subject = "filter"
	// Hook is code without an entity.
	Hook Subject = "hook"
)

// Verdict is the operator's decision.
type Verdict string

// The verdicts.
const (
	Open      Verdict = ""
	Released  Verdict = "released"
	Discarded Verdict = "discarded"
)

// Record is one call of game code that did not return. It is a plain value.
type Record struct {
	Subject Subject `json:"subject"`
	// ID and Kind are those of a filter's target, and Viewer is whom it was asked about. A hook has an ID and no Kind.
	ID     world.ID `json:"id"`
	Kind   string   `json:"kind,omitempty"`
	Viewer world.ID `json:"viewer,omitempty"`
	// Player is that of the avatar or the viewer.
	Player string `json:"player,omitempty"`
	Phase  string `json:"phase"`
	// At is a file and a line, with a colon between.
	At   string     `json:"at"`
	Tick world.Tick `json:"tick"`
	Node string     `json:"node"`
	Time time.Time  `json:"time"`

	// Number and Verdict are set by List.
	Number  int     `json:"-"`
	Verdict Verdict `json:"verdict,omitempty"`
}

// Registry is the list. Any goroutine may use it, and every method waits for the store.
type Registry struct{ Store store.Accounts }

const page = 32

func key(number int, part string) string { return fmt.Sprint("quarantine:", number, part) }

// List returns all records, oldest first. It leaves out one that is damaged: if its code still loops, it gets a new one.
func (r Registry) List(ctx context.Context) ([]Record, error) {
	records, _, err := r.read(ctx)
	return records, err
}

func (r Registry) read(ctx context.Context) (records []Record, next int, err error) {
	for {
		var keys []string
		for number := next; number < next+page; number++ {
			keys = append(keys, key(number, ""), key(number, ":verdict"))
		}
		values, err := r.Store.ReadEntries(ctx, keys...)
		if err != nil {
			return nil, 0, err
		}
		for ; len(values) > 0; values, next = values[2:], next+1 {
			if values[0] == nil {
				return records, next, nil
			}
			if record := (Record{Number: next}); json.Unmarshal(values[0], &record) == nil {
				record.Verdict = Verdict(values[1])
				records = append(records, record)
			}
		}
	}
}

// Add stores a record, unless the same code has one that is open.
func (r Registry) Add(ctx context.Context, record Record) error {
	data, err := json.Marshal(record)
	for err == nil {
		records, next, err := r.read(ctx)
		if err != nil {
			return err
		}
		for _, old := range records {
			if old.Verdict == Open && old.Subject == record.Subject && old.ID == record.ID && old.Viewer == record.Viewer {
				return nil
			}
		}
		held, err := r.Store.AddEntries(ctx, store.Entry{Key: key(next, ""), Value: data})
		if err != nil || bytes.Equal(held[0], data) {
			return err
		}
	}
	return err
}

// Decide stores a verdict, and returns the one that stands. The entity's state is no longer kept here.
func (r Registry) Decide(ctx context.Context, record Record, verdict Verdict) (Verdict, error) {
	held, err := r.Store.AddEntries(ctx, store.Entry{Key: key(record.Number, ":verdict"), Value: []byte(verdict)})
	if err != nil {
		return Open, err
	}
	// An entry cannot be deleted. If it is not emptied either, it only takes room.
	_ = r.Store.ReplaceEntry(ctx, store.Entry{Key: key(record.Number, ":state"), Value: []byte("null")})
	return Verdict(held[0]), nil
}

// KeepState stores a record's entity as JSON, unless it has been.
func (r Registry) KeepState(ctx context.Context, record Record, state []byte) error {
	_, err := r.Store.AddEntries(ctx, store.Entry{Key: key(record.Number, ":state"), Value: state})
	return err
}

// State returns what KeepState was given, or nil.
func (r Registry) State(ctx context.Context, record Record) ([]byte, error) {
	values, err := r.Store.ReadEntries(ctx, key(record.Number, ":state"))
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// ForgetWorld releases all but the avatars, which are all that a new world has of the old one.
func (r Registry) ForgetWorld(ctx context.Context) error {
	records, err := r.List(ctx)
	for i := 0; err == nil && i < len(records); i++ {
		if records[i].Verdict == Open && records[i].Subject != Avatar {
			_, err = r.Decide(ctx, records[i], Released)
		}
	}
	return err
}
