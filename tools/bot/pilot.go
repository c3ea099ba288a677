package bot

import (
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/tools/internal/course"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Pilot drives one replica with a brain, and steers it by a pattern. A test can use it to let a
// game's bots play in regiontest. One goroutine at a time may use it.
type Pilot struct {
	brain  Brain
	course course.Course
	turn   Turn
	hands  hands
}

// NewPilot returns a pilot whose choices depend only on seed and on what it sees.
func NewPilot(brain Brain, pattern Pattern, seed uint64, view *client.Replica) *Pilot {
	p := &Pilot{brain: brain, hands: hands{view: view}}
	p.turn = Turn{Pattern: pattern, View: view, Rand: rand.New(rand.NewPCG(seed, 1)), Hands: &p.hands}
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
