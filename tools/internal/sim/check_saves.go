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
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// This file follows characters from outside the nodes: each must come back as it left, whatever
// has failed in between.

// logout is a character as a region let it go, or with login set the moment that one was let in.
type logout struct {
	tick   world.Tick
	record []byte
	login  bool
	// serial orders those of all spaces.
	serial uint64
	from   *generation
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
func (l logouts) last(id world.ID) logout { return lastLogout(l[id]) }

func lastLogout(all []logout) logout {
	for _, o := range slices.Backward(all) {
		if !o.login {
			return o
		}
	}
	return logout{}
}

func (e *generation) note(id world.ID, o logout) logout {
	e.sim.passages++
	o.serial, o.from = e.sim.passages, e
	e.logouts[id] = append(e.logouts[id], o)
	return o
}

// watched is a game whose regions tell a generation who leaves them, before the node hears of it.
type watched struct {
	tickio.Program
	generation *generation
}

type watchedRegion struct {
	tickio.Region
	generation *generation
}

func (w watched) NewRegion(layout grid.Layout, index int, first world.Tick, now func() int64) tickio.Region {
	return watchedRegion{w.Program.NewRegion(layout, index, first, now), w.generation}
}

func (w watchedRegion) Simulate(in *tickio.Input) *tickio.Output {
	output := w.Region.Simulate(in)
	for _, row := range output.Left {
		id, tick := row.Head().ID, w.Frame().Tick+1
		w.generation.noteLeft(row, tick, output.Moves[id])
		if _, dismissed := output.Dismissals[id]; dismissed {
			w.generation.players[id].throwOut(tick)
		}
	}
	return output
}

func (e *generation) noteLeft(row world.Row, tick world.Tick, move *world.Move) {
	sim, p := e.sim, e.players[row.Head().ID]
	record, err := character.EncodeMove(e.rules, row, tick, move)
	if err != nil {
		e.result.violate(tick, "save", "the character of %s: %v", p.name, err)
	}
	o := e.note(p.id, logout{tick: tick, record: record})
	if e.space.isMain() {
		sim.checker.noteRecord(record, tick)
	}
	if e.travelsByScript(move) {
		e.planTravel(p, o, move)
	}
	if move != nil {
		sim.spaceCounts.Carried += len(move.Owned)
	}
	if move == nil || move.Logout {
		e.result.Logouts++
		return
	}
	sim.spaceCounts.Moves++
	p.throwOut(tick)
	if p.gateway != nil {
		sim.trigger.reached(duringDeparture, p.gateway.machine, nil)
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
		// One that has been overtaken may let in a character that has since played on elsewhere, and none of that lasts.
		if !e.sim.hasSpaces() || e == e.space.newest() {
			e.checkLogin(join, m.tick)
		}
		if e.note(p.id, logout{tick: m.tick, login: true}); join.Move == nil || join.Move.Logout {
			e.result.Logins++
		} else if t := e.order[0]; len(e.order) == 1 || p.gateway == nil {
			e.sim.trigger.reached(duringArrival, t.machine, nil)
		} else {
			e.sim.trigger.reached(duringArrival, p.gateway.machine, nil)
		}
	}
	for _, id := range in.Leaves {
		if m.left = append(m.left, id); e.players[id].connected() && !e.sim.underOrder(e.players[id].name) {
			e.result.violate(m.tick, "roster", "%sthe avatar of %s leaves, though its player is connected", inSpace(e.rules), e.players[id].name)
		}
	}
}

func (e *generation) checkLogin(join tickio.Join, tick world.Tick) {
	journey := e.sim.journey(join.Row.Head().ID, e, false)
	last := lastLogout(journey)
	if n := len(journey); n > 0 && journey[n-1].login {
		e.result.violate(tick, "save", "%s%s comes in, and has not left %s", inSpace(e.rules), join.Name, journey[n-1].from.rules.Space)
	} else if !e.comesBackAs(join, last) {
		e.result.violate(tick, "save", "%s%s does not come back as the character that last left this world", inSpace(e.rules), join.Name)
	} else if last.from != nil && last.from.space != e.space && !e.sim.checker.relyOn(last) {
		e.result.violate(tick, "save", "%s%s arrives, and a crash would undo their departure", inSpace(e.rules), join.Name)
	}
}

func (e *generation) comesBackAs(join tickio.Join, last logout) bool {
	if last.record == nil || join.New {
		return last.record == nil && join.New && e.space.isMain()
	}
	want, err := character.Load(e.rules, join.Name, last.record)
	if err != nil {
		return false
	}
	to, pos, moved := last.from.rules.Space, want.Row.Head().Pos, want.Move != nil && want.Move.To != want.Move.From
	if moved {
		to = want.Move.To
	}
	if gone := to.Instance != "" && (moved && e.rules.Space != to || !moved && e.space != last.from.space); gone {
		to, pos = e.rules.Exit(join.Name, to)
		e.sim.spaceCounts.Exits++
	}
	carried := func(join tickio.Join) []byte {
		data := e.rules.Avatar.Pack(nil, join.Row)
		if join.Move != nil {
			data = e.rules.AppendMove(data, &world.Move{Logout: join.Move.Logout, Owned: join.Move.Owned})
		}
		return data
	}
	return to == e.rules.Space && bytes.Equal(carried(want), carried(join)) && e.rules.Grid.Bounds.Clamp(pos) == join.Row.Head().Pos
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
		switch {
		case playing && name != p.name:
			e.result.violate(c.State.Tick, "checkpoint", "it has the avatar of %s under the name %q", p.name, name)
		case e.sim.hasSpaces(): // the store may have a later record from any of those, which the census judges
		case !playing && !returned && e.options.nodesFail() && !bytes.Equal(record, past.last(p.id).record):
			e.result.violate(c.State.Tick, "checkpoint", "after a crash, %s would not get the character that has left", p.name)
		}
	}
}

// confirmed sees a player being told that their logout is stored. They asked for it after the passage of that serial.
func (w *clusterChecker) confirmed(p *player, asked uint64) {
	journey := w.journey(p.id, p.generation, false)
	if i := slices.IndexFunc(journey, func(o logout) bool { return !o.login && o.serial > asked }); i >= 0 {
		journey = journey[:i+1]
	}
	if len(journey) == 0 && w.store.players[p.name].record == nil { // a new player's join was lost, so there was nothing to save
		return
	}
	last := lastLogout(journey)
	w.ledger.loggedOut(p, last.record)
	// The news from an instance on another node may have been overtaken by the next login.
	_, stored := character.Split(w.store.players[p.name].record)
	if last.from == nil || !w.relyOn(last) || !bytes.Equal(stored, last.record) && !last.from.space.isInstance() {
		w.result.violate(last.tick, "save", "the logout of %s is confirmed, and a crash would undo it", p.name)
	}
}
