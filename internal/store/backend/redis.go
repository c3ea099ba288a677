package backend

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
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
	client *redis.Client
	prefix string
	server redisServer
	log    *slog.Logger
	// secrets are those that have been shared, by key.
	secrets sync.Map

	stamps stamps
	// confirming is held from reading stamps to noting the new one, which could otherwise vouch
	// for a write that was confirmed, and lost, in between.
	confirming chan struct{}
	// replicatedUntil is until when, in Unix nanoseconds, Redis is taken to have a replica.
	replicatedUntil atomic.Int64
	// mayEvict is set unless Redis is known not to evict keys.
	mayEvict atomic.Bool
	// labelled is set once this process serves the world.
	labelled atomic.Bool

	// What follows is not written once the store is open. folder may be empty.
	folder                 string
	hidesInfo, allowUnsafe bool
}

func (s *redisStore) Under(lease store.WorldLease) store.Store {
	return &redisStore{s.redisConnection, lease}
}

// fenced adds what luaFenced takes to a script's keys and arguments.
func (s *redisStore) fenced(keys []string, args ...any) ([]string, []any) {
	keys, args = s.batched(keys, args)
	return append(keys, s.historyKey()), append(args, s.stamps.String())
}

// batched adds what luaBatched takes.
func (s *redisStore) batched(keys []string, args []any) ([]string, []any) {
	fence := ""
	if s.world != (store.WorldLease{}) {
		fence = strconv.FormatUint(s.world.Generation, 10)
	}
	return append(keys, s.worldKeys()[0]), append(args, fence, s.world.Token, s.refusedField())
}

func (s *redisStore) refusedField() string { return "refused:" + strconv.FormatUint(s.stamps.own, 16) }

// keys returns a player's key and session key. Escaping leaves no separator,
// glob or control character in the name.
func (s *redisStore) keys(name string) []string {
	name = url.QueryEscape(name)
	return []string{s.prefix + "player:" + name, s.prefix + "session:" + name}
}

func (s *redisStore) Claim(ctx context.Context, claim store.Claim) (store.Lease, []byte, error) {
	if err := checkClaim(claim); err != nil {
		return store.Lease{}, nil, err
	}
	return s.claimAs(ctx, claim, rand.Text())
}

func (s *redisStore) claimAs(ctx context.Context, claim store.Claim, holder string) (store.Lease, []byte, error) {
	keys, args := s.fenced(append(s.keys(claim.Name), s.prefix+"claim:"+holder),
		holder, claim.Node, claim.ResumeHash, claim.Presented, claim.TTL.Milliseconds(), receiptTTL.Milliseconds())
	reply, err := claimScript.Run(ctx, s.client, keys, args...).StringSlice()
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
	results, err := s.runBatch(ctx, saveSource, true, len(writes), func(i int) (string, []any) {
		w := writes[i]
		return w.Lease.Name, []any{w.Lease.Fence, w.Lease.Holder, w.Seq, envelope.Seal(w.Data)}
	})
	if err == nil {
		err = s.listSaved(ctx, writes, results)
	}
	return results, s.server.failed("save characters", err)
}

func (s *redisStore) Renew(ctx context.Context, renewals []store.Renewal, ttl time.Duration) ([]error, error) {
	if err := checkTTL(ttl); err != nil {
		return nil, err
	}
	results, err := s.runBatch(ctx, renewSource, false, len(renewals), func(i int) (string, []any) {
		r := renewals[i]
		return r.Lease.Name, []any{r.Lease.Fence, r.Lease.Holder, r.ResumeHash, ttl.Milliseconds()}
	})
	return results, s.server.failed("renew sessions", err)
}

// runBatch runs a script count times, for the players and arguments that call gives. With
// confirm, losing them afterwards gives ErrLost.
func (s *redisStore) runBatch(
	ctx context.Context, source string, confirm bool, count int, call func(i int) (name string, args []any),
) ([]error, error) {
	sha := redis.NewScript(source).Hash()
	results := make([]error, count)
	for start := 0; start < count; start += pipelineLength {
		replies := make([]*redis.Cmd, min(pipelineLength, count-start))
		fill := func(pipe redis.Pipeliner) {
			// A restarted Redis has forgotten the script, and a pipeline cannot
			// fall back to sending it as a single command does.
			pipe.ScriptLoad(ctx, source)
			batchScript.Eval(ctx, pipe, []string{s.worldKeys()[0], s.historyKey()}, s.refusedField(), s.stamps.String())
			for i := range replies {
				name, args := call(start + i)
				keys, args := s.batched(s.keys(name), args)
				replies[i] = pipe.EvalSha(ctx, sha, keys, args...)
			}
		}
		var err error
		if confirm {
			err = s.confirmed(ctx, true, fill)
		} else {
			_, err = s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error { fill(pipe); return nil })
		}
		if err != nil {
			return nil, err
		}
		for i, reply := range replies {
			accepted, err := reply.Bool()
			if err != nil {
				return nil, fmt.Errorf("unexpected reply: %w", err)
			}
			if !accepted {
				results[start+i] = store.ErrStale
			}
		}
	}
	return results, nil
}

func (s *redisStore) Release(ctx context.Context, lease store.Lease) error {
	keys, args := s.fenced(s.keys(lease.Name), lease.Fence, lease.Holder)
	err := releaseScript.Run(ctx, s.client, keys, args...).Err()
	return s.server.failed("end a session", err)
}

// pingScript writes, since a Redis that is full, read-only or short of replicas still answers PING.
var pingScript = redis.NewScript(luaVerified + `return redis.call('HSET', history, 'ping', '')`)

func (s *redisStore) Ping(ctx context.Context) error {
	return s.server.failed("write", pingScript.Run(ctx, s.client, []string{s.historyKey()}, s.stamps.String()).Err())
}

func (s *redisStore) Place() string {
	return fmt.Sprintf("Redis at %s under %s*", s.server.addr, s.prefix)
}

func (s *redisStore) Close() error {
	if s.labelled.Load() {
		s.writeNote()
	}
	return s.server.failed("close the connection", s.client.Close())
}
