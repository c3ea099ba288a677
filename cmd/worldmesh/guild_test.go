package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// asGuilds makes the test binary run a game with guilds. The value "none" declares no guilds.
const asGuilds = "RUN_AS_GUILDS"

// knight has made the deposits from 1 to Paid.
type knight struct {
	Paid  int `mesh:"saved"`
	Gifts int `mesh:"saved"`
}

type guild struct {
	Gold, Paydays int
	Payday        region.Timer
}

// balance is what a knight or a guild has.
type balance struct {
	Gold, Paydays int
	Space         string
}

// guildsMain has a knight's deposit put a coin in the bank, and the guild send the squire a gift for it.
func guildsMain(variant string) {
	cmd.Main(cmd.App[struct{}]{Name: "worldmesh", Define: func(g *region.Game, _ struct{}) error {
		knights := region.NewKind[knight](g, "knight", region.KindOptions{})
		if knights.Avatar(region.AvatarHooks[knight]{}); variant == "none" {
			return nil
		}
		crypt, guilds := g.Space("crypt", region.SpaceOptions{Instanced: true, Linger: time.Second}), region.NewRecord[guild](g, "guild")
		deposit, gift, chat := region.NewMail[int](g, "deposit"), region.NewMail[int](g, "gift"), region.NewReliableNotice[int](g, "chat")
		payUpTo, dive := region.NewReliableInput[int](g, "pay"), region.NewReliableInput[bool](g, "dive")
		knights.Each(g.Phase("act"), func(c *region.Ctx, self *knight) {
			for last := range payUpTo.Received(c) {
				for ; self.Paid < last; self.Paid++ {
					deposit.SendTo(c, guilds.Key("Knights"), 1)
				}
			}
			for range dive.Received(c) {
				c.TeleportTo(crypt.Instance("ours"), region.Vec3{})
			}
		})
		region.OnMail(knights, gift, func(_ *region.Ctx, self *knight, _ region.Address, n int) { self.Gifts += n })
		region.OnMail(guilds, deposit, func(c *region.Ctx, self *guild, from region.Address, n int) {
			if self.Gold += n; from.IsPlayer() {
				c.Members().Add(from.ID)
				gift.SendTo(c, from, n)
				gift.Post(c, region.PlayerID("squire"), n)
			} else {
				self.Payday.Start(c, 1<<30)
			}
		})
		guilds.OnTimer(func(c *region.Ctx, self *guild) {
			if self.Payday.Fired(c) {
				self.Paydays++
			}
		})
		look, call := region.NewCommand[bool, balance](g, "look"), region.NewCommand[int, bool](g, "call")
		region.OnCommand(knights, look, func(c *region.Ctx, self *knight, _ bool) (balance, error) {
			return balance{Gold: self.Gifts, Space: c.Location().Space}, nil
		})
		region.OnCommand(guilds, look, func(_ *region.Ctx, self *guild, _ bool) (balance, error) {
			return balance{Gold: self.Gold, Paydays: self.Paydays}, nil
		})
		region.OnCommand(guilds, call, func(c *region.Ctx, self *guild, ticks int) (bool, error) {
			if chat.TellMembers(c, ticks); ticks > 0 {
				self.Payday.Start(c, ticks)
			}
			return true, nil
		})
		region.NewCommand[[2]int, bool](g, "found").Handle(func(c *region.Ctx, keys [2]int) (bool, error) {
			for key := keys[0]; key < keys[1]; key++ {
				deposit.SendTo(c, guilds.Key(fmt.Sprint(key)), 1)
			}
			return true, nil
		})
		return nil
	}})
}

func newGuilds(t *testing.T, variant string, env ...string) *shell {
	return newShell(t, append(env, asGuilds+"="+variant, "WORLDMESH_ADMIN_TOKEN="+adminToken, "WORLDMESH_LOG_LEVEL=warn")...)
}

var looks atomic.Int64

