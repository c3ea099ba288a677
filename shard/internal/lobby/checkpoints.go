package lobby

import (
	"context"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Departed returns the records of those who had left by a tick. They are in no region, so they
// ride along in its checkpoint until their own records are stored.
func (l *Lobby) Departed(tick world.Tick) map[string][]byte {
	l.offerLeft()
	l.mu.Lock()
	defer l.mu.Unlock()
	departed := map[string][]byte{}
	for p := range l.departing {
		if p.final && p.asOf <= tick && p.record != nil {
			departed[p.name] = p.record
		}
	}
	return departed
}

// Checkpointed notes that the checkpoint of a tick is stored, which frees the records up to it.
func (l *Lobby) Checkpointed(tick world.Tick) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkpointed = max(l.checkpointed, tick)
}

// AwaitsCheckpoint reports whether a logout is waiting for one.
func (l *Lobby) AwaitsCheckpoint() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p := range l.departing {
		if p.final && p.asOf > l.checkpointed {
			return true
		}
	}
	return false
}

// Recover takes this node's share of the players of the checkpoint that the mesh was made from,
// before it runs. The avatars wait for their players as after any lost connection. A login finds
// them in the world, so the checkpoint wins over the characters' own records.
func (l *Lobby) Recover(c *checkpoint.Checkpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	nodes := l.Desk.Nodes()
	mine := func(name string) bool { return nodes[uint64(ident.OfPlayer(name))%uint64(len(nodes))] == l.Desk.Self() }
	for id, name := range c.Names {
		l.recovered[name] = id
		if l.Mesh.Directory().Know(id, name); mine(name) {
			l.keep(l.add(Identity{name, id}))
		}
	}
	for name, record := range c.Departed {
		if l.recovered[name] = 0; mine(name) {
			l.keepDeparture(l.add(Identity{Name: name}), departure{name, record, l.Mesh.Tick()})
		}
	}
	if slices.Contains(nodes, l.Desk.Self()) {
		l.checkpointed = l.Mesh.Tick()
	}
}

// Flush writes the characters of the last checkpoint, once the mesh and Run have stopped.
func (l *Lobby) Flush(ctx context.Context, state *core.State) error {
	for _, row := range state.Entities(l.rules) {
		if row.Head().IsAvatar() {
			l.offer(row, state.Tick, true)
		}
	}
	if err := l.write(ctx); err != nil {
		return fmt.Errorf("saving characters: %w: they are in the checkpoint, and are written after the next start", err)
	}
	return nil
}
