package region_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// granting declares a command that appends a digit to a player's number, so that the order shows, and replies
// with the result. Without an addressee it spawns a prop.
func granting(more func(*region.Command[word, word])) func(*stage, *region.Game) {
	return func(s *stage, g *region.Game) {
		grant := region.NewCommand[word, word](g, "grant")
		region.OnCommand(s.players, grant, func(_ *region.Ctx, self *thing, w word) (word, error) {
			if w.N < 0 {
				return w, errors.New("no debts")
			}
			if self.N = 10*self.N + w.N; w.N == 13 {
				panic("unlucky")
			}
			return word{self.N}, nil
		})
		grant.Handle(func(c *region.Ctx, w word) (word, error) {
			if s.props.Spawn(c, region.Body{}, thing{N: w.N}); w.N == 13 {
				panic("unlucky")
			}
			return w, nil
		})
		if more != nil {
			more(grant)
		}
	}
}

// grant returns the reply or the error, as text.
func (s *stage) grant(player, key string, n int32) string {
	var reply word
	if err := s.Command(regiontest.Command{Name: "grant", Player: player, Key: key, Request: word{n}}, &reply); err != nil {
		return err.Error()
	}
	return fmt.Sprint(reply.N)
}

func TestACommandRunsOnceForItsKey(t *testing.T) {
	var hashes []uint64
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, granting(nil))
		ann := s.JoinAt("ann", vec{X: 9000})
		s.Join("bob")
		used := regiontest.ErrKeyUsed.Error()
		sameList(t, "the answers", []string{
			s.grant("ann", "a", 1), s.grant("ann", "b", 2), s.grant("ann", "a", 1), s.grant("ann", "a", 3), s.grant("bob", "a", 1), s.grant("", "a", 1),
			s.grant("ann", "c", -1), s.grant("ann", "c", -1), s.grant("", "d", 4), s.grant("", "d", 4),
		}, "1", "12", "1", used, used, used, "no debts", "no debts", "4", "4")
		hashes = append(hashes, s.Hash())

		s.restart(granting(nil))
		equal(t, "the answer after a restart", s.grant("ann", "b", 2), "12")
		s.Join("ann")
		s.Step(3 * farTicks)
		equal(t, "what ann has", s.get(ann.ID).State.N, 12)
		equal(t, "the props", len(regiontest.All[thing](s.World, "prop")), 1)
	})
	equal(t, "different hashes", len(slices.Compact(hashes)), 1)
}

func TestCommandsWaitInOrderForAPlayerWhoIsOffline(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, granting(nil))
		for _, n := range []int32{1, 2, 3, 2, 4} {
			equal(t, "the answer", s.grant("ann", fmt.Sprint(n), n), regiontest.ErrWaiting.Error())
		}
		s.restart(granting(nil))
		ann := s.Join("ann")
		s.Step(4 * farTicks)
		equal(t, "what ann has", s.get(ann.ID).State.N, 1234)
		equal(t, "the answer to a repeat", s.grant("ann", "2", 2), "12")
	})
}

func TestACommandReachesAPlayerInTransitOnce(t *testing.T) {
	s := newStage(t, regiontest.Options{}, func(s *stage, g *region.Game) {
		granting(nil)(s, g)
		s.players.Each(s.phase, func(c *region.Ctx, _ *thing) { c.Teleport(c.Pos.Scale(-1)) })
	})
	s.JoinAt("ann", vec{X: 5000, Y: 5000})
	for i, want := range []string{"1", "11", "111", "1111"} {
		s.Step(i)
		equal(t, "the answer", s.grant("ann", "", 1), want)
	}
}

