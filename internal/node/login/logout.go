package login

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// finishLogouts ends the logouts and moves that are durable and stored.
func (m *Manager) finishLogouts() {
	for _, p := range inOrder(m.departing) {
		if p.state != saving || p.busy || m.unsaved[p.Name] != nil || p.asOf > m.durable {
			continue
		}
		if a := p.order; a != nil {
			p.order = nil
			a.resume(p)
		} else if m.become(p, saved); p.goesOn { // the session lasts, so that the client can resume on the way
			m.sendOn(p)
		} else {
			m.release(p, func() {
				if p.binding != nil {
					p.unbind(nil)
				}
				m.retire(p)
			})
		}
	}
}

func (m *Manager) sendOn(p *player) {
	if b := p.binding; b != nil {
		p.unbind(nil)
		b.goOn(onward{Space: p.stamp.Owner(), Life: p.stamp.Life, Moved: true})
	}
	m.retire(p)
}

// retire frees a name. Every region must have seen the avatar go before one with the same id can come, and
// those of another node may be FarTicks behind.
func (m *Manager) retire(p *player) {
	m.Loop.When(saveEvery, func() bool { return m.Engine.Tick() >= p.asOf+2*m.rules.FarTicks }, func() {
		if m.become(p, gone); p.session != nil {
			m.Engine.Directory().Forget(p.session)
		}
	})
}

// release ends a session in the store. If that fails, the session expires by itself.
func (m *Manager) release(p *player, done func()) {
	if lease := p.lease; lease.Holder == "" {
		done()
	} else {
		m.call("release", func(ctx context.Context) error { return m.Store.Release(ctx, lease) }, func(error) { done() })
	}
}

// Departed returns the records of those who had left by a tick. They are in no region, so they are
// part of its checkpoint until their own records are stored.
func (m *Manager) Departed(tick world.Tick) map[string][]byte {
	records := map[string][]byte{}
	for name, p := range m.departing {
		if (p.state == saving || p.state == delegated) && p.asOf <= tick && p.data != nil {
			records[name] = p.lastRecord()
		}
	}
	return records
}

// SetDurable notes that the world up to a tick would survive a crash, which lets records up to it be stored.
func (m *Manager) SetDurable(tick world.Tick) {
	before := m.durable
	m.durable = max(before, tick)
	for _, p := range m.departing {
		if p.state == saving && before < p.asOf && p.asOf <= m.durable { // its player waits
			m.saver.Hurry()
			return
		}
	}
}

// Start takes this node's share of the players of the recovered world.
// The avatars wait for their players as after any lost connection. A login finds
// them in the world, so the world wins over the characters' own records.
func (m *Manager) Start(c *checkpoint.Checkpoint) {
	m.Rearranged(m.Engine.Layout())
	mine := func(name string) bool { return m.keepers.home(name) == m.RPC.Self() }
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
	if slices.Contains(m.keepers.nodes, m.RPC.Self()) {
		if m.durable = m.Engine.Tick(); m.rules.Space == world.Main {
			m.index()
		}
	}
}

// end fails the attempts and logouts of a world that has ended, and returns the connections that it had.
func (m *Manager) end() (connected []*Binding) {
	m.closed = true
	for _, a := range inTurn(m.attempts) {
		a.answer(errNoWorld)
	}
	for _, p := range inOrder(m.players) {
		if m.count(p, -1); p.binding == nil {
			continue
		}
		// An instance is on one node, so it is known exactly which inputs it has taken.
		if connected = append(connected, p.binding); m.rules.Space.Instance != "" {
			p.binding.holdInputs()
		}
		p.binding.detach(errNoWorld)
	}
	return connected
}

// keepDeparture has the saver store a record that another process took.
func (m *Manager) keepDeparture(last departure) {
	p := m.add(Identity{Name: last.Name})
	if p.asOf = last.AsOf; last.Record != nil {
		stamp, body := character.Split(last.Record)
		if p.replayed, p.forced = stamp != (character.Stamp{}), stamp == (character.Stamp{}); p.forced {
			stamp = character.StampAt(m.rules, last.AsOf, nil)
		}
		p.goesOn = stamp.Arriving() || stamp.Renewal
		m.setRecord(p, stamp, body)
	}
	m.become(p, saving)
}

// Flush writes the characters of a world that has stopped, once its last checkpoint is stored.
func (m *Manager) Flush(state *tickio.State, done func(error)) {
	for _, row := range state.Entities(m.rules) {
		if p := m.players[m.Name(row.Head().ID)]; p != nil && p.session != nil {
			m.encode(p, session.Departure{Row: row, Tick: state.Tick})
		}
	}
	m.write(func(err error) {
		if err != nil {
			err = fmt.Errorf("saving characters: %w: they are in the checkpoint, and are written after the next start", err)
		}
		done(err)
	})
}
