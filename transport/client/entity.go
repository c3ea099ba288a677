package client

import (
	"iter"
	"math"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Entity is something in view. It belongs to its Replica, which keeps it up to date, so
// read it only inside [Client.Do] or a handler.
type Entity struct {
	ID   ID
	Kind string
	// Mine is set for the player's avatar and the entities that they own.
	Mine bool
	Record

	replica    *Replica
	kind       *kindType
	components []Record
	// entering is set until Handlers.Enter has had its turn. before has the values of the record and then of
	// the components as handlers last heard of them, if those have changed since.
	entering      bool
	queuedChanges int
	before        [][]byte
	// count is how many keyframes there have been. The newest is motion, and earlier a ring of
	// those before it, which only interpolation reads.
	count   int
	motion  world.Motion
	earlier [keptMotions]world.Motion
}

// keptMotions is enough to interpolate half a second back, with a keyframe on every tick.
const keptMotions = 16

// maxExtrapolation is how many ticks beyond the newest snapshot an entity keeps going.
const maxExtrapolation = 8

func newEntity(r *Replica, id ID, kind *kindType, mine bool) *Entity {
	e := &Entity{ID: id, Kind: kind.Name, Mine: mine, Record: newRecord(kind.state), replica: r, kind: kind, entering: true}
	for _, t := range kind.components {
		e.components = append(e.components, newRecord(t))
	}
	return e
}

// Component returns one of the entity's components, whose fields are zero unless this player is sent them.
// If the kind has none of that name the record is empty, and a mistake is reported as for a field.
func (e *Entity) Component(name string) Record {
	for _, c := range e.components {
		if c.schema.name == name {
			return c
		}
	}
	e.kind.checkComponent(name)
	return Record{}
}

// Components yields each component that has a field for clients, by name.
func (e *Entity) Components() iter.Seq2[string, Record] {
	return func(yield func(string, Record) bool) {
		for _, c := range e.components {
			if !yield(c.schema.name, c) {
				return
			}
		}
	}
}

// Pos returns the position on the replica's tick. On a clean link it is within the server's
// tolerance of the truth.
func (e *Entity) Pos() geom.Vec3 { return e.motion.At(e.replica.tick).Vec3() }

// Vel returns the velocity in units per second.
func (e *Entity) Vel() geom.Vec3 {
	return e.motion.Vel.Vec3().Scale(1 / e.replica.Period().Seconds())
}

// Yaw returns the facing.
func (e *Entity) Yaw() float64 { return e.motion.Yaw.Radians() }

// At returns the position and facing at any time, in ticks, such as Replica.ScreenTick. It
// interpolates between ticks, and extrapolates a little way beyond the newest.
func (e *Entity) At(tick float64) (pos geom.Vec3, yaw float64) {
	whole, part := math.Modf(min(max(tick, 0), float64(e.replica.tick+maxExtrapolation)))
	from, fromYaw := e.on(Tick(whole))
	to, toYaw := e.on(Tick(whole) + 1)
	return from.Lerp(to, part), (fromYaw + world.Angle(int(part*float64(int16(toYaw-fromYaw))))).Radians()
}

// on returns what the server's keyframes say of a tick.
func (e *Entity) on(tick Tick) (geom.Vec3, world.Angle) {
	m := &e.motion
	for n := e.count - 2; m.Tick > tick && n >= max(e.count-1-keptMotions, 0); n-- {
		m = &e.earlier[n%keptMotions]
	}
	return m.At(max(tick, m.Tick)).Vec3(), m.Yaw
}

func (e *Entity) move(m world.Motion) {
	if e.count == 0 {
		e.count++
	} else if e.motion.Tick != m.Tick {
		e.earlier[(e.count-1)%keptMotions] = e.motion
		e.count++
	}
	e.motion = m
}
