package main

import (
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/transport/client"
)

// brain reaps what is ripe, shoots at the enemy's buildings, and builds now and then.
type brain struct {
	// predicted is the view that has been given the rule of walking.
	predicted *client.Replica
}

var verbs = []string{"wall", "wall", "wall", "sow", "sow", "tower"}

// Think implements bot.Brain.
func (b *brain) Think(t *bot.Turn) {
	yaw, view := t.Heading, t.View
	if view != nil && view.Self() != nil { // "bench scale" runs bots without a view
		b.predict(view)
		if crop := nearest(t, func(e *client.Entity) bool { return e.Bool("Ripe") }); crop != nil {
			yaw = crop.Pos().Sub(t.Body.Pos).Yaw()
		}
		if t.Rand.IntN(reloadTicks) == 0 {
			t.Send("order", choose(t))
		}
	}
	t.Hold("walk", Walk{Yaw: yaw})
}

// predict walks ahead of the server, among the buildings that the client sees.
func (b *brain) predict(view *client.Replica) {
	if b.predicted != view {
		b.predicted = view
		view.Predict(func(body region.Body, in client.Input) region.Body {
			return step(view.Terrain(), body, in.Float("Yaw"))
		})
	}
}

func choose(t *bot.Turn) Order {
	faction := t.View.Self().Int("Faction")
	enemy := nearest(t, func(e *client.Entity) bool {
		return e.Kind != "builder" && e.Kind != "crop" && e.Int("Faction") != faction
	})
	if enemy != nil {
		return Order{"shoot", enemy.Pos()}
	}
	verb := verbs[t.Rand.IntN(len(verbs))]
	if t.View.Global("sky").Bool("Rain") {
		verb = "sow"
	}
	return Order{verb, t.Body.Pos.Sub(geom.Heading(t.Body.Yaw).Scale(2 * tile))} // behind it, out of its way
}

func nearest(t *bot.Turn, wanted func(*client.Entity) bool) (found *client.Entity) {
	least := float64(orderRange)
	for e := range t.View.Others() {
		if distance := e.Pos().Dist(t.Body.Pos); distance < least && wanted(e) {
			found, least = e, distance
		}
	}
	return found
}
