package backend

import (
	"bytes"
	"context"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/store"
)

var accountBucket = []byte("accounts")

func (s *fileStore) ReadEntries(_ context.Context, keys ...string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	err := s.view(func(tx *bolt.Tx) {
		bucket := tx.Bucket(accountBucket)
		for i := 0; bucket != nil && i < len(keys); i++ {
			values[i] = bytes.Clone(bucket.Get([]byte(keys[i])))
		}
	})
	return values, s.failed("read accounts", err)
}

func (s *fileStore) AddEntries(ctx context.Context, entries ...store.Entry) ([][]byte, error) {
	values := make([][]byte, len(entries))
	err := s.writeAccounts(ctx, func(bucket *bolt.Bucket) error {
		for i, entry := range entries {
			if values[i] = bytes.Clone(bucket.Get([]byte(entry.Key))); values[i] != nil {
				continue
			}
			values[i] = entry.Value
			if err := bucket.Put([]byte(entry.Key), entry.Value); err != nil {
				return err
			}
		}
		return nil
	})
	return values, err
}

func (s *fileStore) ReplaceEntry(ctx context.Context, entry store.Entry) error {
	return s.writeAccounts(ctx, func(bucket *bolt.Bucket) error { return bucket.Put([]byte(entry.Key), entry.Value) })
}

func (s *fileStore) writeAccounts(ctx context.Context, change func(*bolt.Bucket) error) error {
	return s.failed("save accounts", s.write(ctx, s.db.Batch, func(t tables) error {
		bucket, err := t.leases.Tx().CreateBucketIfNotExists(accountBucket)
		if err != nil {
			return err
		}
		return change(bucket)
	}))
}

func (s *fileStore) EachName(_ context.Context, visit func(names []string) error) error {
	for from := ""; ; {
		var names []string
		err := s.view(func(tx *bolt.Tx) {
			cursor := tx.Bucket(leaseBucket).Cursor()
			for name, _ := cursor.Seek([]byte(from)); name != nil && len(names) < namesAtOnce; name, _ = cursor.Next() {
				names = append(names, string(name))
			}
		})
		if err != nil || len(names) == 0 {
			return s.failed("list characters", err)
		}
		if err := visit(names); err != nil {
			return err
		}
		from = names[len(names)-1] + "\x00"
	}
}

func (s *fileStore) view(read func(*bolt.Tx)) error {
	return s.db.View(func(tx *bolt.Tx) error { return guarded(func() error { read(tx); return nil }) })
}
