package lobby

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Describe makes a checkpoint of a state that has just been captured. A character that had left
// by then is in no region, so it rides along until its own record is stored.
func (l *Lobby) Describe(state *core.State) *checkpoint.Checkpoint {
	l.offerLeft()
	c := &checkpoint.Checkpoint{State: state, Names: map[world.ID]string{}, Departed: map[string][]byte{}}
	rows := state.Entities(l.rules)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, row := range rows {
		if head := row.Head(); head.IsAvatar() {
			c.Names[head.ID] = l.players[head.ID].name
		}
	}
	for p := range l.departing {
		if p.final && p.asOf <= state.Tick && p.record != nil {
			c.Departed[p.name] = p.record
		}
	}
	return c
}

// Checkpointed notes that the checkpoint of a tick is stored, which frees the records up to it.
func (l *Lobby) Checkpointed(tick world.Tick) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkpointed = tick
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

// Recover takes over the players of the checkpoint that the mesh was made from, before it runs.
// The avatars wait for their players as after any lost connection. A login finds them in the
// world, so the checkpoint wins over the characters' own records.
func (l *Lobby) Recover(c *checkpoint.Checkpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range c.Names {
		p := l.add(name)
		p.session = l.newSession(p)
		l.Mesh.Adopt(p.session)
		l.await(p, l.Grace)
	}
	for name, record := range c.Departed {
		p := l.add(name)
		p.leaving, p.final, p.asOf, l.departing[p] = true, true, l.Mesh.Tick(), struct{}{}
		l.setRecord(p, record)
	}
	l.checkpointed = l.Mesh.Tick()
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
