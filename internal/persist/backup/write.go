package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
)

const (
	// batchSize and batchBytes end a batch of records, whichever comes first.
	batchSize, batchBytes = 2000, 4 << 20
	// charactersAtOnce is how many are read from the store at a time. Each may be large.
	charactersAtOnce = 250
	// maxFrameBytes is far above a batch and one more record.
	maxFrameBytes = 256 << 20
)

// Source is a world as it was at one moment. One goroutine at a time uses it.
type Source interface {
	store.CheckpointReader
	// Checkpoint returns that of the moment. ReleaseChunks is called once its chunks have been read.
	Checkpoint() checkpoint.Manifest
	ReleaseChunks()
	// EachRow is as store.EachRow, but the rows are those of the moment.
	EachRow(ctx context.Context, visit func(p store.Partition, rows []store.Row) error) error
	// Elsewhere returns the players whose characters are in the checkpoints among those rows.
	Elsewhere() map[string]bool
	// EachName and ReadCharacters are as in store.Store, but the records are those of the moment.
	EachName(ctx context.Context, visit func(names []string) error) error
	ReadCharacters(ctx context.Context, names []string) ([][]byte, error)
	// EachEntry gives at least the entries of store.Accounts that there were then.
	EachEntry(ctx context.Context, visit func(entries []store.Entry) error) error
	// Confirm returns an error unless all that has been read is of the moment.
	Confirm(ctx context.Context) error
}

// Write makes a backup. It completes the header. If the source fails, the stream ends with the reason.
func Write(ctx context.Context, to io.Writer, h Header, from Source) (s Summary, err error) {
	w := frameWriter{to, sha256.New()}
	if err := w.write(append([]byte(magic), Format)); err != nil {
		return s, err
	}
	if s, err = writeFrames(ctx, w, h, from); err != nil {
		_ = w.frame(failureFrame, []byte(err.Error())) // the reader may be what has failed
		return s, err
	}
	return s, w.write(w.sum.Sum(nil))
}

func writeFrames(ctx context.Context, w frameWriter, h Header, from Source) (s Summary, err error) {
	h.Checkpoint = from.Checkpoint()
	s.Tick, h.Records = h.Checkpoint.Tick, len(h.Checkpoint.Chunks())
	const recordsOfAPlayer = 3 // a character, an account and an id
	if err := from.EachName(ctx, func(names []string) error { h.Records += recordsOfAPlayer * len(names); return nil }); err != nil {
		return s, err
	}
	inWorld, err := checkpoint.Players(ctx, from, h.Checkpoint)
	if err == nil {
		err = w.json(headerFrame, h)
	}
	if err == nil {
		err = h.Checkpoint.EachChunk(ctx, from, func(name string, data []byte) error {
			return w.frame(chunkFrame, append(codec.AppendBytes(nil, name), data...))
		})
	}
	if err != nil {
		return s, err
	}
	from.ReleaseChunks()

	z, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return s, err
	}
	rows := &batch{to: w, z: z, kind: rowsFrame}
	err = from.EachRow(ctx, func(p store.Partition, some []store.Row) (err error) {
		for i := 0; i < len(some) && err == nil; i++ {
			err = rows.add(string([]byte{byte(p)})+some[i].Key, some[i].Value)
		}
		return err
	})
	if err = cmp.Or(err, rows.flush()); err != nil {
		return s, err
	}
	maps.Copy(inWorld, from.Elsewhere())
	s.Characters = len(inWorld)
	characters, accounts := &batch{to: w, z: z, kind: charactersFrame}, &batch{to: w, z: z, kind: accountsFrame}
	err = eachCharacter(ctx, from, func(name string, record []byte) error {
		if !inWorld[name] {
			s.Characters++
		}
		if len(record) == 0 {
			s.Damaged++
		}
		return characters.add(name, record)
	})
	if err = cmp.Or(err, characters.flush()); err != nil {
		return s, err
	}
	err = from.EachEntry(ctx, func(entries []store.Entry) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			err = accounts.add(entries[i].Key, entries[i].Value)
		}
		return err
	})
	if err = cmp.Or(err, accounts.flush(), from.Confirm(ctx)); err != nil {
		return s, err
	}
	return s, w.json(summaryFrame, s)
}

// eachCharacter gives an empty record for one that is damaged.
func eachCharacter(ctx context.Context, from Source, visit func(name string, record []byte) error) error {
	return from.EachName(ctx, func(all []string) error {
		for names := range slices.Chunk(all, charactersAtOnce) {
			records, err := from.ReadCharacters(ctx, names)
			for i := 0; err == nil && i < len(names); i++ {
				if records[i] != nil {
					err = visit(names[i], records[i])
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// batch gathers records into frames. One goroutine may use it.
type batch struct {
	to      frameWriter
	z       *zstd.Encoder
	kind    byte
	count   uint64
	records []byte
}

func (b *batch) add(key string, value []byte) error {
	if len(value) > maxFrameBytes/2 {
		return fmt.Errorf("the record %q has %d bytes, which is more than a backup holds", key, len(value))
	}
	b.records, b.count = codec.AppendBytes(codec.AppendBytes(b.records, key), value), b.count+1
	if b.count < batchSize && len(b.records) < batchBytes {
		return nil
	}
	return b.flush()
}

func (b *batch) flush() error {
	if b.count == 0 {
		return nil
	}
	payload := b.z.EncodeAll(b.records, binary.AppendUvarint(nil, b.count))
	b.records, b.count = b.records[:0], 0
	return b.to.frame(b.kind, payload)
}
