package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// errRedisURL quotes nothing: in a malformed URL any part may be the password.
var errRedisURL = errors.New("the Redis URL is not valid; write it as redis://[USER:PASSWORD@]HOST:PORT[/DB], " +
	"with any / ? # or % in the password percent-encoded")

// OpenRedis connects to the Redis at url and warns about settings that can lose
// characters. Every key starts with keyPrefix exactly as given.
//
// go-redis has one logger for the process; its messages go, at debug level, to
// the log of the store opened last.
func OpenRedis(ctx context.Context, url, keyPrefix string, log *slog.Logger) (Store, error) {
	options, err := parseRedisURL(url)
	if err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled = true
	// Commands are retried already; retrying each dial too delays every refusal.
	options.DialerRetries = 1
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	if log == nil {
		log = slog.Default()
	}
	server := redisServer{addr: options.Addr, password: options.Password}
	redis.SetLogger(redisLogger{log: log, server: server})

	s := &redisStore{client: redis.NewClient(options), prefix: keyPrefix, server: server}
	if err := s.Ping(ctx); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("%w; check that Redis is running and that the URL's address and password are right", err)
	}
	s.warnOfRiskySettings(ctx, log.With("redis", server.addr))
	return s, nil
}

func parseRedisURL(raw string) (*redis.Options, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Opaque != "" {
		return nil, errRedisURL
	}
	// An unescaped ? or # ends the host early, and the start of the password
	// would be dialled and shown as the address.
	if strings.Contains(u.RawQuery+u.Fragment, "@") {
		return nil, errRedisURL
	}
	options, err := redis.ParseURL(raw)
	if err != nil {
		return nil, errRedisURL
	}
	return options, nil
}

func (s *redisStore) warnOfRiskySettings(ctx context.Context, log *slog.Logger) {
	settings := map[string]string{}
	for _, name := range []string{"appendonly", "appendfsync", "maxmemory", "maxmemory-policy"} {
		reply, err := s.client.ConfigGet(ctx, name).Result()
		if err != nil {
			log.Info("Redis does not show its settings; make sure that it has appendonly yes and maxmemory-policy noeviction")
			return
		}
		settings[name] = reply[name]
	}
	if settings["appendonly"] == "no" {
		log.Warn("a crash of Redis can lose minutes of saved characters, or all of them; set appendonly yes")
	} else if settings["appendfsync"] == "no" {
		log.Warn("a power cut can lose the last 30 s or so of saved characters; set appendfsync everysec")
	}
	if policy := settings["maxmemory-policy"]; policy != "" && policy != "noeviction" && settings["maxmemory"] != "0" {
		log.Warn("Redis may evict sessions or characters when it is full; set maxmemory-policy noeviction", "policy", policy)
	}
}

// redisServer words messages about one Redis.
type redisServer struct{ addr, password string }

// redact is needed because Redis quotes the arguments of a command that it does
// not know, and AUTH can be renamed away.
func (r redisServer) redact(text string) string {
	if r.password == "" {
		return text
	}
	return strings.ReplaceAll(text, r.password, "[password]")
}

// failed describes err, or returns nil if it is nil.
func (r redisServer) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	if clean := r.redact(err.Error()); clean != err.Error() {
		err = errors.New(clean)
	}
	return fmt.Errorf("cannot %s (Redis at %s): %w", action, r.addr, err)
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