func TestACommandThatCannotRunSaysSoAndChangesNothing(t *testing.T) {
	s := newStage(t, regiontest.Options{OnFault: func(region.ID, region.Tick, string) {}}, granting(nil))
	ann, prop := s.Join("ann"), s.prop(vec{})
	for want, command := range map[string]regiontest.Command{
		"game code failed":               {Player: "ann", Request: word{13}},
		"since game code":                {Request: word{13}},
		`the kind "prop" has no handler`: {Entity: prop, Request: word{1}},
		"is not in the world":            {Entity: 99, Request: word{1}},
	} {
		command.Name = "grant"
		if err := s.Command(command, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	equal(t, "what ann has", s.get(ann.ID).State.N, 0)
	equal(t, "the props", len(regiontest.All[thing](s.World, "prop")), 1)
}

func TestACommandOutlastsALoginThatFails(t *testing.T) {
	failing := true
	w := regiontest.New(t, func(g *region.Game) error {
		players := region.NewKind[thing](g, "player", region.KindOptions{})
		players.Avatar(region.AvatarHooks[thing]{Join: func(*region.Ctx, *thing, region.Login) {
			if failing {
				panic("a bug")
			}
		}})
		region.OnCommand(players, region.NewCommand[int32, bool](g, "add"), func(_ *region.Ctx, self *thing, n int32) (bool, error) { self.N += n; return true, nil })
		return nil
	}, regiontest.Options{NoReplay: true, OnFault: func(region.ID, region.Tick, string) {}})
	equal(t, "the answer", w.Command(regiontest.Command{Name: "add", Player: "ann", Request: 5}, nil), regiontest.ErrWaiting)
	w.Join("ann")
	w.Step(2 * farTicks) // so that the next login meets the command
	w.Join("ann")
	w.Step(1)
	failing = false
	ann := w.Join("ann")
	w.Step(4 * farTicks)
	equal(t, "what ann has", regiontest.Get[thing](w, ann.ID).State.N, 5)
}

func TestAKeyIsForgottenOnlyAfterItsTimeAndNeverWhileItWaits(t *testing.T) {
	s := newStage(t, regiontest.Options{Settings: settings{"world.regions": "1x1"}}, granting(func(c *region.Command[word, word]) { c.Remember(10 * time.Second) }))
	s.Join("ann")
	s.grant("bob", "waits", 1)
	s.grant("ann", "a", 1)
	s.Step(290)
	equal(t, "within the time", s.grant("ann", "a", 1), "1")
	s.Step(300)
	equal(t, "after it", s.grant("ann", "a", 1), "11")
	equal(t, "the key that waits", s.grant("ann", "waits", 1), regiontest.ErrKeyUsed.Error())
}

func TestAPatchKeepsACommandsKeysAndRequests(t *testing.T) {
	type amount struct{ Amount int64 }
	type wider struct {
		N     int64
		Twice bool
	}
	s := newStage(t, regiontest.Options{}, granting(nil))
	s.Join("ann")
	s.grant("ann", "done", 1)
	s.grant("bob", "waits", 2)
	s.restart(func(s *stage, g *region.Game) {
		give := region.NewCommand[wider, amount](g, "give")
		give.Was("grant")
		region.Migrate(give, func(w word) (amount, error) { return amount{int64(w.N)}, nil })
		region.OnCommand(s.players, give, func(_ *region.Ctx, _ *thing, r wider) (amount, error) { return amount{100 * r.N}, nil })
	})
	s.Join("bob")
	s.Step(4 * farTicks)
	var done, waited amount
	err := errors.Join(
		s.Command(regiontest.Command{Name: "give", Player: "ann", Key: "done", Request: word{1}}, &done),
		s.Command(regiontest.Command{Name: "give", Player: "bob", Key: "waits", Request: word{2}}, &waited))
	if err != nil || done.Amount != 1 || waited.Amount != 200 {
		t.Errorf("got %v, %v and %v", done, waited, err)
	}
}

func TestACommandsHandlerCanCallAService(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var heard []int32
		s := newStage(t, options, func(_ *stage, g *region.Game) {
			echo := region.NewService(g, "echo", func(_ context.Context, n int32) (int32, error) { return n, nil })
			echo.OnDeadLetter(func(_ *region.Ctx, n int32, _ error) { heard = append(heard, n) })
			region.NewCommand[int32, struct{}](g, "ask").Handle(func(c *region.Ctx, n int32) (struct{}, error) { echo.Call(c, n); return struct{}{}, nil })
		})
		equal(t, "the error", s.Command(regiontest.Command{Name: "ask", Request: 7}, nil), nil)
		s.Step(3 * farTicks)
		sameList(t, "the replies", heard, 7)
	})
}

func TestAWrongCommandIsRefusedWhenTheGameIsDefined(t *testing.T) {
	for want, declare := range map[string]func(*region.Game){
		`nothing handles the command "grant"`: func(g *region.Game) { region.NewCommand[word, word](g, "grant") },
		"cannot be part of a URL":             func(g *region.Game) { region.NewCommand[word, word](g, "a/b") },
		"give a time above zero":              func(g *region.Game) { region.NewCommand[word, word](g, "grant").Remember(0) },
	} {
		_, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error { new(stage).declare(g); declare(g); return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
