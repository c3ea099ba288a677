package backend

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/store"
)

// unsealRow takes an empty record for a missing row, and returns a copy.
func unsealRow(p store.Partition, key string, record []byte) ([]byte, error) {
	if len(record) == 0 {
		return nil, nil
	}
	value, err := unsealCopy(record)
	if err != nil {
		return nil, fmt.Errorf("%w: the row %q of partition %d is damaged", store.ErrUnreadable, key, p)
	}
	return value, nil
}

// firstRowKey is the lowest key that a scan may return.
func firstRowKey(prefix, after string) string { return max(prefix, after+"\x00") }

// expectationMet lets an update that is bound to fail do so without waiting for a write.
func expectationMet(ctx context.Context, rows store.Rows, p store.Partition, expect []store.Row) (bool, error) {
	keys := make([]string, len(expect))
	for i, row := range expect {
		keys[i] = row.Key
	}
	values, err := rows.ReadRows(ctx, p, keys...)
	return err == nil && slices.EqualFunc(values, expect, func(value []byte, row store.Row) bool { return bytes.Equal(value, row.Value) }), err
}
