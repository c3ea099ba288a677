package sim

import (
	"cmp"
	"context"

	"github.com/worldmesh/worldmesh/internal/store"
)

func (c *storeClient) ReadRows(ctx context.Context, p store.Partition, keys ...string) (values [][]byte, err error) {
	err = c.call(ctx, func(d *database) (err error) {
		values, err = d.rows.ReadRows(ctx, p, keys...)
		return err
	})
	return values, err
}

func (c *storeClient) ScanRows(ctx context.Context, p store.Partition, prefix, after string, limit int) (rows []store.Row, err error) {
	err = c.call(ctx, func(d *database) (err error) {
		rows, err = d.rows.ScanRows(ctx, p, prefix, after, limit)
		return err
	})
	return rows, err
}

func (c *storeClient) UpdateRows(ctx context.Context, p store.Partition, expect, write []store.Row) (updated bool, err error) {
	if err := cmp.Or(store.CheckRows(p, expect...), store.CheckRows(p, write...)); err != nil {
		return false, err
	}
	err = c.write(ctx, func(d *database) (err error) {
		if updated, err = d.rows.UpdateRows(ctx, p, expect, write); updated {
			d.past = nil
			for _, row := range write {
				c.sim.checker.storedRow(row)
			}
		}
		return err
	})
	return updated && err == nil, err
}
