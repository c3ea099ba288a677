package backend

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/store"
)

// A Redis that is not known to keep its keys gets a set of the names that have been saved, so that
// a player whose character it has evicted is not taken for a new one.

func (p *redisSlot) savedKey() string { return p.prefix + "world:characters" }

func (s *redisStore) listSaved(ctx context.Context, names []string, results []error) error {
	if !s.mayEvict.Load() {
		return nil
	}
	return s.bySlot(len(names), func(i int) string { return names[i] }, func(slot *redisSlot, indexes []int) error {
		add := plain("sadd", slot.savedKey())
		for _, i := range indexes {
			if results[i] == nil {
				add.args = append(add.args, names[i])
			}
		}
		if len(add.args) == 2 {
			return nil
		}
		return slot.do(ctx, add).Err()
	})
}

// checkNotEvicted is for a name that has no character.
func (s *redisStore) checkNotEvicted(ctx context.Context, name string) error {
	if !s.mayEvict.Load() {
		return nil
	}
	slot := s.slotOf(name)
	saved, err := slot.do(ctx, plain("sismember", slot.savedKey(), name)).Bool()
	if saved {
		return fmt.Errorf("player %q: %w, since Redis has evicted or lost it; set maxmemory-policy noeviction, and restore the character "+
			"or remove the name from the set %s to let the player start anew", name, store.ErrUnreadable, slot.savedKey())
	}
	return s.server.failed("start a session", err)
}
