package region

import (
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Event is a message of type T from one entity to another: the only way to affect anything but
// oneself. Each is taken exactly once: by its target, or else by its sender, or else by the
// dead-letter hook. Events are handled before the game's phases, in order of sender and sending.
// Declare it in the define function. From then on all regions share it, and its methods copy the
// value. T can be any type of game data, a bare number or string included.
type Event[T any] struct {
	game   *Game
	name   string
	index  uint16
	schema *schema.Type
}

// NewEvent declares an event.
func NewEvent[T any](g *Game, name string) *Event[T] {
	t, index := declare[T](g, &g.program.rules.Events, "event", name, true, world.MaxMessageBytes)
	return &Event[T]{game: g, name: name, index: uint16(index), schema: t}
}

// Send sends the event to target. Within reach it arrives on the next tick; anywhere else it
// takes the far path, which is world.far_ticks long.
func (e *Event[T]) Send(c *Ctx, target ID, value T) {
	if target == 0 {
		panic("an event was sent to id 0")
	}
	r := c.region
	event := e.seal(c, target, &value)
	if c.handle != 0 && r.findNear(target, c.anchor) != 0 {
		r.nearEvents = append(r.nearEvents, event)
	} else {
		r.farEvents = append(r.farEvents, event)
	}
}

// Broadcast sends the event by the far path to every entity whose kind handles it.
// One that is in transit then gets it on landing. It is never returned.
func (e *Event[T]) Broadcast(c *Ctx, value T) {
	c.region.farEvents = append(c.region.farEvents, e.seal(c, 0, &value))
}

func (e *Event[T]) seal(c *Ctx, target ID, value *T) output[world.Event] {
	return output[world.Event]{c.author(), world.Event{
		EventKey: world.EventKey{Target: target, Sender: c.ID(), Sent: c.Tick(), Seq: c.nextOutput()},
		Type:     e.index,
		Origin:   c.anchor,
		Payload:  c.region.keep(mustPack(c, e.schema, value)),
	}}
}

// OnEvent says what entities of a kind do with an event. One that a kind does not handle goes
// back to its sender.
func OnEvent[S, T any](kind *Kind[S], event *Event[T], fn func(c *Ctx, state *S, sender ID, value T)) {
	handle(kind, event, false, fn)
}

// OnReturn says what entities of a kind do when an event of theirs comes back, because its
// target is gone, is teleporting, does not handle it or had a fault.
func OnReturn[S, T any](kind *Kind[S], event *Event[T], fn func(c *Ctx, state *S, target ID, value T)) {
	handle(kind, event, true, fn)
}

func handle[S, T any](kind *Kind[S], event *Event[T], returned bool, fn func(*Ctx, *S, ID, T)) {
	g, key := kind.game, handlerKey{kind.index(), returned, event.index}
	if g.program.handlers[key] != nil {
		g.failf("kind %q handles %q twice: merge the two functions", kind.kind.Name, event.name)
	}
	g.program.handlers[key] = func(c *Ctx, e *world.Event) {
		fn(c, stateOf[S](c), e.Sender, schema.Unpack[T](event.schema, e.Payload))
	}
}

// OnDeadLetter says what happens to an event that neither its target nor its sender takes, such
// as an item on its way between two who have both gone. fn runs without an entity, and c.Pos is
// where the event was sent from. Without this hook the event is counted and dropped.
func (e *Event[T]) OnDeadLetter(fn func(c *Ctx, value T)) {
	e.game.program.deadLetters[e.index] = func(c *Ctx, event *world.Event) { fn(c, schema.Unpack[T](e.schema, event.Payload)) }
}
