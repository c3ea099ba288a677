package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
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
	// unsynced is set for a master of a cluster that answers before its file is synced, or does not tell.
	unsynced bool
	// hidden is set if it tells nothing.
	hidden bool
}

// redisMaster is one that takes writes. Behind sentinels, it is whichever they name. Any goroutine may use it.
type redisMaster struct {
	client *redis.Client
	addr   string
	// awaited is how many replicas must have a write, until the time awaitedUntil in Unix nanoseconds.
	awaited, awaitedUntil atomic.Int64
}

func (m *redisMaster) replicas() int {
	if time.Now().UnixNano() >= m.awaitedUntil.Load() {
		return 0
	}
	return int(m.awaited.Load())
}

func (m *redisMaster) await(replicas int, until int64) {
	m.awaited.Store(int64(replicas))
	m.awaitedUntil.Store(until)
}

// loadScripts is for a Redis that has started, or taken over, since they were last used.
func (m *redisMaster) loadScripts(ctx context.Context) error {
	pipe := m.client.Pipeline()
	for _, s := range scripts {
		pipe.ScriptLoad(ctx, s.source)
	}
	_, err := pipe.Exec(ctx)
	return err
}

// meetCluster refuses what is no whole Redis Cluster.
func (s *redisStore) meetCluster(ctx context.Context) error {
	// A failover while a slot moves can lose single keys.
	s.mayEvict.Store(true)
	var err error
	for start := time.Now(); time.Since(start) < masterTimeout; { // each node gets only a moment to answer
		_, err = s.cluster.MasterForKey(ctx, s.home().prefix)
		if network, ok := errors.AsType[net.Error](err); !ok || !network.Timeout() || ctx.Err() != nil {
			break
		}
	}
	if err != nil && !isForbidden(err) {
		if strings.Contains(err.Error(), "cluster support disabled") {
			return fmt.Errorf("the Redis at %s is no Redis Cluster; write redis:// in place of redis+cluster://", s.server.addr)
		}
		return fmt.Errorf("%w; check that the cluster is running and that the URL's addresses and password are right", s.server.describe("connect", err))
	}
	return s.server.failed("connect", s.eachMaster(ctx, func(m *redisMaster, _ []*redisSlot) error {
		if m.replicas() == 0 {
			s.log.Warn("a master of the Redis Cluster has no replica, so it cannot fail over; start one", "master", m.addr)
		}
		return nil
	}))
}

// meetServer refuses what is no master at all.
func (s *redisStore) meetServer(ctx context.Context, sentinels bool) error {
	s.hidesInfo = isForbidden(s.single.client.Info(ctx, "server").Err())
	settings, err := s.readSettings(ctx, s.single)
	switch {
	case err != nil:
		return s.server.failed("read Redis's settings", err)
	case settings.mode == "sentinel":
		return fmt.Errorf("%s is a sentinel; write redis+sentinel://%[1]s/MASTER, with the name that it knows the master by", s.server.addr)
	case settings.mode == "cluster":
		return fmt.Errorf("the Redis at %s is part of a Redis Cluster; write redis+cluster://%[1]s", s.server.addr)
	case settings.role == "slave" || settings.role == "replica":
		return fmt.Errorf("the Redis at %s is a replica, which takes no saves; give its master's URL, or a redis+sentinel:// one", s.server.addr)
	case sentinels && s.single.replicas() == 0:
		s.log.Warn("the master has no replica, so its sentinels cannot fail over; start one")
	}
	return nil
}

func isForbidden(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "unknown command")
}

// checkSettings refuses a Redis that is set to lose data.
func (s *redisStore) checkSettings(ctx context.Context) error {
	masters, err := s.slotsByMaster(ctx)
	for m := range masters {
		if err := s.checkMaster(ctx, m); err != nil {
			return err
		}
	}
	return s.server.failed("read Redis's settings", err)
}

func (s *redisStore) checkMaster(ctx context.Context, m *redisMaster) error {
	settings, err := s.readSettings(ctx, m)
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
	return s.refuseUnsafe(m, settings)
}

