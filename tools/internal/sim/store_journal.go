package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/store"
)

var errDiskFull = errors.New("no space is left on the store's disk")

// storedJournal is the journal in the database. The index is lost in a failover only together with the
// lease, and the streams are apart from both.
type storedJournal struct {
	index   []byte
	streams map[string]*storedStream
	// build is that of the last append.
	build string
	// fullUntil is until when appends fail, and checkpointsFullUntil the same for checkpoints.
	fullUntil, checkpointsFullUntil time.Duration
	// forgetful makes it confirm appends that it drops, to show that the checkers notice.
	forgetful bool
}

type storedStream struct {
	// entries follow the ones that have been trimmed.
	trimmed         uint64
	entries         [][]byte
	sealed, damaged bool
	// lost were confirmed after entries, and have gone in a failover. Its node keeps them from the number kept on.
	lost [][]byte
	kept uint64
	// decoder reads along for the checker.
	decoder journal.Decoder
}

func (s *storedStream) next() uint64 { return s.trimmed + uint64(len(s.entries)) + 1 }

// goBack loses some last entries. A store that loses more than a node keeps stops the world, which is tested on a real Redis.
func (s *storedStream) goBack(count int) {
	for ; count > 0 && !s.sealed && len(s.entries) > 0 && s.next() > s.kept; count-- {
		last := len(s.entries) - 1
		s.entries, s.lost = s.entries[:last], slices.Insert(s.lost, 0, s.entries[last])
	}
}

// bringBack undoes that for the entries before a number.
func (s *storedStream) bringBack(before uint64) {
	for len(s.lost) > 0 && s.next() < before {
		s.entries, s.lost = append(s.entries, s.lost[0]), s.lost[1:]
	}
}

func (c *storeClient) ReadJournalIndex(ctx context.Context, lease store.WorldLease) (index []byte, err error) {
	err = c.call(ctx, func(d *database) error {
		if d.record.WorldLease != lease {
			return store.ErrStale
		}
		index = d.journal.index
		return nil
	})
	return index, err
}

func (c *storeClient) SwapJournalIndex(ctx context.Context, lease store.WorldLease, old, next []byte) (swapped bool, err error) {
	err = c.write(ctx, func(d *database) error {
		if d.record.WorldLease != lease {
			return store.ErrStale
		}
		if swapped = bytes.Equal(d.journal.index, old); swapped {
			d.journal.index, d.past = next, nil
		}
		return nil
	})
	return swapped, err
}

func (c *storeClient) CreateStream(ctx context.Context, name string) error {
	return c.write(ctx, func(d *database) error {
		if d.journal.streams[name] == nil {
			d.journal.streams[name] = &storedStream{}
		}
		return nil
	})
}

func (c *storeClient) AppendStream(ctx context.Context, name string, number uint64, entry []byte) error {
	sim, e := c.sim, c.sim.streams[name]
	sim.trigger.reached(duringAppend, c.machine, nil)
	return c.write(ctx, func(d *database) error {
		s := d.journal.streams[name]
		if s == nil || s.sealed {
			sim.counts.SealedAppends++
			return store.ErrStale
		}
		switch next := s.next(); {
		case sim.now < d.journal.fullUntil:
			return errDiskFull
		case d.journal.forgetful:
		case number > next && len(s.lost) > 0:
			return store.StreamGapError{Next: next}
		case number == next && len(s.lost) > 0:
			if sim.counts.AppendedAgain++; !bytes.Equal(entry, s.lost[0]) {
				sim.abort(sim.latest, "journal", "%s appends another entry %d than before", c.machine.name, number)
			}
			s.bringBack(next + 1)
		case number > next:
			sim.abort(sim.latest, "journal", "%s appends entry %d after entry %d", c.machine.name, number, next-1)
		case number == next:
			s.entries, d.journal.build = append(s.entries, entry), c.build
			if e != nil {
				e.appended(&s.decoder, entry)
			}
		}
		return nil
	})
}

func (c *storeClient) SealStream(ctx context.Context, name string) (entries [][]byte, err error) {
	c.sim.trigger.reached(duringSeal, c.machine, nil)
	err = c.write(ctx, func(d *database) error {
		s := d.journal.streams[name]
		if s == nil || s.damaged {
			return store.ErrUnreadable
		} else if len(s.lost) > 0 { // which Redis tells by what others have seen of the stream
			s.sealed, c.sim.operator.damaged, c.sim.operator.intervened = true, true, true
			return store.ErrUnreadable
		}
		s.sealed, entries = true, slices.Clone(s.entries)
		return nil
	})
	return entries, err
}

func (c *storeClient) TrimStream(ctx context.Context, name string, before uint64) error {
	if s := c.sim.store.journal.streams[name]; s != nil {
		s.kept = max(s.kept, before)
		s.bringBack(before)
	}
	return c.write(ctx, func(d *database) error {
		for s := d.journal.streams[name]; s != nil && !s.sealed && len(s.entries) > 0 && s.trimmed+1 < before; s.trimmed++ {
			s.entries = s.entries[1:]
		}
		return nil
	})
}

func (c *storeClient) DeleteStream(ctx context.Context, name string) error {
	return c.write(ctx, func(d *database) error { delete(d.journal.streams, name); return nil })
}
