package region

import (
	"strings"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/region/geom"
)

type (
	// ID names an entity for as long as it exists. Zero names nothing. A player's avatar has the same
	// id at every login. Its String, text and JSON forms are 16 hexadecimal digits.
	ID = ident.ID
	// Tick counts simulation steps.
	Tick = ident.Tick
	// Vec3 is a position or velocity.
	Vec3 = geom.Vec3
	// Body is an entity's position, velocity and facing.
	Body = geom.Body
)

// PlayerID returns the id of a player's avatar, whether or not they are in the world. The name
// must be in Unicode's form NFC. A name that was computed to match an id already in use has
// another id, so prefer the avatar's own where it is at hand.
func PlayerID(name string) ID { return ident.OfPlayer(name) }

// Text is up to 64 bytes of UTF-8 in a value of fixed size. Most games want a string instead.
// For another capacity, declare a byte array with the tag `mesh:"text"`.
type Text struct {
	bytes [64]byte `mesh:"text"`
}

// NewText returns as many whole characters of s as fit.
func NewText(s string) Text {
	var t Text
	s = strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", ""), string(utf8.RuneError))
	n := min(len(s), len(t.bytes))
	for n < len(s) && !utf8.RuneStart(s[n]) {
		n--
	}
	copy(t.bytes[:], s[:n])
	return t
}

// String returns the text.
func (t Text) String() string { return string(schema.TextIn(t.bytes[:])) }

// MarshalText returns the text.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is NewText.
func (t *Text) UnmarshalText(text []byte) error {
	*t = NewText(string(text))
	return nil
}

// Timer counts ticks. As a field of an entity's state it crosses borders with the entity; if it is
// saved, it is paused while the player is logged out. The zero value is stopped. It is plain data,
// which belongs to the entity that holds it.
type Timer struct {
	due Tick `mesh:"timer"`
}

// Start makes the timer fire that many ticks from now, and no sooner than the next tick.
func (t *Timer) Start(c *Ctx, ticks int) { t.due = c.Tick() + Tick(max(ticks, 1)) }

// Stop keeps the timer from firing.
func (t *Timer) Stop() { t.due = 0 }

// Fired reports whether the time has come. It does so once, and stops the timer.
func (t *Timer) Fired(c *Ctx) bool {
	if t.due == 0 || t.due > c.Tick() {
		return false
	}
	t.due = 0
	return true
}

// Remaining returns the ticks until the timer is due, or zero if it is due or stopped.
func (t *Timer) Remaining(c *Ctx) int { return int(max(t.due, c.Tick()) - c.Tick()) }

// Started reports whether the timer has been started, and has neither fired nor been stopped.
func (t *Timer) Started() bool { return t.due != 0 }
