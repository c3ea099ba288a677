package login

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// finishLogouts confirms those that are durable and stored.
func (m *Manager) finishLogouts() {
	for _, p := range inOrder(m.departing) {
		if p.state != saving || p.busy || m.unsaved[p.Name] != nil || p.asOf > m.durable {
			continue
		}
		m.become(p, saved)
		m.release(p, func() {
			if b := p.binding; b != nil {
				b.Detach(nil)
			}
			// Every region must have seen the avatar go before one with the same id can come, and
			// those of another node may be FarTicks behind.
			m.Loop.When(saveEvery, func() bool { return m.Engine.Tick() >= p.asOf+2*m.rules.FarTicks }, func() {
				if m.become(p, gone); p.session != nil {
					m.Engine.Directory().Forget(p.session)
				}
			})
		})
	}
}

// release ends a session in the store. If that fails, the session expires by itself.
func (m *Manager) release(p *player, done func()) {
	if lease := p.lease; lease.Holder == "" {
		done()
	} else {
		m.request("release", func(ctx context.Context) error { return m.Store.Release(ctx, lease) }, func(error) { done() })
	}
}

// Departed returns the records of those who had left by a tick. They are in no region, so they are
// part of its checkpoint until their own records are stored.
func (m *Manager) Departed(tick world.Tick) map[string][]byte {
	records := map[string][]byte{}
	for name, p := range m.departing {
		if (p.state == saving || p.state == delegated) && p.asOf <= tick && p.data != nil {
			records[name] = p.data
		}
	}
	return records
}

// SetDurable notes that the world up to a tick would survive a crash, which lets records up to it be stored.
func (m *Manager) SetDurable(tick world.Tick) { m.durable = max(m.durable, tick) }

// Start takes this node's share of the players of the recovered world, and
// starts the saver. The avatars wait for their players as after any lost connection. A login finds
// them in the world, so the world wins over the characters' own records.
func (m *Manager) Start(c *checkpoint.Checkpoint) {
	nodes := m.RPC.Nodes()
	mine := func(name string) bool { return nodes[uint64(ident.OfPlayer(name))%uint64(len(nodes))] == m.RPC.Self() }
	for _, id := range slices.Sorted(maps.Keys(c.Names)) {
		name := c.Names[id]
		m.recovered[name] = id
		if m.Engine.Directory().Know(id, name); mine(name) {
			m.keep(m.add(Identity{name, id}))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Departed)) {
		if m.recovered[name] = 0; mine(name) {
			m.keepDeparture(departure{name, c.Departed[name], m.Engine.Tick()})
		}
	}
	if slices.Contains(nodes, m.RPC.Self()) {
		m.durable = m.Engine.Tick()
		m.index()
	}
	m.Loop.Every(saveEvery, m.Log, "saving characters", m.save)
	m.Loop.Every(m.TTL/3, m.Log, "renewing sessions", m.renew)
}

// keepDeparture has the saver store a record that another process took.
func (m *Manager) keepDeparture(last departure) {
	p := m.add(Identity{Name: last.Name})
	if p.asOf = last.AsOf; last.Record != nil {
		m.setRecord(p, last.Record)
	}
	m.become(p, saving)
}

// Flush writes the characters of a world that has stopped, once its last checkpoint is stored.
func (m *Manager) Flush(state *tickio.State, done func(error)) {
	for _, row := range state.Entities(m.rules) {
		if p := m.players[m.Name(row.Head().ID)]; p != nil && p.session != nil {
			m.encode(p, row, state.Tick)
		}
	}
	m.write(func(err error) {
		if err != nil {
			err = fmt.Errorf("saving characters: %w: they are in the checkpoint, and are written after the next start", err)
		}
		done(err)
	})
}
