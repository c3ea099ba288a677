package region

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// A move to another space is made of teleports and a broadcast, so that it is hashed, stored and replayed
// as those are. With F for world.far_ticks:
//
//	T       the avatar teleports to where it stands, and broadcasts a moveOrder
//	T + F   it lands. It, and its entities in every region, teleport to that place again
//	T + 2F  all land in one region, which hands them to the driver as one world.Move
//
// A game in which no kind travels leaves out the middle step. On a landing they take their events, so that
// what has come back to them is not lost, and run no phases.

// moveOrder is from the avatar, and its Origin is where they gather.
type moveOrder struct {
	To  Location
	Pos Vec3
	// Gathered is set if this is the last step.
	Gathered bool
	// Kick is the reason, if the avatar has been kicked on its way.
	Kick string
}

// TeleportTo moves an avatar to a position in another space, with all its fields and the entities that travel
// with it: see [Kind.Travels]. An instance that does not exist is made. The avatar leaves at the end of this
// tick, and runs no phase until it has arrived. The player keeps the connection. Events that reach the old
// space afterwards go back to their senders, and its own that come back by then are dead letters, as after a logout.
//
// To the space that it is in, this is Teleport. On the tick of a logout it says where the next login arrives.
func (c *Ctx) TeleportTo(to Destination, pos Vec3) {
	r, id := c.region, to.id()
	if c.handle == 0 || !c.draft.Head().IsAvatar() {
		panic("only an avatar can move to another space: what it owns goes along if its kind has Travels")
	}
	if id == r.rules.Space {
		c.Teleport(pos)
		return
	}
	if err := r.rules.CheckSpace(id); err != nil {
		panic(fmt.Sprintf("no player can move to %q: %v", id, err))
	}
	mustBeValid(checkVec3("the position in the other space", pos))
	c.Teleport(c.anchor)
	r.moveOrders.Broadcast(c, moveOrder{locationOf(id), r.rules.SpaceNamed(id.Name).Grid.Bounds.Clamp(pos), len(r.rules.Travelling) == 0, ""})
}

// Travels makes the entities of this kind that a player owns go along when the avatar moves to another space,
// from wherever they are in the old one. They keep their ids and fields, and appear at the avatar on the tick after it
// arrives. A logout in an instance takes them along too, so that they do not end with it.
func (k *Kind[T]) Travels() {
	if rules := &k.game.program.rules; !slices.Contains(rules.Travelling, k.kind) {
		rules.Travelling = append(rules.Travelling, k.kind)
	}
}

// OnArrive sets what runs on an avatar's first tick in a space that it has moved to. A move runs neither Leave
// nor Join. If the player went offline on the way, this runs at their next login, in place of Join.
func (k *Kind[T]) OnArrive(fn func(c *Ctx, state *T, from Location)) {
	p := k.game.program
	if p.arrive != nil {
		k.game.failf("OnArrive is called twice: merge the two functions")
	}
	p.arriveKind, p.arrive = k.kind, func(c *Ctx, from Location) { fn(c, stateOf[T](c), from) }
}

func (g *Game) checkMoves() {
	p := g.program
	if p.arrive != nil && p.arriveKind != p.rules.Avatar {
		g.failf("kind %q has OnArrive, which is for the avatars' kind: move it there", p.arriveKind.Name)
	}
	if slices.Contains(p.rules.Travelling, p.rules.Avatar) {
		g.failf("the avatars' kind has Travels, which is for what they own: remove it")
	}
}

// moving is an avatar or a travelling entity for which a step of a move is due on this tick.
type moving struct {
	order  moveOrder
	origin Vec3
	avatar ID
}

