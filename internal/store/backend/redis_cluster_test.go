package backend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

// nameIn returns one of that partition.
func nameIn(p store.Partition, start string) string {
	for i := 0; ; i++ {
		if name := start + strconv.Itoa(i); store.PartitionOf(name) == p {
			return name
		}
	}
}

func clusterOptions(t *testing.T, c *redistest.Cluster, prefix string) Options {
	return Options{Folder: t.TempDir(), Redis: c.URL, Prefix: prefix, Log: slog.New(slog.DiscardHandler)}
}

func (b *backend) under(lease store.WorldLease) *backend {
	return &backend{Store: b.Under(lease).(Store), t: b.t}
}

// A cluster takes seconds to start, so these share one, each with a world of its own.
func TestOnARedisCluster(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, 2, false)
	for i, test := range []struct {
		name string
		run  func(*testing.T, *redistest.Cluster, Options)
	}{
		{"keys spread and are all listed", testKeysSpread},
		{"each partition has the fence", testFenceInEachPartition},
		{"a slot that moves shows no key as missing", testMovingSlot},
		{"every master's settings are checked", testEveryMasterIsChecked},
		{"a partition that goes back stops the world and its next start", testPartitionGoesBack},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, c, clusterOptions(t, c, fmt.Sprintf("world%d:", i))) })
	}
	_, err := tryRedis(t, c.Masters[0].URL)
	wantRefusal(t, err, "write redis+cluster://")
	_, err = tryRedis(t, strings.Replace(redistest.Start(t).URL, "redis:", "redis+cluster:", 1))
	wantRefusal(t, err, "is no Redis Cluster")
}

func testKeysSpread(t *testing.T, c *redistest.Cluster, o Options) {
	b, ctx := openBackend(t, o), t.Context()
	var names, listed []string
	var writes []store.Write
	for p := range store.Partition(store.Partitions) {
		name := nameIn(p, "player")
		names, writes = append(names, name), append(writes, store.Write{Lease: store.Lease{Name: name, Fence: 1}, Data: []byte(name)})
	}
	_, err := b.Save(ctx, writes)
	must(t, errors.Join(err, b.EachName(ctx, func(some []string) error { listed = append(listed, some...); return nil })))
	if slices.Sort(names); !slices.Equal(slices.Sorted(slices.Values(listed)), names) {
		t.Errorf("the names are %q", listed)
	}
	for _, m := range c.Masters {
		if keys := m.Client().Keys(ctx, o.Prefix+"*player:*").Val(); len(keys) != store.Partitions/len(c.Masters) {
			t.Errorf("a master has %d players", len(keys))
		}
	}
	must(t, b.Close())

	_, err = BeginRestore(ctx, o, false, time.Second)
	wantRefusal(t, err, "--replace")
	r, err := BeginRestore(ctx, o, true, time.Minute)
	must(t, err)
	must(t, errors.Join(r.PutCharacters(ctx, []store.Entry{{Key: "bob", Value: []byte("hero")}}), r.PutChunk(ctx, "new", nil),
		r.Finish(ctx, Restored{Tick: 1, Index: []byte("new world"), Chunks: []string{"new"}}), r.Close()))
	b = openBackend(t, o)
	b = b.under(b.claimWorld("new world"))
	b.wantCharacter("bob", "hero")
	for _, name := range names {
		b.wantCharacter(name, "")
	}
}

func testFenceInEachPartition(t *testing.T, c *redistest.Cluster, o Options) {
	b, ctx, name := openBackend(t, o), t.Context(), nameIn(63, "ann")
	save := func(b *backend, lease store.Lease) error {
		_, err := b.Save(ctx, []store.Write{{Lease: lease, Seq: 9, Data: []byte("late")}})
		return err
	}
	zombie := b.under(b.claimWorld(""))
	ann, _ := zombie.login(name, "a")
	zombie.wantSave(ann, 1, "kept", nil)
	next := b.under(b.claimWorld(""))
	wantRefusal(t, save(zombie, ann), "gone on without this process")

	fence := b.Store.(*redisStore).slot(63).fenceKey()
	must(t, c.Masters[c.MasterOf(fence)].Client().Del(ctx, fence).Err())
	wantRefusal(t, save(zombie, ann), "is missing")
	wantRefusal(t, save(next, ann), "is missing")
	b.under(b.claimWorld("")).wantCharacter(name, "kept")
}

