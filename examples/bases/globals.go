package main

import (
	"time"

	"github.com/worldmesh/worldmesh/region"
)

// Sky is the same for everyone. Crops that are sown in the rain grow twice as fast.
type Sky struct {
	Rain bool `mesh:"all"`
	Hour int  `mesh:"all"` // in UTC
}

// Scores is the leaderboard.
type Scores struct {
	Conquests region.Map[region.Team, int32] `mesh:"all"`
}

func (b *game) defineGlobals(g *region.Game) {
	b.sky = region.NewGlobal[Sky](g, "sky")
	b.sky.Every(time.Second, func(c *region.Ctx, sky *Sky) { sky.Hour = c.Now().Hour() })
	// "bases command rain true" makes it rain.
	region.OnGlobalCommand(b.sky, region.NewCommand[bool, Sky](g, "rain"), func(_ *region.Ctx, sky *Sky, rain bool) (Sky, error) {
		sky.Rain = rain
		return *sky, nil
	})

	b.scores = region.NewGlobal[Scores](g, "scores")
	region.OnGlobalEvent(b.scores, b.conquests, func(_ *region.Ctx, s *Scores, _ region.ID, faction region.Team) {
		n, _ := s.Conquests.Get(faction)
		s.Conquests.Set(faction, n+1)
	})
}
