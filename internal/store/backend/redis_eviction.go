package backend

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/store"
)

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
