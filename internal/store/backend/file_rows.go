package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// rowBucket maps a partition's byte and a row's key to its sealed value. The first write makes it.
var rowBucket = []byte("rows")

func rowKey(p store.Partition, key string) []byte { return append([]byte{byte(p)}, key...) }

func (s *fileStore) readRows(ctx context.Context, p store.Partition, read func(*bolt.Bucket) error) error {
	if err := cmp.Or(store.CheckRows(p), s.health.lost.Load()); err != nil {
		return err
	}
	err := s.transact(false, func(tx *bolt.Tx) error {
		if bucket := tx.Bucket(rowBucket); bucket != nil && ctx.Err() == nil {
			return read(bucket)
		}
		return ctx.Err()
	})
	if errors.Is(err, store.ErrUnreadable) {
		return err
	}
	return s.failed("read rows", err)
}

func (s *fileStore) ReadRows(ctx context.Context, p store.Partition, keys ...string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	err := s.readRows(ctx, p, func(bucket *bolt.Bucket) (err error) {
		for i := 0; err == nil && i < len(keys); i++ {
			values[i], err = unsealRow(p, keys[i], bucket.Get(rowKey(p, keys[i])))
		}
		return err
	})
	return values, err
}

func (s *fileStore) ScanRows(ctx context.Context, p store.Partition, prefix, after string, limit int) (rows []store.Row, err error) {
	err = s.readRows(ctx, p, func(bucket *bolt.Bucket) error {
		cursor, start, from := bucket.Cursor(), rowKey(p, prefix), rowKey(p, firstRowKey(prefix, after))
		for key, record := cursor.Seek(from); bytes.HasPrefix(key, start) && len(rows) < limit; key, record = cursor.Next() {
			if len(key) > bolt.MaxKeySize || bytes.Compare(key, from) < 0 {
				return damagedFile("its table of rows is out of order")
			}
			value, err := unsealRow(p, string(key[1:]), record)
			if err != nil {
				return err
			}
			rows, from = append(rows, store.Row{Key: string(key[1:]), Value: value}), key
		}
		return nil
	})
	return rows, err
}

func (s *fileStore) UpdateRows(ctx context.Context, p store.Partition, expect, write []store.Row) (updated bool, err error) {
	if err := cmp.Or(store.CheckRows(p, expect...), store.CheckRows(p, write...)); err != nil {
		return false, err
	}
	if met, err := expectationMet(ctx, s, p, expect); !met {
		return false, err
	}
	err = s.write(ctx, func(t tables) error {
		updated = false
		bucket, err := t.leases.Tx().CreateBucketIfNotExists(rowBucket)
		if err != nil {
			return err
		}
		for _, row := range expect {
			if value, err := unsealRow(p, row.Key, bucket.Get(rowKey(p, row.Key))); err != nil || !bytes.Equal(value, row.Value) {
				return cmp.Or(err, errUnchanged)
			}
		}
		updated = true
		return putRows(bucket, p, write)
	})
	return updated && err == nil, s.failed("write rows", err)
}

func putRows(bucket *bolt.Bucket, p store.Partition, rows []store.Row) (err error) {
	for i := 0; err == nil && i < len(rows); i++ {
		if row := rows[i]; row.Value == nil {
			err = bucket.Delete(rowKey(p, row.Key))
		} else {
			err = bucket.Put(rowKey(p, row.Key), envelope.Seal(row.Value))
		}
	}
	return err
}
