package backend

import (
	"bytes"
	"encoding/json"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Each bucket maps a player's name to a sealed record.
var (
	leaseBucket     = []byte("leases")
	sessionBucket   = []byte("sessions")
	characterBucket = []byte("characters")

	playerBuckets = [][]byte{leaseBucket, sessionBucket, characterBucket}
)

type storedLease struct {
	Fence  uint64 `json:"fence"`
	Holder string `json:"holder"`
	Node   string `json:"node,omitempty"`
	Seq    uint64 `json:"seq"`
	// Released stops a late renewal from reviving the session.
	Released bool `json:"released,omitempty"`
	// Character is the checksum of the last save, so that one which damage has hidden or swapped is noticed.
	Character string `json:"character,omitempty"`
}

// unknownChecksum stands for a save whose lease has noted none.
const unknownChecksum = "unknown"

// granted returns the name's next lease.
func (l storedLease) granted(fence uint64, holder string) storedLease {
	if l.Character == "" && l.Seq > 0 {
		l.Character = unknownChecksum
	}
	return storedLease{Fence: fence, Holder: holder, Character: l.Character}
}

type storedSession struct {
	ResumeHash    []byte `json:"resume_hash"`
	ExpiresMillis int64  `json:"expires_ms"`
}

// tables is the embedded store as one write transaction sees it.
type tables struct {
	leases, sessions, characters *bolt.Bucket
	now                          time.Time
}

func createBuckets(tx *bolt.Tx) error {
	for _, name := range playerBuckets {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	return nil
}

func openTables(tx *bolt.Tx, now time.Time) tables {
	return tables{
		leases:     tx.Bucket(leaseBucket),
		sessions:   tx.Bucket(sessionBucket),
		characters: tx.Bucket(characterBucket),
		now:        now,
	}
}

// lease returns the zero value for a name that was never claimed.
func (t tables) lease(name string) (stored storedLease, err error) {
	if record := t.leases.Get([]byte(name)); record != nil {
		err = decodeJSON(record, &stored)
	}
	return stored, err
}

func (t tables) putLease(name string, stored storedLease) error {
	return putJSON(t.leases, name, stored)
}

// hold returns what is stored for a lease that holds its name, or ErrStale. A
// fence above the stored one means that the claim was lost, so it is granted again.
func (t tables) hold(lease store.Lease) (storedLease, error) {
	stored, err := t.lease(lease.Name)
	switch {
	case err != nil || lease.Fence == 0:
		return storedLease{}, store.ErrStale
	case lease.Fence > stored.Fence:
		stored = stored.granted(lease.Fence, lease.Holder)
		if err := t.sessions.Delete([]byte(lease.Name)); err != nil {
			return storedLease{}, err
		}
		return stored, t.putLease(lease.Name, stored)
	case lease.Fence == stored.Fence && lease.Holder == stored.Holder:
		return stored, nil
	}
	return storedLease{}, store.ErrStale
}

func (t tables) putSession(name, resumeHash string, ttl time.Duration) error {
	return putJSON(t.sessions, name, storedSession{ResumeHash: []byte(resumeHash), ExpiresMillis: t.now.Add(ttl).UnixMilli()})
}

// liveSession treats an unreadable session as expired, which costs only a login.
func (t tables) liveSession(record []byte) (session storedSession, live bool) {
	err := decodeJSON(record, &session)
	return session, err == nil && t.now.UnixMilli() < session.ExpiresMillis
}

func (t tables) canResume(name, presented string) bool {
	session, live := t.liveSession(t.sessions.Get([]byte(name)))
	return live && string(session.ResumeHash) == presented
}

func (t tables) sweep() error {
	// Deleting under a cursor would make it skip keys.
	var expired [][]byte
	cursor := t.sessions.Cursor()
	for name, record := cursor.First(); name != nil; name, record = cursor.Next() {
		if _, live := t.liveSession(record); !live {
			expired = append(expired, bytes.Clone(name))
		}
	}
	for _, name := range expired {
		if err := t.sessions.Delete(name); err != nil {
			return err
		}
	}
	return nil
}

func putJSON(bucket *bolt.Bucket, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(name), envelope.Seal(data))
}

func decodeJSON(record []byte, value any) error {
	data, err := envelope.Unseal(record)
	if err != nil {
		return err
	}
	if json.Unmarshal(data, value) != nil {
		return envelope.ErrDamaged
	}
	return nil
}

// unsealCopy returns a record's data for use after its transaction. A damaged length is never copied.
func unsealCopy(record []byte) ([]byte, error) {
	data, err := envelope.Unseal(record)
	return bytes.Clone(data), err
}
