package store

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
)

func (s *redisStore) ReadEntries(ctx context.Context, keys ...string) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	prefixed := make([]string, len(keys))
	for i, key := range keys {
		prefixed[i] = s.prefix + key
	}
	replies, err := s.client.MGet(ctx, prefixed...).Result()
	return entryValues(replies), s.server.failed("read accounts", err)
}

// AddEntries is confirmed as a save is. Otherwise a failover could drop an account unnoticed, and
// its character would be saved without it.
func (s *redisStore) AddEntries(ctx context.Context, entries ...Entry) ([][]byte, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var read *redis.SliceCmd
	err := s.confirmed(ctx, true, func(pipe redis.Pipeliner) {
		keys := make([]string, len(entries))
		for i, entry := range entries {
			keys[i] = s.prefix + entry.Key
			pipe.SetNX(ctx, keys[i], entry.Value, 0)
		}
		read = pipe.MGet(ctx, keys...)
	})
	if err != nil {
		return nil, s.server.failed("save accounts", err)
	}
	return entryValues(read.Val()), nil
}

func (s *redisStore) ReplaceEntry(ctx context.Context, entry Entry) error {
	err := s.confirmed(ctx, true, func(pipe redis.Pipeliner) { pipe.Set(ctx, s.prefix+entry.Key, entry.Value, 0) })
	return s.server.failed("save accounts", err)
}

// entryValues takes the replies to MGET.
func entryValues(replies []any) [][]byte {
	values := make([][]byte, len(replies))
	for i, reply := range replies {
		if text, found := reply.(string); found {
			values[i] = []byte(text)
		}
	}
	return values
}

var globSyntax = regexp.MustCompile(`[][*?\\]`)

func (s *redisStore) EachName(ctx context.Context, visit func(names []string) error) error {
	prefix := s.keys("")[0]
	for cursor := uint64(0); ; {
		keys, next, err := s.client.Scan(ctx, cursor, globSyntax.ReplaceAllString(prefix, `\$0`)+"*", namesAtOnce).Result()
		if err != nil {
			return s.server.failed("list characters", err)
		}
		var names []string
		for _, key := range keys {
			if name, err := url.QueryUnescape(strings.TrimPrefix(key, prefix)); err == nil {
				names = append(names, name)
			}
		}
		if err := visit(names); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}
