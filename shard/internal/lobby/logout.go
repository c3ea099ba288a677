package lobby

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// Stay implements door.Stay. Once another has replaced it, nothing that it does has any effect.
// Any goroutine may use it.
type Stay struct {
	lobby  *Lobby
	player *player
	peer   door.Peer
	line   *door.Line
}

// Identity returns the player's.
func (s *Stay) Identity() Identity { return Identity{s.player.name, s.player.id} }

// Line implements door.Stay.
func (s *Stay) Line() *door.Line { return s.line }

// Drop implements door.Stay.
func (s *Stay) Drop() {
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
func (s *Stay) Logout(ctx context.Context) error {
	l, p := s.lobby, s.player
	l.mu.Lock()
	current := p.stay == s
	if current {
		l.leave(p)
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
		p.turn <- struct{}{} // a login that is under way goes first
		defer func() { <-p.turn }()
		l.mu.Lock()
		defer l.mu.Unlock()
		if p.grace == timer && p.stay == nil && !l.closed {
			l.leave(p)
		}
	})
	p.grace = timer
}

// endGrace stops the wait for a player, if there is one. The lock must be held.
func (p *player) endGrace() {
	if p.grace != nil {
		p.grace.Stop()
	}
}

// leave starts taking an avatar out of the world. The saver does the rest. The lock must be held.
func (l *Lobby) leave(p *player) {
	if !p.leaving {
		p.leaving, l.departing[p] = true, struct{}{}
		p.endGrace()
		p.askedToLeave.Store(true)
		p.session.Leave()
	}
}

// errFaulted is final, since a client that came straight back would meet the same fault.
var errFaulted = wire.Refuse(wire.CodeDenied, "the game has failed for this character, which was taken out of the world: the server's log has the cause")

// avatarLeft notes that an avatar is out of the world: as asked, or because its code has failed.
// It must be among the departing at once, or the checkpoint of that tick would lack the character.
func (l *Lobby) avatarLeft(p *player, row world.Row, tick world.Tick) {
	p.left.Store(&savedRows{row, tick})
	if p.askedToLeave.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.leaving {
		return // or another node has just taken the player over, and the directory tells that one
	}
	if p.stay != nil {
		p.stay.peer.Close(errFaulted)
	}
	l.leave(p)
}

// retire ends the session of a player who is saved, and forgets them.
func (l *Lobby) retire(ctx context.Context, p *player, lease store.Lease, left world.Tick) {
	if lease.Holder != "" {
		l.release(context.WithoutCancel(ctx), lease)
	}
	close(p.settled)
	// Every region must have seen the avatar go before one with the same id can come, and those
	// of another node may be FarTicks behind.
	for l.Mesh.Tick() < left+2*l.rules.FarTicks && ctx.Err() == nil {
		time.Sleep(min(l.rules.Period, saveEvery))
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
