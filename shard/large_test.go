package shard_test

import (
	"bytes"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// warehouse keeps each upload in a component, and answers it with 16 copies.
func warehouse(g *region.Game) error {
	type shelf struct {
		Goods []byte `mesh:"owner"`
	}
	clerks := region.NewKind[struct{}](g, "clerk", region.KindOptions{})
	clerks.Avatar(region.AvatarHooks[struct{}]{})
	shelves, echo := region.NewComponent[shelf](clerks, "shelf"), region.NewReliableNotice[[]byte](g, "echo")
	jumps, uploads := region.NewReliableInput[vec](g, "jump"), region.NewReliableInput[[]byte](g, "upload")
	clerks.Each(g.Phase("act"), func(c *region.Ctx, _ *struct{}) {
		for data := range uploads.Received(c) {
			s := shelves.Edit(c)
			s.Goods = append(s.Goods, data...)
			echo.Tell(c, c.ID(), bytes.Repeat(data, 16))
		}
		for to := range jumps.Received(c) {
			c.Teleport(to)
		}
	})
	return nil
}

func TestTheLargestMessagesReachAnAvatarOnAnotherNodeAndItsPlayer(t *testing.T) {
	f := newFleet(t)
	var gateway *server
	for _, name := range []string{"a", "b"} {
		var err error
		gateway, err = tryStart(t, f.settings(name), warehouse)
		must(t, err)
	}
	ann := gateway.guest("ann")
	var goods []byte
	for i, place := range tour {
		data := bytes.Repeat([]byte{byte(i + 1)}, world.MaxRequestBytes-3)
		must(t, ann.Send("jump", place))
		ann.until("the avatar has landed", func(r *client.Replica) bool { return r.Body().Pos == place })
		must(t, ann.Send("upload", data))
		echo := ann.hears("echo", i+1)[i]
		goods = append(goods, data...)
		ann.Do(func(r *client.Replica) {
			if !bytes.Equal(echo.Bytes("Value"), bytes.Repeat(data, 16)) || !bytes.Equal(r.Self().Component("shelf").Bytes("Goods"), goods) {
				t.Errorf("at %v the echo or the shelf is wrong", place)
			}
		})
	}
	handoffs, err := gateway.admin.Handoffs(bounded(t), adminapi.Query{Entity: "ann"})
	must(t, err)
	visited := map[string]bool{}
	for _, h := range handoffs {
		visited[h.ToNode] = true
	}
	if len(visited) != 2 {
		t.Errorf("the avatar has been on %v, want both nodes", visited)
	}
}