// findMoving comes after the landings and before the phases.
func (r *region) findMoving(due []*border.Far) {
	clear(r.moving)
	var orders map[ID]moving
	for _, far := range due {
		for i := range far.Events {
			if e := &far.Events[i]; e.Type == r.moveOrders.index {
				if orders == nil {
					orders = map[ID]moving{}
				}
				orders[e.Sender] = moving{schema.Unpack[moveOrder](r.moveOrders.schema, e.Payload), r.rules.Grid.Bounds.Clamp(e.Origin), e.Sender}
			}
		}
	}
	if orders == nil {
		return
	}
	if r.moving == nil {
		r.moving = map[frame.Handle]moving{}
	}
	for id, m := range orders {
		if h := r.frame.Lookup(id); r.frame.Owns(h) && r.frame.Draft(h).Scratch().Fate == 0 {
			r.moving[h] = m
		} else if m.order.Gathered {
			delete(orders, id)
		}
	}
	for _, kind := range r.rules.Travelling {
		for h := range r.frame.Owned(kind) {
			row := r.frame.Row(h)
			m, ordered := orders[row.Head().Owner]
			if ordered && r.frame.Draft(h).Scratch().Fate == 0 && (!m.order.Gathered || row.Meta().Arrived == r.tick && row.Head().Pos == m.origin) {
				r.frame.Wake(h)
				r.moving[h] = m
			}
		}
	}
}

func (r *region) isMoving(h frame.Handle) bool {
	_, is := r.moving[h]
	return is
}

// stopMoving keeps the phases from those who are on their way. settleMoves gives them their real fate.
func (r *region) stopMoving() {
	for h := range r.moving {
		if scratch := r.frame.Draft(h).Scratch(); scratch.Fate != world.Despawned {
			scratch.Fate = world.LoggedOut
		}
	}
}

// departure is an avatar that leaves the space on this tick with a world.Move.
type departure struct {
	move  *world.Move
	pos   *Vec3
	owned []frame.Handle
}

// settleMoves comes after all game code, and before the commits. It decides who takes the next step and who
// leaves.
func (r *region) settleMoves(in *tickio.Input) {
	clear(r.departures)
	r.keepLastOrders()
	var again []ID
	for h, m := range r.moving {
		draft := r.frame.Draft(h)
		switch head := draft.Head(); {
		case draft.Scratch().Fate == world.Despawned:
		case head.Owner != m.avatar: // an event has given it away
			draft.Scratch().Fate = 0
		case !m.order.Gathered:
			r.check(h)
			if head.Pos, draft.Scratch().Fate = m.origin, world.Teleported; head.IsAvatar() {
				again = append(again, head.ID)
			}
		case head.IsAvatar():
			d := r.departureOf(head.ID)
			d.move.To, d.pos, draft.Scratch().Fate = m.order.To.id(), &m.order.Pos, world.LoggedOut
			if m.order.Kick != "" {
				r.noteDismissal(head.ID, m.order.Kick)
			}
		default:
			r.takeAlong(h)
		}
	}
	slices.Sort(again)
	for _, id := range again {
		m := r.moving[r.frame.Lookup(id)]
		m.order.Gathered = true
		r.far.Events = append(r.far.Events, world.Event{
			EventKey: world.EventKey{Sender: id, Sent: r.tick}, Type: r.moveOrders.index, Origin: m.origin,
			Payload: schema.Pack(r.moveOrders.schema, nil, &m.order),
		})
	}
	if r.space.space.Instanced && len(in.Leaves)+len(r.output.Dismissals)+len(r.failed)+len(in.Quarantine) > 0 {
		r.takeAlongAtLogout()
	}
	if r.space.space.Instanced {
		r.spawns = slices.DeleteFunc(r.spawns, r.takeSpawnAlong)
	}
}

// keepLastOrders leaves at most one new order of each avatar. That of one who is on its way already is dropped,
// and that of one who logs out takes effect now.
func (r *region) keepLastOrders() {
	var ordered []ID
	for i := len(r.farEvents) - 1; i >= 0; i-- {
		e := r.farEvents[i].value
		if e.Type != r.moveOrders.index {
			continue
		}
		h := r.frame.Lookup(e.Sender)
		superseded := slices.Contains(ordered, e.Sender) || r.isMoving(h)
		if ordered = append(ordered, e.Sender); !superseded && r.frame.Draft(h).Scratch().Fate == world.Teleported {
			continue
		}
		if r.farEvents = slices.Delete(r.farEvents, i, i+1); !superseded {
			order, d := schema.Unpack[moveOrder](r.moveOrders.schema, e.Payload), r.departureOf(e.Sender)
			d.move.To, d.move.Logout, d.pos = order.To.id(), true, &order.Pos
		}
	}
}

