package protocol_test

import (
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
)

type almanac struct {
	Secret int32
	Rain   bool     `mesh:"all"`
	Omens  []string `mesh:"all"`
}

func playGlobals(t *testing.T) namedSession {
	s := &script{t: t}
	s.open(func(g *region.Game) error {
		region.NewGlobal[slot](g, "private")
		region.NewGlobal[almanac](g, "almanac").Initial(almanac{Rain: true, Omens: []string{"comet"}}).
			Every(time.Millisecond, func(_ *region.Ctx, a *almanac) {
				if a.Secret++; a.Rain {
					a.Rain, a.Omens = false, append(a.Omens, "crow")
				}
			})
		return s.define(g)
	})
	s.line = s.join("ada", region.Vec3{}, s)
	s.tick("a global's whole value, with the first snapshot")
	s.want(s.client.Global("almanac").Bool("Rain"), "true")
	s.flush("its acknowledgement", nil)
	for range s.engine.Rules().FarTicks - 1 {
		s.withhold()
	}
	s.tick("its differences")
	s.want([]any{s.client.Global("almanac").Bool("Rain"), s.client.Global("almanac").Len("Omens")}, "[false 2]")
	s.tick("nothing, since only a field that stays on the server has changed")
	return s.session("globals")
}
