package spacestore

import (
	"context"
	"errors"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Exported is a space as a backup has it. It belongs to whoever gets it.
type Exported struct {
	Partition store.Partition
	// Rows make a store have the space as of one checkpoint, with no journal and no holder.
	Rows []store.Row
	// Players are those whose characters the checkpoint has.
	Players map[string]bool
}

// IsRow reports whether a key is one of this package's.
func IsRow(key string) bool {
	return strings.HasPrefix(key, leaseRow) || strings.HasPrefix(key, "space-")
}

// Export reads the newest checkpoint of a space that may be running. It returns no rows for one that has none.
func (s *Space) Export(ctx context.Context) (e Exported, err error) {
	const tries = 5
	for range tries { // a chunk that is missing has most likely been replaced meanwhile
		if e, err = s.export(ctx); !errors.Is(err, store.ErrUnreadable) {
			break
		}
	}
	return e, err
}

func (s *Space) export(ctx context.Context) (e Exported, err error) {
	values, err := s.ReadRows(ctx, s.partition, leaseRow+s.id, checkpointRow+s.id, saltsRow+s.id)
	if err != nil || values[1] == nil {
		return e, err
	}
	held, err := decodeLease(s.id, values[0])
	if err != nil {
		return e, err
	}
	stored, err := s.decodeIndex(values[1])
	if err != nil {
		return e, err
	}
	m, err := checkpoint.NewestOf(stored.Index)
	if err == nil {
		err = m.EachChunk(ctx, s, func(name string, data []byte) error {
			e.Rows = append(e.Rows, s.chunkRows(name, envelope.Seal(data), listed)...)
			return nil
		})
	}
	if err == nil {
		e.Players, err = checkpoint.Players(ctx, s, m)
	}
	e.Partition = s.partition
	e.Rows = append(e.Rows, store.Row{Key: checkpointRow + s.id, Value: storedIndex{Index: m.Restored().Encode()}.encode()})
	e.Rows = append(e.Rows, store.Row{Key: leaseRow + s.id, Value: encodeLease(Holding{Life: HoldingOf(held).Life}.Under(held.WorldLease))})
	if values[2] != nil {
		e.Rows = append(e.Rows, store.Row{Key: saltsRow + s.id, Value: values[2]})
	}
	return e, err
}
