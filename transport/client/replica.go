package client

import (
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Stats count what a replica has been through. They are a plain value.
type Stats struct {
	// Snapshots counts the ticks that were heard of, and Visible sums the others in view on them.
	Snapshots, Visible int
	// Bytes is the payload of datagrams and messages, without QUIC's share.
	Bytes int
	// Stale counts datagrams that came late or twice, and were ignored.
	Stale int
	// Lost counts datagrams that never came or came late, and Incomplete those after which the server had
	// more to say about the tick.
	Lost, Incomplete int
	ViewErrors       int
	// Confirmed counts predicted inputs that the server confirmed, and Corrections those of them
	// that it saw end elsewhere.
	Confirmed, Corrections int
	// Restarts and Reconnects count the occasions for the handlers of those names.
	Restarts, Reconnects int
	// Moves counts those for Space.
	Moves int
	// Transfers counts the changes to the avatar's node, which no handler hears of.
	Transfers int
	// Undelivered counts the occasions for that handler.
	Undelivered int
}

// Replica is a player's view of the world. Its Client feeds it and sends what it has to say, so
// use it, and its entities, only inside [Client.Do] or a handler.
type Replica struct {
	welcome  *protocol.Welcome
	world    *protocol.World
	game     *description
	handlers Handlers
	stats    Stats

	era    protocol.Era
	tick   Tick
	header protocol.Header
	ack    protocol.Ack
	// slots are indexed as on the wire. Slot 0 is the avatar.
	slots []*Entity
	byID  map[ID]*Entity

	audit    audit
	clock    clock
	outbox   outbox
	reliable reliableQueue
	notices  notices
	states   states
	calls    calls
	// ground is nil until Terrain is called.
	ground *ground
}

// newReplica keeps game if that is not nil, and still describes the world.
func newReplica(w *protocol.Welcome, handlers Handlers, game *description) *Replica {
	if game == nil || game.world != w.World {
		game = describe(w.World, handlers.Mistake)
	}
	r := &Replica{welcome: w, world: w.World, game: game, handlers: handlers, tick: w.Tick, slots: []*Entity{nil}, byID: map[ID]*Entity{}}
	r.outbox.next, r.states.newest = protocol.FirstSeq, protocol.FirstSeq-1
	if !game.hasStates {
		r.notices.reached = w.Tick
	}
	return r
}

// Player returns the player's name.
func (r *Replica) Player() string { return r.welcome.Player }

// Avatar returns the id of the player's avatar.
func (r *Replica) Avatar() ID { return r.welcome.Avatar }

// Period returns the game time that one tick stands for.
func (r *Replica) Period() time.Duration { return time.Duration(r.world.TickMicros) * time.Microsecond }

// Speed returns the rate of game time: 1, unless the server is overloaded. Send inputs at it.
func (r *Replica) Speed() float64 { return 1 - float64(r.header.Slowdown)/256 }

// Bounds returns the extent of the space.
func (r *Replica) Bounds() geom.Box {
	vec := func(v [3]float64) geom.Vec3 { return geom.Vec3{X: v[0], Y: v[1], Z: v[2]} }
	return geom.Box{Min: vec(r.world.Min), Max: vec(r.world.Max)}
}

// CellSize returns the side of the world's cells.
func (r *Replica) CellSize() float64 { return r.world.CellSize }

// ViewDistance returns how far away other players are seen.
func (r *Replica) ViewDistance() float64 {
	for i := range r.world.Kinds {
		if r.world.Kinds[i].Avatar {
			return r.world.Kinds[i].ViewDistance
		}
	}
	return 0
}

// Shared decodes into target the static data that the game shares under name.
func (r *Replica) Shared(name string, target any) error {
	data, ok := r.world.Shared[name]
	if !ok {
		return fmt.Errorf("the game %q shares nothing named %q", r.world.Game, name)
	}
	return json.Unmarshal(data, target)
}

// Tick returns the tick of the newest snapshot.
func (r *Replica) Tick() Tick { return r.tick }

// Stats returns the counts so far.
func (r *Replica) Stats() Stats { return r.stats }

// Self returns the player's avatar, or nil until it has been sent.
func (r *Replica) Self() *Entity { return r.slots[0] }

// Body returns the avatar's body as the server last reported it.
func (r *Replica) Body() geom.Body {
	return geom.Body{Pos: r.header.Pos.Vec3(), Vel: r.header.Vel.Vec3(), Yaw: r.header.Yaw.Radians()}
}

// Entity returns an entity that is in view, or else nil. While Handlers.Notice runs, it also finds
// the source of that notice if that leaves with the same snapshot.
func (r *Replica) Entity(id ID) *Entity {
	if speaker := r.calls.speaker; speaker != nil && speaker.ID == id {
		return speaker
	}
	return r.byID[id]
}

// Others yields everything in view but the avatar, in an order that depends only on what the
// server has sent.
func (r *Replica) Others() iter.Seq[*Entity] {
	return func(yield func(*Entity) bool) {
		for _, e := range r.slots[1:] {
			if e != nil && !yield(e) {
				return
			}
		}
	}
}

// Len returns how many entities Others yields.
func (r *Replica) Len() int {
	if r.Self() != nil {
		return len(r.byID) - 1
	}
	return len(r.byID)
}
