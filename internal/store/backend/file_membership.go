package backend

import (
	"bytes"
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/store"
)

// The embedded store keeps the membership in memory, since it cannot outlast the file's lock.

func (s *fileStore) ReadMembership(ctx context.Context) (store.Membership, bool, error) {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	return s.world.membership, s.now().Before(s.world.liveUntil), ctx.Err()
}

func (s *fileStore) SwapMembership(ctx context.Context, old, next store.Membership) error {
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	stored, _, err := s.ReadMembership(ctx)
	if err != nil {
		return err
	} else if stored.WorldLease != old.WorldLease || !bytes.Equal(stored.Data, old.Data) {
		return store.ErrStale
	}
	if next.WorldLease != old.WorldLease {
		s.world.tick = 0
	}
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	s.world.membership = next
	return nil
}

func (s *fileStore) RenewLease(ctx context.Context, lease store.WorldLease, ttl time.Duration) error {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	err := s.world.check(ctx, lease)
	if err == nil {
		s.world.liveUntil = s.now().Add(ttl)
	}
	return err
}

// holds returns nil if the lease is the world's.
func (w *fileWorld) holds(ctx context.Context, lease store.WorldLease) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.check(ctx, lease)
}

// check is holds under the lock.
func (w *fileWorld) check(ctx context.Context, lease store.WorldLease) error {
	switch {
	case w.closed:
		return errClosed
	case lease != w.membership.WorldLease || lease.Generation == 0:
		return store.ErrStale
	}
	return ctx.Err()
}

// Under has nothing to add, since the file's lock keeps every other process out.
func (s *fileStore) Under(store.WorldLease) store.Store { return s }
