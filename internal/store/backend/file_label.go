package backend

import (
	"context"

	bolt "go.etcd.io/bbolt"
)

func (s *fileStore) Label(context.Context) (label Label, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		_, err := readWorldRecord(tx, labelKey, &label)
		return err
	})
	return label, s.failed("read the world's name", err)
}

func (s *fileStore) SetLabel(ctx context.Context, label Label) error {
	return s.failed("store the world's name", s.write(ctx, s.db.Update, func(t tables) error {
		return putWorldRecord(t.leases.Tx(), labelKey, label)
	}))
}

func readWorldRecord(tx *bolt.Tx, key string, value any) (found bool, err error) {
	bucket := tx.Bucket(worldBucket)
	if bucket == nil || bucket.Get([]byte(key)) == nil {
		return false, nil
	}
	if err := decodeJSON(bucket.Get([]byte(key)), value); err != nil {
		return true, damagedFile("its record of the world's " + key)
	}
	return true, nil
}

func putWorldRecord(tx *bolt.Tx, key string, value any) error {
	bucket, err := tx.CreateBucketIfNotExists(worldBucket)
	if err != nil {
		return err
	}
	return putJSON(bucket, key, value)
}
