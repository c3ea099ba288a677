package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Found is the newest checkpoint of a store that is sound. It belongs to whoever holds it.
type Found struct {
	// Data is for Decode or Characters. It is nil if the store has no checkpoint.
	Data []byte
	Mark
	// Damaged is set if there is a newer one, which cannot be read because of Damage. Stored characters
	// may rest on that, so the world must not run from an earlier tick.
	Damaged *Mark
	Damage  error
}

// Refusal says why the world cannot go on from this checkpoint alone, or is nil if it can.
func (f Found) Refusal() error {
	if f.Damaged == nil {
		return nil
	}
	return fmt.Errorf("%w; the checkpoint before it, of tick %d, would double or lose items without the journal up to tick %d; restore a backup",
		f.Damage, f.Tick, f.Damaged.Tick)
}

// Find reads the chunks of a store's index. The error is store.ErrUnreadable if no checkpoint is sound.
func Find(ctx context.Context, from store.CheckpointReader, index []byte) (f Found, err error) {
	x, is, err := decodeIndex(index)
	if !is || err != nil {
		return Found{Data: index}, err
	}
	f.Mark = x.Newest.Mark
	if f.Data, err = bundle(ctx, from, x.Newest); !errors.Is(err, store.ErrUnreadable) || x.Before.Nodes == nil {
		return f, err
	}
	f = Found{Mark: x.Before.Mark, Damaged: &x.Newest.Mark, Damage: err}
	f.Data, err = bundle(ctx, from, x.Before)
	return f, err
}

// Read is Find without a lease, for a store whose world may be running.
func Read(ctx context.Context, from store.CheckpointReader) (f Found, err error) {
	const tries = 10
	var last []byte
	// What seems damaged may have been replaced and deleted meanwhile.
	for range tries {
		index, failure := from.ReadCheckpoint(ctx)
		if failure != nil || index == nil {
			return Found{}, failure
		} else if bytes.Equal(index, last) {
			return f, err
		}
		if f, err = Find(ctx, from, index); f.Damaged == nil && !errors.Is(err, store.ErrUnreadable) {
			return f, err
		}
		last = index
	}
	return Found{}, errors.New("the running world replaces its checkpoint before that can be read: use a store that a backup was restored into")
}

// bundle returns a manifest followed by its chunks, which stay compressed.
func bundle(ctx context.Context, from store.CheckpointReader, m Manifest) ([]byte, error) {
	text, _ := json.Marshal(m) // it holds only numbers and text
	data := codec.AppendBytes(slices.Clone(bundlePrefix), text)
	if err := m.EachChunk(ctx, from, func(_ string, chunk []byte) error { data = codec.AppendBytes(data, chunk); return nil }); err != nil {
		return nil, err
	}
	return data, nil
}

// decodeBundle takes what follows the prefix.
func (d *decoder) decodeBundle(data []byte) (*Checkpoint, error) {
	var m Manifest
	r, chunks := codec.NewReader(data), map[string][]byte{}
	if json.Unmarshal(r.Bytes(), &m) != nil || len(m.Nodes) == 0 || slices.ContainsFunc(m.Nodes, func(parts []Part) bool { return len(parts) == 0 }) {
		return nil, errors.New("its manifest is damaged")
	}
	for _, part := range m.parts() {
		for i := 0; i < part.Chunks && r.Err() == nil; i++ {
			chunks[part.chunk(i)] = r.Bytes()
		}
	}
	if err := r.Finish(); err != nil {
		return nil, err
	}
	var nodes []*Checkpoint
	for _, parts := range m.Nodes {
		readers := openAll(parts, func(name string) ([]byte, error) { return chunks[name], nil })
		last := readers[len(readers)-1]
		if last.err != nil {
			return nil, last.err
		}
		c, err := d.decodeWhole(last.rest)
		if err != nil {
			return nil, err
		}
		if c.State.Tick != m.Tick {
			return nil, errors.New("its parts are of different times")
		}
		if c.State.Rows, err = d.storedRows(readers); err != nil {
			return nil, err
		}
		nodes = append(nodes, c)
	}
	c := Merge(nodes)
	c.Before = d.before
	c.Running = c.Running && m.Lease != store.WorldLease{} // a start from a backup is no recovery
	return c, nil
}

// Players returns the names of those whose characters a stored checkpoint has.
func Players(ctx context.Context, from store.CheckpointReader, m Manifest) (map[string]bool, error) {
	names := map[string]bool{}
	for _, parts := range m.Nodes {
		last := parts[len(parts)-1].open(chunksIn(ctx, from))
		if last.err != nil {
			return nil, last.err
		}
		body, err := unpack(last.rest)
		if err != nil {
			return nil, err
		}
		var h header
		if r := codec.NewReader(body); json.Unmarshal(r.Bytes(), &h) != nil {
			return nil, last.damaged(errors.New("its header is damaged"))
		}
		for _, name := range h.Names {
			names[name] = true
		}
		for name := range h.Departed {
			names[name] = true
		}
	}
	return names, nil
}
