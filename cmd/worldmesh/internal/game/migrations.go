package game

import "github.com/worldmesh/worldmesh/region"

// declareMigrations brings the saves of earlier builds up to date. Each step has types of its own,
// so that it does the same whatever becomes of the game's.
func (g *game) declareMigrations() {
	region.Migrate(g.players, moveSlotsToBagAndSquad)
	region.Migrate(g.units, moveQueueToActions)
}

type (
	// playerV0 has zeros for empty slots.
	playerV0 struct{ Inventory, Units [6]region.ID }
	playerV1 struct {
		Bag   struct{ Items []bagItemV1 } `stored:"bag"`
		Squad struct{ Units []region.ID } `stored:"squad"`
	}
	bagItemV1 struct{ Serial region.ID }
)

func moveSlotsToBagAndSquad(old playerV0) (next playerV1, _ error) {
	for _, serial := range old.Inventory {
		if serial != 0 {
			next.Bag.Items = append(next.Bag.Items, bagItemV1{serial})
		}
	}
	for _, id := range old.Units {
		if id != 0 {
			next.Squad.Units = append(next.Squad.Units, id)
		}
	}
	return next, nil
}

type (
	// unitV0 is read as slices, which leaves out the zeros at the ends of its arrays.
	unitV0 struct {
		Queue     []actionV0
		Cooldowns []region.Timer
	}
	unitV1 struct {
		Actions struct {
			Queue     []actionV0
			Cooldowns region.Map[uint8, region.Timer]
		} `stored:"actions"`
	}
	actionV0 struct {
		Type, Ability, Place, Places uint8
		Number                       uint32
		Target                       region.ID
		Point                        region.Vec3
		Pace                         float64
	}
)

func moveQueueToActions(old unitV0) (next unitV1, _ error) {
	next.Actions.Queue = old.Queue
	for ability, cooldown := range old.Cooldowns {
		if cooldown.Started() {
			next.Actions.Cooldowns.Set(uint8(ability), cooldown)
		}
	}
	return next, nil
}
