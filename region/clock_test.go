package region_test

import (
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type farmer struct {
	Now      int64
	Age      time.Duration
	NewWorld bool
}

func defineFarm(g *region.Game) error {
	region.NewKind[farmer](g, "farmer", region.KindOptions{}).Avatar(region.AvatarHooks[farmer]{
		Join: func(c *region.Ctx, f *farmer, login region.Login) {
			*f = farmer{c.Now().UnixNano(), c.WorldAge(), login.NewWorld}
		},
	})
	return nil
}

func joinFarm(w *regiontest.World, name string) farmer {
	p := w.Join(name)
	w.Step(1)
	return regiontest.Get[farmer](w, p.ID).State
}

func TestTheClockIsRightFromTheFirstTickAfterADowntime(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		options.Start = time.Date(2031, time.May, 4, 12, 0, 0, 0, time.UTC)
		w := regiontest.New(t, defineFarm, options)
		equal(t, "the first tick", joinFarm(w, "ann"), farmer{Now: options.Start.UnixNano()})

		w = w.RestartAfter(3*time.Hour, defineFarm)
		now := w.Now()
		age := now.Sub(options.Start)
		equal(t, "the downtime", age.Truncate(time.Second), 3*time.Hour)
		equal(t, "after it", joinFarm(w, "ann"), farmer{Now: now.UnixNano(), Age: age})

		w = w.RestartAfter(-time.Hour, defineFarm)
		now = w.Now()
		after := joinFarm(w, "ann")
		equal(t, "a clock that was put back", after.Now, now.UnixNano())
		equal(t, "the age then", after.Age, now.Sub(options.Start)+time.Hour)
	})
}

func TestACharacterIsToldOnceThatTheWorldIsNew(t *testing.T) {
	old := regiontest.New(t, defineFarm, regiontest.Options{})
	joinFarm(old, "ann")
	joinFarm(old, "bo")
	w := regiontest.New(t, defineFarm, regiontest.Options{Saves: old.Restart(defineFarm).Saves()})
	equal(t, "a new character", joinFarm(w, "cy").NewWorld, false)
	equal(t, "one of the old world", joinFarm(w, "ann").NewWorld, true)
	equal(t, "at the next login", joinFarm(w, "ann").NewWorld, false)
	equal(t, "one who comes only after a restart", joinFarm(w.Restart(defineFarm), "bo").NewWorld, true)
}

func TestALoginIntoAYoungerSpaceIsNoNewWorld(t *testing.T) {
	var logins []region.Login
	w := regiontest.New(t, func(g *region.Game) error {
		inn := g.Space("inn", region.SpaceOptions{Instanced: true})
		region.NewKind[farmer](g, "farmer", region.KindOptions{}).Avatar(region.AvatarHooks[farmer]{
			Join:  func(_ *region.Ctx, _ *farmer, login region.Login) { logins = append(logins, login) },
			Leave: func(c *region.Ctx, _ *farmer) { c.TeleportTo(inn.Instance("room"), vec{}) },
		})
		return nil
	}, regiontest.Options{})
	w.Join("ann")
	w.Step(1)
	p := w.Join("ann")
	w.Step(1)
	equal(t, "where she is", w.LocationOf(p.ID).Space, "inn")
	sameList(t, "the logins", logins, region.Login{Name: "ann", New: true}, region.Login{Name: "ann"})
}
