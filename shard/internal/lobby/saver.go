package lobby

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/character"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/repeat"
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
//
// A record is written only once a checkpoint of its tick or a later one is stored. Otherwise a
// crash could leave an item both in a character and where the checkpoint has it.
type saving struct {
	// record is the state as of the tick asOf, and seq numbers it.
	record     []byte
	asOf       world.Tick
	seq        uint64
	recordedAt time.Time
	// final is set once record is the last.
	final bool
	// bequeathed is set while it is for another node to store.
	bequeathed bool
	// unreadable is set while the stored record is damaged, and so must not be replaced.
	// The store is asked again at claimAfter.
	unreadable bool
	claimAfter time.Time
	// settled is closed when the last record is stored.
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
	defer l.retiring.Wait()
	var tasks sync.WaitGroup
	tasks.Go(func() { repeat.Every(ctx, l.Log, saveEvery, "saving characters", l.save) })
	tasks.Go(func() { repeat.Every(ctx, l.Log, l.TTL/3, "renewing sessions", l.renew) })
	_, _, _ = l.accounts.Find(ctx, "") // gives old characters their accounts before a login has to wait for that
	tasks.Wait()
}

// offer encodes an avatar, and queues it for the store if it has changed.
func (l *Lobby) offer(row world.Row, tick world.Tick, final bool) {
	record, err := character.Encode(l.rules, row, tick)
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.players[l.Name(row.Head().ID)]
	if p == nil || p.session == nil || p.final || tick < p.asOf && !final {
		return
	}
	// A record that awaits its checkpoint stays, or each might be replaced just before its turn.
	if _, unsaved := l.unsaved[p]; unsaved && p.asOf > l.checkpointed && !final {
		return
	}
	p.asOf, p.final = tick, final
	if err != nil {
		l.Metrics.Refused("invalid_save")
		l.Log.Error("a character cannot be saved; its last save stands", "player", p.name, "error", err)
	} else if final || !bytes.Equal(record, p.record) || time.Since(p.recordedAt) > refreshEvery {
		l.setRecord(p, record)
	}
}

// setRecord queues a record for the store. The lock must be held.
func (l *Lobby) setRecord(p *player, record []byte) {
	p.record, p.recordedAt, p.seq, l.unsaved[p] = record, time.Now(), p.seq+1, struct{}{}
}

// offerLeft takes the last rows of the avatars that have left the world.
func (l *Lobby) offerLeft() {
	var rows []*savedRows
	l.mu.Lock()
	for p := range l.departing {
		if last := p.left.Load(); last != nil && !p.final && len(last.rows) == 0 {
			p.asOf, p.final = last.tick, true // it never joined, so there is nothing to save
		} else if last != nil && !p.final {
			rows = append(rows, last)
		}
	}
	l.mu.Unlock()
	for _, last := range rows {
		l.offer(last.rows, last.tick, true)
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
	l.offerLeft()
	err := l.claimMissing(ctx)
	if err == nil {
		err = l.write(ctx)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for p := range l.departing {
		if _, unsaved := l.unsaved[p]; p.final && !unsaved && !p.bequeathed && p.asOf <= l.checkpointed {
			delete(l.departing, p)
			lease, left := p.lease, p.asOf
			l.retiring.Go(func() { l.retire(ctx, p, lease, left) })
		}
	}
	return err
}

// write stores the records that a checkpoint covers.
func (l *Lobby) write(ctx context.Context) error {
	l.mu.Lock()
	var players []*player
	var writes []store.Write
	for p := range l.unsaved {
		if p.asOf <= l.checkpointed && p.lease.Holder != "" && !p.bequeathed {
			players, writes = append(players, p), append(writes, store.Write{Lease: p.lease, Seq: p.seq, Data: p.record})
		}
	}
	l.mu.Unlock()

	return inBatches(ctx, l, "save", writes, l.Store.Save, func(i int, refused error) {
		switch p := players[i]; {
		case refused != nil:
			l.Metrics.Refused("stale_write")
			p.loseLease(writes[i].Lease)
		case p.seq == writes[i].Seq:
			delete(l.unsaved, p)
		}
	})
}
