package sim

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/access"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// bouncer is a game that kicks, keeps avatars after a logout, and has a login hook that needs real tokens.
func bouncer(g *region.Game) error {
	type guest struct {
		Logins int32 `mesh:"all,saved"`
	}
	guests := region.NewKind[guest](g, "guest", region.KindOptions{})
	guests.Avatar(region.AvatarHooks[guest]{
		Join: func(_ *region.Ctx, s *guest, _ region.Login) { s.Logins++ },
		Stay: func(c *region.Ctx, _ *guest, since time.Duration) bool {
			return since < time.Duration(c.ID()%3)*time.Second/2
		},
	})
	guests.Each(g.Phase("door"), func(c *region.Ctx, _ *guest) {
		if c.Rand().IntN(300) == 0 {
			c.Kick("unlucky")
		}
	})
	g.OnLogin(func(context.Context, region.Applicant) (region.Verdict, error) {
		return region.Verdict{}, errors.New("there is no database")
	})
	return nil
}

func moderated(t *testing.T, seed uint64, options Options) *Result {
	t.Helper()
	options.GameMaster = true
	game := meadow{}.game(seed)
	game.Compile = func(s world.Settings) (tickio.Program, error) { return tickio.Compile("bouncer", s, bouncer) }
	game.NewBrain = func() bot.Brain { return bot.Func(func(*bot.Turn) {}) }
	return run(t, game, options)
}

func TestKicksBansAndQueuesLoseNothingWhileNodesFail(t *testing.T) {
	var all []int
	for _, seed := range []uint64{3, 6} {
		r := moderated(t, seed, faultsOn(3))
		if r.Violations > 0 {
			t.Fatalf("seed %d: %q", seed, r.Problems)
		}
		m := r.Cluster.Moderation
		all = append(all, m.Kicks+m.Bans+m.Edits, m.Queued)
	}
	if all[0]+all[2] == 0 || all[1]+all[3] == 0 {
		t.Errorf("the orders and the queued logins of each seed are %v", all)
	}
	if r := moderated(t, 1, onNodes(2)); r.Violations > 0 {
		t.Errorf("without faults: %q", r.Problems)
	}
}

func TestTheSimulatorNoticesABanThatTheStoreHasLost(t *testing.T) {
	options := faultsOn(3)
	options.rig = func(sim *simulator) {
		for _, c := range sim.clients {
			c.ban = &access.Ban{Name: c.name}
		}
	}
	if r := moderated(t, 1, options); !slices.ContainsFunc(r.Problems, func(p string) bool { return strings.Contains(p, "while banned") }) {
		t.Errorf("the problems are %q", r.Problems)
	}
}
