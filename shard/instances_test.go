package shard_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/procstat"
	"github.com/worldmesh/worldmesh/internal/persist/backup"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// What an explorer's input asks for.
const (
	toCrypt = iota + 1
	toNewCrypt
	toDesert
	toWorld
	// buriesCoin moves one from the explorer to a chest, and digsUp counts the chests nearby.
	buriesCoin
	digsUp
	// wakesGhoul makes one that takes ghoulTime on each tick.
	wakesGhoul
)

type explorer struct {
	Where                 string `mesh:"all,max=64"`
	Buried, Found, Crypts int32  `mesh:"all,saved"`
}

// dungeon is a game with a second map, and an instance for each player.
type dungeon struct {
	// ghoul is the code of a ghoul's tick.
	ghoul func()
}

func (d dungeon) define(g *region.Game) error {
	explorers, orders := region.NewKind[explorer](g, "explorer", region.KindOptions{}), region.NewReliableInput[number](g, "count")
	chests, ghouls := region.NewKind[struct{}](g, "chest", region.KindOptions{}), region.NewKind[struct{}](g, "ghoul", region.KindOptions{})
	crypt, desert := g.Space("crypt", region.SpaceOptions{Size: 6000, Instanced: true, Linger: time.Hour}), g.Space("desert", region.SpaceOptions{Size: 6000})
	explore := g.Phase("explore")
	explorers.Avatar(region.AvatarHooks[explorer]{})
	explorers.Each(explore, func(c *region.Ctx, e *explorer) {
		e.Where = c.Location().Space
		for order := range orders.Received(c) {
			switch order.N {
			case toCrypt:
				c.TeleportTo(crypt.Instance(c.ID().String()), vec{})
			case toNewCrypt:
				e.Crypts++
				c.TeleportTo(crypt.Instance(fmt.Sprint(c.ID(), "-", e.Crypts)), vec{})
			case toDesert:
				c.TeleportTo(desert, vec{})
			case toWorld:
				c.TeleportTo(g.Main(), vec{})
			case buriesCoin:
				e.Buried++
				chests.Spawn(c, region.Body{Pos: c.Pos}, struct{}{})
			case digsUp:
				e.Found = int32(len(c.Within(c.Pos, 100, chests)))
			case wakesGhoul:
				ghouls.Spawn(c, region.Body{Pos: c.Pos}, struct{}{})
			}
		}
	})
	ghouls.Each(explore, func(*region.Ctx, *struct{}) { d.ghoul() })
	return nil
}

func (d dungeon) start(t *testing.T, cfg config.Config) *server {
	t.Helper()
	s, err := tryStart(t, cfg, d.define)
	must(t, err)
	return s
}

func (p *player) isIn(space string) *player {
	p.t.Helper()
	p.until("the player is in "+space, func(r *client.Replica) bool { return r.Self() != nil && r.Self().Text("Where") == space })
	return p
}

func (p *player) goes(order int, space string) *player {
	p.t.Helper()
	p.sendCounts(order, order)
	return p.isIn(space)
}

func (p *player) buries() {
	p.t.Helper()
	p.sendCounts(buriesCoin, buriesCoin)
	p.findsCoin()
}

func (p *player) findsCoin() {
	p.t.Helper()
	p.until("the coin is found", func(r *client.Replica) bool {
		_ = r.Send("count", number{N: digsUp}) // one that is sent during a recovery may be lost
		return r.Self() != nil && r.Self().Int("Buried") == 1 && r.Self().Int("Found") == 1
	})
}

func TestAnInstanceThatHangsDelaysNoOtherSpaceAndRecoversAlone(t *testing.T) {
	t.Parallel()
	var hangs atomic.Bool
	s := dungeon{ghoul: func() { hangs.Store(true); <-t.Context().Done() }}.start(t, settings(t))
	ann, bob, eve := s.guest("ann").goes(toCrypt, "crypt"), s.guest("bob").goes(toCrypt, "crypt"), s.guest("eve")
	ann.buries()
	ann.sendCounts(wakesGhoul, wakesGhoul)
	eventually(t, "the ghoul hangs", hangs.Load)
	bob.buries()
	eve.goes(toDesert, "desert").buries()
	eventually(t, "the instance has recovered", func() bool { return len(s.Log.With("the world has recovered")) > 0 })
	ann.goes(digsUp, "crypt").findsCoin()
	if lines := s.Log.With("the world has recovered"); len(lines) != 1 || len(s.Log.With("space=crypt/"+ann.id.String()+" kind=ghoul")) != 1 {
		t.Errorf("the log has %q", s.Log.With("level=ERROR"))
	}
}

var slowInstance = flag.Duration("slow-instance", 0, "measure the main space's tick rate for that `long` beside an instance that takes 500 ms a tick")

