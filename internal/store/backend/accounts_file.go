package backend

import (
	"bytes"
	"cmp"
	"context"
	"time"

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

func (s *fileStore) EachEntry(_ context.Context, visit func(entries []store.Entry) error) error {
	for _, start := range store.EntryKeys {
		for from := start; ; {
			var entries []store.Entry
			err := s.transact(false, func(tx *bolt.Tx) error {
				bucket := tx.Bucket(accountBucket)
				if bucket == nil {
					return nil
				}
				cursor := bucket.Cursor()
				for key, value := cursor.Seek([]byte(from)); bytes.HasPrefix(key, []byte(start)) && len(entries) < namesAtOnce; key, value = cursor.Next() {
					if len(key) > bolt.MaxKeySize || string(key) < from {
						return damagedFile("its table of accounts is out of order")
					}
					entries, from = append(entries, store.Entry{Key: string(key), Value: bytes.Clone(value)}), string(key)+"\x00"
				}
				return nil
			})
			if err != nil {
				return s.failed("list accounts", err)
			} else if len(entries) == 0 {
				break
			}
			if err := visit(entries); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *fileStore) ReadCharacters(ctx context.Context, names []string) ([][]byte, error) {
	records := make([][]byte, len(names))
	err := s.transact(false, func(tx *bolt.Tx) error {
		for i, name := range names {
			t := openTables(tx, time.Time{})
			record := t.characters.Get([]byte(name))
			// The lease shows one that damage has hidden or swapped.
			if lease, _ := t.lease(name); cmp.Or(lease.Character, unknownChecksum) != unknownChecksum && lease.Character != checksumOf(record) {
				record = []byte{}
			}
			records[i] = unsealCharacter(record)
		}
		return ctx.Err()
	})
	return records, s.failed("read characters", err)
}
