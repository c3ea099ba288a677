package game

import (
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

// NewBot returns a simulated player. It walks as its pattern says, and in a world with monsters
// it does everything else that a player can, on the way. It takes the rules from the server that
// it joins, whose configuration may not be this process's.
func NewBot(Config) bot.Brain { return &brain{} }

// brain knows only what a client does, and decides by its Turn alone, so a simulation repeats.
type brain struct {
	view  *client.Replica
	rules Rules
	held  Control
	// holding is false until the first control of a connection.
	holding bool

	mood mood
	// The nearest of each at the last look. Any may be zero, or gone since.
	monster, item, player region.ID
}

type mood int

const (
	strolling mood = iota // fights only the monsters in its way
	hunting               // steps aside for monsters and items
	brawling              // strikes at players too
)

// moods is what a bot draws from. It mostly keeps to its heading, so that patterns keep their shape.
var moods = []mood{strolling, strolling, strolling, strolling, strolling, hunting, hunting, brawling}

const (
	// detour is how far away a hunting bot goes for something.
	detour = 800
	// glanceEvery is how many ticks lie between a bot's looks at all that it sees.
	glanceEvery = 4
)

// Think implements bot.Brain.
func (b *brain) Think(t *bot.Turn) {
	if t.View != b.view {
		b.connect(t.View)
	}
	control := NewControl(geom.Heading(t.Heading), t.Heading, false)
	if b.rules.HasMonsters && b.view.Self() != nil && b.view.Self().Int("Health") > 0 {
		control = b.play(t)
	}
	if !b.holding || control != b.held {
		b.held, b.holding = control, true
		t.Hold(InputControl, &b.held)
	}
}

// connect learns the rules. A bot that cannot read them just walks.
func (b *brain) connect(view *client.Replica) {
	*b = brain{view: view}
	if view != nil && (view.Shared(SharedRules, &b.rules) != nil || Predict(view) != nil) {
		b.rules = Rules{}
	}
}

func (b *brain) play(t *bot.Turn) Control {
	me := b.view.Predicted()
	if (uint64(t.Tick)+uint64(b.view.Avatar()))%glanceEvery == 0 {
		b.glance(me.Pos)
		b.pickUp(t, me.Pos)
	}
	if b.every(t, 2*time.Second) {
		b.mood = moods[t.Rand.IntN(len(moods))]
	}
	if b.every(t, 5*time.Second) {
		b.partWithItem(t, me.Pos)
	}
	if b.every(t, 2*time.Second) {
		b.command(t, me.Pos)
	}
	if t.Pattern == bot.Roam && b.rules.Teleport.Allowed && b.every(t, 30*time.Second) {
		t.Send(InputTeleport, Teleport{To: b.somewhere(t, me.Pos, 5000)})
	}
	yaw, attack := b.aim(t, me)
	return NewControl(b.direction(t, me.Pos), yaw, attack)
}

// every reports true at random, once in that time on average.
func (b *brain) every(t *bot.Turn, d time.Duration) bool {
	return t.Rand.Int64N(int64(d)) < int64(b.view.Period())
}

func (b *brain) somewhere(t *bot.Turn, near region.Vec3, radius float64) region.Vec3 {
	return b.view.Bounds().Clamp(inDisc(t.Rand, near, radius))
}

func (b *brain) glance(from region.Vec3) {
	var monster, item, player nearest
	for e := range b.view.Others() {
		switch e.Kind {
		case KindMonster:
			monster.consider(e, from)
		case KindItem:
			item.consider(e, from)
		case KindPlayer:
			player.consider(e, from)
		}
	}
	b.monster, b.item, b.player = monster.id, item.id, player.id
}

type nearest struct {
	id       region.ID
	distance float64
}

// consider breaks ties by id, so that the order of the view does not matter.
func (n *nearest) consider(e *client.Entity, from region.Vec3) {
	if d := e.Pos().Dist(from); n.id == 0 || d < n.distance || d == n.distance && e.ID < n.id {
		*n = nearest{e.ID, d}
	}
}

// within returns an entity if it is in view and that near, or else nil.
func (b *brain) within(id region.ID, from region.Vec3, distance float64) *client.Entity {
	if e := b.view.Entity(id); e != nil && e.Pos().Dist(from) <= distance {
		return e
	}
	return nil
}

func (b *brain) direction(t *bot.Turn, from region.Vec3) region.Vec3 {
	if b.mood == hunting {
		for _, id := range []region.ID{b.item, b.monster} {
			if e := b.within(id, from, detour); e != nil && e.Pos().Dist(from) > b.rules.Combat.Range/2 {
				return e.Pos().Sub(from)
			}
		}
	}
	return geom.Heading(t.Heading)
}

// aim faces the target as it is on screen, which is what the server judges by, and attacks if it
// will be in range when the blow lands.
func (b *brain) aim(t *bot.Turn, me region.Body) (yaw float64, attack bool) {
	target := b.within(b.monster, me.Pos, 2*b.rules.Combat.Range)
	if target == nil && b.mood == brawling {
		target = b.within(b.player, me.Pos, 2*b.rules.Combat.Range)
	}
	if target == nil || target.Int("Health") == 0 {
		return t.Heading, false
	}
	apart := target.Pos().Sub(me.Pos)
	apartOnLanding := apart.Add(target.Vel().Sub(me.Vel).Scale(b.rules.Combat.Delay.Seconds()))
	return apart.Yaw(), apartOnLanding.Len() <= b.rules.Combat.Range
}