func TestRateBesideASlowInstance(t *testing.T) {
	if *slowInstance == 0 {
		t.Skip("it measures time: give -slow-instance")
	}
	var slowTicks atomic.Int64
	cfg := settings(t)
	cfg.World.Tick = config.Default().World.Tick
	s := dungeon{ghoul: func() {
		for began := time.Now(); time.Since(began) < 500*time.Millisecond; { //nolint:revive // it keeps a core busy
		}
		slowTicks.Add(1)
	}}.start(t, cfg)
	s.guest("bob")
	s.guest("ann").goes(toCrypt, "crypt").sendCounts(wakesGhoul, wakesGhoul)
	eventually(t, "the instance is slow", func() bool { return slowTicks.Load() > 0 })
	began, tick, slow := time.Now(), s.Status().Tick, slowTicks.Load()
	time.Sleep(*slowInstance)
	seconds := time.Since(began).Seconds()
	rate := float64(s.Status().Tick-tick) / seconds
	if t.Logf("the main space ticks at %.2f Hz, and the instance at %.2f Hz", rate, float64(slowTicks.Load()-slow)/seconds); rate < 29.5 {
		t.Fail()
	}
}

var emptyInstances = flag.Int("empty-instances", 0, "measure what that `many` cost a server")

func TestCostOfEmptyInstances(t *testing.T) {
	if *emptyInstances == 0 {
		t.Skip("it measures time: give -empty-instances")
	}
	const players, window = 20, 10 * time.Second
	cfg := settings(t)
	cfg.World.Tick, cfg.Store.CheckpointEvery = config.Default().World.Tick, config.Default().Store.CheckpointEvery
	s := dungeon{}.start(t, cfg)
	var all []*player
	for i := range players {
		all = append(all, s.guest(fmt.Sprint("p", i)))
	}
	measure := func() (bytes, cores float64) {
		cpu := procstat.CPU()
		time.Sleep(window)
		cores = (procstat.CPU() - cpu).Seconds() / window.Seconds()
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse), cores
	}
	bytesBefore, coresBefore := measure()
	began, rounds := time.Now(), *emptyInstances/players
	for round := range int64(rounds) {
		for _, p := range all {
			p.sendCounts(toNewCrypt, toNewCrypt)
		}
		for _, p := range all {
			p.until("the player has arrived", func(r *client.Replica) bool { return r.Self() != nil && r.Self().Int("Crypts") == round+1 })
		}
	}
	each := time.Since(began) / time.Duration(rounds)
	for _, p := range all {
		p.goes(toWorld, "world")
	}
	bytes, cores := measure()
	n := float64(rounds * players)
	t.Logf("a move into a new instance takes %v; an empty one takes %.0f kB and %.1f µs a tick",
		each.Round(time.Millisecond), (bytes-bytesBefore)/n/1000, (cores-coresBefore)/n*float64(cfg.World.Tick.Microseconds()))
}

// restore writes a backup of a server into a new folder.
func (s *server) restore(from config.Config) (into config.Config, summary backup.Summary) {
	t, file := s.t, &bytes.Buffer{}
	must(t, s.admin.WithData(from.Store.Data).Backup(bounded(t), func(stream io.Reader) error { _, err := file.ReadFrom(stream); return err }))
	into = settings(t)
	target, err := backend.BeginRestore(bounded(t), backend.Options{Folder: into.Store.Data}, false, 0)
	must(t, err)
	header, summary, err := backup.Copy(bounded(t), target, file, func(int, int) {})
	must(t, err)
	must(t, token.ReplaceSecret(into.Store.Data, header.Secret))
	must(t, target.Finish(bounded(t), backend.Restored{
		Label: backend.Label{World: header.World, Secret: header.Fingerprint},
		Tick:  uint64(summary.Tick), Index: header.Checkpoint.Restored().Encode(), Chunks: header.Checkpoint.Chunks(),
	}))
	must(t, target.Close())
	return into, summary
}

func TestABackupOfAClusterHasEverySpaceAsOfOneMoment(t *testing.T) {
	f, game := newFleet(t), dungeon{}
	cfg, other := f.settings("a"), f.settings("b")
	for _, c := range []*config.Config{&cfg, &other} { // four spaces on two nodes are too much for the usual haste
		c.World.Tick, c.Store.CheckpointEvery = config.Default().World.Tick, time.Minute
	}
	a, b := game.start(t, cfg), game.start(t, other)
	ann, bob := a.guest("ann").goes(toCrypt, "crypt"), b.guest("bob").goes(toCrypt, "crypt")
	eve := b.guest("eve").goes(toDesert, "desert")
	for _, p := range []*player{ann, bob, eve} {
		p.buries()
	}
	bob.goes(toWorld, "world")
	restored, summary := a.restore(cfg)
	ann.sendCounts(buriesCoin, buriesCoin)
	if summary.Characters != 3 {
		t.Errorf("the backup has %+v", summary)
	}
	restored.World.Tick = cfg.World.Tick
	s := game.start(t, restored)
	for _, p := range []*player{s.guest("ann").isIn("crypt"), s.guest("bob").isIn("world").goes(toCrypt, "crypt"), s.guest("eve").isIn("desert")} {
		p.sendCounts(digsUp, digsUp)
		p.until("the coin is found", func(r *client.Replica) bool { return r.Self().Int("Found") == 1 && r.Self().Int("Buried") == 1 })
		p.until("its chest is in view", func(r *client.Replica) bool { return r.Len() == 1 })
	}
}
