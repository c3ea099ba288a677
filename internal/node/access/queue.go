package access

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

const (
	// roundEvery is how often free places are given out, and tellEvery how often all hear their places.
	roundEvery = 100 * time.Millisecond
	tellEvery  = protocol.QueueEvery / 2
	// keepTurnFor is how long someone stays at the front whose login meets a recovery or an outage of the store.
	keepTurnFor = time.Minute
)

// queue has those who wait for a place on a node that is full.
type queue struct {
	waiting []*request
	// byName lets one name take only one place.
	byName map[string]*request
	// called counts those whose turn has come, and whose logins are under way.
	called int
	// numbered counts all who have ever waited.
	numbered uint64
	// running is set while a round is due.
	running bool
	toldAt  time.Time
	length  atomic.Int64
}

func (q *queue) insert(r *request, at int) {
	q.waiting = slices.Insert(q.waiting, at, r)
	q.byName[account.Normal(r.credential.Name)] = r
	q.length.Add(1)
}

func (q *queue) remove(r *request) {
	at := slices.Index(q.waiting, r)
	if at < 0 {
		return
	}
	q.waiting = slices.Delete(q.waiting, at, at+1)
	q.length.Add(-1)
	if name := account.Normal(r.credential.Name); q.byName[name] == r {
		delete(q.byName, name)
	}
}

// giveBack frees the place that was kept for a request, and reports whether there was one.
func (q *queue) giveBack(r *request) (called bool) {
	if called, r.called = r.called, false; called {
		q.called--
	}
	return called
}

// placeOfReturning returns where a request goes whose turn has come before: ahead of all who came later.
func (q *queue) placeOfReturning(r *request) (at int) {
	for at < len(q.waiting) && q.waiting[at].number < r.number {
		at++
	}
	return at
}

// Queued returns how many players wait. Any goroutine may call it.
func (g *Gate) Queued() int { return int(g.queue.length.Load()) }

// Room reports whether a connection may add a player to the node. While anyone waits, nobody else gets past them.
func (g *Gate) Room(b *login.Binding) bool {
	if r := g.requests[b]; r != nil && (r.called || r.skips) {
		return true
	}
	return len(g.queue.waiting) == 0 && g.free() > 0
}

func (g *Gate) free() int { return g.MaxPlayers - g.Router.Players() - g.queue.called }

var errReplaced = protocol.Refuse(protocol.CodeReplaced, "the player has logged in somewhere else, and keeps this place in the queue")

// enqueue looks for a ban first, so that nobody waits for an hour to hear of it.
func (g *Gate) enqueue(r *request, full error) {
	var ban *Ban
	name := r.credential.Name
	g.Loop.Do(r.timeout/4, func(ctx context.Context) (err error) {
		ban, err = g.bans.Find(ctx, name)
		return err
	}, func(error) { // Check looks again in any case
		switch earlier := g.queue.byName[account.Normal(name)]; {
		case !g.pending(r):
		case ban != nil:
			g.finish(r, ban.Refusal())
		case earlier != nil:
			at := slices.Index(g.queue.waiting, earlier)
			r.number = earlier.number
			g.finish(earlier, errReplaced)
			g.wait(r, at)
		case len(g.queue.waiting) >= g.MaxQueue:
			g.finish(r, full)
		default:
			g.queue.numbered++
			r.number = g.queue.numbered
			g.wait(r, len(g.queue.waiting))
		}
	})
}

func (g *Gate) wait(r *request, at int) {
	q := &g.queue
	q.insert(r, at)
	if g.tell(at); !q.running {
		q.running, q.toldAt = true, g.Loop.Now()
		g.Loop.After(roundEvery, g.round)
	}
}

func (g *Gate) tell(at int) {
	g.queue.waiting[at].binding.Peer.SendMessage(protocol.Queued{Place: at + 1, Length: len(g.queue.waiting)}.Message())
}

// round gives the free places to the first in the queue.
func (g *Gate) round() {
	q, now := &g.queue, g.Loop.Now()
	next := slices.Clone(q.waiting[:min(max(g.free(), 0), len(q.waiting))])
	for _, r := range next {
		q.remove(r)
		if r.called, q.called = true, q.called+1; r.calledAt.IsZero() {
			r.calledAt = now
		}
	}
	for _, r := range next {
		g.enter(r, r.timeout)
	}
	if now.Sub(q.toldAt) >= tellEvery {
		q.toldAt = now
		for at := range q.waiting {
			g.tell(at)
		}
	}
	if q.running = len(q.waiting) > 0; q.running {
		g.Loop.After(roundEvery, g.round)
	}
}