// takeAlongAtLogout needs no gathering, since an instance is one region.
func (r *region) takeAlongAtLogout() {
	for _, kind := range r.rules.Travelling {
		for h := range r.frame.Owned(kind) {
			draft := r.frame.Draft(h)
			owner := r.frame.Lookup(draft.Head().Owner)
			if r.frame.Owns(owner) && r.frame.Draft(owner).Scratch().Fate == world.LoggedOut && !r.isMoving(owner) &&
				draft.Scratch().Fate != world.Despawned && !draft.Head().InQuarantine() {
				r.departureOf(draft.Head().Owner).move.Logout = true
				r.takeAlong(h)
			}
		}
	}
}

// takeSpawnAlong reports whether a spawn of this tick goes with an owner who leaves on it. All that an avatar has brought
// is such a spawn on its first tick.
func (r *region) takeSpawnAlong(s output[spawn]) bool {
	row := s.value.row
	owner, kind := r.frame.Lookup(row.Head().Owner), r.rules.KindOf(row)
	if !r.frame.Owns(owner) || r.frame.Draft(owner).Scratch().Fate != world.LoggedOut || !slices.Contains(r.rules.Travelling, kind) ||
		kind.Tile > 0 && !s.value.near { // a claim may yet be refused
		return false
	}
	if spawner := r.frame.Lookup(s.by.id); r.frame.Owns(spawner) {
		r.check(spawner) // a fault at the commit would undo the spawn
	}
	if r.faulted[s.by.id] {
		return false
	}
	move := r.departureOf(row.Head().Owner).move
	move.Owned, move.Logout = append(move.Owned, row), move.Logout || !r.isMoving(owner)
	return true
}

func (r *region) takeAlong(h frame.Handle) {
	r.frame.Wake(h)
	draft := r.frame.Draft(h)
	d := r.departureOf(draft.Head().Owner)
	r.check(h) // a fault at the commit would take the fate back, and leave a second copy here
	d.owned, draft.Scratch().Fate = append(d.owned, h), world.Despawned
}

func (r *region) departureOf(avatar ID) *departure {
	if r.departures == nil {
		r.departures = map[ID]*departure{}
	}
	if r.departures[avatar] == nil {
		r.departures[avatar] = &departure{move: &world.Move{From: r.rules.Space, To: r.rules.Space}}
	}
	return r.departures[avatar]
}

// finishMoves comes after the commits, when the rows are final.
func (r *region) finishMoves() {
	for _, row := range r.output.Left {
		d := r.departures[row.Head().ID]
		if d == nil {
			continue
		}
		if d.pos != nil {
			row.Head().Pos = *d.pos
		}
		for _, h := range d.owned {
			d.move.Owned = append(d.move.Owned, r.frame.Row(h).Clone())
		}
		slices.SortFunc(d.move.Owned, func(a, b world.Row) int { return cmp.Compare(a.Head().ID, b.Head().ID) })
		if r.output.Moves == nil {
			r.output.Moves = map[ID]*world.Move{}
		}
		r.output.Moves[row.Head().ID] = d.move
	}
}

// runArrival is runJoin for an avatar that has a move. What it brings counts as its spawns, so that a refused
// arrival leaves nothing here.
func (r *region) runArrival(h frame.Handle, move *world.Move) {
	head := r.frame.Row(h).Head()
	for _, owned := range move.Owned {
		row := owned.Clone()
		row.Head().Pos = head.Pos
		r.rules.KindOf(row).StartTimers(&row, r.tick)
		r.spawns = append(r.spawns, output[spawn]{author{head.ID, head.Pos}, spawn{row: row, near: true}})
	}
	if !move.Logout && r.arrive != nil {
		r.announce(tickio.ArriveHook, r.rules.Avatar)
		r.run(h, func(c *Ctx) { r.arrive(c, locationOf(move.From)) })
	}
}
