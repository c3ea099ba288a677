package backend

import (
	"encoding/json"
	"errors"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// FuzzLeaseAndSession gets past the checksum. Whatever they hold, the character stays as it was.
func FuzzLeaseAndSession(f *testing.F) {
	session, err := json.Marshal(storedSession{ResumeHash: []byte("hash"), ExpiresMillis: 1 << 60})
	must(f, err)
	f.Add([]byte(`{"fence":3,"holder":"h","node":"n","seq":2,"released":true}`), session, "hash")
	f.Add([]byte(`{"fence":18446744073709551615}`), []byte("null"), "")
	f.Add([]byte(`{"fence":-1}`), []byte(`{"resume_hash":5}`), "")
	opened, err := openFile(f.TempDir())
	must(f, err)
	f.Cleanup(func() { must(f, opened.Close()) })
	s, name := opened, []byte("ann")
	s.db.NoSync = true
	f.Fuzz(func(t *testing.T, lease, session []byte, presented string) {
		must(t, s.db.Update(func(tx *bolt.Tx) error {
			all := openTables(tx, s.now())
			return errors.Join(all.leases.Put(name, envelope.Seal(lease)), all.sessions.Put(name, envelope.Seal(session)),
				all.characters.Put(name, envelope.Seal([]byte("hero"))))
		}))
		granted, data, err := s.Claim(t.Context(), store.Claim{Name: "ann", Presented: presented, TTL: testTTL})
		if errors.Is(err, store.ErrUnreadable) || errors.Is(err, store.ErrNoSession) {
			return
		} else if err != nil || string(data) != "hero" {
			t.Fatalf("got %q, %v", data, err)
		}
		(&backend{Store: s, t: t}).wantSave(granted, 1, "hero", nil)
	})
}
