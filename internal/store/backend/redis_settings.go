package backend

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/store"
)

const (
	// replicaWait is how long a save waits for a replica before it is tried again.
	replicaWait = time.Second
	// Without INFO, a replica shows only by answering within replicaProbe, and is waited for until
	// it has been silent for replicaMemory.
	replicaProbe  = 100 * time.Millisecond
	replicaMemory = 10 * time.Second
)

// redisSettings is what Redis tells of itself without CONFIG, which managed services forbid.
type redisSettings struct {
	mode, role string
	// unlogged is set if it is known to keep no append-only file.
	unlogged bool
	// eviction is the policy, if it is known to evict.
	eviction string
	// hidden is set if it tells nothing.
	hidden bool
}

// meetServer refuses what is no master at all.
func (s *redisStore) meetServer(ctx context.Context, sentinels bool) error {
	s.hidesInfo = isForbidden(s.client.Info(ctx, "server").Err())
	settings, err := s.readSettings(ctx)
	switch {
	case err != nil:
		return s.server.failed("read Redis's settings", err)
	case settings.mode == "sentinel":
		return fmt.Errorf("%s is a sentinel; write redis+sentinel://%[1]s/MASTER, with the name that it knows the master by", s.server.addr)
	case settings.mode == "cluster":
		return fmt.Errorf("the Redis at %s is part of a Redis Cluster, which cannot run the store's scripts; use a single master", s.server.addr)
	case settings.role == "slave" || settings.role == "replica":
		return fmt.Errorf("the Redis at %s is a replica, which takes no saves; give its master's URL, or a redis+sentinel:// one", s.server.addr)
	case sentinels && !s.hasReplica():
		s.log.Warn("the master has no replica, so its sentinels cannot fail over; start one")
	}
	return nil
}

func isForbidden(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "unknown command")
}

// checkSettings refuses a Redis that is set to lose data.
func (s *redisStore) checkSettings(ctx context.Context) error {
	settings, err := s.readSettings(ctx)
	if err != nil {
		return s.server.failed("read Redis's settings", err)
	}
	switch {
	case s.allowUnsafe:
	case settings.hidden:
		return fmt.Errorf("the Redis at %s does not tell whether it keeps its data: add +info to the user's ACL "+
			"or, for development only, set store.allow_unsafe_redis = true", s.server.addr)
	case s.hidesInfo && !settings.unlogged:
		s.log.Warn("Redis forbids INFO, so whether it evicts keys is not known, and an evicted character would be noticed only at its login; " +
			"add +info to the user's ACL")
	}
	return s.refuseUnsafe(settings)
}

func (s *redisStore) refuseUnsafe(settings redisSettings) error {
	var faults, remedies []string
	if settings.unlogged {
		faults, remedies = append(faults, "keeps no append-only file, so its crash would lose saves"), append(remedies, "appendonly yes")
	}
	if settings.eviction != "" {
		faults = append(faults, fmt.Sprintf("evicts keys when it is full (%s)", settings.eviction))
		remedies = append(remedies, "maxmemory-policy noeviction")
	}
	if len(faults) == 0 || s.allowUnsafe {
		return nil
	}
	return fmt.Errorf("the Redis at %s %s: set %s there or, for development only, store.allow_unsafe_redis = true here",
		s.server.addr, strings.Join(faults, ", and "), strings.Join(remedies, " and "))
}

// readSettings is watchServer, and also asks the commands that the ACL -@dangerous leaves.
func (s *redisStore) readSettings(ctx context.Context) (redisSettings, error) {
	settings, err := s.watchServer(ctx)
	if err != nil || !s.hidesInfo {
		return settings, err
	}
	hello, memory := redis.NewMapStringInterfaceCmd(ctx, "HELLO"), redis.NewMapStringInterfaceCmd(ctx, "MEMORY", "STATS")
	err = cmp.Or(s.client.Process(ctx, hello), s.client.Process(ctx, memory))
	if isForbidden(err) {
		return redisSettings{hidden: true}, nil
	}
	settings.mode, _ = hello.Val()["mode"].(string)
	settings.role, _ = hello.Val()["role"].(string)
	// The append-only file has a buffer, however small, exactly while it is on.
	buffer, _ := memory.Val()["aof.buffer"].(int64)
	settings.unlogged = buffer == 0
	return settings, err
}

// watchServer notes whether Redis has a replica and may evict keys, which can change at any time.
func (s *redisStore) watchServer(ctx context.Context) (settings redisSettings, err error) {
	if s.hidesInfo {
		s.mayEvict.Store(true)
		replicas, err := s.client.Do(ctx, "WAIT", 1, replicaProbe.Milliseconds()).Int()
		if replicas > 0 {
			s.replicatedUntil.Store(time.Now().Add(replicaMemory).UnixNano())
		} else if _, refused := err.(redis.Error); refused { //nolint:errorlint // go-redis does not wrap it
			err = nil // as by a replica, which the next write finds out
		}
		return settings, err
	}
	text, err := s.client.Info(ctx).Result()
	if err != nil {
		return settings, err
	}
	info, until := map[string]string{}, int64(0)
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		// A replica that is still getting its first copy can acknowledge nothing.
		if info[name] = value; strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			until = math.MaxInt64
		}
	}
	settings = redisSettings{mode: cmp.Or(info["redis_mode"], info["server_mode"]), role: info["role"], unlogged: info["aof_enabled"] != "1"}
	policy := info["maxmemory_policy"]
	if policy != "noeviction" && info["maxmemory"] != "0" {
		settings.eviction = policy
	}
	s.replicatedUntil.Store(until)
	s.mayEvict.Store(settings.eviction != "" || policy == "")
	return settings, nil
}

func (s *redisStore) hasReplica() bool { return time.Now().UnixNano() < s.replicatedUntil.Load() }

// A Redis that is not known to keep its keys gets a set of the names that have been saved, so that
// a player whose character it has evicted is not taken for a new one.

func (s *redisStore) savedKey() string { return s.prefix + "world:characters" }

func (s *redisStore) listSaved(ctx context.Context, writes []store.Write, results []error) error {
	if !s.mayEvict.Load() {
		return nil
	}
	var names []any
	for i, w := range writes {
		if results[i] == nil {
			names = append(names, w.Lease.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return s.client.SAdd(ctx, s.savedKey(), names...).Err()
}

// checkNotEvicted is for a name that has no character.
func (s *redisStore) checkNotEvicted(ctx context.Context, name string) error {
	if !s.mayEvict.Load() {
		return nil
	}
	saved, err := s.client.SIsMember(ctx, s.savedKey(), name).Result()
	if saved {
		return fmt.Errorf("player %q: %w, since Redis has evicted or lost it; set maxmemory-policy noeviction, and restore the character "+
			"or remove the name from the set %s to let the player start anew", name, store.ErrUnreadable, s.savedKey())
	}
	return s.server.failed("start a session", err)
}
