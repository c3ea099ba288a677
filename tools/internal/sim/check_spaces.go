package sim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/node/spacestore"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// This file judges the spaces besides the main one, and what passes between all of them. Each has the checks of every
// tick that the main one has. A recovery must give a world that has been, and undo nothing that anyone has acted on.

// resumed returns the world that a generation of another space must have recovered.
func (w *clusterChecker) resumed(e *generation, loaded bool) savedWorld {
	s := e.space
	if len(s.generations) > 0 && s.newest().lease != e.lease {
		w.spaceCounts.Recoveries++
	}
	if newest := s.newest(); e.base < s.kept && newest.lease.Generation < e.lease.Generation {
		w.abort(s.kept, "durability", "%sthis tick was durable, and the space has gone back to %s", inSpace(s.rules), describeTick(e.base))
	}
	if e.unbroken = e.base + 1; !loaded {
		return savedWorld{}
	}
	var source *generation
	for _, earlier := range s.generations {
		_, ran := earlier.hashes[e.base]
		if (ran || earlier.base == e.base) && earlier.lease.Generation < e.lease.Generation && (source == nil || earlier.lease.Generation >= source.lease.Generation) {
			source = earlier
		}
	}
	if source == nil {
		w.abort(e.base, "recovery", "%sthe space is recovered on a tick that it has never had", inSpace(s.rules))
		return savedWorld{}
	}
	return savedWorld{e.base, cmp.Or(source.hashes[e.base], source.expected, source.restored), source.logouts.until(e.base)}
}

// expectKept is expectDurable for another space. It has no look at the journal, so a later recovery is the judge.
func (w *clusterChecker) expectKept(e *generation, tick world.Tick, nodes []grid.NodeID) {
	if !w.options.nodesFail() {
		return
	}
	finished, s := w.now, e.space
	w.schedule(finished+promisedTicks*w.period, nil, func() {
		gone := slices.ContainsFunc(nodes, func(node grid.NodeID) bool { return !e.runtimes[node].current() })
		if gone || e != s.newest() || w.excusedUntil() > finished {
			e.unbroken = e.begun + 1
		} else if s.checkpointed >= e.unbroken {
			s.kept = max(s.kept, tick)
			w.spaceCounts.Promised++
		}
	})
}

// storedRow notes the checkpoints of the other spaces.
func (w *clusterChecker) storedRow(row store.Row) {
	id, is := strings.CutPrefix(row.Key, "space-checkpoint:")
	var index struct {
		Lease store.WorldLease
		Tick  world.Tick
	}
	if text, err := envelope.Unseal(row.Value); !is || err != nil || json.Unmarshal(text, &index) != nil {
		return
	}
	for _, s := range w.spaces[1:] {
		if s.rules.Space.String() == id && slices.ContainsFunc(s.generations, func(e *generation) bool { return e.lease == index.Lease }) {
			s.checkpointed, s.kept = index.Tick, max(s.kept, index.Tick)
		}
	}
}

// isAmong is false for an instance that has been removed, also if a later one has its key.
func (s *space) isAmong(stored []spacestore.Stored) bool {
	return !s.isInstance() || slices.ContainsFunc(stored, func(o spacestore.Stored) bool { return o.ID == s.rules.Space && o.Life == s.rules.Life })
}

// timelines returns the generation of each space whose history counts, with e for its own.
func (sim *simulator) timelines(e *generation) (all []*generation) {
	for _, s := range sim.spaces {
		if s == e.space {
			all = append(all, e)
		} else if newest := s.newest(); newest != nil {
			all = append(all, newest)
		}
	}
	return all
}

// journey returns a player's logins and logouts in all spaces, in the order in which they happened. With judged it
// leaves out the ticks that some region has yet to finish.
func (sim *simulator) journey(id world.ID, e *generation, judged bool) (all []logout) {
	for _, g := range sim.timelines(e) {
		for _, o := range g.logouts[id] {
			if !judged || o.tick <= g.judged {
				all = append(all, o)
			}
		}
	}
	slices.SortFunc(all, func(a, b logout) int { return cmp.Compare(a.serial, b.serial) })
	return all
}

// relyOn notes that someone has acted on a logout, and reports false if a crash is known to undo it.
func (w *clusterChecker) relyOn(o logout) bool {
	if o.from.space.isMain() {
		return w.released(o.from, o.tick)
	}
	o.from.space.kept = max(o.from.space.kept, o.tick)
	return true
}

// population is all spaces at the end of their last judged ticks. Whatever a space has taken from another was
// durable there, so that is a state which the game has had.
type population struct {
	// avatars has each player's character: in a space, or as it has left the last.
	avatars map[world.ID]world.Row
	// others are the entities that belong to a player, those stored with a character included.
	others []world.Row
}

// census finds every character, and checks that each is there once and has come by one way.
func (l *ledger) census(e *generation) population {
	all := population{avatars: map[world.ID]world.Row{}}
	stored, err := spacestore.List(l.ctx, &l.store.rows)
	l.fail(err)
	for _, g := range l.timelines(e) {
		if !g.space.isAmong(stored) {
			continue
		}
		for _, row := range g.entities() {
			switch head := row.Head(); {
			case head.Owner == 0:
			case !head.IsAvatar():
				all.others = append(all.others, row)
			case !all.avatars[head.ID].IsZero():
				l.violate("%s%s is in a second space", inSpace(g.rules), e.players[head.ID].name)
			default:
				all.avatars[head.ID] = row
			}
		}
	}
	for _, p := range e.people {
		var last logout
		for _, o := range l.journey(p.id, e, true) {
			if o.login == last.login {
				l.violate("%s%s has come or gone twice in a row, the second time on %s", inSpace(o.from.rules), p.name, describeTick(o.tick))
			}
			last = o
		}
		if present := !all.avatars[p.id].IsZero(); present != last.login {
			l.violate("%s is in a space: %t, though their last step was a login: %t", p.name, present, last.login)
		} else if join, err := character.Load(l.rules, p.name, last.record); !present && err == nil {
			if all.avatars[p.id] = join.Row; join.Move != nil {
				all.others = append(all.others, join.Move.Owned...)
			}
		}
	}
	return all
}

// entities returns all of the last judged tick.
func (e *generation) entities() (rows []world.Row) {
	if e.last == nil {
		return e.loaded
	}
	for _, h := range slices.Concat(e.last.owned, e.last.travelling) {
		rows = append(rows, h.row)
	}
	return rows
}

// unhealedMap returns what is amiss in a map besides the main one, or "".
func (w *clusterChecker) unhealedMap(s *space, since time.Duration) string {
	e := s.newest()
	for _, m := range w.machines {
		if t := m.process.runtimeOf(s.rules.Space); t == nil || !t.current() || !t.inside() || t.generation != e {
			return inSpace(s.rules) + m.name + " is not in the layout"
		}
	}
	if e.lastAt < since || len(e.last.layout.Nodes) < len(w.machines) {
		return inSpace(s.rules) + "the world does not tick on every node"
	}
	return ""
}
