package engine_test

import (
	"bytes"
	"testing"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// pipe is the link of one node of a pair. What it sends waits until the other steps.
type pipe struct {
	*testing.T
	frames    [][]byte
	joinGrant []byte
}

func (p *pipe) Send(_ grid.NodeID, frame []byte)       { p.frames = append(p.frames, bytes.Clone(frame)) }
func (p *pipe) Invite(_ grid.NodeID, joinGrant []byte) { p.joinGrant = bytes.Clone(joinGrant) }
func (p *pipe) Broken(_ grid.NodeID, err error)        { p.Fatal(err) }
func (*pipe) Enrolled(grid.NodeID) bool                { return true }

func stepNode(m *engine.Engine, from grid.NodeID, incoming *pipe) {
	for ; len(incoming.frames) > 0; incoming.frames = incoming.frames[1:] {
		m.Receive(from, incoming.frames[0])
	}
	if m.Rearrange(); !m.Layout().Has(m.Node()) {
		return
	}
	if s := m.Runners()[0]; s.Ready() && s.Begun() {
		s.Finish()
	} else if s.Ready() {
		s.Begin()
	}
}

func TestNodeThatJoinsWithoutARegionKnowsWhoIsOnline(t *testing.T) {
	program, toJoiner, toLeader := wanderProgram(t), &pipe{T: t}, &pipe{T: t}
	layout := grid.Layout{Version: 1, Blocks: []grid.Block{{Rect: program.Rules().Grid.Cells, Node: 1}}, Nodes: []grid.NodeID{1}}
	leader := engine.New(program, engine.Options{Layout: layout, Node: 1, Link: toJoiner, CommandQueue: 8})
	populate(t, leader, 3)
	for range 40 {
		stepNode(leader, 2, toLeader)
	}
	layout.Version, layout.Nodes = 2, []grid.NodeID{1, 2}
	must(t, leader.Propose(layout, func(_ world.Tick, err error) { must(t, err) }))
	var joiner *engine.Engine
	for range 100 {
		if stepNode(leader, 2, toLeader); joiner != nil {
			stepNode(joiner, 1, toJoiner)
		} else if toJoiner.joinGrant != nil {
			joinGrant, err := engine.ReadJoinGrant(toJoiner.joinGrant, program.Rules())
			must(t, err)
			joiner = engine.New(program, engine.Options{JoinGrant: joinGrant, Node: 2, Link: toLeader, CommandQueue: 8})
		}
	}
	if online := joiner.Runners()[0].Region().Frame().Online(); joiner.Layout().Version != 2 || len(online) != 3 {
		t.Errorf("under layout %d the new node has %v online, want 3", joiner.Layout().Version, online)
	}
}
