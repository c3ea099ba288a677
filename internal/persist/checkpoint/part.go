package checkpoint

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// chunkBytes is how much of a part goes into one chunk, before compression. It keeps each call to the
// store short, and bounds the memory that reading or writing a part takes.
const chunkBytes = 2 << 20

// Part is what one node stored at one time. It is a plain value.
//
// It is a series of items, each after its length. The first is the node's checkpoint without its rows,
// which counts only in the node's last part. Each of the others is the record of an entity, in order of id.
type Part struct {
	Name   string `json:"name"`
	Chunks int    `json:"chunks"`
	// Sum is the hash of the chunks, which shows if they are the right ones.
	Sum uint64 `json:"sum"`
	// Records counts those, and Bytes is their size before compression.
	Records int   `json:"records"`
	Bytes   int64 `json:"bytes"`
}

// partName is unique, and lets a sweep tell which parts may still be on their way into a manifest.
func partName(at Mark, node, serial uint64) string {
	return fmt.Sprintf("%d-%s-%d-%d", at.Tick, leaseTag(at.Lease), node, serial)
}

func leaseTag(lease store.WorldLease) string {
	return fmt.Sprintf("%016x", xxhash.Sum64String(fmt.Sprint(lease.Generation, " ", lease.Token)))
}

// writtenSince reports whether a chunk is from a checkpoint's generation, and from its tick or a later one.
func writtenSince(chunk string, m Mark) bool {
	text, rest, _ := strings.Cut(chunk, "-")
	tick, _ := strconv.ParseUint(text, 10, 64)
	return strings.HasPrefix(rest, leaseTag(m.Lease)) && world.Tick(tick) >= m.Tick
}

func (p Part) chunk(i int) string { return p.Name + "-" + strconv.Itoa(i) }

func (p Part) chunks() []string {
	names := make([]string, p.Chunks)
	for i := range names {
		names[i] = p.chunk(i)
	}
	return names
}

// EachChunk calls visit with the chunks of a checkpoint, in order. If it then returns store.ErrUnreadable,
// they were not all sound.
func (m Manifest) EachChunk(ctx context.Context, from store.CheckpointReader, visit func(name string, data []byte) error) error {
	for _, part := range m.parts() {
		sum := xxhash.New()
		for _, name := range part.chunks() {
			data, err := from.ReadChunk(ctx, name)
			if err == nil {
				err = visit(name, data)
			}
			if err != nil {
				return err
			}
			_, _ = sum.Write(data) // which never fails
		}
		if sum.Sum64() != part.Sum {
			return part.damaged(errOtherChunk)
		}
	}
	return nil
}

var errOtherChunk = errors.New("one of its chunks is not the one that was written")

func (p Part) damaged(cause error) error {
	return fmt.Errorf("%w: the part %s: %w", store.ErrUnreadable, p.Name, cause)
}

// partWriter cuts items into chunks. One goroutine may use it.
type partWriter struct {
	Part
	put             func(name string, data []byte) error
	pending, packed []byte
	sum             xxhash.Digest
}

// writePart stores what fill adds, and reads it back. If that fails, it leaves nothing in the store.
func writePart(ctx context.Context, to store.Checkpoints, name string, rest []byte, fill func(*partWriter) error) (Part, error) {
	w := &partWriter{Part: Part{Name: name}, put: func(name string, data []byte) error { return to.PutChunk(ctx, name, data) }}
	w.sum.Reset()
	w.pending = codec.AppendBytes(nil, rest)
	err := fill(w)
	if err == nil {
		err = w.flush(1)
	}
	if w.Sum = w.sum.Sum64(); err == nil {
		err = readBack(w.open(chunksIn(ctx, to)))
	}
	if err != nil && ctx.Err() == nil {
		_ = to.DeleteChunks(ctx, w.chunks()) // a full store needs the room now; else the next sweep takes them
	}
	return w.Part, err
}

func readBack(r *partReader) error {
	for r.next() {
	}
	return r.err
}

func (w *partWriter) add(record []byte) error {
	w.pending, w.Records, w.Bytes = codec.AppendBytes(w.pending, record), w.Records+1, w.Bytes+int64(len(record))
	return w.flush(chunkBytes)
}

// flush stores chunks for as long as that many bytes are pending.
func (w *partWriter) flush(least int) error {
	for len(w.pending) >= least {
		z, err := compressor()
		if err != nil {
			return err
		}
		n := min(len(w.pending), chunkBytes)
		w.packed, w.pending, w.Chunks = z.EncodeAll(w.pending[:n], w.packed[:0]), w.pending[n:], w.Chunks+1
		_, _ = w.sum.Write(w.packed) // which never fails
		if err := w.put(w.chunk(w.Chunks-1), w.packed); err != nil {
			return err
		}
	}
	return nil
}

// chunkSource returns a chunk by its name.
type chunkSource func(name string) ([]byte, error)

func chunksIn(ctx context.Context, from store.CheckpointReader) chunkSource {
	return func(name string) ([]byte, error) { return from.ReadChunk(ctx, name) }
}

var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*chunkBytes))
})

// partReader reads a part with one chunk in memory. One goroutine may use it.
type partReader struct {
	Part
	// rest is the first item. record and id are the current one's, until the next call of next.
	rest, record []byte
	id           world.ID
	// err is the first failure, after which there are no more records.
	err error

	source         chunkSource
	fetched, read  int
	buffer, unread []byte
	sum            xxhash.Digest
	items          *bufio.Reader
	item           bytes.Buffer
}

func (p Part) open(source chunkSource) *partReader {
	r := &partReader{Part: p, source: source}
	r.sum.Reset()
	r.items = bufio.NewReader(r)
	r.rest = bytes.Clone(r.readItem())
	return r
}

// Read gives items the chunks, decompressed.
func (r *partReader) Read(into []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.err == nil && r.fetched < r.Chunks {
			r.err = r.fetch()
		}
		if r.err != nil || len(r.unread) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *partReader) fetch() error {
	packed, err := r.source(r.chunk(r.fetched))
	if err != nil {
		return err
	}
	_, _ = r.sum.Write(packed) // which never fails
	if r.fetched++; r.fetched == r.Chunks && r.sum.Sum64() != r.Sum {
		return r.damaged(errOtherChunk)
	}
	z, err := decompressor()
	if err != nil {
		return err
	}
	if r.buffer, err = z.DecodeAll(packed, r.buffer[:0]); err != nil {
		return r.damaged(err)
	}
	r.unread = r.buffer
	return nil
}

// readItem allocates for what is there, and not for what a length claims.
func (r *partReader) readItem() []byte {
	r.item.Reset()
	size, err := binary.ReadUvarint(r.items)
	for ; err == nil && size > 0; size -= min(size, uint64(r.items.Size())) {
		var piece []byte
		piece, err = r.items.Peek(int(min(size, uint64(r.items.Size()))))
		r.item.Write(piece)
		_, _ = r.items.Discard(len(piece)) // they are in its buffer
	}
	if err != nil && r.err == nil {
		r.err = r.damaged(codec.ErrTruncated)
	}
	return r.item.Bytes()
}

// next moves to the next record, and reports whether there is one.
func (r *partReader) next() bool {
	if r.record = nil; r.err != nil || r.read == r.Records {
		return false
	}
	record := r.readItem()
	fields := codec.NewReader(record)
	id := world.ID(fields.U64())
	if r.err == nil && id <= r.id {
		r.err = r.damaged(errors.New("its entities are out of order"))
	}
	if r.read++; r.err == nil {
		r.record, r.id = record, id
	}
	return r.err == nil
}
