// Package bot is how a game says what its simulated players do. The same brain drives the real
// connections of "bots", the clients of "sim" and the load of the benchmarks.
//
//   - To write a bot, implement [Brain] or use [Func], and return it from the Bot of cmd.App.
//   - To walk as "--pattern" asks, follow the Heading of the [Turn].
//   - To act, use the turn's [Hands], and to look around, its View.
//   - To test a brain, give it to regiontest's Player.Play, or call Think with Hands of your own.
package bot

import (
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Brain plays one player. It is called by one goroutine at a time. For "sim" to be repeatable, it
// must depend only on its Turn: on no clock, other randomness or order of a map.
type Brain interface {
	// Think is called once a tick. In "bench scale", which measures the server alone, it is only
	// called when the Heading changes.
	Think(t *Turn)
}

// Func makes a Brain of a function.
type Func func(t *Turn)

// Think implements Brain.
func (f Func) Think(t *Turn) { f(t) }

// Turn is what a brain knows and can do. It belongs to the caller of Think, and is valid
// until that returns.
type Turn struct {
	Tick client.Tick
	// Body is the avatar's, as the server last reported it.
	Body geom.Body
	// Pattern is how the bots were asked to move, and Heading the yaw that follows it from here.
	Pattern Pattern
	Heading float64
	// View is what the player sees. It is nil in "bench scale".
	View *client.Replica
	Rand *rand.Rand
	Hands
}

// Hands send a bot's inputs. A value is a struct or a map, whose fields are matched by name. It is
// encoded at once, so a pointer to a field of the brain is safe, and spares an allocation. Only
// Think may use them.
type Hands interface {
	// Hold sends a per-tick input on this tick and every later one, until the next Hold.
	Hold(input string, value any)
	// Send sends a reliable input once.
	Send(input string, value any)
}
