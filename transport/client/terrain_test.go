package client_test

import (
	"math"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestInputsUnderWayMeetABuildingAsSoonAsItIsInView(t *testing.T) {
	message, _ := golden(t)
	welcome, err := protocol.ReadWelcome(message)
	if err != nil {
		t.Fatal(err)
	}
	for i := range welcome.World.Kinds { // the avatar's too, which must not be in its own way
		welcome.World.Kinds[i].Obstacle = terrain.Box(0, 0, 40, 400)
	}
	f := &forger{t: t, header: protocol.Header{Seq: protocol.FirstSeq - 1, Tick: 65533}}
	if f.Client, err = local.NewClient(welcome.Message(), client.Handlers{}); err != nil {
		t.Fatal(err)
	}
	f.send(spawnRecord(0, f.Avatar(), 0, protocol.IsMine, 0))
	f.Predict(func(body geom.Body, _ client.Input) geom.Body {
		body.Pos = f.Terrain().Slide(body.Pos, body.Pos.Add(geom.Vec3{X: 30}), 10)
		return body
	})
	for range 5 {
		if err := f.Send("walk", map[string]any{}); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []struct {
		record    []byte
		x         float64
		obstacles int
	}{{nil, 150, 0}, {spawnRecord(1, 7, 1, 0, 100), 70, 1}, {moveRecord(1, 130, 0, 0), 100, 1}, {despawnRecord(1, client.ReasonDespawned), 150, 0}} {
		f.send(step.record)
		if x, all := f.Predicted().Pos.X, f.Terrain().Obstacles(); math.Round(x) != step.x || len(all) != step.obstacles {
			t.Fatalf("the avatar is predicted at %v among %v, want %+v", x, all, step)
		}
	}
}
