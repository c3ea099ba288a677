package login

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// saveEvery is how often the saver looks for work.
	saveEvery = 50 * time.Millisecond
	// refreshEvery is how often an unchanged character is written again, in case the store has lost it.
	refreshEvery = 5 * time.Minute
	// maxBatch bounds one request to the store, and maxClaims the leases that one round asks for.
	maxBatch, maxClaims = 2000, 64
	// unreadableRetry is how often a damaged record is looked at again.
	unreadableRetry = 5 * time.Second
)

// savedRows are avatars as they were on a tick.
type savedRows struct {
	rows world.Rows
	tick world.Tick
}

// record is a character on its way to the store. It is written only once the world is durable up
// to its tick. Otherwise a crash could leave an item both in a character and in the world.
type record struct {
	// data is the character as of a tick, without its stamp, and seq numbers it.
	data       []byte
	stamp      character.Stamp
	asOf       world.Tick
	seq        uint64
	recordedAt time.Time
	// replayed is set if another process may have stored it already. forced is set if it has come without
	// a stamp, as one does that is to replace whatever this space has stored since.
	replayed, forced bool
	// unreadable is set while the stored record is damaged, and so must not be replaced. The store
	// is asked again at claimAfter.
	unreadable bool
	claimAfter time.Time
}

// lastRecord returns a departure's as another process is to take it, or nil.
func (r *record) lastRecord() []byte {
	if r.forced || r.data == nil {
		return r.data
	}
	return r.stamp.On(r.data)
}

// QueueSaves takes a bucket of avatars from a region. Any goroutine may call it, and it does not block.
func (m *Manager) QueueSaves(rows *world.Rows, tick world.Tick) {
	bucket := savedRows{rows.Clone(), tick}
	m.queueing.Lock()
	defer m.queueing.Unlock()
	if m.rows = append(m.rows, bucket); len(m.rows) == 1 {
		m.Loop.Post(m.saver.Wake)
	}
}

func (m *Manager) hasToSave() bool {
	m.queueing.Lock()
	defer m.queueing.Unlock()
	return len(m.rows)+len(m.unsaved)+len(m.departing) > 0
}

// save is one round of the saver: it encodes avatars, gets the leases that are missing, writes what
// is durable, and ends the logouts that this completes.
func (m *Manager) save(done func(error)) {
	m.queueing.Lock()
	buckets := m.rows
	m.rows = nil
	m.queueing.Unlock()
	for _, bucket := range buckets {
		for row := range bucket.rows.All(m.rules) {
			// A record that is not durable yet is not replaced: the newer one would have to wait too, and so for ever.
			if p := m.players[m.Name(row.Head().ID)]; p != nil && p.inWorld() && bucket.tick >= p.asOf && (m.unsaved[p.Name] == nil || p.asOf <= m.durable) {
				m.encode(p, session.Departure{Row: row, Tick: bucket.tick})
			}
		}
	}
	m.lease(m.leaseless(), func(err error) {
		m.write(func(failed error) {
			m.finishLogouts()
			done(cmp.Or(err, failed))
		})
	})
}

// encode queues an avatar for the store if it has changed, or is leaving.
func (m *Manager) encode(p *player, at session.Departure) {
	data, err := character.EncodeMove(m.rules, at.Row, at.Tick, at.Move)
	if p.asOf = at.Tick; err != nil {
		m.Metrics.Refused("invalid_save")
		m.Log.Error("a character cannot be saved; its last save stands", "player", p.Name, "error", err)
	} else if p.state == leaving || !bytes.Equal(data, p.data) || m.Loop.Now().Sub(p.recordedAt) > refreshEvery {
		stamp := character.StampAt(m.rules, at.Tick, at.Move)
		stamp.From.Generation = m.Generation
		m.setRecord(p, stamp, data)
	}
}

func (m *Manager) setRecord(p *player, stamp character.Stamp, data []byte) {
	p.stamp, p.data, p.recordedAt, p.seq, m.unsaved[p.Name] = stamp, data, m.Loop.Now(), p.seq+1, p
	m.saver.Wake()
}

// due returns the players whose records may be written now and who pass a test.
func (m *Manager) due(test func(*player) bool) []*player {
	players := map[string]*player{}
	for name, p := range m.unsaved {
		if p.asOf <= m.durable && p.state != delegated && test(p) {
			players[name] = p
		}
	}
	return inOrder(players)
}

// leaseless leaves out a player who may yet resume, since a claim would void their token, and the
// world has their avatar meanwhile.
func (m *Manager) leaseless() []*player {
	players := m.due(func(p *player) bool {
		return p.lease.Holder == "" && p.state != waiting && m.Loop.Now().After(p.claimAfter)
	})
	return players[:min(len(players), maxClaims)]
}

