package engine_test

import (
	"context"
	"maps"
	"testing"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// The old world ends on every tick of a call's and a command's way, with their player online and offline.
func TestANewWorldNeitherLosesNorRepeatsADurableMessage(t *testing.T) {
	var got map[string]int
	define := func(g *region.Game) error {
		kind := region.NewKind[wanderer](g, "player", region.KindOptions{})
		shop := region.NewService(g, "shop", func(context.Context, bool) (bool, error) { return true, nil })
		kind.Avatar(region.AvatarHooks[wanderer]{Join: func(c *region.Ctx, _ *wanderer, login region.Login) {
			if login.New {
				shop.Call(c, true)
			}
		}})
		region.OnReply(kind, shop, func(*region.Ctx, *wanderer, bool, error) { got["reply"]++ })
		region.OnCommand(kind, region.NewCommand[bool, bool](g, "grant"), func(*region.Ctx, *wanderer, bool) (bool, error) { got["grant"]++; return true, nil })
		return nil
	}
	run := func(m *engine.Engine, ticks int) {
		for range ticks {
			for _, e := range save(t, m).Held {
				if m.Rules().Events[e.Type].Role == world.RoleRequest {
					call := tickio.CallOf(m.Rules(), &e)
					payload, _ := call.Service.Serve(t.Context(), call.Request)
					must(t, m.Reply(call, payload))
				}
			}
			m.Step()
		}
	}
	enter := func(m *engine.Engine, first bool) *session.Session {
		ann := region.PlayerID("ann")
		p, err := local.Join(m, tickio.Join{Name: "ann", Row: m.Rules().NewAvatar("ann"), New: first}, client.Handlers{})
		must(t, err)
		grant, err := m.Rules().Commands[0].Message("key", world.Addressee{ID: ann, Player: true}, []byte("true"))
		must(t, err)
		must(t, m.Submit(grant))
		m.Step()
		return p.Session
	}
	for _, leaves := range []bool{false, true} {
		for ticks := range 28 {
			got = map[string]int{}
			old := engineOf(t, 2, engine.Options{}, define)
			if s := enter(old, true); leaves {
				s.Leave()
			}
			run(old, ticks)
			next := engineOf(t, 3, engine.Options{First: 1000, Held: save(t, old).Carry(old.Rules(), 999)}, define)
			enter(next, false)
			if run(next, 20); !maps.Equal(got, map[string]int{"reply": 1, "grant": 1}) {
				t.Errorf("after %d ticks, and leaving %v, the player has had %v", ticks, leaves, got)
			}
		}
	}
}
