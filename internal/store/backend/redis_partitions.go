package backend

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/store"
)

// hashTags has one for each partition, and is part of the stored format. The letters put partition n
// among the slots 256n to 256n+255, so that a Redis Cluster's masters get even shares.
var hashTags = [store.Partitions]string{
	"00dq", "01fp", "02ai", "03br", "04bc", "05ax", "06fa", "07dd", "08ea", "09fz", "10ah", "11bs", "12fc", "13db", "14fd", "15da",
	"16fc", "17db", "18ac", "19bx", "20bi", "21ar", "22fk", "23dj", "24bh", "25as", "26fj", "27dk", "28bc", "29ax", "30fj", "31dk",
	"32fk", "33dj", "34fh", "35di", "36ac", "37bx", "38fc", "39db", "40db", "41fc", "42az", "43ba", "44bp", "45ak", "46fr", "47ds",
	"48di", "49fh", "50az", "51ba", "52fq", "53dp", "54fr", "55ds", "56fp", "57dq", "58ap", "59bk", "60bz", "61aa", "62fx", "63dy",
}

// redisSlot is the keys that a script may use together, and that go back together. A Redis Cluster has one for
// each partition, and a single Redis one for all. Any goroutine may use it.
type redisSlot struct {
	store *redisConnection
	index int
	// prefix starts each of its keys.
	prefix  string
	commits commitQueue
}

func (s *redisConnection) makeSlots() {
	if s.cluster == nil {
		s.slots = []*redisSlot{{store: s, prefix: s.prefix}}
		return
	}
	for i, tag := range hashTags {
		s.slots = append(s.slots, &redisSlot{store: s, index: i, prefix: s.prefix + "{" + tag + "}:"})
	}
}

// home has what the world has only once: its lease, its indexes, its label and its secrets.
func (s *redisConnection) home() *redisSlot { return s.slots[0] }

func (s *redisConnection) slot(p store.Partition) *redisSlot { return s.slots[int(p)%len(s.slots)] }

func (s *redisConnection) slotOf(name string) *redisSlot { return s.slot(store.PartitionOf(name)) }

// eachSlot calls do for all slots at once.
func (s *redisConnection) eachSlot(do func(*redisSlot) error) error { return inParallel(s.slots, do) }

// bySlot calls do, at once for each slot that has any of count names, with the indexes of those.
func (s *redisConnection) bySlot(count int, name func(i int) string, do func(slot *redisSlot, indexes []int) error) error {
	indexes := map[*redisSlot][]int{}
	for i := range count {
		slot := s.slotOf(name(i))
		indexes[slot] = append(indexes[slot], i)
	}
	return inParallel(slices.Collect(maps.Keys(indexes)), func(slot *redisSlot) error { return do(slot, indexes[slot]) })
}

// sendEach sends a command for each name to its slot, and returns the replies in the order of the names.
func (s *redisConnection) sendEach(ctx context.Context, names []string, build func(slot *redisSlot, name string) command) (replies, error) {
	all := make(replies, len(names))
	return all, s.bySlot(len(names), func(i int) string { return names[i] }, func(slot *redisSlot, indexes []int) error {
		commands := make([]command, len(indexes))
		for k, i := range indexes {
			commands[k] = build(slot, names[i])
		}
		some, err := slot.send(ctx, request{commands: commands})
		for k, reply := range some {
			all[indexes[k]] = reply
		}
		return err
	})
}

// inParallel returns one of the errors: a loss, if there is one.
func inParallel[T any](items []T, do func(T) error) (failure error) {
	if len(items) == 1 {
		return do(items[0])
	}
	var group sync.WaitGroup
	errs := make([]error, len(items))
	for i, item := range items {
		group.Go(func() { errs[i] = do(item) })
	}
	group.Wait()
	for _, err := range errs {
		if failure == nil || isLoss(err) || errors.Is(err, store.ErrLost) {
			failure = err
		}
	}
	return failure
}