// awaitBalance fails at once if there is too much.
func (s *server) awaitBalance(of adminapi.Command, want balance) {
	s.t.Helper()
	admin := adminapi.NewClient(s.Admin, adminToken)
	defer admin.Close()
	eventually(s.t, fmt.Sprintf("%s%s has %+v", of.To, of.Record, want), func() bool {
		var got balance
		of.Name, of.Key, of.Request = "look", fmt.Sprint("look ", looks.Add(1)), []byte("true")
		reply, _, err := admin.Command(bounded(s.t), of)
		if err == nil && json.Unmarshal(reply, &got) == nil && (got.Gold > want.Gold || got.Paydays > want.Paydays) {
			s.t.Fatalf("%s%s has %+v, and should have %+v", of.To, of.Record, got, want)
		}
		return got == want
	})
}

func TestAGuildsBankAndItsMailComeThroughAKill(t *testing.T) {
	t.Parallel()
	t.Run("a lone server", func(t *testing.T) {
		t.Parallel()
		sh := newGuilds(t, "all")
		first := sh.serve()
		bankThroughKill(t, sh, first, first, func() *server { return sh.serve("--fresh") })
	})
	t.Run("two nodes", func(t *testing.T) {
		t.Parallel()
		sh := newGuilds(t, "all", "WORLDMESH_STORE_REDIS="+redistest.Start(t, "--appendonly", "yes").URL, "WORLDMESH_CLUSTER_PEER=127.0.0.1:0", noTransfers,
			"WORLDMESH_CLUSTER_FAILURE_TIMEOUT=10s") // a kill is noticed at once all the same
		a, b := sh.serve("--regions", "2x2", "--node", "a", "--data", "a"), sh.serve("--regions", "2x2", "--node", "b", "--data", "b")
		bankThroughKill(t, sh, a, b, func() *server { return b })
	})
}

func bankThroughKill(t *testing.T, sh *shell, doomed, other *server, next func() *server) {
	const deposits = 400
	knights := adminapi.Command{Record: "guild/Knights"}
	var heard atomic.Int64
	hear := func(bit int64) client.Handlers { return client.Handlers{Notice: func(client.Notice) { heard.Or(bit) }} }
	ann, bob := doomed.enter(client.Options{Guest: "ann", Handlers: hear(1)}), other.enter(client.Options{Guest: "bob", Handlers: hear(2)})
	must(t, ann.Send("pay", 1))
	must(t, bob.Send("pay", 1))
	must(t, ann.Send("dive", true))
	other.awaitBalance(adminapi.Command{To: "ann"}, balance{Gold: 1, Space: "crypt"})
	other.awaitBalance(knights, balance{Gold: 2})
	sh.succeeds("command", "call", "45", "--record", knights.Record, "--admin", other.Admin)
	eventually(t, "both members have heard a call", func() bool {
		sh.succeeds("command", "call", "0", "--record", knights.Record, "--admin", other.Admin) // a notice may be lost
		return heard.Load() == 3
	})

	// The kill comes while letters are at every stage of their way.
	routed := func() float64 {
		return doomed.metric("worldmesh_mail_letters_total") + other.metric("worldmesh_mail_letters_total")
	}
	for paid, before := 2, routed(); paid < deposits && routed() < before+40; paid++ {
		must(t, ann.Send("pay", paid))
		must(t, bob.Send("pay", paid))
		time.Sleep(15 * time.Millisecond)
	}
	doomed.kill()
	ann.Close()
	bob.Close()

	s := next()
	for _, name := range []string{"ann", "bob"} {
		c := s.enter(client.Options{Guest: name})
		must(t, c.Send("pay", deposits))
		must(t, c.Send("dive", true))
	}
	s.enter(client.Options{Guest: "squire"})
	s.awaitBalance(adminapi.Command{To: "squire"}, balance{Gold: 2 * deposits, Space: "world"})
	s.awaitBalance(knights, balance{Gold: 2 * deposits, Paydays: 1})
	for _, name := range []string{"ann", "bob"} {
		s.awaitBalance(adminapi.Command{To: name}, balance{Gold: deposits, Space: "crypt"})
	}
}

