package shard_test

import (
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

type miner struct {
	Gold   int32 `mesh:"all,saved"`
	Broken bool
}

// mine is a game with bugs.
type mine struct{ failJoins atomic.Bool }

func (m *mine) define(g *region.Game) error {
	miners := region.NewKind[miner](g, "miner", region.KindOptions{})
	miners.Avatar(region.AvatarHooks[miner]{Join: func(_ *region.Ctx, self *miner, login region.Login) {
		if login.New {
			self.Gold = 5
		}
		if m.failJoins.Load() {
			self.Gold = -1
			panic("half-way")
		}
	}})
	orders := region.NewReliableInput[order](g, "order")
	miners.Each(g.Phase("dig"), func(c *region.Ctx, self *miner) {
		if self.Broken && c.Tick()%2 == 0 {
			self.Gold = -1
			panic("broken")
		}
		for in := range orders.Received(c) {
			obeyBadly(c, self, in)
		}
	})
	return nil
}

func obeyBadly(c *region.Ctx, self *miner, in order) {
	switch verb := in.Verb.String(); verb {
	case "dig":
		self.Gold += in.N
	case "break":
		self.Broken = true
	case "stride":
		c.Pos = c.Pos.Add(c.Pos.Limit(101).Scale(-1))
	default:
		panic("nobody can " + verb)
	}
}

func startMine(t *testing.T) (*server, *mine) {
	t.Helper()
	game := &mine{}
	s, err := tryStart(t, settings(t), game.define)
	must(t, err)
	return s, game
}

func (p *player) hasGold(gold int64) {
	p.t.Helper()
	p.until("the gold is right", func(r *client.Replica) bool { return r.Self() != nil && r.Self().Int("Gold") == gold })
}

func (s *server) awaitLine(text string) string {
	s.t.Helper()
	eventually(s.t, "the log has "+text, func() bool { return len(s.Log.With(text)) > 0 })
	return s.Log.With(text)[0]
}

func TestAPlayerWhoseCodeKeepsFailingIsLoggedOutWithTheLastGoodState(t *testing.T) {
	t.Parallel()
	s, _ := startMine(t)
	ann := s.guest("ann")
	ann.order("dig", vec{}, 10)
	ann.hasGold(15)
	ann.order("break", vec{}, 0)
	ann.endsWith(client.CodeDenied, "the game has failed")
	if line := s.awaitLine("keeps failing"); !strings.Contains(line, "player=ann phase=dig") {
		t.Errorf("the log has %q", line)
	}
	s.awaitPlayers(0, 0)
	s.guest("ann").hasGold(15)
	s.wantAvatars(1)
}

func TestAJoinThatFailsHalfWaySavesNothing(t *testing.T) {
	t.Parallel()
	s, game := startMine(t)
	game.failJoins.Store(true)
	if ann, err := s.dial(client.Options{Guest: "ann"}); err == nil {
		ann.endsWith(client.CodeDenied, "the game has failed")
	} else {
		wantClosed(t, err, client.CodeDenied, "the game has failed")
	}
	s.awaitLine("the login was refused")
	s.awaitPlayers(0, 0)
	s.wantAvatars(0)
	game.failJoins.Store(false)
	s.guest("ann").hasGold(5) // which only a new character gets
}

func TestAPanicsStackIsReadableAndItsTextForgesNoLine(t *testing.T) {
	t.Parallel()
	s, _ := startMine(t)
	s.guest("ann").order("fly\nlevel=INFO msg=forged", vec{}, 0)
	frame := regexp.MustCompile(`msg=stack at=\S+/faults_test\.go:\d+ function=\S+\.obeyBadly entity=\w+\n?$`)
	if line := s.awaitLine("msg=stack"); !frame.MatchString(line) {
		t.Errorf("the stack begins with %q", line)
	}
	if line := s.awaitLine("forged"); !strings.Contains(line, `cause="panic: nobody can fly\nlevel=INFO msg=forged" lost_inputs=1`) {
		t.Errorf("the log has %q", line)
	}
}

func TestAStepOverTheLimitIsLogged(t *testing.T) {
	t.Parallel()
	s, _ := startMine(t)
	s.guest("ann").order("stride", vec{}, 0)
	if line := s.awaitLine("raise g.MaxStep"); !strings.Contains(line, "level=WARN") || !strings.Contains(line, "kind=miner") {
		t.Errorf("the log has %q", line)
	}
}
