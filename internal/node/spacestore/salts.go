package spacestore

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/node/outbox"
	"github.com/worldmesh/worldmesh/internal/store"
)

// The salts of a space's calls are an entry that goes with the space. They change on a tick, and its ticks are its own.

// AddEntries implements store.Accounts.
func (s *Space) AddEntries(ctx context.Context, entries ...store.Entry) ([][]byte, error) {
	if len(entries) != 1 || entries[0].Key != outbox.SaltsEntry {
		return s.Store.AddEntries(ctx, entries...)
	}
	key := saltsRow + s.id
	for {
		values, err := s.ReadRows(ctx, s.partition, key)
		if err != nil {
			return nil, err
		}
		// One that is there is written again, since its writer may not have heard that it is safe.
		old := store.Row{Key: key, Value: values[0]}
		if values[0] == nil {
			values[0] = entries[0].Value
		}
		if updated, err := s.UpdateRows(ctx, s.partition, []store.Row{old}, []store.Row{{Key: key, Value: values[0]}}); updated || err != nil {
			return values, err
		}
	}
}

// ReplaceEntry implements store.Accounts.
func (s *Space) ReplaceEntry(ctx context.Context, entry store.Entry) error {
	if entry.Key != outbox.SaltsEntry {
		return s.Store.ReplaceEntry(ctx, entry)
	}
	_, err := s.UpdateRows(ctx, s.partition, nil, []store.Row{{Key: saltsRow + s.id, Value: entry.Value}})
	return err
}
