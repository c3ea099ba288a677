package backend

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/store"
)

func (s *redisStore) ReadEntries(ctx context.Context, keys ...string) ([][]byte, error) {
	all, err := s.sendEach(ctx, keys, func(slot *redisSlot, key string) command { return plain("get", slot.prefix+key) })
	values := make([][]byte, len(keys))
	for i := 0; err == nil && i < len(keys); i++ {
		values[i], err = stringOf(all[i])
	}
	return values, s.server.failed("read accounts", err)
}

func (s *redisStore) AddEntries(ctx context.Context, entries ...store.Entry) ([][]byte, error) {
	values := make([][]byte, len(entries))
	err := s.bySlot(len(entries), func(i int) string { return entries[i].Key }, func(slot *redisSlot, indexes []int) error {
		var commands []command
		for _, i := range indexes {
			commands = append(commands, plain("setnx", slot.prefix+entries[i].Key, string(entries[i].Value)), plain("get", slot.prefix+entries[i].Key))
		}
		all, err := slot.confirm(ctx, commands...)
		for k := 0; err == nil && k < len(indexes); k++ {
			values[indexes[k]], err = stringOf(all[2*k+1])
		}
		return err
	})
	return values, s.server.failed("save accounts", err)
}

func (s *redisStore) ReplaceEntry(ctx context.Context, entry store.Entry) error {
	slot := s.slotOf(entry.Key)
	_, err := slot.confirm(ctx, plain("set", slot.prefix+entry.Key, string(entry.Value)))
	return s.server.failed("save accounts", err)
}

var globSyntax = regexp.MustCompile(`[][*?\\]`)

// scan calls visit with the keys that have a slot's prefix and then start, without that prefix, some at a time.
// A key may come twice.
func (s *redisStore) scan(ctx context.Context, start, action string, visit func(slot *redisSlot, keys []string) error) error {
	pattern := globSyntax.ReplaceAllString(s.prefix, `\$0`)
	if s.cluster != nil {
		pattern += "{*}:"
	}
	pattern += globSyntax.ReplaceAllString(start, `\$0`) + "*"
	return s.onSteadyMasters(ctx, action, func(m *redisMaster) error {
		for cursor := uint64(0); ; {
			found, next, err := m.client.Scan(ctx, cursor, pattern, namesAtOnce).Result()
			if err != nil {
				return s.server.failed(action, err)
			}
			for _, slot := range s.slots {
				var keys []string
				for _, key := range found {
					if key, ok := strings.CutPrefix(key, slot.prefix); ok && strings.HasPrefix(key, start) {
						keys = append(keys, key)
					}
				}
				if keys == nil {
					continue
				} else if err := visit(slot, keys); err != nil {
					return err
				}
			}
			if cursor = next; next == 0 {
				return nil
			}
		}
	})
}

func (s *redisStore) EachName(ctx context.Context, visit func(names []string) error) error {
	const start = "player:"
	return s.scan(ctx, start, "list characters", func(_ *redisSlot, keys []string) error {
		var names []string
		for _, key := range keys {
			if name, err := url.QueryUnescape(strings.TrimPrefix(key, start)); err == nil {
				names = append(names, name)
			}
		}
		return visit(names)
	})
}

func (s *redisStore) EachEntry(ctx context.Context, visit func(entries []store.Entry) error) error {
	read := func(_ *redisSlot, keys []string) error {
		keys = slices.DeleteFunc(keys, func(key string) bool { return !ofThisWorld(key) })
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
			err = read(nil, []string{key})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *redisStore) ReadCharacters(ctx context.Context, names []string) ([][]byte, error) {
	all, err := s.sendEach(ctx, names, func(slot *redisSlot, name string) command { return plain("hget", slot.playerKeys(name)[0], "record") })
	records := make([][]byte, len(names))
	for i := 0; err == nil && i < len(names); i++ {
		var sealed []byte
		sealed, err = stringOf(all[i])
		records[i] = unsealCharacter(sealed)
	}
	if err != nil {
		return nil, s.server.failed("read characters", err)
	}
	return records, nil
}
