package lobby

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/character"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

const (
	// rowsQueue is how many buckets may wait for the saver. One that finds no room is dropped: it
	// comes round again a second later.
	rowsQueue = 1024
	// saveEvery is how often the saver looks for work.
	saveEvery = 50 * time.Millisecond
	// refreshEvery is how often an unchanged character is written again, in case the store has lost it.
	refreshEvery = time.Minute
	// maxBatch bounds one request to the store.
	maxBatch = 2000
)

// savedRows are avatars, back to back, as they were on a tick.
type savedRows struct {
	rows []byte
	tick world.Tick
}

// saving is a player's way to the store.
type saving struct {
	// record is the newest state, as of the tick asOf. seq numbers it, and stored is the newest
	// number that the store has.
	record      []byte
	asOf        world.Tick
	seq, stored uint64
	recordedAt  time.Time
	// final is set once record is the last, and evicted if the store will take no more.
	final, evicted bool
	// settled is closed when there is nothing more to be saved.
	settled chan struct{}
}

// QueueSaves takes a bucket of avatars from a region. It does not block.
func (l *Lobby) QueueSaves(rows []byte, tick world.Tick) {
	if !l.rows.Push(savedRows{bytes.Clone(rows), tick}) {
		l.Metrics.Dropped("saves")
	}
}

// Run saves characters and renews sessions until ctx ends.
func (l *Lobby) Run(ctx context.Context) {
	defer close(l.stopped)
	var tasks sync.WaitGroup
	tasks.Go(func() { l.every(ctx, saveEvery, "saving characters", l.save) })
	tasks.Go(func() { l.every(ctx, l.TTL/3, "renewing sessions", l.renew) })
	tasks.Wait()
}

// every repeats a job, and logs only when it starts or stops failing.
func (l *Lobby) every(ctx context.Context, period time.Duration, what string, job func(context.Context) error) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := job(ctx)
		switch {
		case err != nil && !failing && ctx.Err() == nil:
			l.Log.Error(what+" fails; play goes on, and it will be tried again", "error", err)
		case err == nil && failing:
			l.Log.Info(what + " works again")
		}
		failing = err != nil
	}
}

// offer encodes an avatar, and queues it for the store if it has changed.
func (l *Lobby) offer(row world.Row, tick world.Tick, final bool) {
	record, err := character.Encode(l.rules, row, tick)
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.players[row.Head().ID]
	if p == nil || p.session == nil || p.final || tick < p.asOf {
		return
	}
	p.asOf, p.final = tick, final
	if err != nil {
		l.Metrics.Refused("invalid_save")
		l.Log.Error("a character cannot be saved; its last save stands", "player", p.name, "error", err)
	} else if !bytes.Equal(record, p.record) || time.Since(p.recordedAt) > refreshEvery {
		p.record, p.recordedAt = record, time.Now()
		l.resave(p)
	}
	l.settle(p)
}

// resave queues a player's record for the store. The lock must be held.
func (l *Lobby) resave(p *player) {
	if p.record != nil && !p.evicted && l.players[p.id] == p {
		p.seq++
		l.unsaved[p] = struct{}{}
	}
}

// settle ends the wait for a player's last save, if it is over. The lock must be held.
func (l *Lobby) settle(p *player) {
	select {
	case <-p.settled:
	default:
		if p.final && (p.stored == p.seq || p.evicted) {
			close(p.settled)
		}
	}
}

func (l *Lobby) save(ctx context.Context) error {
	for range l.rows.Len() {
		bucket, _ := l.rows.Pop()
		for len(bucket.rows) > 0 {
			var row world.Row
			row, bucket.rows = l.rules.CutRow(bucket.rows)
			l.offer(row, bucket.tick, false)
		}
	}

	l.mu.Lock()
	var players []*player
	var writes []store.Write
	for p := range l.unsaved {
		players, writes = append(players, p), append(writes, store.Write{Lease: p.lease, Seq: p.seq, Data: p.record})
	}
	l.mu.Unlock()

	return inBatches(ctx, l, "save", writes, l.Store.Save, func(i int, refused error) {
		p := players[i]
		if p.seq == writes[i].Seq {
			delete(l.unsaved, p)
		}
		if refused != nil {
			l.Metrics.Refused("stale_write")
			go l.overtaken(p, writes[i].Lease)
			return
		}
		p.stored = writes[i].Seq
		l.settle(p)
	})
}

func (l *Lobby) renew(ctx context.Context) error {
	l.mu.Lock()
	var players []*player
	var renewals []store.Renewal
	for _, p := range l.players {
		if p.session != nil && !p.leaving {
			players, renewals = append(players, p), append(renewals, store.Renewal{Lease: p.lease, ResumeHash: p.resumeHash})
		}
	}
	l.mu.Unlock()

	return inBatches(ctx, l, "renew", renewals, l.renewBatch, func(i int, refused error) {
		if errors.Is(refused, store.ErrStale) && !players[i].leaving {
			go l.overtaken(players[i], renewals[i].Lease)
		}
	})
}

func (l *Lobby) renewBatch(ctx context.Context, batch []store.Renewal) ([]error, error) {
	return l.Store.Renew(ctx, batch, l.TTL)
}

// inBatches sends items to the store, and calls done with each one's result and the lock held.
func inBatches[T any](
	ctx context.Context, l *Lobby, operation string, items []T,
	request func(context.Context, []T) ([]error, error), done func(i int, refused error),
) error {
	for start := 0; start < len(items); start += maxBatch {
		bounded, cancel := context.WithTimeout(ctx, storeTimeout)
		started := time.Now()
		results, err := request(bounded, items[start:min(start+maxBatch, len(items))])
		cancel()
		if l.Metrics.Store(operation, time.Since(started), err); err != nil {
			return err
		}
		l.mu.Lock()
		for i, refused := range results {
			done(start+i, refused)
		}
		l.mu.Unlock()
	}
	return nil
}
