package lobby

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// stay implements door.Stay. Once another has replaced it, nothing that it does has any effect.
type stay struct {
	lobby  *Lobby
	player *player
	peer   door.Peer
	line   *door.Line
}

// Line implements door.Stay.
func (s *stay) Line() *door.Line { return s.line }

// Drop implements door.Stay.
func (s *stay) Drop() {
	l, p := s.lobby, s.player
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.stay == s {
		p.session.Disconnect(s.line)
		p.stay = nil
		l.await(p, l.Grace)
	}
}

// Logout implements door.Stay.
func (s *stay) Logout(ctx context.Context) error {
	l, p := s.lobby, s.player
	l.mu.Lock()
	current := p.stay == s
	if current {
		l.leave(p, nil)
	}
	l.mu.Unlock()
	if !current {
		return nil
	}
	select {
	case <-p.settled:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// await gives a player that long to connect. The lock must be held.
func (l *Lobby) await(p *player, grace time.Duration) {
	if p.leaving {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(grace, func() {
		l.inTurn(p, func() {
			if p.grace == timer && p.stay == nil {
				l.leave(p, nil)
			}
		})
	})
	p.grace = timer
}

// endGrace stops the wait for a player, if there is one. The lock must be held.
func (p *player) endGrace() {
	if p.grace != nil {
		p.grace.Stop()
	}
}

// inTurn calls fn with the lock held, at a moment when no login of the player is under way.
func (l *Lobby) inTurn(p *player, fn func()) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
}

// leave starts taking an avatar out of the world, and closes its connection if there is a reason
// to give. The lock must be held.
func (l *Lobby) leave(p *player, why *wire.Refusal) {
	if why != nil && p.stay != nil {
		p.stay.peer.Close(why)
	}
	if p.leaving {
		return
	}
	p.leaving = true
	p.endGrace()
	p.session.Leave()
	go l.retire(p)
}

// retire sees a leaving player out: saved, released, and then forgotten.
func (l *Lobby) retire(p *player) {
	var last savedRows
	select {
	case last = <-p.left:
		l.offer(last.rows, last.tick, true)
	case <-l.stopped:
		return
	}
	select {
	case <-p.settled:
	case <-l.stopped:
		return
	}
	l.mu.Lock()
	lease, closed := p.lease, l.closed
	l.mu.Unlock()
	if !closed {
		l.release(context.Background(), lease)
	}
	// Every region must have seen the avatar go before one with the same id can come.
	for !closed && l.Mesh.Tick() < last.tick+l.rules.FarTicks {
		select {
		case <-time.After(l.rules.Period):
		case <-l.stopped:
			return
		}
	}
	l.Log.Debug("a player has left", "player", p.name)
	l.forget(p)
}

// release ends a session in the store. If that fails, the session expires by itself.
func (l *Lobby) release(ctx context.Context, lease store.Lease) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	started := time.Now()
	err := l.Store.Release(ctx, lease)
	l.Metrics.Store("release", time.Since(started), err)
}

// overtaken deals with a lease that the store no longer honours. If the player has only logged in
// here again, the save is repeated under the new lease. Otherwise another process has them.
func (l *Lobby) overtaken(p *player, lease store.Lease) {
	l.inTurn(p, func() {
		switch {
		case p.lease != lease:
			l.resave(p)
		case !p.evicted:
			l.evict(p)
		}
	})
}

// evict removes, unsaved, an avatar whose player another process has. The lock must be held.
func (l *Lobby) evict(p *player) {
	l.Log.Warn("a player has logged in on another server; removing the avatar here", "player", p.name)
	p.evicted = true
	l.leave(p, errReplaced)
	l.settle(p)
}
