// Package botdriver lets a bot's brain play a replica: in "bots", in "sim" and in regiontest.
package botdriver

import (
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/internal/harness/steering"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Driver drives one replica with a brain, and steers it by a pattern. It belongs to whoever may
// use the replica.
type Driver struct {
	brain    bot.Brain
	steering steering.Steering
	turn     bot.Turn
	hands    hands
	// seed and space are those of the steering.
	seed  uint64
	space string
}

// New returns a driver whose choices depend only on seed and on what it sees.
func New(brain bot.Brain, pattern bot.Pattern, seed uint64, view *client.Replica) *Driver {
	p := &Driver{brain: brain, hands: hands{view: view}, seed: seed}
	p.turn = bot.Turn{Pattern: pattern, View: view, Rand: rand.New(rand.NewPCG(seed, 1)), Hands: &p.hands}
	p.steerHere()
	return p
}

// steerHere starts the pattern afresh, within the bounds of the space that the player is in.
func (p *Driver) steerHere() {
	view := p.turn.View
	p.space, _ = view.Space()
	p.steering = steering.New(string(p.turn.Pattern), &steering.Map{
		Bounds: view.Bounds(), CellSize: view.CellSize(), ViewDistance: view.ViewDistance(), Period: view.Period(),
	}, p.seed)
}

// Step thinks and sends one tick's inputs, once the avatar is in view. An error is an input of the
// brain's that the game does not have.
func (p *Driver) Step() error {
	view := p.turn.View
	if view.Self() == nil {
		return nil
	}
	if space, _ := view.Space(); space != p.space {
		p.steerHere()
	}
	tick := view.Tick()
	if view.AtRest() { // few snapshots come, and a brain may be waiting for a tick
		tick = max(tick, p.turn.Tick+1)
	}
	p.turn.Tick, p.turn.Body = tick, view.Body()
	p.turn.Heading = p.steering.Steer(p.turn.Tick, p.turn.Body.Pos)
	p.brain.Think(&p.turn)
	if p.hands.holding {
		view.SendInput(p.hands.held)
	}
	return p.hands.err
}

type hands struct {
	view    *client.Replica
	held    client.Input
	holding bool
	err     error
}

func (h *hands) Hold(input string, value any) {
	held, err := h.view.Encode(input, value)
	if err != nil {
		h.err = err
		return
	}
	h.held, h.holding = held, true
}

func (h *hands) Send(input string, value any) {
	if err := h.view.Send(input, value); err != nil {
		h.err = err
	}
}
