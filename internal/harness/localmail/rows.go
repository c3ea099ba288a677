package localmail

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/store"
)

// Rows is store.Rows in memory. The zero value is empty. One goroutine at a time may use it.
type Rows [store.Partitions]partition

// partition is in the order of its keys.
type partition []store.Row

func (r partition) find(key string) (int, bool) {
	return slices.BinarySearchFunc(r, key, func(row store.Row, key string) int { return strings.Compare(row.Key, key) })
}

func (r partition) get(key string) []byte {
	if i, found := r.find(key); found {
		return r[i].Value
	}
	return nil
}

// ReadRows implements store.Rows.
func (r *Rows) ReadRows(_ context.Context, p store.Partition, keys ...string) (values [][]byte, err error) {
	for _, key := range keys {
		values = append(values, bytes.Clone(r[p].get(key)))
	}
	return values, nil
}

// ScanRows implements store.Rows.
func (r *Rows) ScanRows(_ context.Context, p store.Partition, prefix, after string, limit int) (rows []store.Row, err error) {
	first, _ := r[p].find(max(prefix, after+"\x00"))
	for _, row := range r[p][first:] {
		if len(rows) >= limit || !strings.HasPrefix(row.Key, prefix) {
			break
		}
		rows = append(rows, store.Row{Key: row.Key, Value: bytes.Clone(row.Value)})
	}
	return rows, nil
}

// UpdateRows implements store.Rows.
func (r *Rows) UpdateRows(_ context.Context, p store.Partition, expect, write []store.Row) (updated bool, err error) {
	if err := cmp.Or(store.CheckRows(p, expect...), store.CheckRows(p, write...)); err != nil {
		return false, err
	}
	if slices.ContainsFunc(expect, func(row store.Row) bool { return !bytes.Equal(r[p].get(row.Key), row.Value) }) {
		return false, nil
	}
	for _, row := range write {
		switch i, found := r[p].find(row.Key); {
		case found && row.Value == nil:
			r[p] = slices.Delete(r[p], i, i+1)
		case found:
			r[p][i].Value = bytes.Clone(row.Value)
		case row.Value != nil:
			r[p] = slices.Insert(r[p], i, store.Row{Key: row.Key, Value: bytes.Clone(row.Value)})
		}
	}
	return true, nil
}
