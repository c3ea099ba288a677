package region

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// Kind is a kind of entity whose state is a T. Its declaring methods belong in the define
// function; Spawn, SpawnFor and Read belong in game code, where all regions share it.
//
// T is a struct of bools, numbers, strings, ID, Vec3, Text, Timer, and fixed arrays and structs of
// those. It is compared on every tick, so whatever is large or grows belongs in a [Component]. A tag on
// a field of T says what happens to it:
//
//	Name   string  `mesh:"all,max=64"`    // sent to everyone who sees the entity; at most 64 bytes
//	Gold   int32   `mesh:"owner,saved"`   // sent to its owner only, and saved
//	Ammo   int16   `mesh:"team"`          // sent to its owner and its team
//	Charge float32 `mesh:"all,step=0.01"` // sent as a multiple of 0.01
//	Reload region.Timer                   // stays on the server
type Kind[T any] struct {
	game *Game
	kind *world.Kind
}

// AnyKind is a *Kind of any state.
type AnyKind interface{ index() uint8 }

func (k *Kind[T]) index() uint8 { return k.kind.Index }

// KindOptions tune a kind. The zero value works. They are a plain value.
type KindOptions struct {
	// ViewDistance is how far away the kind is seen. Zero is the world's view distance. More than both that
	// and Game.Reach makes the kind a landmark, which players farther away get late, by the far path.
	ViewDistance float64
	// MaxVisible is the most entities of the kind in a player's view. With zero only interest.max_visible
	// limits them, of which each kind gets an equal share when the view is full.
	MaxVisible int
	// Sight makes each entity a viewpoint: its team, or without one its owner, is sent all within that
	// distance of it, wherever they are. If the avatars' kind has a Sight, players are sent no more than that,
	// their teammates in range, their own entities and landmarks. More than the view distance widens the ghost halo.
	Sight float64
	// LineOfSight keeps a viewpoint from seeing through the terrain and buildings.
	LineOfSight bool
	// Wakes makes an entity wake those that sleep near it, as avatars and viewpoints do: see [Ctx.Sleep].
	Wakes bool
	// Refresh is how often it is decided who sees an entity. Zero is on every snapshot.
	// Those who see it get its changes without delay.
	Refresh time.Duration
	// Priority weighs the kind's updates when a client's bandwidth is short. Zero is 1.
	Priority float64
	// Radius is the size of the sphere that a sweep hits.
	Radius float64
	// Rewind keeps recent positions, so that a sweep can hit what a player saw.
	Rewind bool
	// OwnerSeesNearOnly shows an entity to its owner only within the view distance, not anywhere in the
	// world. It suits what a player has thousands of, such as walls.
	OwnerSeesNearOnly bool
	// Obstacle makes the kind a building: part of Ctx.Terrain, and of its clients' terrain. It is relative to
	// the entity, as in terrain.Box(0, 0, 100, 100), and turns with its Yaw by whole quarter turns.
	Obstacle terrain.Obstacle
	// Tile makes an entity occupy the square of that size under it, on a grid that starts at the origin. A spawn
	// is put at the centre of its tile, and is refused if any kind's entity occupies a part of that: see
	// [OnRefused]. Each kind's Tile must divide the game's largest.
	Tile float64
}

// NewKind declares a kind of entity.
func NewKind[T any](g *Game, name string, options KindOptions) *Kind[T] {
	rules := &g.program.rules
	var taken []string
	for _, kind := range rules.Kinds {
		taken = append(taken, kind.Name)
	}
	g.checkName("kind", name, taken)
	if min(options.ViewDistance, options.Priority, options.Radius) < 0 || options.Refresh < 0 ||
		!schema.InRange(max(options.ViewDistance, options.Priority, options.Radius)) {
		g.failf("kind %q: each option must be a number from 0 to %g", name, schema.Limit)
	}
	rewind := 0
	if options.Rewind {
		rewind = rules.MaxRewind
	}
	kind := world.NewKind(uint8(len(rules.Kinds)), name, describe[T](g, "kind", name, stateSchema), rewind)
	kind.GoType, kind.Radius = reflect.TypeFor[T](), options.Radius
	kind.ViewDistance = cmp.Or(options.ViewDistance, rules.ViewDistance)
	kind.RefreshTicks = max(rules.Ticks(options.Refresh), 1)
	kind.Priority = cmp.Or(options.Priority, 1)
	kind.OwnerSeesNearOnly = options.OwnerSeesNearOnly
	kind.Wakes = options.Wakes
	g.declareVision(kind, options)
	g.declareObstacle(kind, options.Obstacle)
	g.declareTile(kind, options.Tile)
	rules.Kinds = append(rules.Kinds, kind)
	return &Kind[T]{game: g, kind: kind}
}

func stateSchema(goType reflect.Type) (*schema.Type, error) {
	if goType.Size() > world.MaxStateBytes {
		return nil, fmt.Errorf("%s takes %d bytes, and the most is %d: put its large fields in a component", goType, goType.Size(), world.MaxStateBytes)
	}
	t, err := schema.Of(goType)
	if err != nil {
		return nil, err
	}
	return t, cmp.Or(t.CheckRow(), t.CheckNesting())
}

// Each runs fn in a phase, on every tick, for every entity of the kind that is not asleep.
func (k *Kind[T]) Each(phase *Phase, fn func(c *Ctx, state *T)) {
	phase.steps = append(phase.steps, step{k.kind, func(c *Ctx) { fn(c, stateOf[T](c)) }})
}

