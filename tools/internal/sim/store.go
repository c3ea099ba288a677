package sim

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster"
	"github.com/worldmesh/worldmesh/internal/world"
)

var errNoAnswer = errors.New("the store does not answer")

// store does in memory what the server's scripts do in Redis.
type store struct {
	contents
	// past has what it held before each recent write, for a failover to go back to.
	past []contents
	// unfenced makes it take any lease, to show that the checkers notice.
	unfenced bool
}

type contents struct {
	written time.Duration
	record  cluster.Record
	// liveUntil is when the lease runs out.
	liveUntil time.Duration
	// tick is that of the newest checkpoint under this lease.
	tick       world.Tick
	checkpoint []byte
}

// hold reports whether a lease may write. One above the stored one has been lost, and is granted again.
func (s *store) hold(lease cluster.Lease) bool {
	if s.record.Generation < lease.Generation {
		s.record.Lease, s.tick, s.liveUntil = lease, 0, 0
	}
	return s.record.Lease == lease || s.unfenced
}

// rollBack loses the writes since a time.
func (s *store) rollBack(to time.Duration) {
	for last := len(s.past) - 1; last >= 0 && s.written > to; last-- {
		s.contents, s.past = s.past[last], s.past[:last]
	}
}

// call takes a request to the store and its answer back.
func (p *process) call(ctx context.Context, request func(*store) error) error {
	f, k := p.fleet, taskOf(ctx)
	if !k.sleep(f.upTo(f.period / 8)) {
		return errNoAnswer
	}
	if f.now < p.machine.storeDownUntil {
		return p.giveUp(k)
	}
	err := request(&f.store)
	if !k.sleep(f.upTo(f.period / 8)) {
		return errNoAnswer
	}
	return err
}

// giveUp fails a call at once, as on a closed port, or after the longest that a node waits.
func (p *process) giveUp(k *task) error {
	if f := p.fleet; f.oneIn(2) {
		f.storm.lasts(f.timeout)
		k.sleep(f.timeout)
	}
	return errNoAnswer
}

// write is call for a request that changes the store under a lease, unless it reports false.
func (p *process) write(ctx context.Context, lease cluster.Lease, change func(*store) bool) error {
	const kept = 256
	f := p.fleet
	err := p.call(ctx, func(s *store) error {
		before := s.contents
		if !change(s) {
			return cluster.ErrOutdated
		}
		s.written, s.past = f.now, append(s.past[max(len(s.past)-kept, 0):], before)
		f.witness.wrote(p, lease)
		return nil
	})
	if err == nil && f.now < p.machine.answersLostUntil && f.oneIn(2) {
		f.counts.LostAnswers++
		return p.giveUp(taskOf(ctx))
	}
	return err
}

// fencedWrite is write for the holder of the lease alone.
func (p *process) fencedWrite(ctx context.Context, lease cluster.Lease, change func(*store) bool) error {
	return p.write(ctx, lease, func(s *store) bool {
		if !s.hold(lease) {
			p.fleet.counts.FencedWrites++
			return false
		}
		return change(s)
	})
}

// ReadRoll implements cluster.Store.
func (p *process) ReadRoll(ctx context.Context) (record cluster.Record, live bool, err error) {
	err = p.call(ctx, func(s *store) error {
		record, live = s.record, p.fleet.now < s.liveUntil
		return nil
	})
	return record, live, err
}

// SwapRoll implements cluster.Store.
func (p *process) SwapRoll(ctx context.Context, old, next cluster.Record) error {
	return p.write(ctx, next.Lease, func(s *store) bool {
		is := func(r cluster.Record) bool { return s.record.Lease == r.Lease && bytes.Equal(s.record.Data, r.Data) }
		if !is(old) && !is(next) {
			return false
		}
		if s.record.Token != next.Token {
			s.tick = 0
		}
		s.record = next
		return true
	})
}

// RenewLease implements cluster.Store.
func (p *process) RenewLease(ctx context.Context, lease cluster.Lease, ttl time.Duration) error {
	return p.fencedWrite(ctx, lease, func(s *store) bool {
		s.liveUntil = p.fleet.now + ttl
		return true
	})
}

func (p *process) saveCheckpoint(ctx context.Context, lease cluster.Lease, tick world.Tick, data []byte) error {
	return p.fencedWrite(ctx, lease, func(s *store) bool {
		if tick < s.tick {
			return false
		}
		s.tick, s.checkpoint = tick, data
		p.fleet.counts.Checkpoints++
		return true
	})
}

func (p *process) loadCheckpoint(ctx context.Context, lease cluster.Lease) (data []byte, err error) {
	if err := p.call(ctx, func(s *store) error { data = s.checkpoint; return nil }); err != nil {
		return nil, err
	}
	record, _, err := p.ReadRoll(ctx)
	if err == nil && record.Lease != lease {
		err = cluster.ErrOutdated
	}
	return data, err
}