func testMovingSlot(t *testing.T, c *redistest.Cluster, o Options) {
	b, ctx, name := openBackend(t, o), t.Context(), nameIn(5, "ann")
	zombie := b.under(b.claimWorld(""))
	b = b.under(b.claimWorld(""))
	ann, _ := b.login(name, "a")
	b.wantSave(ann, 1, "hero", nil)
	b.wantUpdate(5, nil, rowsOf("n=0"), true)
	waiting, history := make(chan error, 3), b.Store.(*redisStore).slot(5).historyKey()
	c.MoveSlot(history, func() {
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		if err := b.EachName(brief, func([]string) error { return nil }); err == nil {
			t.Error("the names were listed while one could slip past")
		}
		go func() {
			records, err := b.ReadCharacters(ctx, []string{name})
			if err == nil && string(records[0]) != "hero" {
				err = fmt.Errorf("the character is %q", records[0])
			}
			waiting <- err
		}()
		go func() {
			updated, err := b.UpdateRows(ctx, 5, rowsOf("n=0"), rowsOf("n=1"))
			if err == nil && !updated {
				err = errors.New("the update was refused")
			}
			waiting <- err
		}()
		go func() {
			_, _, err := zombie.Claim(ctx, store.Claim{Name: name, TTL: testTTL})
			if err != nil && strings.Contains(err.Error(), "gone on without") {
				waiting <- nil
			} else {
				waiting <- errors.Join(err, errors.New("the fence has not held"))
			}
		}()
	})
	for range cap(waiting) {
		must(t, <-waiting)
	}
	b.wantScan(5, "", "", 9, "n=1")
	b.wantSave(ann, 2, "moved", nil)
	must(t, b.Verify(ctx))
}

func testEveryMasterIsChecked(t *testing.T, c *redistest.Cluster, o Options) {
	b, ctx := openBackend(t, o), t.Context()
	for _, m := range c.Masters {
		must(t, m.Client().ConfigSet(ctx, "appendfsync", "everysec").Err())
		_, err := Open(ctx, o)
		for _, err := range []error{err, b.Verify(ctx)} {
			wantRefusal(t, err, "set appendfsync always")
			wantRefusal(t, err, "Redis at "+strings.TrimPrefix(m.URL, "redis://")+" may")
		}
		must(t, m.Client().ConfigSet(ctx, "appendfsync", "always").Err())
	}
}

func testPartitionGoesBack(t *testing.T, c *redistest.Cluster, o Options) {
	b, ctx := openBackend(t, o), t.Context()
	world := b.claimWorld("")
	b.wantCheckpoint(world, 1, "world", nil)
	ann, _ := b.login(nameIn(63, "ann"), "a")
	bob, _ := b.login(nameIn(1, "bob"), "b")
	b.wantSave(ann, 1, "has the sword", nil)
	restore := c.Masters[1].Backup()
	b.wantSave(ann, 2, "gave it away", nil)
	b.wantSave(bob, 1, "has the sword", nil)
	restore()
	c.AwaitWhole()

	// This start has only the store to go by.
	_, err := Open(ctx, o)
	wantRefusal(t, err, "has gone back to 20")
	wantRefusal(t, err, "can double and lose items")
	waitUntil(t, "the running process has noticed", func() bool { return errors.Is(b.Verify(ctx), store.ErrLost) })
	if _, _, err := b.Claim(ctx, store.Claim{Name: ann.Name, TTL: testTTL}); !errors.Is(err, store.ErrLost) {
		t.Errorf("a login gave %v", err)
	}
	o.AcceptLoss = true
	must(t, openBackend(t, o).Verify(ctx))
	o.AcceptLoss = false
	openBackend(t, o).wantCharacter(ann.Name, "has the sword")
}

// The replica may be on the other side of a partition, and about to be elected.
func TestAClustersMasterThatHasLostTouchWithItsReplicaConfirmsNothing(t *testing.T) {
	t.Parallel()
	c, ctx := redistest.StartCluster(t, 1, true), t.Context()
	b := redisBackend(t, c.URL)
	b.appendEntries(1, 1)
	c.Replicas[0].Pause()
	must(t, c.Masters[0].Client().ClientKillByFilter(ctx, "TYPE", "replica").Err())
	must(t, b.Verify(ctx))
	wantRefusal(t, b.AppendStream(ctx, testStream, 2, entryOf(2)), "no replica")
	c.Replicas[0].Resume()
	waitUntil(t, "an entry is confirmed", func() bool { return b.AppendStream(ctx, testStream, 2, entryOf(2)) == nil })
}

func TestAClustersMasterWaitsForEveryReplicaThatCouldBeElected(t *testing.T) {
	view := parseClusterNodes(`m 127.0.0.1:1@2 myself,master - 0 0 7 connected 0-99 [100->-n]
n 127.0.0.1:3@4 master - 0 0 8 connected 100-16383
a 127.0.0.1:5@6 slave m 0 0 7 connected
b 127.0.0.1:7@8 slave,fail? m 0 0 7 disconnected
c 127.0.0.1:9@10 slave,fail m 0 0 7 disconnected
d 127.0.0.1:11@12 slave n 0 0 8 connected
`)
	if view.replicas != 2 || !strings.Contains(view.own, "7 connected 0-99 [100->-n]") {
		t.Errorf("got %+v", view)
	}
}
