package shard_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/node/quarantine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// trap is a game whose code does not return until the test ends: in placing a player named "lost", in the
// Join of "late", and after a player has counted to one of these.
const (
	hangsHero = 3 + iota
	hangsOgre
	hangsFilter
	hangsDeadLetter
	// This one only spawns an ogre and a wisp.
	populates
)

type trap struct {
	t *testing.T
	// mended makes the code return. hangs counts the times that it has not, at line.
	mended atomic.Bool
	hangs  atomic.Int32
	line   atomic.Value
}

type ogre struct {
	Age int32 `mesh:"all"`
}

type hoard struct{ Coins []int64 }

// ogreLife is the age at which an ogre's code hangs, or a wisp's filter. They age once a hero has provoked them.
const ogreLife, ogreCoins = 45, 1<<62 + 1

func (p *trap) hang() {
	if p.mended.Load() {
		return
	}
	_, file, line, _ := runtime.Caller(0)
	p.line.Store(fmt.Sprintf("%s:%d", file, line+3))
	p.hangs.Add(1)
	<-p.t.Context().Done()
}

func (p *trap) define(g *region.Game) error {
	heroes, counts := region.NewKind[hero](g, "hero", region.KindOptions{}), region.NewReliableInput[number](g, "count")
	ogres, wisps := region.NewKind[ogre](g, "ogre", region.KindOptions{}), region.NewKind[ogre](g, "wisp", region.KindOptions{})
	hoards, letter, ponder := region.NewComponent[hoard](ogres, "hoard"), region.NewEvent[struct{}](g, "letter"), g.Phase("ponder")
	heroes.Avatar(region.AvatarHooks[hero]{
		Start: func(name string, _ *rand.Rand) vec {
			if name == "lost" {
				p.hang()
			}
			return home
		},
		Join: func(_ *region.Ctx, _ *hero, login region.Login) {
			if login.Name == "late" {
				p.hang()
			}
		},
	})
	heroes.Each(ponder, func(c *region.Ctx, h *hero) {
		for in := range counts.Received(c) {
			switch h.Count = in.N; h.Count {
			case hangsHero:
				p.hang()
			case populates:
				ogres.Spawn(c, region.Body{Pos: home}, ogre{})
				wisps.Spawn(c, region.Body{Pos: home}, ogre{})
			case hangsDeadLetter:
				letter.Send(c, 1, struct{}{}) // neither end takes it
			}
		}
	})
	age := func(c *region.Ctx, o *ogre, provocation int32) {
		for _, other := range c.Within(home, 100, heroes) {
			if h, _ := heroes.Read(other); h.Count == provocation && o.Age == 0 {
				o.Age = 1
			}
		}
		o.Age += min(o.Age, 1)
	}
	ogres.Each(ponder, func(c *region.Ctx, o *ogre) {
		hoards.Edit(c).Coins = []int64{ogreCoins}
		if age(c, o, hangsOgre); o.Age == ogreLife {
			p.hang()
		}
	})
	wisps.Each(ponder, func(c *region.Ctx, o *ogre) { age(c, o, hangsFilter) })
	wisps.Filter(func(_, target region.Other) bool {
		if wisp, _ := wisps.Read(target); wisp.Age > ogreLife {
			p.hang()
		}
		return true
	})
	region.NewCommand[struct{}, struct{}](g, "ponder").Handle(func(*region.Ctx, struct{}) (struct{}, error) { p.hang(); return struct{}{}, nil })
	letter.OnDeadLetter(func(*region.Ctx, struct{}) { p.hang() })
	return nil
}

func (p *trap) start(cfg config.Config) *server {
	s, err := tryStart(p.t, cfg, p.define)
	must(p.t, err)
	return s
}

// populated starts a world that has been saved with an ogre, a wisp and the player ann.
func (p *trap) populated(cfg config.Config) (*server, *player) {
	s := p.start(cfg)
	s.guest("ann").count(populates, populates)
	s.awaitEntities(3)
	s.Stop()
	s = p.start(cfg)
	return s, s.guest("ann")
}

const quarantineLog = "it is put in quarantine and"

// awaitQuarantine waits until the world has recovered that often and ticks, and returns the newest record.
func (s *server) awaitQuarantine(game *trap, recoveries float64, subject quarantine.Subject) adminapi.Quarantined {
	s.t.Helper()
	eventually(s.t, "the world has recovered", func() bool {
		status, _ := s.Get("/readyz")
		return s.Metric("recoveries_total") >= recoveries && status == http.StatusOK
	})
	s.passTicks(2 * ogreLife)
	all, err := s.admin.Quarantine(bounded(s.t), "")
	must(s.t, err)
	if len(all) == 0 || all[len(all)-1].Subject != subject || all[len(all)-1].At != game.line.Load() || s.Metric("quarantined") != float64(len(all)) {
		s.t.Fatalf("the quarantine has %+v, want one %s at %s", all, subject, game.line.Load())
	}
	return all[len(all)-1]
}

