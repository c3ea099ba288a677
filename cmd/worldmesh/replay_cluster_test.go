package main

import (
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestAClusterIsReplayedFromItsNodesRecordings(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_STORE_REDIS="+redistest.Start(t).URL, "WORLDMESH_CLUSTER_PEER=127.0.0.1:0", "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=20s")
	start := func(name string) *server { return sh.serve("--node", name, "--data", name, "--record", name+".rec") }
	a, b := start("a"), start("b")
	ann, err := b.dial(client.Options{Guest: "ann"})
	must(t, err)
	turn := func(yaw float64) {
		until(t, ann, "the avatar has turned", func(r *client.Replica) bool {
			must(t, r.Send(game.InputControl, game.NewControl(region.Vec3{}, yaw, false)))
			return r.Self() != nil && r.Self().Yaw() > yaw-0.1 && r.Self().Yaw() < yaw+0.1
		})
	}
	turn(1)
	a.interrupt()
	turn(2)
	b.interrupt()

	if r := sh.replay("b.rec", "a.rec", "--regions", "3x2"); r.CutShort || r.Joins != 1 || r.Inputs < 2 || r.Ticks != int(r.LastTick-r.FirstTick+1) {
		t.Errorf("%+v", r)
	}
	sh.fails("give the recording of every node", "replay", "a.rec")
	sh.fails("and each once", "replay", "a.rec", "b.rec", "a.rec")
}
