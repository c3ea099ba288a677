// Package pilot lets a bot's brain play a replica: in "bots", in "sim" and in regiontest.
package pilot

import (
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/internal/course"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Pilot drives one replica with a brain, and steers it by a pattern. It belongs to whoever may
// use the replica.
type Pilot struct {
	brain  bot.Brain
	course course.Course
	turn   bot.Turn
	hands  hands
}

// New returns a pilot whose choices depend only on seed and on what it sees.
func New(brain bot.Brain, pattern bot.Pattern, seed uint64, view *client.Replica) *Pilot {
	p := &Pilot{brain: brain, hands: hands{view: view}}
	p.turn = bot.Turn{Pattern: pattern, View: view, Rand: rand.New(rand.NewPCG(seed, 1)), Hands: &p.hands}
	p.course = course.New(string(pattern), &course.Map{
		Bounds: view.Bounds(), CellSize: view.CellSize(), ViewDistance: view.ViewDistance(), Period: view.Period(),
	}, seed)
	return p
}

// Step thinks and sends one tick's inputs, once the avatar is in view. An error is an input of the
// brain's that the game does not have.
func (p *Pilot) Step() error {
	view := p.turn.View
	if view.Self() == nil {
		return nil
	}
	p.turn.Tick, p.turn.Body = view.Tick(), view.Body()
	p.turn.Heading = p.course.Steer(p.turn.Tick, p.turn.Body.Pos)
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