func TestABackupInTheMidstOfMailHasEachLetterOnce(t *testing.T) {
	t.Parallel()
	const deposits = 2000
	sh, file := newGuilds(t, "all"), filepath.Join(t.TempDir(), "backup")
	s := sh.serve()
	ann, taken := s.enter(client.Options{Guest: "ann"}), make(chan struct{})
	var paying sync.WaitGroup
	paying.Go(func() {
		for paid := 1; paid < deposits; paid++ {
			select {
			case <-taken:
				return
			case <-time.After(20 * time.Millisecond):
				_ = ann.Send("pay", paid) // what is not paid now is paid after the restore
			}
		}
	})
	eventually(t, "the guild is busy", func() bool { return s.metric("worldmesh_record_runs_total") > 20 })
	sh.succeeds("backup", file, "--admin", s.Admin)
	close(taken)
	paying.Wait()
	s.kill()
	ann.Close()

	sh.succeeds("restore", file, "--data", "restored")
	s = sh.serve("--data", "restored")
	must(t, s.enter(client.Options{Guest: "ann"}).Send("pay", deposits))
	s.enter(client.Options{Guest: "squire"})
	for _, name := range []string{"ann", "squire"} {
		s.awaitBalance(adminapi.Command{To: name}, balance{Gold: deposits, Space: "world"})
	}
	s.awaitBalance(adminapi.Command{Record: "guild/Knights"}, balance{Gold: deposits})
}

func TestABuildWithoutTheStoredRecordsIsRefused(t *testing.T) {
	t.Parallel()
	sh, data := newGuilds(t, "all"), t.TempDir()
	s := sh.serve("--data", data)
	sh.succeeds("command", "call", "1000000", "--record", "guild/Knights", "--admin", s.Admin)
	sh.fails("guild/Knights", "command", "call", "1", "--record", "guild", "--admin", s.Admin)
	sh.fails(`the records that have one are ["guild"]`, "command", "call", "1", "--record", "clan/Knights", "--admin", s.Admin)
	s.interrupt()
	sh.succeeds("saves", "check", "--data", data)
	without := newGuilds(t, "none")
	for _, command := range [][]string{{"saves", "check"}, {"serve"}} {
		if _, stderr, err := without.run(append(command, "--fresh", "--data", data)...); err == nil || !strings.Contains(stderr, `g.DropRecord("guild")`) {
			t.Errorf("%q ended with %v, and printed %q", command, err, stderr)
		}
	}
}

var idleRecords = flag.Int("idle-records", 0, "how many records TestIdleRecordsCostNoCPUTime makes; without any it is skipped")

// Both servers run side by side, so that a busy machine slows them alike.
func TestIdleRecordsCostNoCPUTime(t *testing.T) {
	if *idleRecords == 0 {
		t.Skip("a measurement: give -idle-records 100000")
	}
	const batch, rounds, round = 10_000, 6, 10 * time.Second
	shells := []*shell{newGuilds(t, "all"), newGuilds(t, "all")}
	shells[0].patience, shells[1].patience = 10*time.Minute, 10*time.Minute
	s, began := shells[1].serve(), time.Now()
	for first := 0; first < *idleRecords; first += batch {
		last := min(first+batch, *idleRecords)
		shells[1].succeeds("command", "found", fmt.Sprintf("[%d, %d]", first, last), "--admin", s.Admin)
		eventually(t, "the records are made", func() bool { return s.metric("worldmesh_record_runs_total") >= float64(last) })
	}
	t.Logf("%d records were made in %v, and %.1f s of CPU time", *idleRecords, time.Since(began), s.metric("process_cpu_seconds_total"))
	s.interrupt()
	servers := []*server{shells[0].serve(), shells[1].serve()}
	servers[1].awaitBalance(adminapi.Command{Record: fmt.Sprint("guild/", *idleRecords-1)}, balance{Gold: 1})
	servers[0].awaitBalance(adminapi.Command{Record: "guild/0"}, balance{})
	var perTick [2][]time.Duration
	for range rounds {
		before := [2]float64{servers[0].metric("process_cpu_seconds_total"), servers[1].metric("process_cpu_seconds_total")}
		time.Sleep(round)
		for i, s := range servers {
			perTick[i] = append(perTick[i], time.Duration((s.metric("process_cpu_seconds_total")-before[i])/round.Seconds()/30*1e9).Round(time.Microsecond))
		}
	}
	t.Logf("the process's CPU time for each tick: %v without records, and %v with them", perTick[0], perTick[1])
	if slices.Min(perTick[1]) > slices.Max(perTick[0]) {
		t.Error("every round with the records has cost more than any without")
	}
}