func (s *server) heldState(id string) (state string) {
	s.t.Helper()
	eventually(s.t, "the entity's state is kept", func() bool {
		found, err := s.admin.Quarantine(bounded(s.t), id)
		if must(s.t, err); found[0].Entity != nil {
			state = fmt.Sprint(found[0].Entity.State)
		}
		return state != ""
	})
	return state
}

func (s *server) decide(path, id string) {
	s.t.Helper()
	_, err := s.admin.Decide(bounded(s.t), path, id)
	must(s.t, err)
}

func (s *server) awaitEntities(n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("the audit counts ", n), func() bool {
		result, err := s.admin.Audit(bounded(s.t))
		if result.Violations() > 0 {
			s.t.Fatalf("the audit found %+v", result)
		}
		return err == nil && result.Entities == n
	})
}

// plays waits until an input has had its effect. One that is sent during a recovery may be lost.
func (p *player) plays() {
	p.t.Helper()
	p.until("an input has its effect", func(r *client.Replica) bool {
		_ = r.Send("count", number{N: 1})
		return r.Self() != nil && r.Self().Int("Count") == 1
	})
}

func (p *player) seesEntity(id client.ID) (sees bool) {
	p.Do(func(r *client.Replica) { sees = r.Entity(id) != nil })
	return sees
}

func TestALoopInSavedStateDoesNotStopTheWorldForGood(t *testing.T) {
	t.Parallel()
	cfg, game := settings(t), &trap{t: t}
	s, ann := game.populated(cfg)
	ann.sendCounts(hangsOgre, hangsOgre)
	held := s.awaitQuarantine(game, 1, quarantine.Entity)
	if want := fmt.Sprintf("kind=ogre entity=%s phase=ponder at=%s", held.ID, held.At); len(s.Log.With(want)) != 1 {
		t.Errorf("the log has %q, want one line with %q", s.Log.With("level=ERROR"), want)
	}
	if state := s.heldState(held.ID.String()); !strings.Contains(state, fmt.Sprint(ogreCoins)) {
		t.Errorf("the state is %s", state)
	}
	ann.plays()
	if s.awaitEntities(3); ann.seesEntity(held.ID) || s.Metric("abandoned_calls") != 1 {
		t.Errorf("the ogre is seen, or %v calls count as abandoned", s.Metric("abandoned_calls"))
	}

	s.Stop()
	s = game.start(cfg)
	ann = s.guest("ann")
	s.awaitQuarantine(game, 0, quarantine.Entity)
	game.mended.Store(true)
	s.decide(adminapi.PathRelease, held.ID.String())
	ann.until("the ogre is back", func(r *client.Replica) bool { return r.Entity(held.ID) != nil })
	if _, err := s.admin.Decide(bounded(t), adminapi.PathDiscard, held.ID.String()); err == nil || game.hangs.Load() != 1 {
		t.Errorf("it hung %d times, and a discard after the release gave %v", game.hangs.Load(), err)
	}
}

func TestALoopIsInQuarantineOnceTheLogNamesItAndNoReplayMeetsIt(t *testing.T) {
	t.Parallel()
	cfg, game := settings(t), &trap{t: t}
	cfg.Store.CheckpointEvery = time.Hour
	s, ann := game.populated(cfg)
	ann.sendCounts(hangsOgre, hangsOgre)
	eventually(t, "the code hangs", func() bool { return game.hangs.Load() > 0 })
	if err := s.Close(); err == nil || len(s.Log.With(quarantineLog)) != 1 {
		t.Errorf("the stop gave %v, and the log has %q", err, s.Log.With("level=ERROR"))
	}

	s = game.start(cfg)
	held := s.awaitQuarantine(game, 1, quarantine.Entity)
	s.awaitEntities(3)
	s.decide(adminapi.PathDiscard, held.ID.String())
	s.awaitEntities(2)
	// The next recovery replays the ticks on which the ogre was held and discarded.
	_, _ = s.dial(client.Options{Guest: "late"})
	s.awaitQuarantine(game, 2, quarantine.Avatar)
	if s.awaitEntities(2); game.hangs.Load() != 2 {
		t.Errorf("it hung %d times", game.hangs.Load())
	}
	s.Stop()
	if s = game.start(cfg); s.Metric("recoveries_total")+s.Metric("last_recovery_timestamp_seconds") != 0 {
		t.Error("the metrics take a clean restart for a recovery")
	}
}

