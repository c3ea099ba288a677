package swarm_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
	"github.com/worldmesh/worldmesh/tools/internal/swarm"
)

var must = testkit.Must

func serve(t *testing.T, cfg config.Config) (world launch.Server, stop func()) {
	s, err := servertest.Start(t, cfg, "meadow", func(g *region.Game) error {
		type idler struct{}
		region.NewKind[idler](g, "idler", region.KindOptions{}).Avatar(region.AvatarHooks[idler]{
			Start: func(string, *rand.Rand) region.Vec3 { return region.Vec3{} },
		})
		return nil
	}, launch.Extras{})
	must(t, err)
	return s, s.Stop
}

func TestBotsComeBackWithoutTheirAdminAddressAndCountEachLossOnce(t *testing.T) {
	const players = 5
	cfg := config.Default()
	cfg.Server.Listen, cfg.Admin.Listen, cfg.Store.Data, cfg.Login.Guests = "127.0.0.1:0", "127.0.0.1:0", t.TempDir(), "never"
	world, stop := serve(t, cfg)
	bots, err := swarm.Start(t.Context(), swarm.Options{
		Admin: adminapi.NewClient(world.AdminAddr().String(), ""), Players: players, Prefix: "bot", Pattern: bot.Roam,
		NewBrain: func() bot.Brain { return bot.Func(func(*bot.Turn) {}) },
	})
	must(t, err)
	defer bots.Stop()
	await := func(connected, disconnects, reconnects int) (r swarm.Result) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
			if r = bots.Measure(t.Context(), 10*time.Millisecond); r.Connected == connected && r.Disconnects == disconnects && r.Reconnects == reconnects {
				return r
			}
		}
		t.Fatalf("got %+v, want %d connected, %d disconnects and %d reconnects", r, connected, disconnects, reconnects)
		return r
	}
	await(players, 0, 0)

	cfg.Server.Listen = world.Status().Address
	stop()
	await(0, players, 0)
	serve(t, cfg)
	if r := await(players, players, players); r.ViewErrors > 0 || !strings.Contains(r.Problem, "bot") {
		t.Errorf("got %+v", r)
	}
}
