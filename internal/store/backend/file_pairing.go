package backend

import (
	"context"
	"encoding/hex"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
)

// These are the keys of worldBucket.
const (
	pairingKey   = "checkpoint"
	indexCopyKey = "index"
	labelKey     = "label"
)

// pairing is how store.db names the world.checkpoint that it belongs with.
//
// Two files cannot change at once. So a checkpoint is first recorded as Next, then renamed into
// place, and becomes Current with the next write to store.db, which is no later than the first
// character that rests on it. A crash at any point leaves one of the two on disk.
type pairing struct {
	// Current and Next are checksums. Current is empty before the first checkpoint.
	Current   string    `json:"current"`
	Saved     time.Time `json:"saved,omitzero"`
	Next      string    `json:"next,omitempty"`
	NextSaved time.Time `json:"next_saved,omitzero"`
	// Generation counts the loads of the world. A release that keeps no pairing leaves it behind.
	Generation uint64 `json:"generation"`
}

func (p pairing) names(checksum string) bool { return checksum == p.Current || checksum == p.Next }

func (p pairing) settledOn(checksum string) pairing {
	settled := pairing{Current: checksum, Generation: p.Generation}
	switch checksum {
	case p.Current:
		settled.Saved = p.Saved
	case p.Next:
		settled.Saved = p.NextSaved
	}
	return settled
}

// checksumOf returns the one that a sound record ends with, or nothing for no record.
func checksumOf(record []byte) string {
	const checksumBytes = 8
	return hex.EncodeToString(record[max(len(record)-checksumBytes, 0):])
}

func readPairing(tx *bolt.Tx) (p pairing, known bool) {
	if found, err := readWorldRecord(tx, pairingKey, &p); !found || err != nil || p.Generation != tx.Bucket(worldBucket).Sequence() {
		return pairing{}, false
	}
	return p, true
}

// checkPairing refuses a checkpoint that is missing, or of another moment than the characters.
func (s *fileStore) checkPairing(o Options) error {
	var (
		pair             pairing
		known, populated bool
	)
	if err := s.transact(false, func(tx *bolt.Tx) error {
		pair, known = readPairing(tx)
		name, _ := tx.Bucket(characterBucket).Cursor().First()
		populated = name != nil
		return nil
	}); err != nil {
		return s.failed("read the store", err)
	}
	record, err := s.readCheckpoint()
	switch {
	case err != nil:
		return err
	case record == nil:
		// No character is written before the first checkpoint.
		if pair.Current != "" || !known && populated {
			return o.refuseWithoutCheckpoint(s.Place(), checkpointName)
		}
		return nil
	}
	if _, err := envelope.Unseal(record); err != nil || !known || pair.names(checksumOf(record)) {
		return nil //nolint:nilerr // LoadCheckpoint reports damage
	}
	expected := "another one"
	if pair.Current == "" {
		expected = "a world that has none yet"
	} else if !pair.Saved.IsZero() {
		expected = "the one saved at " + pair.Saved.UTC().Format(time.RFC3339)
	}
	return o.refuse(fmt.Sprintf("in %s, %s and %s are from different moments, since the characters do not belong with this checkpoint but with %s",
		s.Place(), fileName, checkpointName, expected),
		"restore the whole folder from one backup; --accept-loss goes on with these two, which can double and lose items")
}

func (s *fileStore) Label(context.Context) (label Label, err error) {
	err = s.transact(false, func(tx *bolt.Tx) error {
		_, err := readWorldRecord(tx, labelKey, &label)
		return err
	})
	return label, s.failed("read the world's name", err)
}

func (s *fileStore) SetLabel(ctx context.Context, label Label) error {
	return s.failed("store the world's name", s.write(ctx, func(t tables) error {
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
