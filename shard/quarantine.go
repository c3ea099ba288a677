package shard

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/quarantine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// quarantineTimeout bounds one exchange with the store's list.
const quarantineTimeout = 5 * time.Second

// quarantineKeeper gives one world's engine the store's list of game code that must not run, and gives the
// store the state of the entities that this takes out of play. Any goroutine may use it.
type quarantineKeeper struct {
	shard  *server
	engine *engine.Engine
	// joins is set on a node that the world is about to wait for, which must not wait for the store.
	joins bool

	mu sync.Mutex
	// settled is set while nothing in the list awaits a verdict, so that it need not be read.
	settled bool
	// seen has the entities that a region has held, and unkept those whose state the store may lack.
	seen   map[world.ID]bool
	unkept []heldRow
	// read is when the engine's list was asked for, so that an older one does not replace it.
	read time.Time
}

type heldRow struct {
	row  world.Row
	tick world.Tick
}

func (s *server) quarantine() quarantine.Registry { return quarantine.Registry{Store: s.store} }

// awaitList comes before the first tick. It tries once even if ctx has ended, since a stop runs some ticks too.
func (k *quarantineKeeper) awaitList(ctx context.Context) {
	for !k.joins {
		if k.refresh(context.WithoutCancel(ctx)) == nil || !wait.Sleep(ctx, quarantine.PollEvery/5) {
			break
		}
	}
	if open := k.shard.quarantined.Load(); open > 0 && !k.joins && k.engine.Rules().Space == world.Main {
		k.shard.log.Warn(`the world runs without game code that did not return; "quarantine" lists it`, "in_quarantine", open)
	}
}

// followQuarantine reads the list for the worlds that need it. The store's failures are logged elsewhere.
func (s *server) followQuarantine(ctx context.Context) {
	for wait.Sleep(ctx, quarantine.PollEvery) {
		list := sync.OnceValue(func() quarantineList { return s.readQuarantine(ctx) })
		s.watchdogs.each(func(w *watchdog) { w.quarantine.follow(ctx, list) })
	}
}

// quarantineList is one reading of the store's.
type quarantineList struct {
	records []quarantine.Record
	err     error
	asked   time.Time
}

func (s *server) readQuarantine(ctx context.Context) quarantineList {
	ctx, cancel := context.WithTimeout(ctx, quarantineTimeout)
	defer cancel()
	list := quarantineList{asked: time.Now()}
	list.records, list.err = s.quarantine().List(ctx)
	return list
}

func (k *quarantineKeeper) follow(ctx context.Context, read func() quarantineList) {
	k.mu.Lock()
	settled, unkept := k.settled, k.unkept
	k.mu.Unlock()
	if settled && len(unkept) == 0 {
		return
	}
	list := read()
	for k.apply(list); list.err == nil && len(unkept) > 0 && k.keep(ctx, list.records, unkept[0]); unkept = unkept[1:] {
		k.mu.Lock()
		k.unkept = k.unkept[1:]
		k.mu.Unlock()
	}
}

func (k *quarantineKeeper) refresh(ctx context.Context) error {
	list := k.shard.readQuarantine(ctx)
	k.apply(list)
	return list.err
}

func (k *quarantineKeeper) apply(list quarantineList) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if list.asked.Before(k.read) {
		return
	}
	if k.read, k.settled = list.asked, false; list.err != nil {
		return
	}
	q, open := &engine.Quarantine{Entities: map[world.ID]tickio.QuarantineAction{}, Holding: k.holding}, 0
	for _, record := range list.records {
		if k.include(q, record); record.Verdict == quarantine.Open {
			open++
		}
	}
	k.engine.SetQuarantine(q)
	k.shard.quarantined.Store(int64(open))
	k.settled = open == 0
}

// include adds a record to a list that has all older ones.
func (k *quarantineKeeper) include(q *engine.Quarantine, r quarantine.Record) {
	switch open := r.Verdict == quarantine.Open; {
	case r.Subject == quarantine.Hook && open:
		q.Hooks = append(q.Hooks, tickio.Running{Entity: r.ID, Tick: r.Tick})
	case r.Subject == quarantine.Filter && open:
		q.Filters = append(q.Filters, replication.BlockedFilter{Kind: r.Kind, Viewer: r.Viewer, Target: r.ID})
	case r.Subject == quarantine.Hook, r.Subject == quarantine.Filter, q.Entities[r.ID] == tickio.Hold:
	case open:
		q.Entities[r.ID], q.Held = tickio.Hold, append(q.Held, r.ID)
	case r.Verdict == quarantine.Discarded:
		q.Entities[r.ID] = tickio.Discard
	default:
		q.Entities[r.ID] = tickio.Release
	}
}

func (k *quarantineKeeper) holding(row world.Row, tick world.Tick) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if id := row.Head().ID; !k.seen[id] {
		k.seen[id], k.unkept = true, append(k.unkept, heldRow{row.Clone(), tick})
	}
}

// keep reports whether it is done with an entity.
func (k *quarantineKeeper) keep(ctx context.Context, records []quarantine.Record, held heldRow) bool {
	ctx, cancel := context.WithTimeout(ctx, quarantineTimeout)
	defer cancel()
	head, kind := held.row.Head(), k.engine.Rules().KindOf(held.row)
	for _, r := range slices.Backward(records) {
		if r.ID != head.ID || r.Subject == quarantine.Filter {
			continue
		}
		state, err := json.Marshal(adminapi.HeldEntity{
			Body: adminapi.Body{
				Pos: [3]float64{head.Pos.X, head.Pos.Y, head.Pos.Z}, Vel: [3]float64{head.Vel.X, head.Vel.Y, head.Vel.Z}, Yaw: head.Yaw,
			},
			GameData: adminapi.GameDataOf(kind, held.row, held.tick),
		})
		if err == nil && r.Verdict == quarantine.Open {
			err = k.shard.quarantine().KeepState(ctx, r, state)
		}
		return err == nil
	}
	// The store has lost the record, and without one nobody could release the entity.
	_ = k.shard.quarantine().Add(ctx, quarantine.Record{
		Subject: quarantine.Entity, ID: head.ID, Kind: kind.Name, Phase: "unknown", At: unknownLine, Tick: held.tick, Node: k.shard.name, Time: time.Now().UTC(),
	})
	return false
}

// add puts a call in the store's list, so that no later world runs it, nor this one if it returns after all.
func (k *quarantineKeeper) add(ctx context.Context, call tickio.Running, at string) error {
	record := quarantine.Record{
		Subject: quarantine.Entity, ID: call.Entity, Kind: call.Kind, Viewer: call.Viewer, Phase: call.Phase, At: at, Tick: call.Tick,
		Node: k.shard.name, Time: time.Now().UTC(),
	}
	switch names := k.engine.Directory(); {
	case call.Viewer != 0:
		record.Subject, record.Player = quarantine.Filter, names.Name(call.Viewer)
	case call.Kind == "":
		record.Subject = quarantine.Hook
	case call.Kind == k.engine.Rules().Avatar.Name:
		record.Subject, record.Player = quarantine.Avatar, names.Name(call.Entity)
	}
	ctx, cancel := context.WithTimeout(ctx, quarantineTimeout)
	defer cancel()
	if err := k.shard.quarantine().Add(ctx, record); err != nil {
		return err
	}
	_ = k.refresh(ctx) // after a failure, followQuarantine tries again
	return nil
}
