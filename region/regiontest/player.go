package regiontest

import (
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/harness/botdriver"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Player is a client on a perfect link: what it sends is there for the next tick, and its view is
// that of the last. It belongs to the test's goroutine.
type Player struct {
	// ID is that of the player's avatar.
	ID region.ID
	// View is the client's replica. A move to another space replaces it.
	View *client.Replica
	// Notices are all that the client has been told, oldest first.
	Notices []client.Notice
	// Relays are the messages of other players that it has heard, oldest first.
	Relays [][]byte

	// world is the space that they are in.
	world   *World
	name    string
	local   *local.Player
	held    *client.Input
	driver  *botdriver.Driver
	brain   bot.Brain
	pattern bot.Pattern
	leaving bool
}

// Join logs a player in on the next tick, with their saved character and in its space if they have one, and else in w's.
// A player who has only just left must wait a moment, as on a server, so Join may step the world. One whose
// avatar the game has kept gets that back. Join does not ask the game's OnLogin hook: see [World.Login].
func (w *World) Join(name string) *Player {
	w.t.Helper()
	return w.join(name, nil)
}

// JoinAt is Join at a chosen position.
func (w *World) JoinAt(name string, pos region.Vec3) *Player {
	w.t.Helper()
	return w.join(name, &pos)
}

func (w *World) join(name string, pos *region.Vec3) *Player {
	w.t.Helper()
	rules := w.main().engine.Rules()
	if i := slices.IndexFunc(w.players, func(p *Player) bool { return p.name == name }); i >= 0 {
		old := w.players[i]
		if old.Leave(); rules.Stays {
			if w.Step(1); !old.Gone() {
				return old.comeBack()
			}
		}
		w.Until(5*int(rules.FarTicks), func() bool { return old.Gone() && w.Tick() >= old.local.LeftAt+rules.FarTicks })
		w.players = slices.Delete(w.players, i, i+1)
	}
	space, join := w, tickio.Join{Name: name, Row: rules.NewAvatar(name), New: true}
	if w.saves[name] != nil {
		space, join = w.load(name)
	}
	if pos != nil {
		join.Row.Head().Pos = *pos
	}
	p := &Player{ID: region.PlayerID(name), name: name}
	p.enter(space, join)
	w.players = append(w.players, p)
	return p
}

// load returns a saved character and the space that it enters.
func (g *game) load(name string) (*World, tickio.Join) {
	g.t.Helper()
	rules := g.program.Rules()
	join, err := character.Load(rules, name, g.saves[name])
	g.must(err)
	stamp, _ := character.Split(g.saves[name])
	home := address{stamp.Owner(), stamp.Life}
	// A life of zero names no instance in particular, which is then made on first use.
	if space := g.space(home.id); rules.CheckSpace(home.id) != nil || home.life != 0 && (space == nil || space.address() != home) {
		home.id, join.Row.Head().Pos = rules.Exit(name, home.id)
	}
	return g.reach(home.id), join
}

func (p *Player) enter(w *World, join tickio.Join) {
	w.t.Helper()
	var err error
	p.local, err = local.Join(w.engine, join, p.handlers(w))
	w.must(err)
	if p.world, p.View = w, p.local.Replica; p.driver != nil {
		p.Play(p.brain, p.pattern)
	}
}

func (p *Player) handlers(w *World) client.Handlers {
	return client.Handlers{
		Notice:    func(n client.Notice) { p.Notices = append(p.Notices, n) },
		Relay:     func(_ *client.Entity, data []byte) { p.Relays = append(p.Relays, slices.Clone(data)) },
		Mistake:   func(err error) { w.t.Errorf("%s's client: %v", p.name, err) },
		ViewError: func(err error) { w.t.Errorf("%s's view: %v", p.name, err) },
	}
}

// Location returns the space that the player is in, or was in last.
func (p *Player) Location() region.Location { return p.world.location() }

// Send sends an input once. value is a struct or a map, whose fields are matched by name.
func (p *Player) Send(input string, value any) {
	p.world.t.Helper()
	p.world.must(p.View.Send(input, value))
}

// Hold sends an input on every tick from now on, in place of the held one or the brain.
func (p *Player) Hold(input string, value any) {
	p.world.t.Helper()
	in, err := p.View.Encode(input, value)
	p.world.must(err)
	p.held, p.driver = &in, nil
}

// Play lets a bot's brain send the player's inputs from now on, in place of the one that was held.
// Its randomness depends only on the player's name.
func (p *Player) Play(brain bot.Brain, pattern bot.Pattern) {
	p.brain, p.pattern = brain, pattern
	p.held, p.driver = nil, botdriver.New(brain, pattern, uint64(p.ID), p.View)
}

// Release stops sending the held input, or stops the brain.
func (p *Player) Release() { p.held, p.driver = nil, nil }

// Leave logs the player out on the next tick, or once the game's Stay hook lets them go, and saves their character.
func (p *Player) Leave() {
	if !p.leaving {
		p.leaving = true
		p.local.Session.Logout()
	}
}

// Gone reports that the avatar is out of the world: the player has left or been kicked, or a fault in game code
// has refused or ended their login.
func (p *Player) Gone() bool { return p.local.LeftAt != 0 }

// Told returns the notices of that name that the player has had.
func (p *Player) Told(name string) []client.Notice {
	return slices.DeleteFunc(slices.Clone(p.Notices), func(n client.Notice) bool { return n.Name != name })
}

// Saves returns the characters of those who have left, by name, as they would be stored.
// Give them to a later version of the game to test its migrations.
func (w *World) Saves() map[string][]byte { return maps.Clone(w.saves) }

func (p *Player) transmit() {
	if p.local.LeftAt != 0 {
		return
	}
	if p.held != nil {
		p.View.SendInput(*p.held)
	}
	if p.driver != nil {
		p.world.must(p.driver.Step())
	}
	p.local.Transmit(p.world.Tick())
}

func (w *World) receive() {
	w.t.Helper()
	for _, p := range w.players {
		w.must(p.local.Receive(w.Tick()))
		if !p.local.Left.IsZero() && p.local.LeftAt == w.Tick() {
			p.depart()
		}
	}
}

// depart saves a character that has left its space, and takes it to the next if it is on its way there.
func (p *Player) depart() {
	w, move := p.world, p.local.Move
	w.t.Helper()
	save, err := character.EncodeMove(w.engine.Rules(), p.local.Left, w.Tick(), move)
	w.must(err)
	if stamp := character.StampAt(w.engine.Rules(), w.Tick(), move); stamp.Owner() != world.Main {
		save = stamp.On(save)
	}
	w.saves[p.name] = save
	if move != nil && !move.Logout && !p.leaving && p.local.Kick == "" {
		old := p.local
		p.enter(w.load(p.name))
		p.local.Inherit(old)
	}
}
