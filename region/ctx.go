package region

import (
	"fmt"
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// Ctx is game code's handle to the entity that is being stepped, and its only way to the rest of
// the world. It is valid until the function that received it returns.
//
// Start hooks and dead-letter hooks have no entity: their queries find nothing, and all that they
// send or spawn takes the far path.
type Ctx struct {
	// Body is the entity's own, to be changed at will. Moving farther than Game.MaxStep in one
	// tick is a teleport.
	*Body

	region *region
	// handle is zero if there is no entity.
	handle frame.Handle
	draft  world.Draft
	// anchor is where the entity stood when the tick began. Reach is measured from there.
	anchor Vec3
	lag    int
	random *rand.Rand
	// found backs the results of queries.
	found  []Other
	spans  []frame.Span
	sorted []foundRow
	// ground backs the result of Terrain.
	ground terrain.Map
}

// ID returns the entity's id.
func (c *Ctx) ID() ID { return c.draft.Head().ID }

// Owner returns the player to whom the entity belongs, or zero. An avatar owns itself.
func (c *Ctx) Owner() ID { return c.draft.Head().Owner }

// Tick returns the tick that is being simulated.
func (c *Ctx) Tick() Tick { return c.region.tick }

// Rand returns randomness that depends only on the world's seed, the entity and the tick.
func (c *Ctx) Rand() *rand.Rand { return c.random }

// Teleport moves the entity anywhere. It leaves the world at the end of this tick, and is back
// exactly world.far_ticks later. Events that others send it meanwhile go back to them. Replies,
// its own returned events, broadcasts and inputs wait for it.
func (c *Ctx) Teleport(to Vec3) {
	c.Pos = to
	if scratch := c.draft.Scratch(); scratch.Fate == 0 {
		scratch.Fate = world.Teleported
	}
}

// Despawn removes the entity. No more game code runs for it, and events that it has not yet
// taken go back to their senders. An avatar cannot despawn: it leaves when its player does.
func (c *Ctx) Despawn() {
	if c.draft.Head().IsAvatar() {
		panic("an avatar cannot despawn")
	}
	c.draft.Scratch().Fate = world.Despawned
}

// Engage makes a player see this entity, when it is in range, even if their view is full.
// It is meant for attackers. It lasts until the next call; zero engages nobody.
func (c *Ctx) Engage(avatar ID) { c.draft.Head().Focus = avatar }

// maxOutputs is per entity and tick, so that a runaway loop fails alike in every layout.
const maxOutputs = 4096

// nextOutput numbers something that the entity sends or spawns.
func (c *Ctx) nextOutput() uint32 {
	c.region.activity.ExitIfInterrupted()
	scratch := c.draft.Scratch()
	if scratch.Outputs++; scratch.Outputs > maxOutputs && c.handle != 0 {
		panic(fmt.Sprintf("more than %d spawns, events, notices and calls in one tick", maxOutputs))
	}
	return scratch.Outputs
}

func (c *Ctx) author() author { return author{c.ID(), c.anchor} }

// entropy is the source behind Ctx.Rand.
type entropy struct{ c *Ctx }

// Uint64 implements rand.Source.
func (e entropy) Uint64() uint64 {
	e.c.region.activity.ExitIfInterrupted()
	scratch := e.c.draft.Scratch()
	scratch.Draws++
	return ident.Mix(e.c.region.rules.Seed, uint64(e.c.ID()), uint64(e.c.Tick()), uint64(scratch.Draws))
}
