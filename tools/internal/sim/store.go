package sim

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/localmail"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

var errNoAnswer = errors.New("the store does not answer")

// database does in memory what the server's scripts do in Redis.
type database struct {
	leaseState
	// past has that before each write since the last save, for a failover to go back to. A store
	// that loses a save stops the world for an operator, which is tested on a real Redis.
	past []leaseState

	// checkpoint is the index of the one of the tick saved, and committed names its chunks.
	checkpoint []byte
	committed  []string
	chunks     map[string][]byte
	saved      world.Tick
	journal    storedJournal
	players    map[string]*storedPlayer
	accounts   map[string][]byte
	rows       localmail.Rows
	// unfenced makes it take any lease, to show that the checkers notice.
	unfenced bool
}

type leaseState struct {
	written time.Duration
	record  store.Membership
	// liveUntil is when the lease runs out.
	liveUntil time.Duration
	// tick is that of the newest checkpoint under this lease.
	tick world.Tick
}

// hold reports whether a lease may write. One above the stored one has been lost, and is granted again.
func (d *database) hold(lease store.WorldLease) bool {
	if d.record.Generation < lease.Generation {
		d.record.WorldLease, d.tick, d.liveUntil = lease, 0, 0
	}
	return d.record.WorldLease == lease || d.unfenced
}

// rollBack loses the changes to the lease since a time.
func (d *database) rollBack(to time.Duration) {
	for last := len(d.past) - 1; last >= 0 && d.written > to; last-- {
		d.leaseState, d.past = d.past[last], d.past[:last]
	}
}

// storeClient implements store.Store for one process. lease is that of Under.
type storeClient struct {
	*process
	lease store.WorldLease
}

// call takes a request to the store and its answer back.
func (c *storeClient) call(ctx context.Context, request func(*database) error) error {
	sim := c.sim
	if err := sleep(ctx, c.machine.storeDelay+sim.upTo(sim.period/8)); err != nil {
		return err
	}
	if sim.now < c.machine.storeDownUntil {
		return c.giveUp(ctx)
	}
	err := request(&sim.store)
	return errors.Join(err, sleep(ctx, sim.upTo(sim.period/8)))
}

// giveUp fails a call at once, as on a closed port, or after the longest that a node waits.
func (c *storeClient) giveUp(ctx context.Context) error {
	if sim := c.sim; sim.oneIn(2) {
		sim.injector.lasts(sim.timeout)
		_ = sleep(ctx, sim.timeout) // it fails either way
	}
	return errNoAnswer
}

// write is call for a request that changes the store, and whose answer can be lost.
func (c *storeClient) write(ctx context.Context, change func(*database) error) error {
	err := c.call(ctx, change)
	if sim := c.sim; err == nil && sim.now < c.machine.answersLostUntil && sim.oneIn(2) {
		sim.counts.LostAnswers++
		return c.giveUp(ctx)
	}
	return err
}

// fenced is write for the holder of the lease alone. Other spaces than the main one write characters under none.
func (c *storeClient) fenced(ctx context.Context, lease store.WorldLease, change func(*database) error) error {
	if lease == (store.WorldLease{}) && c.sim.hasSpaces() {
		return c.write(ctx, change)
	}
	return c.write(ctx, func(d *database) error {
		if !d.hold(lease) {
			c.sim.counts.FencedWrites++
			return store.ErrStale
		}
		c.sim.checker.wrote(c.process, lease)
		return change(d)
	})
}

func (c *storeClient) changeLease(d *database, change func()) {
	const kept = 256
	d.past = append(d.past[max(len(d.past)-kept, 0):], d.leaseState)
	change()
	d.written = c.sim.now
}

func (c *storeClient) Under(lease store.WorldLease) store.Store {
	return &storeClient{c.process, lease}
}
func (c *storeClient) Verify(context.Context) error { return nil }
func (c *storeClient) Place() string                { return "memory" }

func (c *storeClient) ReadMembership(ctx context.Context) (record store.Membership, live bool, err error) {
	err = c.call(ctx, func(d *database) error {
		record, live = d.record, c.sim.now < d.liveUntil
		return nil
	})
	return record, live, err
}

func (c *storeClient) SwapMembership(ctx context.Context, old, next store.Membership) error {
	return c.write(ctx, func(d *database) error {
		is := func(m store.Membership) bool {
			return d.record.WorldLease == m.WorldLease && bytes.Equal(d.record.Data, m.Data)
		}
		if !is(old) && !is(next) {
			return store.ErrStale
		}
		c.changeLease(d, func() {
			if d.record.Token != next.Token {
				d.tick = 0
			}
			d.record = next
		})
		c.sim.checker.wrote(c.process, next.WorldLease)
		return nil
	})
}

func (c *storeClient) RenewLease(ctx context.Context, lease store.WorldLease, ttl time.Duration) error {
	return c.fenced(ctx, lease, func(d *database) error {
		c.changeLease(d, func() { d.liveUntil = c.sim.now + ttl })
		return nil
	})
}
