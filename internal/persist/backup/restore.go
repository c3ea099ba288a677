package backup

import (
	"context"
	"io"
	"regexp"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Target is an emptied store. One goroutine at a time uses it, and it reads data only during a call.
type Target interface {
	PutChunk(ctx context.Context, name string, data []byte) error
	// PutCharacters takes an empty value for a character that is to stay unreadable.
	PutCharacters(ctx context.Context, characters []store.Entry) error
	PutEntries(ctx context.Context, entries []store.Entry) error
	PutRows(ctx context.Context, p store.Partition, rows []store.Row) error
}

// Copy writes the records of a backup that has passed Check. It checks it again, so the target must
// be of no use to a server unless this has returned nil.
func Copy(ctx context.Context, to Target, file io.Reader, progress func(done, total int)) (Header, Summary, error) {
	z, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxFrameBytes))
	if err != nil {
		return Header{}, Summary{}, err
	}
	defer z.Close()
	var records []byte
	return read(file, progress, func(kind byte, payload []byte) (err error) {
		r := codec.NewReader(payload)
		if kind == chunkFrame {
			if name := string(r.Bytes()); chunkName.MatchString(name) {
				return to.PutChunk(ctx, name, r.Take(r.Len()))
			}
			return errDamaged
		}
		entries := make([]store.Entry, min(r.Uvarint(), batchSize))
		if records, err = z.DecodeAll(r.Take(r.Len()), records[:0]); err != nil {
			return errDamaged
		}
		r = codec.NewReader(records)
		for i := range entries {
			entries[i] = store.Entry{Key: string(r.Bytes()), Value: r.Bytes()}
		}
		switch {
		case r.Finish() != nil:
			return errDamaged
		case kind == rowsFrame:
			return putRows(ctx, to, entries)
		case kind == charactersFrame:
			return to.PutCharacters(ctx, entries)
		case slices.ContainsFunc(entries, func(e store.Entry) bool { return !store.IsEntry(e.Key) }):
			return errDamaged
		}
		return to.PutEntries(ctx, entries)
	})
}

func putRows(ctx context.Context, to Target, entries []store.Entry) error {
	var partitions [store.Partitions][]store.Row
	for _, e := range entries {
		if len(e.Key) < 2 || e.Key[0] >= store.Partitions || len(e.Value) == 0 {
			return errDamaged
		}
		partitions[e.Key[0]] = append(partitions[e.Key[0]], store.Row{Key: e.Key[1:], Value: e.Value})
	}
	for p := range store.Partition(store.Partitions) {
		if rows := partitions[p]; rows != nil {
			if err := to.PutRows(ctx, p, rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// chunkName keeps a name from leading out of the store's folder.
var chunkName = regexp.MustCompile(`^[0-9a-z-]+$`)
