package sim

import (
	"slices"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

// With Options.AddSpaces any game gets a second map and an instanced dungeon, between which its avatars keep moving.
// They find items as they go, and pack them into mules that wander off and must travel with them.

const (
	dungeonName, plainName, muleName = "sim-dungeon", "sim-plain", "(mule)"
	// An avatar moves about every moveTicks, and finds an item about every findTicks.
	moveTicks, findTicks = 40, 8
	// It packs packItems into each mule, and has at most mostMules.
	packItems, mostMules = 3, 4
	// lingerTicks is so short that instances go while their players are away, and while others are on their way in.
	lingerTicks = 20
	// partySize is how many players there are for each key.
	partySize = 6
)

// pack is what an avatar or a mule carries. Found counts an avatar's items, which are numbered from zero.
type pack struct {
	Found int   `mesh:"saved"`
	Items []int `mesh:"saved"`
}

type mule struct {
	Items [packItems]int
	Step  region.Vec3
}

// declareSpaces is part of a world.Settings.Extend.
func declareSpaces(g *region.Game, avatars *region.Kind[struct{}], players int) {
	w := g.World()
	plain := g.Space(plainName, region.SpaceOptions{Size: 8 * w.ViewDistance})
	dungeon := g.Space(dungeonName, region.SpaceOptions{Size: 2 * w.ViewDistance, Instanced: true, Linger: lingerTicks * w.Period})
	dungeon.Exit(plain, region.Vec3{})
	packs, mules := region.NewComponent[pack](avatars, muleName), region.NewKind[mule](g, muleName, region.KindOptions{})
	mules.Travels()
	phase, step := g.Phase(dungeonName), g.MaxStep/2
	mules.Each(phase, func(c *region.Ctx, m *mule) { c.Pos = c.Pos.Add(m.Step) })
	avatars.Each(phase, func(c *region.Ctx, _ *struct{}) {
		// c.Rand would shift the game's own draws.
		roll := func(what, sides int) int {
			return int(ident.Mix(w.Seed^uint64(packs.Get(c).Found), uint64(c.ID()), uint64(c.Tick()), uint64(what)) % uint64(sides))
		}
		heading := geom.Heading(float64(roll(0, 628)) / 100)
		if roll(1, findTicks) == 0 && packs.Get(c).Found < mostItems {
			p := packs.Edit(c)
			if p.Items, p.Found = append(p.Items, p.Found), p.Found+1; len(p.Items) == packItems && p.Found <= mostMules*packItems {
				// It must appear at once, so it starts where the avatar was.
				if self, ok := c.Find(c.ID()); ok {
					mules.SpawnFor(c, c.ID(), region.Body{Pos: self.Pos}, mule{[packItems]int(p.Items), heading.Scale(step)})
					p.Items = nil
				}
			}
		}
		if roll(2, moveTicks) != 0 {
			return
		}
		switch near := heading.Scale(w.ViewDistance / 4); roll(3, 4) {
		case 0:
			c.TeleportTo(g.Main(), w.Scenario.Sites[roll(4, len(w.Scenario.Sites))].Add(near))
		case 1:
			c.TeleportTo(plain, near)
		case 2:
			c.TeleportTo(dungeon.Instance(strconv.Itoa(roll(4, 1+players/partySize))), near)
		default: // nobody else keeps this one from being removed
			c.TeleportTo(dungeon.Instance(c.ID().String()), near)
		}
	})
}

// checkItems wants each item that an avatar has found exactly once: in its pack, or in one of its mules.
func (l *ledger) checkItems(e *generation, all population) {
	items := map[world.ID][]int{}
	for _, row := range all.others {
		if kind := l.rules.KindOf(row); kind.Name == muleName {
			carried := world.StateOf[mule](kind, row).Items
			items[row.Head().Owner] = append(items[row.Head().Owner], carried[:]...)
		}
	}
	l.spaceCounts.Items = 0
	for _, p := range e.people {
		own := componentIn[pack](l.rules, all.avatars[p.id], muleName)
		has := slices.Sorted(slices.Values(slices.Concat(items[p.id], own.Items)))
		if l.spaceCounts.Items += len(has); len(has) != own.Found || len(slices.Compact(slices.Clone(has))) != len(has) {
			l.violate("%s has found %d items, and has %v", p.name, own.Found, has)
		}
	}
}

// componentIn returns the zero value if there is no avatar, or it has no such component.
func componentIn[T any](rules *world.Rules, avatar world.Row, name string) (value T) {
	for _, c := range rules.Avatar.Declared {
		if c.Name == name && !avatar.IsZero() {
			return schema.Unpack[T](c.Type, avatar.Blob(c).Data)
		}
	}
	return value
}
