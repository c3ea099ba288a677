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
	err := s.transact(false, func(tx *bolt.Tx) error {
		bucket := tx.Bucket(accountBucket)
		for i := 0; bucket != nil && i < len(keys); i++ {
			values[i] = bytes.Clone(bucket.Get([]byte(keys[i])))
		}
		return nil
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
	return s.failed("save accounts", s.write(ctx, func(t tables) error {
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
		err := s.transact(false, func(tx *bolt.Tx) error {
			cursor := tx.Bucket(leaseBucket).Cursor()
			for name, _ := cursor.Seek([]byte(from)); name != nil && len(names) < namesAtOnce; name, _ = cursor.Next() {
				if len(name) > bolt.MaxKeySize || string(name) < from {
					return damagedFile("its table of leases is out of order")
				}
				names, from = append(names, string(name)), string(name)+"\x00"
			}
			return nil
		})
		if err != nil || len(names) == 0 {
			return s.failed("list characters", err)
		}
		if err := visit(names); err != nil {
			return err
		}
	}
}

func (s *fileStore) ReadCharacters(ctx context.Context, names []string) ([][]byte, error) {
	records := make([][]byte, len(names))
	err := s.transact(false, func(tx *bolt.Tx) error {
		for i, name := range names {
			records[i] = unsealCharacter(tx.Bucket(characterBucket).Get([]byte(name)))
		}
		return ctx.Err()
	})
	return records, s.failed("read characters", err)
}
