package mesh_test

import (
	"bytes"
	"testing"

	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// pipe is the link of one node of a pair. What it sends waits until the other steps.
type pipe struct {
	*testing.T
	frames [][]byte
	ticket []byte
}

func (p *pipe) Send(_ space.NodeID, frame []byte)    { p.frames = append(p.frames, bytes.Clone(frame)) }
func (p *pipe) Invite(_ space.NodeID, ticket []byte) { p.ticket = bytes.Clone(ticket) }
func (p *pipe) Broken(_ space.NodeID, err error)     { p.Fatal(err) }
func (*pipe) Enrolled(space.NodeID) bool             { return true }

func stepNode(m *mesh.Mesh, from space.NodeID, incoming *pipe) {
	for ; len(incoming.frames) > 0; incoming.frames = incoming.frames[1:] {
		m.Receive(from, incoming.frames[0])
	}
	if m.Rearrange(); !m.Layout().Has(m.Node()) {
		return
	}
	if s := m.Stations()[0]; s.Ready() && s.Begun() {
		s.Finish()
	} else if s.Ready() {
		s.Begin()
	}
}

func TestNodeThatJoinsWithoutARegionKnowsWhoIsOnline(t *testing.T) {
	program, toJoiner, toLeader := wanderProgram(t), &pipe{T: t}, &pipe{T: t}
	layout := space.Layout{Version: 1, Blocks: []space.Block{{Rect: program.Rules().Grid.Cells, Node: 1}}, Nodes: []space.NodeID{1}}
	leader := mesh.New(program, mesh.Options{Layout: layout, Node: 1, Link: toJoiner, CommandQueue: 8})
	populate(t, leader, 3)
	for range 40 {
		stepNode(leader, 2, toLeader)
	}
	layout.Version, layout.Nodes = 2, []space.NodeID{1, 2}
	must(t, leader.Propose(layout, func(_ world.Tick, err error) { must(t, err) }))
	var joiner *mesh.Mesh
	for range 100 {
		if stepNode(leader, 2, toLeader); joiner != nil {
			stepNode(joiner, 1, toJoiner)
		} else if toJoiner.ticket != nil {
			ticket, err := mesh.ReadTicket(toJoiner.ticket, program.Rules())
			must(t, err)
			joiner = mesh.New(program, mesh.Options{Ticket: ticket, Node: 2, Link: toLeader, CommandQueue: 8})
		}
	}
	if online := joiner.Stations()[0].Region().Frame().Online(); joiner.Layout().Version != 2 || len(online) != 3 {
		t.Errorf("under layout %d the new node has %v online, want 3", joiner.Layout().Version, online)
	}
}