func TestAPlayerWhoseCodeLoopsIsToldAndKeepsTheirCharacter(t *testing.T) {
	t.Parallel()
	game, url := &trap{t: t}, redistest.Start(t).URL
	var nodes []*server
	for _, name := range []string{"a", "b"} {
		cfg := settings(t)
		cfg.Store.Redis, cfg.Cluster.Node, cfg.Cluster.Peer = url, name, "127.0.0.1:0"
		nodes = append(nodes, game.start(cfg))
	}
	a, b := nodes[0], nodes[1]
	ann := a.guest("ann")
	ann.count(1, 2)
	ann.logout()
	ann, bob := a.guest("ann"), b.guest("bob")
	ann.sendCounts(hangsHero, hangsHero)
	if ann.endsWith(client.CodeDenied, "taken out of the world") {
		t.Error("the player is told to come back")
	}
	if held := b.awaitQuarantine(game, 1, quarantine.Avatar); held.Player != "ann" || !strings.Contains(a.heldState("ann"), "Count:2") {
		t.Errorf("the quarantine has %+v with %s", held, a.heldState("ann"))
	}
	bob.plays()
	if again, err := b.dial(client.Options{Guest: "ann"}); err == nil {
		again.endsWith(client.CodeDenied, "taken out of the world")
	} else {
		wantClosed(t, err, client.CodeDenied, "taken out of the world")
	}
	if _, err := a.admin.Decide(bounded(t), adminapi.PathDiscard, "ann"); err == nil || !strings.Contains(err.Error(), "cannot be discarded") {
		t.Errorf("a discard gave %v", err)
	}
	a.wantAvatars(1)

	a.decide(adminapi.PathRelease, "ann")
	eventually(t, "both nodes know", func() bool { return a.Metric("quarantined")+b.Metric("quarantined") == 0 })
	b.guest("ann").wantCharacter(home, 2)
	if b.wantAvatars(2); game.hangs.Load() != 1 || a.Metric("nodes") != 2 {
		t.Errorf("it hung %d times, and %v nodes are left", game.hangs.Load(), a.Metric("nodes"))
	}
}

func TestLoopsInFiltersAndHooksDoNotStopTheWorldForGood(t *testing.T) {
	t.Parallel()
	game := &trap{t: t}
	s, ann := game.populated(settings(t))
	ann.sendCounts(hangsFilter, hangsFilter)
	held := s.awaitQuarantine(game, 1, quarantine.Filter)
	if s.awaitEntities(3); held.Viewer != ann.id || held.Kind != "wisp" || ann.seesEntity(held.ID) {
		t.Errorf("the quarantine has %+v, or the wisp is seen", held)
	}

	ann.sendCounts(hangsDeadLetter, hangsDeadLetter)
	s.awaitQuarantine(game, 2, quarantine.Hook)
	if late, err := s.dial(client.Options{Guest: "late"}); err == nil {
		late.endsWith(client.CodeDenied, "taken out of the world")
	}
	s.awaitQuarantine(game, 3, quarantine.Avatar)
	if ann.plays(); game.hangs.Load() != 3 || s.Metric("abandoned_calls") != 3 {
		t.Errorf("it hung %d times, and %v calls count as abandoned", game.hangs.Load(), s.Metric("abandoned_calls"))
	}
	if status, body := s.Get("/healthz"); (status != http.StatusOK) != (runtime.GOMAXPROCS(0) < 8) {
		t.Errorf("with three calls abandoned, /healthz gives %d: %s", status, body)
	}
}

func TestACommandThatLoopsStopsTheWorldOnceHoweverOftenItIsRetried(t *testing.T) {
	t.Parallel()
	game := &trap{t: t}
	s := game.start(settings(t))
	eventually(t, "the command is answered", func() bool {
		_, _, err := s.admin.Command(bounded(t), adminapi.Command{Name: "ponder", Key: "order 1", Request: []byte("{}")})
		return err != nil && strings.Contains(err.Error(), "has had no effect")
	})
	if s.awaitQuarantine(game, 1, quarantine.Hook); game.hangs.Load() != 1 {
		t.Errorf("it hung %d times", game.hangs.Load())
	}
}

func TestStartHookThatNeverReturnsCostsOnlyThatLoginAndOneGoroutine(t *testing.T) {
	t.Parallel()
	game := &trap{t: t}
	s := game.start(settings(t))
	for range 2 {
		s.refuses(client.Options{Guest: "lost"}, client.CodeUnavailable, "could not create the character")
	}
	if line := game.line.Load().(string); len(s.Log.With(line)) != 2 || game.hangs.Load() != 1 || s.Metric("abandoned_calls") != 1 {
		t.Errorf("it hung %d times, and the log has %q, want two lines with %s", game.hangs.Load(), s.Log.With("level=ERROR"), line)
	}
	s.guest("ann").count(1, 1)
}
