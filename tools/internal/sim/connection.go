package sim

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/harness/botdriver"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

const (
	// ackSnapshots is the most snapshots that a client takes to acknowledge one.
	ackSnapshots = 3
	// starvedBytesPerSecond is a little under the least that the server cuts a connection down to.
	starvedBytesPerSecond = 3000
)

// connection is one client, from its welcome to its end. It notes what the client believes, for
// its viewChecker to judge once the state of that tick is known.
type connection struct {
	player  *player
	opened  world.Tick
	replica *client.Replica
	driver  *botdriver.Driver
	link    link
	viewer  viewChecker

	// fields are as the replica has decoded them. They change far less often than they are compared.
	fields  map[*client.Entity]*decoded
	dropped []drop
	// waited counts the ticks of a clean link without a look, and waitedFrom is the bytes that the
	// client had received before them.
	waited, waitedFrom int
	// proven is the last tick on which the view was put up for judgement, or starved.
	proven world.Tick
}

// decoded is an entity's fields, and each of them apart, in the order of sent.
type decoded struct {
	fields
	sent *schema.Type
	each [][]byte
}

// drop is a despawn. The server cannot show the entity again until it has been acknowledged.
type drop struct {
	id       world.ID
	snapshot int
}

// look is what a client believed after a snapshot that should have left it exactly right.
type look struct {
	viewer *viewChecker
	// snapshot numbers the connection's snapshots.
	snapshot  int
	sightings []sighting
	dropped   []drop
	globals   [][]byte
}

type sighting struct {
	id   world.ID
	kind string
	mine bool
	// step is the move per tick.
	pos, step geom.Vec3
	yaw       float64
	fields    fields
}

func newConnection(p *player, tick world.Tick) *connection {
	return &connection{
		player: p, opened: tick, link: link{generation: p.generation, avatar: p.id}, viewer: newViewChecker(p.name, p.id),
		fields: map[*client.Entity]*decoded{},
	}
}

func (c *connection) handlers() client.Handlers {
	s := c.player.generation
	return client.Handlers{
		Enter: c.readEntity,
		Field: func(e *client.Entity, change client.FieldChange) {
			c.readField(e, change.Component, change.Field, change.New.Any())
		},
		Change: func(e *client.Entity) { c.fields[e].join() },
		Leave: func(e *client.Entity, _ client.Reason) {
			delete(c.fields, e)
			c.dropped = append(c.dropped, drop{e.ID, c.link.snapshots})
		},
		Notice: func(n client.Notice) {
			// Whether an earlier one went to this connection or the last depends on the drift.
			if n.Tick > c.opened+s.rules.FarTicks {
				s.result.Notices[n.Name]++
			}
		},
		ViewError: func(err error) { s.result.violate(c.replica.Tick(), "view error", "%s: %v", c.player.name, err) },
	}
}

// readEntity reads an entity through the client's public API.
func (c *connection) readEntity(e *client.Entity) {
	reference := &c.player.generation.checkers.reference
	sent := reference.sent[slices.IndexFunc(reference.rules.Kinds, func(k *world.Kind) bool { return k.Name == e.Kind })]
	c.fields[e] = &decoded{sent: sent, each: make([][]byte, len(sent.Fields))}
	for name, value := range e.Fields() {
		c.readField(e, "", name, value)
	}
	for component, record := range e.Components() {
		for name, value := range record.Fields() {
			c.readField(e, component, name, value)
		}
	}
	c.fields[e].join()
}

// readField also looks for a leak, which is wrong on any link.
func (c *connection) readField(e *client.Entity, component, name string, value any) {
	result, tick, d, path := c.player.generation.result, c.replica.Tick(), c.fields[e], fieldPath(component, name)
	i := slices.IndexFunc(d.sent.Fields, func(f schema.Field) bool { return f.Name == path })
	if i < 0 {
		result.violate(tick, "leak", "%s was sent the server's field %s of %s %s", c.player.name, path, e.Kind, e.ID)
		return
	}
	f := &d.sent.Fields[i]
	packed, err := f.AppendValue(nil, value, true)
	if err != nil {
		result.violate(tick, "view", "%s cannot read the field %s of %s %s: %v", c.player.name, path, e.Kind, e.ID, err)
	} else if d.each[i] = f.AppendWire(nil, packed); f.Audience == schema.Owner && !e.Mine && !f.IsZero(packed) {
		result.violate(tick, "leak", "%s was sent the owner's field %s of %s %s", c.player.name, path, e.Kind, e.ID)
	}
}

func (d *decoded) join() { d.fields = fieldsOf(slices.Concat(d.each...)) }

// observe adds the client's view to the tick's state if it should be exact, and otherwise makes sure
// that the client is not kept waiting for that.
func (c *connection) observe(m *tickState) {
	l, result := &c.link, c.player.generation.result
	c.dropped = slices.DeleteFunc(c.dropped, func(d drop) bool { return d.snapshot+ackSnapshots <= l.snapshots })
	exact := l.newest == m.tick && l.complete && l.unsettled == 0
	if exact {
		m.looks, c.proven = append(m.looks, c.look()), m.tick
		result.ViewsChecked++
	} else if l.newest == m.tick {
		result.ViewsSkipped++
	}
	disturbed := l.troubled >= c.player.played // the last input went after the last look
	if c.waited++; exact || disturbed || c.outOfPatience(m.tick) {
		c.waited, c.waitedFrom = 0, c.replica.Stats().Bytes
	}
}

func (c *connection) outOfPatience(tick world.Tick) bool {
	s := c.player.generation
	if c.waited < patienceTicks(&s.rules.Settings) {
		return false
	}
	seconds := float64(c.waited) * s.rules.Period.Seconds()
	if float64(c.replica.Stats().Bytes-c.waitedFrom) >= starvedBytesPerSecond*seconds {
		c.proven = tick
		s.result.StarvedViews++
	} else {
		s.result.violate(tick, "convergence", "%s has had a clean link and no complete snapshot for %d ticks", c.player.name, c.waited)
	}
	return true
}

func (c *connection) look() look {
	r := c.replica
	l := look{viewer: &c.viewer, snapshot: c.link.snapshots, dropped: slices.Clone(c.dropped), sightings: c.player.generation.spareSightings()}
	l.globals = c.readGlobals()
	period := c.player.generation.rules.Period.Seconds()
	add := func(e *client.Entity) {
		l.sightings = append(l.sightings, sighting{e.ID, e.Kind, e.Mine, e.Pos(), e.Vel().Scale(period), e.Yaw(), c.fields[e].fields})
	}
	if self := r.Self(); self != nil {
		add(self)
	}
	for e := range r.Others() {
		add(e)
	}
	return l
}
