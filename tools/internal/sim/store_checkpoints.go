package sim

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// The checkers read checkpoints straight from the database, which takes no time and cannot fail.

func (d *database) ReadCheckpoint(context.Context) ([]byte, error) { return d.checkpoint, nil }

func (d *database) ReadChunk(_ context.Context, name string) ([]byte, error) {
	if data, found := d.chunks[name]; found {
		return data, nil
	}
	return nil, fmt.Errorf("%w: the chunk %s is missing", store.ErrUnreadable, name)
}

func (c *storeClient) ReadCheckpoint(ctx context.Context) (index []byte, err error) {
	err = c.call(ctx, func(d *database) error { index = d.checkpoint; return nil })
	return index, err
}

func (c *storeClient) ReadChunk(ctx context.Context, name string) (data []byte, err error) {
	err = c.call(ctx, func(d *database) (err error) { data, err = d.ReadChunk(ctx, name); return err })
	return data, err
}

func (c *storeClient) PutChunk(ctx context.Context, name string, data []byte) error {
	return c.write(ctx, func(d *database) error {
		if d.chunks == nil {
			d.chunks = map[string][]byte{}
		}
		d.chunks[name] = bytes.Clone(data)
		return nil
	})
}

func (c *storeClient) ListChunks(ctx context.Context) (names []string, err error) {
	err = c.call(ctx, func(d *database) error { names = slices.Sorted(maps.Keys(d.chunks)); return nil })
	return names, err
}

func (c *storeClient) DeleteChunks(ctx context.Context, names []string) error {
	return c.write(ctx, func(d *database) error {
		for _, name := range names {
			if delete(d.chunks, name); slices.Contains(d.committed, name) {
				c.sim.checker.abort(d.saved, "checkpoint", "%s has deleted a part of the newest", c.machine.name)
			}
		}
		return nil
	})
}

func (c *storeClient) SaveCheckpoint(ctx context.Context, lease store.WorldLease, tick uint64, index []byte, chunks ...string) error {
	found, _ := checkpoint.Find(ctx, &c.sim.store, index) // the checker cannot load one that is not found
	if forge := c.sim.forge; forge != nil {
		found.Data = forge(found.Data)
		index = found.Data
	}
	return c.fenced(ctx, lease, func(d *database) error {
		switch {
		case world.Tick(tick) < d.tick:
			return store.ErrStale
		case c.sim.now < d.journal.checkpointsFullUntil:
			return errDiskFull
		case slices.ContainsFunc(chunks, func(name string) bool { return d.chunks[name] == nil }):
			return store.ErrIncomplete
		}
		d.tick, d.saved, d.checkpoint, d.committed, d.past = world.Tick(tick), world.Tick(tick), index, chunks, nil
		c.sim.checker.stored(c.sim.generationOf(lease), found.Data)
		return nil
	})
}

func (c *storeClient) LoadCheckpoint(ctx context.Context, lease store.WorldLease) (index []byte, err error) {
	err = c.call(ctx, func(d *database) error {
		if index = d.checkpoint; d.record.WorldLease != lease {
			return store.ErrStale
		}
		return nil
	})
	return index, err
}
