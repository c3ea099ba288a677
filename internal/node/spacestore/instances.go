package spacestore

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Holding is what the lease of an instance says. It is a plain value.
type Holding struct {
	// Life is random for each instance that a key has had.
	Life uint64 `json:"life"`
	// Holder is the process that runs it, or zero if the last one has saved it and let go.
	Holder grid.NodeID `json:"holder,omitempty"`
	// Build is the holder's, and Stream the one that its instances share.
	Build  string `json:"build,omitempty"`
	Stream string `json:"stream,omitempty"`
}

// HoldingOf returns the zero value for an instance that does not exist, and for a map.
func HoldingOf(m store.Membership) (h Holding) {
	_ = json.Unmarshal(m.Data, &h)
	return h
}

// Under returns the record that gives an instance to its holder.
func (h Holding) Under(lease store.WorldLease) store.Membership {
	data, _ := json.Marshal(h) // it holds only numbers and text
	return store.Membership{WorldLease: lease, Data: data}
}

// Stored is a space that the store has. It is a plain value.
type Stored struct {
	ID world.SpaceID
	Holding
}

// List returns all spaces but the main one, by name. It leaves out one whose lease is damaged.
func List(ctx context.Context, from store.RowReader) (all []Stored, err error) {
	rows, err := scanAll(ctx, from, leaseRow)
	slices.SortFunc(rows, func(a, b store.Row) int { return strings.Compare(a.Key, b.Key) })
	for _, row := range rows {
		if m, err := decodeLease(row.Key, row.Value); err == nil {
			all = append(all, Stored{world.ParseSpaceID(row.Key), HoldingOf(m)})
		}
	}
	return all, err
}

// Find is List for some spaces.
func Find(ctx context.Context, from store.RowReader, ids []world.SpaceID) (found []Stored, err error) {
	for _, id := range ids {
		values, err := from.ReadRows(ctx, store.PartitionOf(id.String()), leaseRow+id.String())
		if err != nil {
			return nil, err
		}
		if m, err := decodeLease(id.String(), values[0]); err == nil && values[0] != nil {
			found = append(found, Stored{id, HoldingOf(m)})
		}
	}
	return found, nil
}

// Remove deletes all that the store has of the space, unless its lease has changed from the one given.
func (s *Space) Remove(ctx context.Context, held store.Membership) error {
	chunks, err := s.ListChunks(ctx)
	if err != nil {
		return err
	}
	deletions := s.withoutChunks(chunks)
	for _, row := range []string{leaseRow, runnersRow, journalRow, checkpointRow, saltsRow} {
		deletions = append(deletions, store.Row{Key: row + s.id})
	}
	removed, err := s.UpdateRows(ctx, s.partition, []store.Row{{Key: leaseRow + s.id, Value: encodeLease(held)}}, deletions)
	if err == nil && !removed {
		return store.ErrStale
	}
	return err
}
