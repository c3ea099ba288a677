package rpc_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// node is one of a pair whose frames arrive when they step, and whose answers are made when the test says.
type node struct {
	testing.TB
	other   *node
	engine  *engine.Engine
	barrier *rpc.Barrier[rpc.None, []bool]
	frames  [][]byte
	tasks   []func()
}

func (n *node) Send(_ grid.NodeID, frame []byte) {
	n.other.frames = append(n.other.frames, bytes.Clone(frame))
}
func (n *node) Invite(grid.NodeID, []byte)      {}
func (n *node) Broken(_ grid.NodeID, err error) { n.Fatal(err) }

func (*node) Enrolled(grid.NodeID) bool { return true }

func (n *node) step() {
	for ; len(n.frames) > 0; n.frames = n.frames[1:] {
		n.engine.Receive(n.other.engine.Node(), n.frames[0])
	}
	if n.engine.Rearrange(); !n.engine.Layout().Has(n.engine.Node()) {
		return
	}
	if s := n.engine.Runners()[0]; s.Ready() && s.Begun() {
		s.Finish()
	} else if s.Ready() {
		s.Begin()
	}
}

func newNode(t *testing.T, id grid.NodeID) *node {
	program, err := tickio.Compile("still", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "avatar", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	layout := grid.Layout{Version: 1, Blocks: []grid.Block{{Rect: program.Rules().Grid.Cells, Node: 1}}, Nodes: []grid.NodeID{1, 2}}
	n := &node{TB: t}
	var endpoint *rpc.Endpoint
	n.engine = engine.New(program, engine.Options{Layout: layout, Node: id, Link: n, CommandQueue: 8, Hooks: engine.Hooks{
		RPC:        func(rpcMessage []byte) error { return endpoint.Receive(rpcMessage) },
		Rearranged: func(layout grid.Layout, _ world.Tick) { endpoint.Rearranged(layout) },
	}})
	endpoint = rpc.NewEndpoint(rpc.Options{Engine: n.engine, Name: func(grid.NodeID) string { return "other" }, Send: n.engine.SendRPC})
	n.barrier = rpc.HandleBarrier(endpoint, "look", func(rpc.None, *engine.Runner) bool { return true },
		func(_ rpc.None, seen []bool, reply func([]bool, error)) {
			n.tasks = append(n.tasks, func() { reply(seen, nil) })
		})
	return n
}

func TestABarrierQueryDoesNotWaitForANodeThatLeftBeforeTheFirstAnswer(t *testing.T) {
	stays, leaves := newNode(t, 1), newNode(t, 2)
	stays.other, leaves.other = leaves, stays
	alone := stays.engine.Layout()
	alone.Version, alone.Nodes = 2, alone.Nodes[:1]
	var outcome error
	err := errors.Join(
		stays.barrier.Start(false, func(_ []rpc.Answer[[]bool], err error) { outcome = err }),
		stays.engine.Propose(alone, func(world.Tick, error) {}))
	for i := 0; i < 100 && stays.engine.Layout().Version == 1; i++ {
		stays.step()
		leaves.step()
	}
	if err != nil || len(stays.tasks) != 1 || stays.engine.Layout().Version != 2 {
		t.Fatalf("there are %d answers to make, under %+v: %v", len(stays.tasks), stays.engine.Layout(), err)
	}
	if stays.tasks[0](); !errors.Is(outcome, rpc.ErrGone) {
		t.Errorf("the barrier query has ended with %v", outcome)
	}
}
