package spacestore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// listed is the value of a row that only has to exist.
var listed = []byte{1}

// storedIndex is a checkpoint's index, with what keeps an older one from replacing it.
type storedIndex struct {
	Lease store.WorldLease `json:"lease"`
	Tick  uint64           `json:"tick"`
	Index []byte           `json:"index"`
}

func (x storedIndex) encode() []byte {
	text, _ := json.Marshal(x) // it holds only numbers, text and bytes
	return envelope.Seal(text)
}

func (s *Space) decodeIndex(value []byte) (x storedIndex, err error) {
	if value == nil {
		return x, nil
	}
	text, err := envelope.Unseal(value)
	if err == nil {
		err = json.Unmarshal(text, &x)
	}
	if err != nil {
		return x, fmt.Errorf("%w: the checkpoint of the space %q: %w", store.ErrUnreadable, s.id, err)
	}
	return x, nil
}

// chunkKey has a byte after the id that no id has, so that the chunks of "cave/1" are not listed for "cave/".
func (s *Space) chunkKey(row, name string) string { return row + s.id + "\x00" + name }

func (s *Space) chunkRows(name string, data, mark []byte) []store.Row {
	return []store.Row{{Key: s.chunkKey(chunkRow, name), Value: data}, {Key: s.chunkKey(chunkListRow, name), Value: mark}}
}

// rowsOnly is a store of which only the rows are read.
type rowsOnly struct {
	store.Store
	rows store.RowReader
}

func (s rowsOnly) ReadRows(ctx context.Context, p store.Partition, keys ...string) ([][]byte, error) {
	return s.rows.ReadRows(ctx, p, keys...)
}

// CheckpointsOf returns a space's checkpoints in a store that is only looked at.
func CheckpointsOf(rows store.RowReader, id world.SpaceID) store.CheckpointReader {
	return Of(rowsOnly{rows: rows}, id, nil)
}

// ReadCheckpoint implements store.CheckpointReader.
func (s *Space) ReadCheckpoint(ctx context.Context) ([]byte, error) {
	values, err := s.ReadRows(ctx, s.partition, checkpointRow+s.id)
	if err != nil {
		return nil, err
	}
	x, err := s.decodeIndex(values[0])
	return x.Index, err
}

// ReadChunk implements store.CheckpointReader.
func (s *Space) ReadChunk(ctx context.Context, name string) ([]byte, error) {
	values, err := s.ReadRows(ctx, s.partition, s.chunkKey(chunkRow, name))
	if err != nil {
		return nil, err
	}
	data, err := envelope.Unseal(values[0])
	if err != nil {
		return nil, fmt.Errorf("%w: the chunk %s of the space %q is missing or damaged", store.ErrUnreadable, name, s.id)
	}
	return data, nil
}

// PutChunk implements store.Checkpoints.
func (s *Space) PutChunk(ctx context.Context, name string, data []byte) error {
	_, err := s.UpdateRows(ctx, s.partition, nil, s.chunkRows(name, envelope.Seal(data), listed))
	return err
}

// ListChunks implements store.Checkpoints.
func (s *Space) ListChunks(ctx context.Context) (names []string, err error) {
	rows, err := scan(ctx, s, s.partition, s.chunkKey(chunkListRow, ""))
	for _, row := range rows {
		names = append(names, row.Key)
	}
	return names, err
}

// DeleteChunks implements store.Checkpoints.
func (s *Space) DeleteChunks(ctx context.Context, names []string) error {
	_, err := s.UpdateRows(ctx, s.partition, nil, s.withoutChunks(names))
	return err
}

func (s *Space) withoutChunks(names []string) (deletions []store.Row) {
	for _, name := range names {
		deletions = append(deletions, s.chunkRows(name, nil, nil)...)
	}
	return deletions
}

// LoadCheckpoint implements store.Checkpoints.
func (s *Space) LoadCheckpoint(ctx context.Context, lease store.WorldLease) ([]byte, error) {
	_, value, err := s.read(ctx, lease, checkpointRow)
	if err != nil {
		return nil, err
	}
	x, err := s.decodeIndex(value)
	return x.Index, err
}

// SaveCheckpoint implements store.Checkpoints.
func (s *Space) SaveCheckpoint(ctx context.Context, lease store.WorldLease, tick uint64, index []byte, chunks ...string) error {
	var keys []string
	var expect []store.Row
	for _, name := range chunks {
		key := s.chunkKey(chunkListRow, name)
		keys, expect = append(keys, key), append(expect, store.Row{Key: key, Value: listed})
	}
	retry := false
	return s.edit(ctx, lease, checkpointRow, func(old []byte) ([]byte, error) {
		if x, _ := s.decodeIndex(old); x.Lease == lease && x.Tick > tick {
			return nil, store.ErrStale
		}
		if retry && len(keys) > 0 {
			if marks, err := s.ReadRows(ctx, s.partition, keys...); err != nil {
				return nil, err
			} else if slices.ContainsFunc(marks, func(mark []byte) bool { return mark == nil }) {
				return nil, store.ErrIncomplete
			}
		}
		retry = true
		return storedIndex{lease, tick, index}.encode(), nil
	}, expect...)
}
