package region

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// program is a compiled game. It is immutable, and every region shares it.
type program struct {
	rules       world.Rules
	phases      []*Phase
	join        func(c *Ctx, login Login)
	leave       func(c *Ctx)
	stay        func(c *Ctx, sinceLogout time.Duration) bool
	handlers    map[handlerKey]handler
	deadLetters map[uint16]handler
	// worldCommands run the commands that have no addressee.
	worldCommands map[uint16]handler
	// globalByID has the globals under their earlier names too, and globalCommands those that take a command.
	globals        []*global
	globalByID     map[ID]*global
	globalCommands map[uint16]ID

	// records are by the event that each is declared as.
	records map[uint16]*recordKind

	// space is the one that the program runs in, and main the program of the main space.
	space  *Space
	spaces []*Space
	main   *program
	// moveOrders is nil in a game that has only the main space.
	moveOrders *Event[moveOrder]
	arrive     func(c *Ctx, from Location)
	arriveKind *world.Kind
}

// handler is game code that takes an event.
type handler func(c *Ctx, e *world.Event)

type handlerKey struct {
	kind     uint8
	returned bool
	event    uint16
}

// Rules implements tickio.Program.
func (p *program) Rules() *world.Rules { return &p.rules }

// maxRewind is how far back a player may have been looking when they aimed.
const maxRewind = 400 * time.Millisecond

func init() { tickio.SetCompiler(compile) }

// compile is tickio.Compile.
func compile(name string, settings world.Settings, define func(*Game) error) (tickio.Program, error) {
	p := &program{
		rules: world.Rules{
			Settings:  settings,
			Game:      name,
			MaxRewind: min(int(maxRewind/settings.Period), 63),
			Phases:    []string{"character save", "events"},
			Shared:    map[string]json.RawMessage{},
		},
		handlers:      map[handlerKey]handler{},
		deadLetters:   map[uint16]handler{},
		worldCommands: map[uint16]handler{},
	}
	g := &Game{Reach: settings.ViewDistance, MaxStep: 100, program: p}
	p.main = p
	g.addSpace(world.Space{Name: world.MainSpace}, SpaceOptions{})
	if err := define(g); err != nil {
		g.errs = append(g.errs, err)
	}
	if settings.Extend != nil && p.rules.Avatar != nil {
		settings.Extend(g, &Kind[struct{}]{g, p.rules.Avatar})
	}
	g.declareSchedules()
	g.finishSpaces()
	g.declareInnerEvents()
	g.declareSpawnEvents()
	g.declareClock()
	g.declareMail()
	g.checkMoves()
	g.checkCommands()
	g.checkPatches()
	if p.rules.Avatar == nil {
		g.failf("there is no kind for players: call Avatar on one")
	}
	if !(g.Reach > 0 && g.Reach <= schema.Limit) {
		g.failf("Reach is %g: it must be above 0", g.Reach)
	}
	if !(g.MaxStep > 0 && g.MaxStep <= world.MaxMaxStep) {
		g.failf("MaxStep is %g: it must be above 0 and at most %d", g.MaxStep, world.MaxMaxStep)
	}
	p.rules.Reach, p.rules.MaxStep = g.Reach, g.MaxStep
	g.settleLandmarks()
	if g.checkDescription(); len(g.errs) > 0 {
		return nil, fmt.Errorf("game %q: %w", name, errors.Join(g.errs...))
	}
	return p, nil
}
