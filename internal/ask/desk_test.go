package ask_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/config"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// node is one of a pair whose frames arrive when they step, and whose answers are made when the test says.
type node struct {
	testing.TB
	other  *node
	mesh   *mesh.Mesh
	survey *ask.Survey[ask.None, []bool]
	frames [][]byte
	tasks  []func()
}

func (n *node) Send(_ space.NodeID, frame []byte) {
	n.other.frames = append(n.other.frames, bytes.Clone(frame))
}
func (n *node) Invite(space.NodeID, []byte)      {}
func (n *node) Broken(_ space.NodeID, err error) { n.Fatal(err) }

func (*node) Enrolled(space.NodeID) bool { return true }

func (n *node) step() {
	for ; len(n.frames) > 0; n.frames = n.frames[1:] {
		n.mesh.Receive(n.other.mesh.Node(), n.frames[0])
	}
	if n.mesh.Rearrange(); !n.mesh.Layout().Has(n.mesh.Node()) {
		return
	}
	if s := n.mesh.Stations()[0]; s.Ready() && s.Begun() {
		s.Finish()
	} else if s.Ready() {
		s.Begin()
	}
}

func newNode(t *testing.T, id space.NodeID) *node {
	program, err := region.Compile("still", config.Default().Settings(), func(g *region.Game) error {
		region.NewKind[struct{}](g, "avatar", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	layout := space.Layout{Version: 1, Blocks: []space.Block{{Rect: program.Rules().Grid.Cells, Node: 1}}, Nodes: []space.NodeID{1, 2}}
	n := &node{TB: t}
	var desk *ask.Desk
	n.mesh = mesh.New(program, mesh.Options{Layout: layout, Node: id, Link: n, CommandQueue: 8, Hooks: mesh.Hooks{
		Letter:     func(letter []byte) error { return desk.Receive(letter) },
		Rearranged: func(layout space.Layout, _ world.Tick) { desk.Rearranged(layout) },
	}})
	desk = ask.NewDesk(ask.Options{Mesh: n.mesh, Name: func(space.NodeID) string { return "other" }, Send: n.mesh.Mail})
	n.survey = ask.HandleSurvey(desk, "look", func(ask.None, *mesh.Station) bool { return true },
		func(_ ask.None, seen []bool, reply func([]bool, error)) {
			n.tasks = append(n.tasks, func() { reply(seen, nil) })
		})
	return n
}

func TestASurveyDoesNotWaitForANodeThatLeftBeforeTheFirstAnswer(t *testing.T) {
	stays, leaves := newNode(t, 1), newNode(t, 2)
	stays.other, leaves.other = leaves, stays
	alone := stays.mesh.Layout()
	alone.Version, alone.Nodes = 2, alone.Nodes[:1]
	var outcome error
	err := errors.Join(
		stays.survey.Start(false, func(_ []ask.Answer[[]bool], err error) { outcome = err }),
		stays.mesh.Propose(alone, func(world.Tick, error) {}))
	for i := 0; i < 100 && stays.mesh.Layout().Version == 1; i++ {
		stays.step()
		leaves.step()
	}
	if err != nil || len(stays.tasks) != 1 || stays.mesh.Layout().Version != 2 {
		t.Fatalf("there are %d answers to make, under %+v: %v", len(stays.tasks), stays.mesh.Layout(), err)
	}
	if stays.tasks[0](); !errors.Is(outcome, ask.ErrGone) {
		t.Errorf("the survey has ended with %v", outcome)
	}
}
