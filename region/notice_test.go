package region_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

func heard(p *regiontest.Player) (numbers []int64) {
	for _, n := range p.Notices {
		numbers = append(numbers, n.Int("N"))
	}
	p.Notices = nil
	return numbers
}

func TestNoticesReachTheirAudienceOnce(t *testing.T) {
	for name, declare := range map[string]func(*region.Game, string) *region.Notice[word]{
		"unreliable": region.NewNotice[word], "reliable": region.NewReliableNotice[word],
	} {
		t.Run(name, func(t *testing.T) {
			inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
				var notice *region.Notice[word]
				s := newStage(t, options, func(_ *stage, g *region.Game) { notice = declare(g, "news") })
				beside, across := s.JoinAt("beside", vec{X: -900}), s.JoinAt("across", vec{X: 900, Y: -900})
				owner, distant := s.JoinAt("owner", vec{X: 9000}), s.JoinAt("distant", vec{Y: 9000})
				id := s.place("prop", owner.ID, vec{X: -300}, thing{Drift: vec{X: 90}})
				s.Step(1)
				check := func(viewers, toOwner, toDistant []int64) {
					t.Helper()
					sameList(t, "heard beside", heard(beside), viewers...)
					sameList(t, "heard across", heard(across), viewers...)
					sameList(t, "heard by the owner", heard(owner), toOwner...)
					sameList(t, "heard far away", heard(distant), toDistant...)
				}
				for range 10 { // over the border
					s.do(id, func(c *region.Ctx, _ *thing) { notice.Multicast(c, word{1}); notice.Multicast(c, word{2}) })
					check([]int64{1, 2}, []int64{1, 2}, nil)
				}
				s.do(id, func(c *region.Ctx, _ *thing) { notice.Tell(c, distant.ID, word{3}); notice.Tell(c, 0, word{3}) })
				check(nil, nil, []int64{3})
				s.do(id, func(c *region.Ctx, _ *thing) { notice.Announce(c, word{4}) })
				check([]int64{4}, []int64{4}, []int64{4})

				late := s.JoinAt("late", vec{})
				s.do(id, func(c *region.Ctx, _ *thing) { notice.Multicast(c, word{5}); c.Despawn() })
				equal(t, "the source", beside.Told("news")[0].Source, id)
				check([]int64{5}, []int64{5}, nil)
				sameList(t, "heard by one who never saw it", heard(late))

				s.do(beside.ID, func(c *region.Ctx, _ *thing) { notice.Multicast(c, word{6}) })
				check([]int64{6}, nil, nil)
			})
		})
	}
}

func TestRelaysReachViewersAndAreThrottledPerSender(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, nil)
		talker, across, distant := s.JoinAt("talker", vec{X: -500}), s.JoinAt("across", vec{X: 500}), s.JoinAt("distant", vec{X: 5000})
		s.Step(1)
		equal(t, "relaying", talker.View.Relay([]byte("wave")), nil)
		s.Step(1)
		equal(t, "heard", fmt.Sprintf("%s", [][][]byte{talker.Relays, across.Relays, distant.Relays}), "[[] [wave] []]")
		equal(t, "too long a message is refused", talker.View.Relay(make([]byte, 401)) != nil, true)

		for range 100 {
			for range 4 {
				equal(t, "relaying", talker.View.Relay(make([]byte, 120)), nil)
			}
			s.Step(1)
		}
		if rate := float64(120*len(across.Relays)) / 3.3; rate > 8000 || rate < 6000 {
			t.Errorf("%.0f bytes a second got through, of the 8,000 allowed", rate)
		}
	})
}

func TestRelaysAreThrottledPerReceiverAndLeaveRoomForTheGame(t *testing.T) {
	var notice *region.Notice[word]
	s := newStage(t, regiontest.Options{}, func(_ *stage, g *region.Game) { notice = region.NewNotice[word](g, "news") })
	listener := s.JoinAt("listener", vec{X: -500})
	var talkers []*regiontest.Player
	for i := range 20 {
		talkers = append(talkers, s.JoinAt(fmt.Sprint("talker", i), vec{X: 500}))
	}
	s.Step(1)
	id := s.prop(vec{X: 600})
	s.Step(1)
	for range 20 {
		for _, p := range talkers {
			equal(t, "relaying", p.View.Relay(make([]byte, 100)), nil)
		}
		s.do(id, func(c *region.Ctx, _ *thing) { notice.Multicast(c, word{1}) })
	}
	equal(t, "relayed messages, at 600 bytes a snapshot", len(listener.Relays), 20*5)
	equal(t, "the game's notices", len(listener.Notices), 20)
}

func TestAnExplosionIsHeardAtAnySpawnDistance(t *testing.T) {
	for name, declare := range map[string]func(*region.Game, string) *region.Notice[word]{
		"unreliable": region.NewNotice[word], "reliable": region.NewReliableNotice[word],
	} {
		for _, refresh := range []time.Duration{0, time.Second} {
			t.Run(fmt.Sprint(name, " ", refresh), func(t *testing.T) {
				inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
					var blasts *region.Kind[thing]
					s := newStage(t, options, func(s *stage, g *region.Game) {
						boom := declare(g, "boom")
						blasts = region.NewKind[thing](g, "blast", region.KindOptions{Refresh: refresh})
						blasts.Filter(func(viewer, _ region.Other) bool { return viewer.ID != region.PlayerID("blind") })
						blasts.Each(s.phase, func(c *region.Ctx, self *thing) {
							if boom.Multicast(c, word{self.N}); self.Secret == 0 {
								c.Despawn()
							}
							self.N, self.Secret = self.N+1, 0
						})
					})
					owner, across := s.JoinAt("owner", vec{X: -200}), s.JoinAt("across", vec{X: 900, Y: -900})
					blind, distant := s.JoinAt("blind", vec{}), s.JoinAt("distant", vec{Y: 3100})
					s.Step(1)
					for _, distance := range []float64{90, 110, 2000} {
						for lingers, want := range [][]int64{{1}, {1, 2}} {
							s.do(owner.ID, func(c *region.Ctx, _ *thing) {
								blasts.SpawnFor(c, c.ID(), region.Body{Pos: c.Pos.Add(vec{X: distance})}, thing{N: 1, Secret: int32(lingers)})
							})
							s.Step(2 * farTicks)
							sameList(t, fmt.Sprint("heard in range, at ", distance), heard(across), want...)
							sameList(t, "heard by the owner", heard(owner), want...)
							sameList(t, "heard through the filter or out of range", append(heard(blind), heard(distant)...))
						}
					}
				})
			})
		}
	}
}

func TestATellDoesNotOvertakeAMulticast(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var notice *region.Notice[word]
		s := newStage(t, options, func(_ *stage, g *region.Game) { notice = region.NewReliableNotice[word](g, "news") })
		viewer, owner := s.JoinAt("viewer", vec{X: 500}), s.JoinAt("owner", vec{X: 9000})
		id := s.place("prop", owner.ID, vec{X: -500}, thing{})
		s.Step(1)
		s.do(id, func(c *region.Ctx, _ *thing) {
			notice.Multicast(c, word{1})
			notice.Tell(c, viewer.ID, word{2})
			notice.Tell(c, owner.ID, word{2})
			notice.Multicast(c, word{3})
			notice.Announce(c, word{4})
			notice.Multicast(c, word{5})
		})
		sameList(t, "heard by a viewer", heard(viewer), 1, 2, 3, 4, 5)
		sameList(t, "heard by the owner", heard(owner), 1, 2, 3, 4, 5)
	})
}
