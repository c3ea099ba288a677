package backend

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/store"
)

func (s *redisStore) ReadEntries(ctx context.Context, keys ...string) ([][]byte, error) {
	values, err := s.entriesAfter(ctx, s.client.Pipeline(), keys)
	return values, s.server.failed("read accounts", err)
}

func (s *redisStore) AddEntries(ctx context.Context, entries ...store.Entry) ([][]byte, error) {
	pipe, keys := s.client.Pipeline(), make([]string, len(entries))
	for i, entry := range entries {
		keys[i] = entry.Key
		pipe.SetNX(ctx, s.prefix+entry.Key, entry.Value, 0)
	}
	values, err := s.entriesAfter(ctx, pipe, keys)
	return values, s.server.failed("save accounts", err)
}

// entriesAfter runs a pipeline, and reads keys at its end.
func (s *redisStore) entriesAfter(ctx context.Context, pipe redis.Pipeliner, keys []string) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	prefixed, values := make([]string, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		prefixed[i] = s.prefix + key
	}
	read := pipe.MGet(ctx, prefixed...)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	for i, reply := range read.Val() {
		if text, found := reply.(string); found {
			values[i] = []byte(text)
		}
	}
	return values, nil
}

func (s *redisStore) ReplaceEntry(ctx context.Context, entry store.Entry) error {
	return s.server.failed("save accounts", s.client.Set(ctx, s.prefix+entry.Key, entry.Value, 0).Err())
}

var globSyntax = regexp.MustCompile(`[][*?\\]`)

// scan calls visit with the keys that have the store's prefix and then start, some at a time.
func (s *redisStore) scan(ctx context.Context, start, action string, visit func(keys []string) error) error {
	for cursor := uint64(0); ; {
		keys, next, err := s.client.Scan(ctx, cursor, globSyntax.ReplaceAllString(s.prefix+start, `\$0`)+"*", namesAtOnce).Result()
		if err != nil {
			return s.server.failed(action, err)
		}
		if err := visit(keys); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}

func (s *redisStore) EachName(ctx context.Context, visit func(names []string) error) error {
	const start = "player:"
	return s.scan(ctx, start, "list characters", func(keys []string) error {
		var names []string
		for _, key := range keys {
			if name, err := url.QueryUnescape(strings.TrimPrefix(key, s.prefix+start)); err == nil {
				names = append(names, name)
			}
		}
		return visit(names)
	})
}

func (s *redisStore) EachEntry(ctx context.Context, visit func(entries []store.Entry) error) error {
	read := func(prefixed []string) error {
		var keys []string
		for _, key := range prefixed {
			if key = key[len(s.prefix):]; ofThisWorld(key) {
				keys = append(keys, key)
			}
		}
		values, err := s.ReadEntries(ctx, keys...)
		if err != nil {
			return err
		}
		var entries []store.Entry
		for i, value := range values {
			if value != nil {
				entries = append(entries, store.Entry{Key: keys[i], Value: value})
			}
		}
		return visit(entries)
	}
	for _, key := range store.EntryKeys {
		var err error
		if strings.HasSuffix(key, ":") {
			err = s.scan(ctx, key, "list accounts", read)
		} else {
			err = read([]string{s.prefix + key})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *redisStore) ReadCharacters(ctx context.Context, names []string) ([][]byte, error) {
	pipe, replies := s.client.Pipeline(), make([]*redis.StringCmd, len(names))
	for i, name := range names {
		replies[i] = pipe.HGet(ctx, s.keys(name)[0], "record")
	}
	_, _ = pipe.Exec(ctx) // each reply has its own error
	records := make([][]byte, len(names))
	for i, reply := range replies {
		sealed, err := reply.Bytes()
		if err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, s.server.failed("read characters", err)
		}
		records[i] = unsealCharacter(sealed)
	}
	return records, nil
}
