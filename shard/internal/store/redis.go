package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/envelope"
)

const (
	// pipelineLength keeps each round trip well inside the socket's timeouts.
	pipelineLength = 512
	// replicaWait is how long a save waits for a replica before it is tried again.
	replicaWait = 200 * time.Millisecond
	// receiptTTL outlasts go-redis's retries and TCP's retransmissions.
	receiptTTL = 5 * time.Minute
)

type redisStore struct {
	client *redis.Client
	prefix string
	server redisServer
	log    *slog.Logger
	// failsOver is set if sentinels may put a replica in the master's place.
	failsOver bool
	// node last claimed the world here. A renewal needs it after a wipe.
	node atomic.Pointer[string]
	// world, unless it is zero, is the lease that players' writes are made under.
	world WorldLease
	// secrets are those that have been shared, by key.
	secrets sync.Map
}

func (s *redisStore) Under(lease WorldLease) Store {
	return &redisStore{client: s.client, prefix: s.prefix, server: s.server, log: s.log, failsOver: s.failsOver, world: lease}
}

// fenced adds what luaFenced takes to a script's keys and arguments.
func (s *redisStore) fenced(keys []string, args ...any) ([]string, []any) {
	fence := ""
	if s.world != (WorldLease{}) {
		fence = strconv.FormatUint(s.world.Generation, 10)
	}
	return append(keys, s.worldKeys()[0]), append(args, fence, s.world.Holder)
}

// keys returns a player's key and session key. Escaping leaves no separator,
// glob or control character in the name.
func (s *redisStore) keys(name string) []string {
	name = url.QueryEscape(name)
	return []string{s.prefix + "player:" + name, s.prefix + "session:" + name}
}

func (s *redisStore) Claim(ctx context.Context, claim Claim) (Lease, []byte, error) {
	if err := claim.check(); err != nil {
		return Lease{}, nil, err
	}
	return s.claimAs(ctx, claim, rand.Text())
}

func (s *redisStore) claimAs(ctx context.Context, claim Claim, holder string) (Lease, []byte, error) {
	keys, args := s.fenced(append(s.keys(claim.Name), s.prefix+"claim:"+holder),
		holder, claim.Node, claim.ResumeHash, claim.Presented, claim.TTL.Milliseconds(), receiptTTL.Milliseconds())
	reply, err := claimScript.Run(ctx, s.client, keys, args...).StringSlice()
	if err != nil {
		return Lease{}, nil, s.server.failed("start a session", err)
	}
	switch reply[0] {
	case "no session":
		return Lease{}, nil, ErrNoSession
	case "damaged":
		return Lease{}, nil, unreadable(claim.Name, envelope.ErrDamaged)
	}
	fence, err := strconv.ParseUint(reply[1], 10, 64)
	if err != nil {
		return Lease{}, nil, unreadable(claim.Name, envelope.ErrDamaged)
	}
	lease := Lease{Name: claim.Name, Fence: fence, Holder: holder}
	if len(reply) < 3 {
		return lease, nil, nil
	}
	data, err := envelope.Unseal([]byte(reply[2]))
	if err != nil {
		// If this fails, the session expires: nobody has its lease or token.
		_ = s.Release(ctx, lease)
		return Lease{}, nil, unreadable(claim.Name, err)
	}
	return lease, data, nil
}

func (s *redisStore) Save(ctx context.Context, writes []Write) ([]error, error) {
	results, err := s.runBatch(ctx, saveSource, s.failsOver, len(writes), func(i int) (string, []any) {
		w := writes[i]
		return w.Lease.Name, []any{w.Lease.Fence, w.Lease.Holder, w.Seq, envelope.Seal(w.Data)}
	})
	return results, s.server.failed("save characters", err)
}

func (s *redisStore) Renew(ctx context.Context, renewals []Renewal, ttl time.Duration) ([]error, error) {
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
// replicate it waits for a replica too.
func (s *redisStore) runBatch(
	ctx context.Context, source string, replicate bool, count int, call func(i int) (name string, args []any),
) ([]error, error) {
	sha := redis.NewScript(source).Hash()
	results := make([]error, count)
	for start := 0; start < count; start += pipelineLength {
		pipe := s.client.Pipeline()
		// A restarted Redis has forgotten the script, and a pipeline cannot
		// fall back to sending it as a single command does.
		pipe.ScriptLoad(ctx, source)
		replies := make([]*redis.Cmd, min(pipelineLength, count-start))
		for i := range replies {
			name, args := call(start + i)
			keys, args := s.fenced(s.keys(name), args...)
			replies[i] = pipe.EvalSha(ctx, sha, keys, args...)
		}
		replicated := func() error { return nil }
		if replicate && start+len(replies) == count { // a replica gets all writes in order
			replicated = awaitReplica(ctx, pipe)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return nil, err
		} else if err := replicated(); err != nil {
			return nil, err
		}
		for i, reply := range replies {
			accepted, err := reply.Bool()
			if err != nil {
				return nil, fmt.Errorf("unexpected reply: %w", err)
			}
			if !accepted {
				results[start+i] = ErrStale
			}
		}
	}
	return results, nil
}

// awaitReplica ends a pipeline with a wait for one replica, and returns how to learn the outcome.
// Without that, a failover could undo a logout's save while the world runs on. A master that has
// no replica cannot fail over, so its own answer is enough.
func awaitReplica(ctx context.Context, pipe redis.Pipeliner) func() error {
	acknowledged, role := pipe.Do(ctx, "WAIT", 1, replicaWait.Milliseconds()), pipe.Do(ctx, "ROLE")
	return func() error {
		const replicasAt = 2
		if reply, _ := role.Slice(); acknowledged.Val() == int64(0) && len(reply) > replicasAt {
			if replicas, _ := reply[replicasAt].([]any); len(replicas) > 0 {
				return errors.New("no replica has taken the write")
			}
		}
		return nil
	}
}

func (s *redisStore) Release(ctx context.Context, lease Lease) error {
	keys, args := s.fenced(s.keys(lease.Name), lease.Fence, lease.Holder)
	err := releaseScript.Run(ctx, s.client, keys, args...).Err()
	return s.server.failed("end a session", err)
}

func (s *redisStore) Ping(ctx context.Context) error {
	return s.server.failed("connect", s.client.Ping(ctx).Err())
}

func (s *redisStore) Close() error {
	return s.server.failed("close the connection", s.client.Close())
}
