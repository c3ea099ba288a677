package region

import (
	"math"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// TileAt returns where a spawn at pos would stand: the centre of the tile that holds pos. For a kind without
// KindOptions.Tile that is pos itself.
func (k *Kind[T]) TileAt(pos Vec3) Vec3 {
	if k.kind.Tile == 0 {
		return pos
	}
	return world.TileAt(pos, k.kind.Tile)
}

// Refusal is a spawn whose tile was taken. It is valid until the function that received it returns.
type Refusal[T any] struct {
	// Other is the entity that would have been, under the id that Spawn returned. Component.Read takes it.
	Other
	State T
}

// refusalHandler is game code that takes the refused spawns of one kind.
type refusalHandler struct {
	// spawner is nil for a dead-letter hook.
	spawner, spawned *world.Kind
	run              handler
}

// OnRefused says what entities of a kind do when a spawn of theirs finds its tile taken, such as refund its
// price. Within reach it runs two ticks after the spawn. It runs exactly once: it waits for a spawner who is
// teleporting, and for a player who has logged out, and follows one to another space.
func OnRefused[S, T any](spawner *Kind[S], spawned *Kind[T], fn func(c *Ctx, state *S, refusal Refusal[T])) {
	spawned.onRefusal(spawner.kind, func(c *Ctx, refusal Refusal[T]) { fn(c, stateOf[S](c), refusal) })
}

// OnDeadLetter says what happens to a refused spawn of the kind whose spawner has despawned, has no OnRefused,
// or was no entity. fn runs without an entity. Without this hook the refusal is counted and dropped.
func (k *Kind[T]) OnDeadLetter(fn func(c *Ctx, refusal Refusal[T])) { k.onRefusal(nil, fn) }

func (k *Kind[T]) onRefusal(spawner *world.Kind, fn func(*Ctx, Refusal[T])) {
	g := k.game
	if k.kind.Tile == 0 {
		g.failf("no spawn of the kind %q is ever refused: give it KindOptions.Tile, or remove the handler", k.kind.Name)
	}
	for _, earlier := range g.refusals {
		if earlier.spawner == spawner && earlier.spawned == k.kind {
			g.failf("the refusals of the kind %q are handled twice: merge the two functions", k.kind.Name)
		}
	}
	g.refusals = append(g.refusals, refusalHandler{spawner, k.kind, func(c *Ctx, e *world.Event) {
		row := c.region.rules.SpawnedRow(e)
		fn(c, Refusal[T]{otherOf(row, nil), world.StateOf[T](k.kind, row)})
	}})
}

func (g *Game) declareTile(kind *world.Kind, size float64) {
	if size != 0 && !(size >= 1 && size <= maxOverhang) {
		g.failf("kind %q: its Tile is %g: it must be from 1 to %d, or 0 for none", kind.Name, size, maxOverhang)
		return
	}
	rules := &g.program.rules
	kind.Tile, rules.LargestTile, rules.Overhang = size, max(rules.LargestTile, size), max(rules.Overhang, size)
}

// declareSpawnEvents adds a type of event for each kind, once all kinds are known.
func (g *Game) declareSpawnEvents() {
	p := g.program
	rules := &p.rules
	rules.FirstSpawnEvent = uint16(len(rules.Events))
	for i, kind := range rules.Kinds {
		rules.Events = append(rules.Events, &world.Message{Name: "(spawn of " + kind.Name + ")", Type: schema.NewStruct(nil), Role: world.RoleSpawn, Of: i})
		if n := rules.LargestTile / kind.Tile; kind.Tile > 0 && math.Abs(n-math.Round(n)) > 1e-9 {
			g.failf("kind %q: its Tile of %g does not divide the game's largest, %g: choose sizes such as 100 and 300", kind.Name, kind.Tile, rules.LargestTile)
		}
	}
	for _, h := range g.refusals {
		if event := rules.FirstSpawnEvent + uint16(h.spawned.Index); h.spawner == nil {
			p.deadLetters[event] = h.run
		} else {
			p.handlers[handlerKey{h.spawner.Index, true, event}] = h.run
		}
	}
}
