package sim

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/store"
)

// storedRows is one partition, in the order of its keys.
type storedRows []store.Row

func (r storedRows) find(key string) (int, bool) {
	return slices.BinarySearchFunc(r, key, func(row store.Row, key string) int { return strings.Compare(row.Key, key) })
}

func (r storedRows) get(key string) []byte {
	if i, found := r.find(key); found {
		return r[i].Value
	}
	return nil
}

func (r *storedRows) put(row store.Row) {
	switch i, found := r.find(row.Key); {
	case found && row.Value == nil:
		*r = slices.Delete(*r, i, i+1)
	case found:
		(*r)[i].Value = bytes.Clone(row.Value)
	case row.Value != nil:
		*r = slices.Insert(*r, i, store.Row{Key: row.Key, Value: bytes.Clone(row.Value)})
	}
}

func (c *storeClient) ReadRows(ctx context.Context, p store.Partition, keys ...string) (values [][]byte, err error) {
	err = c.call(ctx, func(d *database) error {
		for _, key := range keys {
			values = append(values, bytes.Clone(d.rows[p].get(key)))
		}
		return nil
	})
	return values, err
}

func (c *storeClient) ScanRows(ctx context.Context, p store.Partition, prefix, after string, limit int) (rows []store.Row, err error) {
	err = c.call(ctx, func(d *database) error {
		first, _ := d.rows[p].find(max(prefix, after+"\x00"))
		for _, row := range d.rows[p][first:] {
			if len(rows) >= limit || !strings.HasPrefix(row.Key, prefix) {
				break
			}
			rows = append(rows, store.Row{Key: row.Key, Value: bytes.Clone(row.Value)})
		}
		return nil
	})
	return rows, err
}

func (c *storeClient) UpdateRows(ctx context.Context, p store.Partition, expect, write []store.Row) (updated bool, err error) {
	if err := cmp.Or(store.CheckRows(p, expect...), store.CheckRows(p, write...)); err != nil {
		return false, err
	}
	err = c.write(ctx, func(d *database) error {
		if slices.ContainsFunc(expect, func(row store.Row) bool { return !bytes.Equal(d.rows[p].get(row.Key), row.Value) }) {
			return nil
		}
		for _, row := range write {
			d.rows[p].put(row)
		}
		updated, d.past = true, nil
		return nil
	})
	return updated && err == nil, err
}