func stateOf[T any](c *Ctx) *T { return world.DraftState[T](c.draft) }

// Login describes a player who joins. It is a plain value.
type Login struct {
	Name string
	// New is set if the player has no saved character.
	New bool
	// NewWorld is set if they have one, and the world has been started afresh since it was saved. The
	// entities that it knew, and any WorldAge that it has kept, then belong to the old world.
	NewWorld bool
}

// AvatarHooks are what happens as players come and go. Any may be nil. Like all game code they run
// for many players at once, and may keep none of their pointers.
type AvatarHooks[T any] struct {
	// Start places a new character. Its randomness depends only on the seed and the name.
	// It runs off the tick, concurrently. Without it, players start anywhere on the ground.
	Start func(name string, random *rand.Rand) Vec3
	// Join runs on the avatar's first tick. The saved fields are loaded; the rest are zero.
	Join func(c *Ctx, state *T, login Login)
	// Leave runs on the avatar's last tick, after its events and before it is saved.
	Leave func(c *Ctx, state *T)
	// Stay keeps an avatar in the world after its player has logged out, or has not come back in the grace period,
	// as in a fight. It is asked on each tick, before the phases, until it returns false or ten minutes have
	// passed. A login meanwhile takes the avatar back. A kick does not ask.
	Stay func(c *Ctx, state *T, sinceLogout time.Duration) bool
}

// Avatar makes this the kind of the players' own characters. A game has one such kind.
func (k *Kind[T]) Avatar(hooks AvatarHooks[T]) {
	p := k.game.program
	if p.rules.Avatar != nil {
		k.game.failf("the kinds %q and %q are both avatars: choose one", p.rules.Avatar.Name, k.kind.Name)
	}
	p.rules.Avatar = k.kind
	p.rules.Start = func(name string) Vec3 {
		bounds, random := p.rules.Grid.Bounds, rand.New(rand.NewPCG(p.rules.Seed, uint64(PlayerID(name))))
		if hooks.Start != nil {
			return bounds.Clamp(hooks.Start(name, random))
		}
		return bounds.Min.Add(Vec3{X: random.Float64() * bounds.Size().X, Y: random.Float64() * bounds.Size().Y})
	}
	if hooks.Join != nil {
		p.join = func(c *Ctx, login Login) { hooks.Join(c, stateOf[T](c), login) }
	}
	if p.rules.Stays = hooks.Stay != nil; p.rules.Stays {
		p.stay = func(c *Ctx, sinceLogout time.Duration) bool { return hooks.Stay(c, stateOf[T](c), sinceLogout) }
	}
	if hooks.Leave != nil {
		p.leave = func(c *Ctx) { hooks.Leave(c, stateOf[T](c)) }
	}
}

// Filter hides entities of the kind from viewers for whom visible returns false, as for
// stealth. It does not hide them from their owner or from game code. It runs concurrently, and
// must depend only on its arguments. If it panics, the entity stays hidden.
func (k *Kind[T]) Filter(visible func(viewer, target Other) bool) {
	k.kind.Filter = func(viewer, target world.Row) bool { return visible(otherOf(viewer, nil), otherOf(target, nil)) }
}

// Read returns a copy of another entity's state, if it is of this kind.
func (k *Kind[T]) Read(other Other) (state T, ok bool) {
	if !other.Is(k) {
		return state, false
	}
	return world.StateOf[T](k.kind, other.row), true
}

// Spawn creates an entity and returns its id. Its first tick is the next one if it is within reach of the
// spawner; anywhere else it takes the far path. Queries find it on the tick after its first, or on the first
// if it is within Game.MaxStep and claims no tile. One that claims a tile may be refused: see [OnRefused].
func (k *Kind[T]) Spawn(c *Ctx, body Body, state T) ID { return k.SpawnFor(c, 0, body, state) }

// SpawnFor is Spawn for an entity that belongs to a player. Its owner sees it with the fields that
// are for the owner only, and however far away it is, unless the kind has KindOptions.OwnerSeesNearOnly.
func (k *Kind[T]) SpawnFor(c *Ctx, owner ID, body Body, state T) ID {
	rules := c.region.rules
	if k.kind == rules.Avatar {
		panic("only a login creates an avatar")
	}
	mustBeValid(checkBody(&body))
	if body.Pos = rules.Grid.Bounds.Clamp(body.Pos); k.kind.Tile > 0 {
		body.Pos = rules.Grid.Bounds.Clamp(k.TileAt(body.Pos))
	}
	seq := c.nextOutput()
	row := k.kind.NewRow(rules.SpawnKey.OfSpawn(rules.Seed, c.ID(), c.Tick(), seq), owner, body)
	row.Head().Team = c.draft.Head().Team
	mustBeValid(world.SetState(k.kind, &row, &state, &c.region.packed))
	if c.draft.Head().IsAvatar() {
		seq |= world.PlayerSeq
	}
	near := c.handle != 0 && k.kind.Tile == 0 && body.Pos.Dist(c.anchor) <= rules.MaxStep
	inReach := c.handle != 0 && c.region.reaches(c.anchor, body.Pos)
	c.region.spawns = append(c.region.spawns, output[spawn]{c.author(), spawn{row, seq, near, inReach}})
	return row.Head().ID
}
