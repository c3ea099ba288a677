package sim

import (
	"bytes"
	"slices"
	"sort"

	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// This file follows characters from outside the nodes: each must come back as it left, whatever
// has failed in between.

// logout is a character as a region let it go.
type logout struct {
	tick   world.Tick
	record []byte
}

// logouts are those of one history of the world, by avatar and oldest first.
type logouts map[world.ID][]logout

// until returns the history as a checkpoint of that tick has it.
func (l logouts) until(tick world.Tick) logouts {
	past := logouts{}
	for id, all := range l {
		past[id] = slices.Clip(all[:sort.Search(len(all), func(i int) bool { return all[i].tick > tick })])
	}
	return past
}

// last has no record for a player who has never left.
func (l logouts) last(id world.ID) (o logout) {
	if all := l[id]; len(all) > 0 {
		o = all[len(all)-1]
	}
	return o
}

func (e *generation) noteLeft(row world.Row, tick world.Tick) {
	id := row.Head().ID
	record, err := character.Encode(e.rules, row, tick)
	if e.logouts[id] = append(e.logouts[id], logout{tick, record}); err != nil {
		e.result.violate(tick, "save", "the character of %s: %v", e.players[id].name, err)
	}
	if e.sim.checker.noteRecord(record, tick); e.options.nodesFail() {
		e.result.Logouts++
	}
}

// noteInput tells the roster whom the nodes' logins let in and out, and checks that each has a right to.
func (e *generation) noteInput(in *tickio.Input, f *frame.Frame) {
	if !e.options.nodesFail() {
		return
	}
	m := e.stateAt(f.Tick + 1)
	for _, join := range in.Joins {
		p := e.players[join.Row.Head().ID]
		m.joined, e.joinedOn[p.id] = append(m.joined, p.id), m.tick
		e.result.Logins++
		if last := e.logouts.last(p.id); !e.comesBackAs(join, last.record) {
			e.result.violate(m.tick, "save", "%s does not come back as the character that last left this world", p.name)
		}
	}
	for _, id := range in.Leaves {
		if m.left = append(m.left, id); e.players[id].connection != nil && e.players[id].gateway.current() {
			e.result.violate(m.tick, "roster", "the avatar of %s leaves, though its player is connected", e.players[id].name)
		}
	}
}

func (e *generation) comesBackAs(join tickio.Join, record []byte) bool {
	if record == nil || join.New {
		return record == nil && join.New
	}
	row, err := character.Decode(e.rules, join.Name, record)
	if err != nil {
		return false
	}
	kind := e.rules.Avatar
	return bytes.Equal(kind.Pack(nil, row), kind.Pack(nil, join.Row)) && e.rules.Grid.Bounds.Clamp(row.Head().Pos) == join.Row.Head().Pos
}

// checkCharacters holds a checkpoint that has just been stored, or a world that has been recovered, against the players.
func (e *generation) checkCharacters(c *checkpoint.Checkpoint) {
	past := e.logouts.until(c.State.Tick)
	for _, p := range e.people {
		name, playing := c.Names[p.id]
		record, departed := c.Departed[p.name]
		if stored := e.sim.store.players[p.name]; !departed && stored != nil {
			record = stored.record
		}
		if _, record = character.Split(record); character.IsNone(record) {
			record = nil
		}
		// The store may have a later record of one who has come in since. A recovery replays that login.
		returned := !departed && e.joinedOn[p.id] > c.State.Tick
		if playing && name != p.name {
			e.result.violate(c.State.Tick, "checkpoint", "it has the avatar of %s under the name %q", p.name, name)
		} else if !playing && !returned && e.options.nodesFail() && !bytes.Equal(record, past.last(p.id).record) {
			e.result.violate(c.State.Tick, "checkpoint", "after a crash, %s would not get the character that has left", p.name)
		}
	}
}

// confirmed sees a player being told that their logout is stored.
func (w *clusterChecker) confirmed(p *player) {
	last := p.gateway.generation.logouts.last(p.id)
	w.ledger.loggedOut(p, last.record)
	if _, stored := character.Split(w.store.players[p.name].record); !w.released(p.gateway.generation, last.tick) || !bytes.Equal(stored, last.record) {
		w.result.violate(last.tick, "save", "the logout of %s is confirmed, and a crash would undo it", p.name)
	}
}