// lease first drops the records that are superseded, if a claim could end a session in another space.
func (m *Manager) lease(players []*player, done func(error)) {
	if len(players) == 0 || !m.Router.spaces {
		m.reclaim(players, done)
		return
	}
	names, stored := make([]string, len(players)), [][]byte(nil)
	for i, p := range players {
		names[i] = p.Name
	}
	m.call("locate", func(ctx context.Context) (err error) {
		stored, err = m.Store.ReadCharacters(ctx, names)
		return err
	}, func(err error) {
		if err != nil {
			done(m.Host.Explain(err))
			return
		}
		var current []*player
		for i, p := range players {
			if p.lease.Holder != "" || !m.dropSuperseded(p, stored[i]) {
				current = append(current, p)
			}
		}
		m.reclaim(current, done)
	})
}

func (m *Manager) dropSuperseded(p *player, stored []byte) bool {
	if m.unsaved[p.Name] != p || !m.superseded(p, stored) {
		return false
	}
	p.data = nil
	delete(m.unsaved, p.Name)
	return true
}

// reclaim gets leases, one after another until the store fails.
func (m *Manager) reclaim(players []*player, done func(error)) {
	if len(players) == 0 {
		done(nil)
		return
	}
	p, lease, stored := players[0], store.Lease{}, []byte(nil)
	if p.busy || p.lease.Holder != "" || p.state != playing && p.state != saving { // a login brings a lease of its own
		m.reclaim(players[1:], done)
		return
	}
	request := store.Claim{Name: p.Name, Node: m.Router.Node, TTL: m.Router.TTL, KeepSession: p.state == saving} // a move must leave the resume token good
	_, request.ResumeHash = token.NewResume(p.Name)
	p.busy = true
	m.call("claim", func(ctx context.Context) (err error) {
		lease, stored, err = m.Store.Claim(ctx, request)
		return err
	}, func(err error) {
		p.lease, p.resumeHash, p.busy, p.unreadable = lease, request.ResumeHash, false, errors.Is(err, store.ErrUnreadable)
		if p.unreadable {
			p.claimAfter, _ = m.Loop.Now().Add(unreadableRetry), m.unreadable(p.Name, err)
		} else if err != nil {
			done(m.Host.Explain(err))
			return
		} else if stamp, _ := character.Split(stored); !m.dropSuperseded(p, stored) {
			p.epoch = stamp.Epoch
		}
		m.reclaim(players[1:], done)
	})
}

// write stores the records that are durable and have a lease.
func (m *Manager) write(done func(error)) {
	players := m.due(func(p *player) bool { return p.lease.Holder != "" })
	writes := make([]store.Write, len(players))
	for i, p := range players {
		writes[i] = store.Write{Lease: p.lease, Seq: p.seq, Data: m.stamped(p)}
	}
	inBatches(m, "save", writes, 0, m.Store.Save, func(i int, refused error) {
		if p := players[i]; refused != nil {
			m.Metrics.Refused("stale_write")
			p.loseLease(writes[i].Lease)
		} else if p.seq == writes[i].Seq && m.unsaved[p.Name] == p {
			delete(m.unsaved, p.Name)
		}
	}, done)
}

// loseLease notes that the store has refused a lease, as it does after a login whose answer was lost.
func (p *player) loseLease(refused store.Lease) {
	if p.lease == refused {
		p.lease = store.Lease{}
	}
}

// renew keeps the sessions of those in the world alive.
func (m *Manager) renew(done func(error)) {
	players := slices.DeleteFunc(inOrder(m.players), func(p *player) bool { return !p.inWorld() || p.lease.Holder == "" })
	renewals := make([]store.Renewal, len(players))
	for i, p := range players {
		renewals[i] = store.Renewal{Lease: p.lease, ResumeHash: p.resumeHash}
	}
	send := func(ctx context.Context, batch []store.Renewal) ([]error, error) {
		return m.Store.Renew(ctx, batch, m.Router.TTL)
	}
	inBatches(m, "renew", renewals, 0, send, func(i int, refused error) {
		if refused != nil {
			players[i].loseLease(renewals[i].Lease)
		}
	}, done)
}

// inBatches sends the items from start on to the store, and calls each with the result of each.
func inBatches[T any](
	m *Manager, operation string, items []T, start int,
	send func(context.Context, []T) ([]error, error), each func(i int, refused error), done func(error),
) {
	if start >= len(items) {
		done(nil)
		return
	}
	var results []error
	m.call(operation, func(ctx context.Context) (err error) {
		results, err = send(ctx, items[start:min(start+maxBatch, len(items))])
		return err
	}, func(err error) {
		if err != nil {
			done(m.Host.Explain(err))
			return
		}
		for i, refused := range results {
			each(start+i, refused)
		}
		inBatches(m, operation, items, start+maxBatch, send, each, done)
	})
}
