package world

import (
	"encoding/binary"
	"math"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Precision is how many steps of a Point make a world unit.
const Precision = 8

// MaxMaxStep is the longest step that a stride can hold.
const MaxMaxStep = 4000

// Point is a position or velocity in whole steps. Server and client extrapolate in integers,
// so they agree exactly.
type Point struct{ X, Y, Z int64 }

// PointOf rounds v to the nearest Point.
func PointOf(v geom.Vec3) Point { return Point{toSteps(v.X), toSteps(v.Y), toSteps(v.Z)} }

func toSteps(v float64) int64 { return int64(math.RoundToEven(v * Precision)) }

// Vec3 returns p in world units.
func (p Point) Vec3() geom.Vec3 {
	return geom.Vec3{X: float64(p.X) / Precision, Y: float64(p.Y) / Precision, Z: float64(p.Z) / Precision}
}

// Add returns p + q.
func (p Point) Add(q Point) Point { return Point{p.X + q.X, p.Y + q.Y, p.Z + q.Z} }

// Sub returns p - q.
func (p Point) Sub(q Point) Point { return Point{p.X - q.X, p.Y - q.Y, p.Z - q.Z} }

// Angle is a yaw in 65,536ths of a turn.
type Angle uint16

// AngleOf rounds a yaw in radians.
func AngleOf(yaw float64) Angle { return Angle(int64(math.RoundToEven(yaw * (1 << 15 / math.Pi)))) }

// Radians returns the yaw between -π and π.
func (a Angle) Radians() float64 { return float64(int16(a)) * (math.Pi / (1 << 15)) }

// Motion is a keyframe: where an entity was on a tick, and how far it goes on each tick after.
// One keyframe serves all observers.
type Motion struct {
	Tick     Tick
	Pos, Vel Point
	Yaw      Angle
	// doubted is the last tick's step as a multiple of Vel, plus one, if that was put down to a
	// late input. The same again is believed.
	doubted uint8
	_       [5]byte
}

// At extrapolates the position.
func (m *Motion) At(tick Tick) Point {
	n := int64(tick - m.Tick)
	return Point{m.Pos.X + n*m.Vel.X, m.Pos.Y + n*m.Vel.Y, m.Pos.Z + n*m.Vel.Z}
}

// yawTolerance is about two degrees.
const yawTolerance = 364

// Follow takes an entity's move and turn on tick, and starts a new keyframe if clients would otherwise be more than
// the tolerance off. Once an entity rests its keyframe is made exact, since it may never move again, and further
// calls change nothing. driven is set for an entity that moves as its player's inputs come. It returns the move.
func (t *Meta) Follow(rules *Rules, tick Tick, from, to geom.Vec3, oldYaw, newYaw float64, driven bool) Point {
	m, pos, yaw, tolerance := &t.Motion, PointOf(to), AngleOf(newYaw), rules.Tolerance*Precision
	step, off, turn := pos.Sub(PointOf(from)), pos.Sub(m.At(tick)), int16(yaw-m.Yaw)
	rests := step == Point{}
	stale := float64(off.squared()) > tolerance*tolerance ||
		turn > yawTolerance || turn < -yawTolerance
	if !stale && rests {
		stale = off != Point{} || m.Vel != Point{} || turn != 0 && yaw == AngleOf(oldYaw)
	}
	if !stale {
		if m.doubted = 0; !rests {
			t.trend.observe(to.Sub(from))
		}
		return step
	}
	next := Motion{Tick: tick, Pos: pos, Yaw: yaw}
	switch n, ok := m.multiple(step); {
	case ok && driven && m.doubted != uint8(n+1):
		next.Vel, next.doubted, t.trend.change = m.Vel, uint8(n+1), [3]int16{}
	case rests:
		t.trend = trend{inertia: t.trend.inertia}
	default:
		move := to.Sub(from)
		next.Vel = PointOf(t.trend.aim(move, t.trend.observe(move), m.Vel.Vec3(), rules))
	}
	*m = next
	return step
}

// multiple reports whether a step is 0, 2 or 3 times the usual one, to within 5%. That is how a late input
// shows, and taking it for a change of speed would cost every observer a second keyframe.
func (m *Motion) multiple(step Point) (n int64, ok bool) {
	if step == (Point{}) {
		return 0, true
	}
	for n = 2; n <= 3; n++ {
		if each := (Point{step.X / n, step.Y / n, step.Z / n}); 400*each.Sub(m.Vel).squared() < m.Vel.squared() {
			return n, true
		}
	}
	return 0, false
}

func (p Point) squared() int64 { return p.X*p.X + p.Y*p.Y + p.Z*p.Z }

// stride is one tick's move in steps.
type stride struct{ x, y, z int16 }

// Remember notes the move that an entity made on tick, if its kind can be rewound. It reports whether
// that has changed the row.
func (k *Kind) Remember(row Row, tick Tick, move Point) (changed bool) {
	if k.historyMask != 0 {
		s, now := k.stride(row, tick), stride{int16(move.X), int16(move.Y), int16(move.Z)}
		*s, changed = now, *s != now
	}
	return changed
}

// Rewind returns where an entity that was published on tick stood back ticks before, to within
// a step. It goes no farther back than the entity's arrival.
func (k *Kind) Rewind(row Row, tick Tick, back int) geom.Vec3 {
	var moved Point
	for n := range min(Tick(back), k.historyMask) {
		s := k.stride(row, tick-n)
		moved = moved.Add(Point{int64(s.x), int64(s.y), int64(s.z)})
	}
	return row.Head().Pos.Sub(moved.Vec3())
}

// History returns the bytes of the remembered moves.
func (k *Kind) History(row Row) []byte { return row.mem[k.historyAt:k.RowSize] }

// AppendHistory appends the remembered moves of an entity as of tick, newest first. Each is given
// as its change from the one before, which is mostly nothing.
func (k *Kind) AppendHistory(b []byte, row Row, tick Tick) []byte {
	n := len(k.History(row)) / strideSize
	b = append(b, byte(n))
	var newer stride
	for age := range Tick(n) {
		s := *k.stride(row, tick-age)
		b = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(b, int64(s.x-newer.x)), int64(s.y-newer.y)), int64(s.z-newer.z))
		newer = s
	}
	return b
}

// ReadHistory reads what AppendHistory wrote, and keeps as much as this kind remembers.
func (k *Kind) ReadHistory(r *codec.Reader, row Row, tick Tick) {
	var s stride
	for age := range int(r.U8()) {
		s = stride{s.x + int16(r.Varint()), s.y + int16(r.Varint()), s.z + int16(r.Varint())}
		if age < len(k.History(row))/strideSize {
			*k.stride(row, tick-Tick(age)) = s
		}
	}
}

// Arrive starts an entity's motion afresh, as it enters the world or comes out of a teleport.
func (k *Kind) Arrive(row Row, tick Tick) {
	head, meta := row.Head(), row.Meta()
	meta.Motion = Motion{Tick: tick, Pos: PointOf(head.Pos), Yaw: AngleOf(head.Yaw)}
	meta.Arrived, meta.trend = tick, trend{}
	clear(k.History(row))
}
