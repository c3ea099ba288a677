package main

import "github.com/worldmesh/worldmesh/tools/bot"

// think is one turn of a bot, which sees what a client sees. It heads for the nearest coin, or else wanders.
func think(t *bot.Turn) {
	yaw, nearest := t.Heading, 1000.0
	if t.View != nil { // "bench scale" runs bots without a view
		for e := range t.View.Others() {
			if way := e.Pos().Sub(t.Body.Pos); e.Kind == "coin" && !e.Bool("Taken") && way.Len() < nearest {
				yaw, nearest = way.Yaw(), way.Len()
			}
		}
	}
	t.Hold("walk", Walk{Yaw: yaw})
}
