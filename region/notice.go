package region

import (
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Notice is a message of type T from an entity to clients. It tells of something that happened, such as
// a hit. Lasting state belongs in a field, which players who come later see too. Declare it in the
// define function. From then on all regions share it, and its methods copy the value.
type Notice[T any] struct {
	number   uint16
	reliable bool
	schema   *schema.Type
}

// NewNotice declares a notice whose multicasts are sent inside snapshots, and may be lost with them.
// Those that a snapshot has no room for go on the stream, unless the client is a second behind.
func NewNotice[T any](g *Game, name string) *Notice[T] {
	return newNotice[T](g, name, false)
}

// NewReliableNotice declares a notice that arrives once, while the connection lasts. One entity's
// reliable notices reach each player in the order of sending, whichever method sent them.
func NewReliableNotice[T any](g *Game, name string) *Notice[T] {
	return newNotice[T](g, name, true)
}

func newNotice[T any](g *Game, name string, reliable bool) *Notice[T] {
	t, index := declare[T](g, &g.program.rules.Notices, "notice", name, reliable, world.MaxMessageBytes)
	return &Notice[T]{number: uint16(index) + 1, reliable: reliable, schema: t}
}

// Multicast sends the notice to the entity's viewer group: the clients that saw it when the tick
// began, and its owner. If the entity has only just appeared, those in range hear it too.
func (n *Notice[T]) Multicast(c *Ctx, value T) {
	if c.handle == 0 {
		return
	}
	notice := n.seal(c, &value)
	c.region.multicasts = append(c.region.multicasts, output[world.Notice]{c.author(), notice})
	if owner := c.toldOwner(); owner != 0 {
		c.tell(owner, notice)
	}
}

// Tell sends the notice, reliably, to the player of one avatar, wherever they are.
func (n *Notice[T]) Tell(c *Ctx, avatar ID, value T) {
	if avatar != 0 {
		c.tell(avatar, n.seal(c, &value))
	}
}

// Announce sends the notice, reliably, to every player in the world.
func (n *Notice[T]) Announce(c *Ctx, value T) { c.tell(0, n.seal(c, &value)) }

func (n *Notice[T]) seal(c *Ctx, value *T) world.Notice {
	r := c.region
	r.encoded = n.schema.AppendWire(r.encoded[:0], mustPack(c, n.schema, value))
	order := c.nextOutput()
	notice := world.Notice{Type: n.number, Reliable: n.reliable, Order: order, Payload: r.keep(r.encoded)}
	if c.handle != 0 {
		notice.Source = c.ID()
	}
	return notice
}

func (c *Ctx) tell(to ID, notice world.Notice) {
	r := c.region
	r.tells = append(r.tells, output[tickio.Tell]{c.author(), tickio.Tell{To: to, Notice: notice}})
	if to == 0 || to != c.toldOwner() { // an owner hears multicasts as tells, so has only one way
		r.tellers[c.ID()] = false
	}
}

// keepOrders leaves an Order only on the notices of those who have both told and multicast, since
// one that has it must wait for the end of the tick.
func (r *region) keepOrders() {
	for i := range r.multicasts {
		n := &r.multicasts[i].value
		if _, told := r.tellers[n.Source]; told && n.Reliable {
			r.tellers[n.Source] = true
		} else {
			n.Order = 0
		}
	}
	for i := range r.tells {
		if tell := &r.tells[i].value; !r.tellers[tell.Source] {
			tell.Order = 0
		}
	}
	clear(r.tellers)
}
