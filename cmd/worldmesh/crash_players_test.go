package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// trade is the players of one life of the server, each on a goroutine.
type trade struct {
	*market
	stop func()

	mu       sync.Mutex
	lastTick client.Tick
	// transfers are the ticks on which a player saw an item arrive, and logouts those on which one asked to leave.
	transfers, logouts []client.Tick
}

func (m *market) trade(servers ...*server) *trade {
	ctx, cancel := context.WithCancel(m.t.Context())
	var players sync.WaitGroup
	tr := &trade{market: m, stop: func() { cancel(); players.Wait() }}
	m.t.Cleanup(tr.stop)
	for _, name := range m.names {
		servers := slices.Clone(servers)
		players.Go(func() {
			for tr.pause(ctx, 3*time.Second) {
				s := servers[tr.random.IntN(len(servers))]
				tr.visit(ctx, client.Options{Guest: name, Address: s.Address, CertificateSHA256: s.CertificateSHA256, NoReconnect: true})
			}
		})
	}
	return tr
}

// below returns a random time.
func (m *market) below(most time.Duration) time.Duration {
	return time.Duration(m.random.Int64N(int64(most)))
}

// pause waits for a random time below most, and reports whether to go on.
func (m *market) pause(ctx context.Context, most time.Duration) bool {
	select {
	case <-time.After(m.below(most)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// visit is one session. It ignores errors, since the server may die at any point.
func (tr *trade) visit(ctx context.Context, options client.Options) {
	var had []game.Serial
	var seen bool
	options.Handlers.Snapshot = func(r *client.Replica) {
		if r.Self() == nil {
			return
		}
		has := carried(r)
		tr.mu.Lock()
		tr.lastTick = max(tr.lastTick, r.Tick())
		for _, serial := range has {
			if seen && !slices.Contains(had, serial) {
				tr.transfers = append(tr.transfers, r.Tick())
			}
		}
		tr.mu.Unlock()
		had, seen = has, true
		tr.act(r, has)
	}
	c, err := client.Dial(ctx, options)
	if err != nil {
		return
	}
	defer c.Close()
	// Some hang up, and their avatars leave after the grace.
	if tr.pause(ctx, 2*time.Second) && tr.random.IntN(5) > 0 {
		tr.mu.Lock()
		tr.logouts = append(tr.logouts, tr.lastTick)
		tr.mu.Unlock()
		_ = c.Logout(ctx)
	}
}

func (tr *trade) act(r *client.Replica, has []game.Serial) {
	items, players := othersOf(r, game.KindItem), othersOf(r, game.KindPlayer)
	switch roll := tr.random.IntN(100); {
	case roll < 2:
		_ = r.Send(game.InputTeleport, game.Teleport{To: region.Vec3{X: tr.random.Float64()*1000 - 500, Y: tr.random.Float64()*1000 - 500}})
	case roll < 10 && len(has) > 0:
		_ = r.Send(game.InputDrop, game.Drop{Serial: has[0]})
	case roll < 40 && len(has) > 0 && len(players) > 0:
		_ = r.Send(game.InputGive, game.Give{Serial: has[tr.random.IntN(len(has))], To: players[tr.random.IntN(len(players))].ID})
	case roll >= 80 && len(items) > 0:
		_ = r.Send(game.InputPickUp, game.PickUp{Item: items[tr.random.IntN(len(items))].ID})
	}
}

// awaitMore waits for so many further transfers and logouts.
func (tr *trade) awaitMore(transfers, logouts int) {
	count := func() (int, int) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		return len(tr.transfers), len(tr.logouts)
	}
	hadT, hadL := count()
	eventually(tr.t, "players trade and log out", func() bool { nowT, nowL := count(); return nowT >= hadT+transfers && nowL >= hadL+logouts })
}

// awaitBusyMoment returns the transfers and logouts of the last second, once there are some of each.
func (tr *trade) awaitBusyMoment() (transfers, logouts int) {
	for ctx := bounded(tr.t); transfers == 0 || logouts == 0; {
		if !tr.pause(ctx, 20*time.Millisecond) {
			tr.t.Fatal("the players have stopped trading or logging out")
		}
		tr.mu.Lock()
		since := tr.lastTick - client.Tick(tr.rules.Ticks(time.Second))
		transfers, logouts = countAfter(tr.transfers, since), countAfter(tr.logouts, since)
		tr.mu.Unlock()
	}
	return transfers, logouts
}

func countAfter(ticks []client.Tick, after client.Tick) int {
	return len(slices.DeleteFunc(slices.Clone(ticks), func(tick client.Tick) bool { return tick <= after }))
}
