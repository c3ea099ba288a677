package engine_test

import (
	"maps"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/harness/localmail"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// The old world ends on every tick of the way of a letter that is answered, one that comes back, and a refund.
func TestANewWorldNeitherLosesNorRepeatsMailOrARefund(t *testing.T) {
	for _, hasMail := range []bool{true, false} {
		got, want := map[string]int{}, map[string]int{"refund": 1}
		define := func(g *region.Game) error {
			kind, walls := region.NewKind[wanderer](g, "player", region.KindOptions{}), region.NewKind[wanderer](g, "wall", region.KindOptions{Tile: 100})
			region.OnRefused(kind, walls, func(*region.Ctx, *wanderer, region.Refusal[wanderer]) { got["refund"]++ })
			send := func(*region.Ctx) {}
			if hasMail {
				want["answer"], want["return"] = 1, 1
				mail, guilds := region.NewMail[bool](g, "mail"), region.NewRecord[bool](g, "guild")
				region.OnMail(guilds, mail, func(c *region.Ctx, _ *bool, from region.Address, _ bool) { mail.SendTo(c, from, true) })
				region.OnMail(kind, mail, func(*region.Ctx, *wanderer, region.Address, bool) { got["answer"]++ })
				region.OnMailReturn(kind, mail, func(*region.Ctx, *wanderer, region.Address, bool) { got["return"]++ })
				send = func(c *region.Ctx) {
					mail.SendTo(c, guilds.Key("ours"), true)
					mail.SendTo(c, region.Address{ID: 7, Space: world.MainSpace}, true)
				}
			}
			kind.Avatar(region.AvatarHooks[wanderer]{Join: func(c *region.Ctx, _ *wanderer, login region.Login) {
				if login.New {
					send(c)
					walls.Spawn(c, *c.Body, wanderer{})
					walls.Spawn(c, *c.Body, wanderer{})
				}
			}})
			return nil
		}
		program, err := tickio.Compile("test", config.Default().Settings(), define)
		must(t, err)
		// play has the office start anew, as that of another process would.
		play := func(m *engine.Engine, rows *localmail.Rows, first bool, then func(*session.Session), ticks int) {
			office, err := localmail.New(program, rows, func(f inbox.RecordFault) { t.Error(f.Cause) })
			must(t, err)
			p, err := local.Join(m, tickio.Join{Name: "ann", Row: m.Rules().NewAvatar("ann"), New: first}, client.Handlers{})
			must(t, err)
			for tick := range ticks {
				if m.Step(); tick == 0 {
					then(p.Session)
				}
				must(t, office.Exchange(time.Unix(1e9, 0), []localmail.Space{localmail.Stepped{Engine: m}}))
			}
		}
		for _, then := range []func(*session.Session){func(*session.Session) {}, func(s *session.Session) { s.Leave() }} {
			for ticks := 3; ticks < 50; ticks++ {
				clear(got)
				old, rows := engineOf(t, 2, engine.Options{}, define), &localmail.Rows{}
				play(old, rows, true, then, ticks)
				data, err := checkpoint.Encode(old.Rules(), &checkpoint.Checkpoint{State: old.State(), Names: map[world.ID]string{region.PlayerID("ann"): "ann"}})
				must(t, err)
				kept, err := checkpoint.Characters(old.Rules(), data)
				must(t, err)
				next := engineOf(t, 1, engine.Options{First: 1000, Held: kept.State.Carry(old.Rules(), 999)}, define)
				if play(next, rows, false, func(*session.Session) {}, 100); !maps.Equal(got, want) {
					t.Errorf("after %d ticks the player has had %v, not %v", ticks, got, want)
				}
			}
		}
	}
}
