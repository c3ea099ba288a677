package backend

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

// openRedis connects to the Redis at url, or to the master that its sentinels name. Every key starts
// with keyPrefix exactly as given.
//
// go-redis has one logger for the process; its messages go, at debug level, to
// the log of the store opened last.
func openRedis(ctx context.Context, url, keyPrefix string, log *slog.Logger) (*redisStore, error) {
	where, err := config.ParseRedisURL(url)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL %w", err)
	}
	s := &redisStore{redisConnection: &redisConnection{prefix: keyPrefix, single: &redisMaster{}}}
	switch s.stamps.own = rand.Uint64(); {
	case where.Cluster != nil:
		s.cluster, s.server = joinCluster(where.Cluster)
	case where.Sentinel != nil:
		s.single.client, s.server = followSentinels(where.Sentinel)
	default:
		s.single.client, s.server = connectDirectly(where.Direct)
	}
	s.single.addr, s.log = s.server.addr, log.With("redis", s.server.addr)
	s.makeSlots()
	redis.SetLogger(redisLogger{log: log, server: s.server})

	if s.cluster != nil {
		err = s.meetCluster(ctx)
	} else if err = s.server.describe("connect", s.single.client.Ping(ctx).Err()); err != nil {
		err = s.server.explain(err, where.Sentinel)
	} else {
		err = s.meetServer(ctx, where.Sentinel != nil)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func connectDirectly(options *redis.Options) (*redis.Client, redisServer) {
	// Naming the library would take one more command in an ACL.
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	// Commands are retried already; retrying each dial too delays every refusal.
	options.DialerRetries = 1
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(options), redisServer{addr: options.Addr, passwords: []string{options.Password}}
}

// go-redis turns to another sentinel only if all its tries with a silent one fail within one dial
// of the master, which they never do with its defaults. A master's machine often has a sentinel too.
const (
	sentinelTimeout = 400 * time.Millisecond
	connectTimeout  = time.Second
	searchTimeout   = 15 * time.Second
	masterTimeout   = 5 * time.Second
)

func dialer(secure bool) func(ctx context.Context, network, address string) (net.Conn, error) {
	tcp := &net.Dialer{Timeout: connectTimeout}
	if secure {
		// Each certificate is held against the host that is dialled.
		return (&tls.Dialer{NetDialer: tcp}).DialContext
	}
	return tcp.DialContext
}

func followSentinels(sentinel *config.Sentinel) (*redis.Client, redisServer) {
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: sentinel.Master, SentinelAddrs: sentinel.Addresses, DB: sentinel.Database,
		SentinelUsername: sentinel.SentinelUsername, SentinelPassword: sentinel.SentinelPassword,
		Username: sentinel.Username, Password: sentinel.Password, DisableIdentity: true,
		Dialer: dialer(sentinel.TLS), DialTimeout: searchTimeout, DialerRetries: 1, ReadTimeout: sentinelTimeout, ContextTimeoutEnabled: true,
	})
	return client.WithTimeout(masterTimeout), redisServer{
		addr:      strings.Join(sentinel.Addresses, ",") + "/" + sentinel.Master,
		passwords: []string{sentinel.Password, sentinel.SentinelPassword},
	}
}

// redisServer words messages about one Redis.
type redisServer struct {
	addr      string
	passwords []string
	cluster   bool
}

// redact is needed because Redis quotes the arguments of a command that it does
// not know, and AUTH can be renamed away.
func (r redisServer) redact(text string) string { return config.Hide(text, r.passwords) }

// failed describes err and its remedy, or returns nil if it is nil.
func (r redisServer) failed(action string, err error) error {
	var remedy string
	network, ofNetwork := errors.AsType[net.Error](err)
	switch {
	case isLoss(err):
		return r.lost(err)
	case redis.HasErrorPrefix(err, "READONLY"):
		remedy = "it is a replica: make it the master, or give the master's URL"
	case isRedirect(err):
		remedy = "a slot is moving: let that end, or mend it with redis-cli --cluster fix"
	case redis.HasErrorPrefix(err, "CLUSTERDOWN"), errors.Is(err, redis.ErrClusterTopologyUnhealthy):
		remedy = "a master is away: bring it back, or wait for its replica to take over"
	case redis.HasErrorPrefix(err, "NOREPLICAS"):
		remedy = "bring its replicas back"
	case redis.HasErrorPrefix(err, "NOPERM"), redis.HasErrorPrefix(err, "The user executing the script"), redis.HasErrorPrefix(err, "ACL failure"):
		if remedy = "give its user the ACL in docs/operations.md"; r.cluster {
			remedy += " and docs/redis-cluster.md"
		}
	case redis.HasErrorPrefix(err, "OOM"):
		remedy = "raise its maxmemory"
	case redis.HasErrorPrefix(err, "MISCONF"):
		remedy = "check the free space on its disk"
	case ofNetwork && network.Timeout():
		remedy = "it is slow or cut off: check its load and the network"
	case ofNetwork || errors.Is(err, io.EOF):
		remedy = atomicfile.Remedy(err, "check that it is running")
	default:
		return r.describe(action, err)
	}
	return fmt.Errorf("%w; %s", r.describe(action, err), remedy)
}

// describe is failed without the remedy.
func (r redisServer) describe(action string, err error) error {
	if err == nil {
		return nil
	}
	if clean := r.redact(err.Error()); clean != err.Error() {
		err = errors.New(clean)
	}
	return fmt.Errorf("cannot %s (Redis at %s): %w", action, r.addr, err)
}

// explain adds the remedy to the failure of the first command.
func (r redisServer) explain(err error, sentinel *config.Sentinel) error {
	// go-redis calls sentinels unreachable whatever they have answered.
	_, answers, fromSentinels := strings.Cut(err.Error(), "sentinels specified in configuration are unreachable: ")
	answers = strings.Join(slices.Compact(slices.Sorted(strings.SplitSeq(answers, "\n"))), "; ")
	switch {
	case sentinel == nil:
		return fmt.Errorf("%w; check that Redis is running and that the URL's address and password are right", err)
	case !fromSentinels:
		return fmt.Errorf("%w; check that the master is running at the address that its sentinels give, "+
			"and add ?password=… to the URL if its password is not theirs", err)
	case strings.Contains(answers, redis.Nil.Error()):
		return fmt.Errorf("the sentinels at %s know no master %q; use a name that SENTINEL MASTERS lists", strings.Join(sentinel.Addresses, ","), sentinel.Master)
	}
	return fmt.Errorf("cannot ask the sentinels (%s): %s; check that they are running and that the URL's addresses "+
		"and the password before them are right", r.addr, answers)
}

type redisLogger struct {
	log    *slog.Logger
	server redisServer
}

// Printf logs at debug level: a failure that matters is also returned to a
// caller, and an outage would otherwise log every attempt to dial.
func (l redisLogger) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, "go-redis", "message", l.server.redact(fmt.Sprintf(format, args...)))
}