func (s *redisStore) refuseUnsafe(m *redisMaster, settings redisSettings) error {
	var faults, remedies []string
	if settings.unlogged {
		faults, remedies = append(faults, "keeps no append-only file, so its crash would lose saves"), append(remedies, "appendonly yes")
	}
	if settings.unsynced {
		faults = append(faults, "may answer before a write is on its disk, so a power cut would leave the cluster's masters at different moments")
		remedies = append(remedies, "appendfsync always", "no-appendfsync-on-rewrite no", "an ACL that allows CONFIG GET")
	}
	if settings.eviction != "" {
		faults = append(faults, fmt.Sprintf("evicts keys when it is full (%s)", settings.eviction))
		remedies = append(remedies, "maxmemory-policy noeviction")
	}
	if len(faults) == 0 || s.allowUnsafe {
		return nil
	}
	return fmt.Errorf("the Redis at %s %s: set %s there or, for development only, store.allow_unsafe_redis = true here",
		m.addr, strings.Join(faults, ", and "), strings.Join(remedies, " and "))
}

// readSettings is watch, and also asks the commands that the ACL -@dangerous leaves.
func (s *redisStore) readSettings(ctx context.Context, m *redisMaster) (redisSettings, error) {
	settings, err := s.watch(ctx, m, false)
	if err != nil {
		return settings, err
	} else if !s.hidesInfo {
		text, err := m.client.Info(ctx, "server").Result()
		info := parseInfo(text)
		settings.mode = cmp.Or(info["redis_mode"], info["server_mode"])
		return settings, err
	}
	hello, memory := redis.NewMapStringInterfaceCmd(ctx, "HELLO"), redis.NewMapStringInterfaceCmd(ctx, "MEMORY", "STATS")
	err = cmp.Or(m.client.Process(ctx, hello), m.client.Process(ctx, memory))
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

// watch notes which replicas a master has and whether it may evict keys, which can change at any time.
// With doubt, it asks a cluster about the replicas even if they seem to be as before.
func (s *redisConnection) watch(ctx context.Context, m *redisMaster, doubt bool) (settings redisSettings, err error) {
	if s.hidesInfo {
		s.mayEvict.Store(true)
		replicas, err := m.client.Do(ctx, "WAIT", 1, replicaProbe.Milliseconds()).Int()
		if replicas > 0 {
			m.await(1, time.Now().Add(replicaMemory).UnixNano())
		} else if _, refused := errors.AsType[redis.Error](err); refused {
			err = nil // as by a replica, which the next write finds out
		}
		return settings, err
	}
	pipe := m.client.Pipeline()
	sections := []*redis.StringCmd{pipe.Info(ctx, "replication"), pipe.Info(ctx, "persistence"), pipe.Info(ctx, "memory")}
	var syncs [2]*redis.MapStringStringCmd
	if s.cluster != nil {
		syncs = [...]*redis.MapStringStringCmd{pipe.ConfigGet(ctx, "appendfsync"), pipe.ConfigGet(ctx, "no-appendfsync-on-rewrite")}
	}
	_, err = pipe.Exec(ctx)
	var text string
	for _, section := range sections {
		if text += section.Val(); section.Err() != nil {
			return settings, section.Err()
		}
	}
	info := parseInfo(text)
	settings = redisSettings{role: info["role"], unlogged: info["aof_enabled"] != "1"}
	policy := info["maxmemory_policy"]
	if policy != "noeviction" && info["maxmemory"] != "0" {
		settings.eviction = policy
	}
	// A replica that is still getting its first copy can acknowledge nothing, and cannot take over.
	online, copying := strings.Count(text, "state=online"), strings.Count(text, "state=wait_bgsave")+strings.Count(text, "state=send_bulk")
	if s.cluster == nil {
		m.await(min(online, 1), math.MaxInt64)
		s.mayEvict.Store(settings.eviction != "" || policy == "")
		return settings, nil
	} else if err != nil && !isForbidden(err) {
		return settings, err
	}
	settings.unsynced = syncs[0].Val()["appendfsync"] != "always" || syncs[1].Val()["no-appendfsync-on-rewrite"] != "no"
	if !doubt && online == m.replicas() {
		return settings, nil
	}
	// Any replica may be elected, even one that this master has lost touch with, unless the cluster has given it up.
	nodes, err := m.client.ClusterNodes(ctx).Result()
	if err == nil {
		m.await(max(parseClusterNodes(nodes).replicas-copying, 0), math.MaxInt64)
	}
	return settings, err
}

func parseInfo(text string) map[string]string {
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return info
}
