// Package peers carries frames between the processes of a cluster, whatever their spaces are doing.
//
// A process is known by its id in the main space's member list, and its frames take that space's links.
// Unlike a space's own frames, these belong to no generation, and nothing notices if one is lost.
package peers

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Peers is one process's end. Any goroutine may use it, once its topics have been defined.
type Peers struct {
	members *membership.Node
	network membership.Network
	topics  map[string]func(from grid.NodeID, body []byte)
}

// New returns one without topics. A process that runs alone needs no network.
func New(members *membership.Node, network membership.Network) *Peers {
	return &Peers{members: members, network: network, topics: map[string]func(grid.NodeID, []byte){}}
}

// Self returns this process's id. It gets a new one whenever the others have removed it.
func (p *Peers) Self() grid.NodeID { return p.members.Self().ID }

// Members returns the processes of the cluster, oldest first. Some may still be joining.
func (p *Peers) Members() (ids []grid.NodeID) {
	for _, member := range p.members.Members() {
		ids = append(ids, member.ID)
	}
	return ids
}

// Has reports whether a process is among the Members.
func (p *Peers) Has(id grid.NodeID) bool { return slices.Contains(p.Members(), id) }

// Name returns what people call a process.
func (p *Peers) Name(id grid.NodeID) string { return p.members.Name(id) }

// Handle defines a topic, before the node starts. receive may keep the body, and must not block:
// it runs on a link's goroutine, or on the sender's.
func (p *Peers) Handle(topic string, receive func(from grid.NodeID, body []byte)) {
	p.topics[topic] = receive
}

// A frame is a zero where that of a space has its sender, then its receiver, its sender, its topic and its body.

// Send copies the body, and does not block. Frames to one process keep their order.
func (p *Peers) Send(to grid.NodeID, topic string, body []byte) {
	self := p.Self()
	frame := codec.AppendU64(codec.AppendU64(make([]byte, 8, 32+len(topic)+len(body)), to), self)
	if frame = append(codec.AppendBytes(frame, topic), body...); to == self {
		p.Receive(frame)
	} else if p.network != nil {
		p.network.Send(uint64(to), stream.Ticks, frame)
	}
}

// Receive takes a frame from the network, and reports false if it is a space's.
func (p *Peers) Receive(frame []byte) bool {
	r := codec.NewReader(frame)
	if r.U64() != 0 {
		return false
	}
	to, from := grid.NodeID(r.U64()), grid.NodeID(r.U64())
	if receive := p.topics[string(r.Bytes())]; receive != nil && r.Err() == nil && to == p.Self() {
		receive(from, r.Take(r.Len()))
	}
	return true
}
