package regiontest

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/region"
)

// Restart logs every player out, saves every space, and returns the main one as the build that define declares
// loads it, with the same Options and before its first tick. That tests migrations and named steps. A
// build that would lose data fails the test, as it stops a server's start. Do not use w afterwards.
func (w *World) Restart(define func(*region.Game) error) *World {
	w.t.Helper()
	return w.RestartAfter(0, define)
}

// RestartAfter is Restart for a server that is down for a while, as Ctx.Now and Ctx.WorldAge then show.
func (w *World) RestartAfter(downtime time.Duration, define func(*region.Game) error) *World {
	w.t.Helper()
	rules := w.engine.Rules()
	for _, p := range w.players {
		p.Leave()
	}
	w.Until(5*int(rules.FarTicks), func() bool { return !slices.ContainsFunc(w.players, func(p *Player) bool { return !p.Gone() }) })
	var saved []savedSpace
	for _, space := range w.spaces {
		var parts []*checkpoint.Checkpoint
		for _, s := range space.engine.Runners() {
			parts = append(parts, checkpoint.Capture(s.Region(), space.engine.Directory().Name))
		}
		data, err := checkpoint.Encode(space.engine.Rules(), checkpoint.Merge(parts))
		w.must(err)
		saved = append(saved, savedSpace{space.address(), data})
	}
	options := w.options
	options.Saves, options.Start = w.saves, w.Now().Add(downtime)
	return start(w.t, define, options, saved, w.stored)
}

type savedSpace struct {
	address
	checkpoint []byte
}
