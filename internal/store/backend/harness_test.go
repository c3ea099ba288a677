package backend

import (
	"errors"
	"flag"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

// testTTL is so long that only backend.advance can make a session expire.
const testTTL = time.Hour

// backend is a store with the means to play time, loss and damage on it.
type backend struct {
	Store
	t             *testing.T
	advance       func(time.Duration)
	wipe          func()
	record        func(name string) []byte
	setRecord     func(name string, record []byte)
	damageLease   func(name string)
	setCheckpoint func(record []byte)
}

func onBothStores(t *testing.T, test func(t *testing.T, b *backend)) {
	t.Run("file", func(t *testing.T) { test(t, fileBackend(t, t.TempDir())) })
	t.Run("redis", func(t *testing.T) { test(t, redisBackend(t, redistest.Start(t).URL)) })
	if *onCluster {
		// One node refuses keys of two slots as any cluster does, and lets the tests reach all keys.
		t.Run("cluster", func(t *testing.T) { test(t, redisBackend(t, redistest.StartCluster(t, 1, false).URL)) })
	}
}

var onCluster = flag.Bool("cluster", false, "run the tests of both stores on a Redis Cluster too, which takes seconds to start for each")

func fileBackend(t *testing.T, dir string) *backend {
	opened, err := openFile(dir)
	must(t, err)
	t.Cleanup(func() { _ = opened.Close() })
	s, now := opened, time.Now()
	s.now = func() time.Time { return now }
	put := func(bucket []byte, name string, record []byte) {
		must(t, s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(bucket).Put([]byte(name), record) }))
	}
	return &backend{
		Store:   s,
		t:       t,
		advance: func(d time.Duration) { now = now.Add(d) },
		wipe: func() {
			must(t, s.db.Update(func(tx *bolt.Tx) error {
				return errors.Join(tx.DeleteBucket(leaseBucket), tx.DeleteBucket(sessionBucket),
					tx.DeleteBucket(characterBucket), createBuckets(tx))
			}))
			must(t, os.RemoveAll(s.checkpointPath()))
		},
		record: func(name string) (record []byte) {
			must(t, s.db.View(func(tx *bolt.Tx) error {
				record = slices.Clone(tx.Bucket(characterBucket).Get([]byte(name)))
				return nil
			}))
			return record
		},
		setRecord:     func(name string, record []byte) { put(characterBucket, name, record) },
		damageLease:   func(name string) { put(leaseBucket, name, []byte("not a lease")) },
		setCheckpoint: func(record []byte) { must(t, os.WriteFile(s.checkpointPath(), record, 0o600)) },
	}
}

func redisBackend(t *testing.T, url string) *backend {
	ctx := t.Context()
	s, err := openRedis(ctx, url, "test:", slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	master, err := s.home().master(ctx)
	must(t, err)
	client, player := master.client, func(name string) string { return s.slotOf(name).playerKeys(name)[0] }
	return &backend{
		Store: s,
		t:     t,
		// Redis's clock cannot be moved, so every TTL is shortened instead.
		advance: func(d time.Duration) {
			for _, key := range client.Keys(ctx, "*").Val() {
				if left := client.PTTL(ctx, key).Val(); left >= 0 {
					must(t, client.Do(ctx, "pexpire", key, (left-d).Milliseconds()).Err())
				}
			}
		},
		// The history stays, as when Redis loses only writes that it has not confirmed.
		wipe: func() {
			for _, key := range client.Keys(ctx, "*").Val() {
				if !strings.HasSuffix(key, "world:history") {
					must(t, client.Del(ctx, key).Err())
				}
			}
			must(t, client.ScriptFlush(ctx).Err())
		},
		record: func(name string) []byte {
			record, err := client.HGet(ctx, player(name), "record").Bytes()
			must(t, err)
			return record
		},
		setRecord: func(name string, record []byte) {
			must(t, client.HSet(ctx, player(name), "record", record).Err())
		},
		damageLease: func(name string) {
			must(t, client.HSet(ctx, player(name), "fence", "not a number").Err())
		},
		setCheckpoint: func(record []byte) { must(t, client.HSet(ctx, s.checkpointKey(), "0", record).Err()) },
	}
}

func (b *backend) login(name, resumeHash string) (store.Lease, []byte) {
	b.t.Helper()
	lease, data, err := b.Claim(b.t.Context(), store.Claim{Name: name, Node: "node", ResumeHash: resumeHash, TTL: testTTL})
	must(b.t, err)
	return lease, data
}

func (b *backend) wantResume(name, presented, next string, want error) (store.Lease, []byte) {
	b.t.Helper()
	lease, data, err := b.Claim(b.t.Context(), store.Claim{Name: name, Presented: presented, ResumeHash: next, TTL: testTTL})
	if !errors.Is(err, want) {
		b.t.Fatalf("resuming with %q: got %v, want %v", presented, err, want)
	}
	return lease, data
}

func (b *backend) wantSave(lease store.Lease, seq uint64, data string, want error) {
	b.t.Helper()
	results, err := b.Save(b.t.Context(), []store.Write{{Lease: lease, Seq: seq, Data: []byte(data)}})
	must(b.t, err)
	if !errors.Is(results[0], want) {
		b.t.Fatalf("saving %q: got %v, want %v", data, results[0], want)
	}
}

func (b *backend) wantRenew(lease store.Lease, resumeHash string, want error) {
	b.t.Helper()
	results, err := b.Renew(b.t.Context(), []store.Renewal{{Lease: lease, ResumeHash: resumeHash}}, testTTL)
	must(b.t, err)
	if !errors.Is(results[0], want) {
		b.t.Fatalf("renewing: got %v, want %v", results[0], want)
	}
}

// wantCharacter logs in to look, and so ends any earlier lease.
func (b *backend) wantCharacter(name, want string) {
	b.t.Helper()
	if _, data := b.login(name, ""); string(data) != want {
		b.t.Fatalf("character %q is %q, want %q", name, data, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
