package backend

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

const (
	// pipelineLength keeps each round trip well inside the socket's timeouts.
	pipelineLength = 512
	// receiptTTL outlasts go-redis's retries and TCP's retransmissions.
	receiptTTL = 5 * time.Minute
)

type redisStore struct {
	*redisConnection
	// world, unless it is zero, is the lease that players' writes are made under.
	world store.WorldLease
}

// redisConnection is what the generations of one process share.
type redisConnection struct {
	// single is the master, unless there is a cluster, whose masters are by the client that go-redis has for each.
	single  *redisMaster
	cluster *redis.ClusterClient
	masters sync.Map

	prefix string
	slots  []*redisSlot
	server redisServer
	log    *slog.Logger
	// secrets are those that have been shared, by key.
	secrets sync.Map

	stamps stamps
	// mayEvict is set unless Redis is known never to lose a key by itself.
	mayEvict atomic.Bool
	// labelled is set once this process serves the world.
	labelled atomic.Bool

	// What follows is not written once the store is open. folder may be empty.
	folder                 string
	hidesInfo, allowUnsafe bool
	// streamEnds has, by streamWriter, the last entries that the stored writes rested on at the start.
	streamEnds map[uint64]uint64
}

func (s *redisStore) Under(lease store.WorldLease) store.Store {
	return &redisStore{s.redisConnection, lease}
}

// onPlayer calls a script that starts with luaBatched, with the player's keys before any others.
func (s *redisStore) onPlayer(script *script, name string, keys []string, args ...any) command {
	slot, fence := s.slotOf(name), ""
	if s.world != (store.WorldLease{}) {
		fence = strconv.FormatUint(s.world.Generation, 10)
	}
	return script.with(append(append(slot.playerKeys(name), keys...), slot.fenceKey()), append(args, s.cluster != nil, fence, s.world.Token, s.refusedField())...)
}

func (s *redisStore) refusedField() string { return "refused:" + strconv.FormatUint(s.stamps.own, 16) }

// playerKeys returns a player's key and session key. Escaping leaves no separator,
// glob or control character in the name.
func (p *redisSlot) playerKeys(name string) []string {
	name = url.QueryEscape(name)
	return []string{p.prefix + "player:" + name, p.prefix + "session:" + name}
}

func (s *redisStore) Claim(ctx context.Context, claim store.Claim) (store.Lease, []byte, error) {
	if err := checkClaim(claim); err != nil {
		return store.Lease{}, nil, err
	}
	return s.claimAs(ctx, claim, rand.Text())
}

func (s *redisStore) claimAs(ctx context.Context, claim store.Claim, holder string) (store.Lease, []byte, error) {
	slot := s.slotOf(claim.Name)
	reply, err := slot.do(ctx, s.onPlayer(claimScript, claim.Name, []string{slot.prefix + "claim:" + holder},
		holder, claim.Node, claim.ResumeHash, claim.Presented, claim.TTL.Milliseconds(), receiptTTL.Milliseconds(), claim.KeepSession)).StringSlice()
	if err != nil {
		return store.Lease{}, nil, s.server.failed("start a session", err)
	}
	switch reply[0] {
	case "no session":
		return store.Lease{}, nil, store.ErrNoSession
	case "damaged":
		return store.Lease{}, nil, unreadable(claim.Name, envelope.ErrDamaged)
	}
	fence, err := strconv.ParseUint(reply[1], 10, 64)
	if err != nil {
		return store.Lease{}, nil, unreadable(claim.Name, envelope.ErrDamaged)
	}
	lease := store.Lease{Name: claim.Name, Fence: fence, Holder: holder}
	var data []byte
	if len(reply) < 3 {
		err = s.checkNotEvicted(ctx, claim.Name)
	} else if data, err = envelope.Unseal([]byte(reply[2])); err != nil {
		err = unreadable(claim.Name, err)
	}
	if err != nil {
		// If this fails, the session expires: nobody has its lease or token.
		_ = s.Release(ctx, lease)
		return store.Lease{}, nil, err
	}
	return lease, data, nil
}

func (s *redisStore) Save(ctx context.Context, writes []store.Write) ([]error, error) {
	names := make([]string, len(writes))
	for i, w := range writes {
		names[i] = w.Lease.Name
	}
	results, err := s.runBatch(ctx, saveScript, true, names, func(i int) []any {
		w := writes[i]
		return []any{w.Lease.Fence, w.Lease.Holder, w.Seq, envelope.Seal(w.Data)}
	})
	if err == nil {
		err = s.listSaved(ctx, names, results)
	}
	return results, s.server.failed("save characters", err)
}

func (s *redisStore) Renew(ctx context.Context, renewals []store.Renewal, ttl time.Duration) ([]error, error) {
	if err := checkTTL(ttl); err != nil {
		return nil, err
	}
	names := make([]string, len(renewals))
	for i, r := range renewals {
		names[i] = r.Lease.Name
	}
	results, err := s.runBatch(ctx, renewScript, false, names, func(i int) []any {
		r := renewals[i]
		return []any{r.Lease.Fence, r.Lease.Holder, r.ResumeHash, ttl.Milliseconds()}
	})
	return results, s.server.failed("renew sessions", err)
}

// runBatch runs a script for each player. With confirm, losing that afterwards gives ErrLost.
func (s *redisStore) runBatch(ctx context.Context, script *script, confirm bool, names []string, args func(i int) []any) ([]error, error) {
	results := make([]error, len(names))
	err := s.bySlot(len(names), func(i int) string { return names[i] }, func(slot *redisSlot, indexes []int) (err error) {
		for some := range slices.Chunk(indexes, pipelineLength) {
			commands := []command{batchScript.with([]string{slot.fenceKey()}, s.refusedField())}
			for _, i := range some {
				commands = append(commands, s.onPlayer(script, names[i], nil, args(i)...))
			}
			var all replies
			if confirm {
				all, err = slot.confirm(ctx, commands...)
			} else {
				all, err = slot.run(ctx, request{commands: commands})
			}
			if err != nil {
				return err
			}
			for k, i := range some {
				if accepted, err := all[k+1].Bool(); err != nil {
					return fmt.Errorf("unexpected reply: %w", err)
				} else if !accepted {
					results[i] = store.ErrStale
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (s *redisStore) Release(ctx context.Context, lease store.Lease) error {
	return s.server.failed("end a session", s.slotOf(lease.Name).do(ctx, s.onPlayer(releaseScript, lease.Name, nil, lease.Fence, lease.Holder)).Err())
}

// pingScript writes, since a Redis that is full, read-only or short of replicas still answers PING.
var pingScript = newScript(luaVerified + `return redis.call('HSET', history, 'ping', '')`)

func (s *redisStore) Ping(ctx context.Context) error {
	return s.server.failed("write", s.eachMaster(ctx, func(_ *redisMaster, slots []*redisSlot) error {
		return slots[0].do(ctx, pingScript.with(nil)).Err()
	}))
}

func (s *redisStore) Place() string {
	return fmt.Sprintf("Redis at %s under %s*", s.server.addr, s.prefix)
}

func (s *redisStore) Close() error {
	if s.labelled.Load() {
		s.writeNote()
	}
	if s.cluster != nil {
		return s.server.failed("close the connections", s.cluster.Close())
	}
	return s.server.failed("close the connection", s.single.client.Close())
}
