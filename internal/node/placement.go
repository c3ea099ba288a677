package node

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	loadTopic = "instances.load"
	// homeAdvantage is how many more instances for each core a node may have than the emptiest, and still keep a
	// new one. Its first player's connection is there, and so needs no relay.
	homeAdvantage = 2
	// loadHearers is how many members hear a node's count of instances at a time, so that nothing goes from each to all.
	loadHearers = 8
)

// placement chooses the node for an instance, from what each has said of itself.
type placement struct {
	loads map[grid.NodeID]nodeLoad
	told  time.Time
	// toldAll is what the members toldTo have all been told, and turn counts the messages since.
	toldAll nodeLoad
	toldTo  []grid.NodeID
	turn    int
}

type nodeLoad struct {
	instances int
	// closed is set if the node drains, and overloaded if its main space runs slow.
	closed, overloaded bool
}

func (t *instances) ownLoad() nodeLoad {
	return nodeLoad{len(t.all), t.node.Leaving(), t.node.overloaded}
}

func (t *instances) tellLoad(now time.Time) {
	if now.Sub(t.told) >= t.node.options.Membership.Timeout/4 {
		t.told = now
		t.announceLoad()
	}
}

func (t *instances) announceLoad() {
	p, load := t.node.peers, t.ownLoad()
	body := codec.AppendBool(codec.AppendBool(binary.AppendVarint(nil, int64(load.instances)), load.closed), load.overloaded)
	members := p.Members()
	hearers := min(len(members), loadHearers)
	// All must agree on who takes instances.
	if load.instances = 0; load != t.toldAll || !slices.Equal(members, t.toldTo) {
		t.toldAll, t.toldTo, hearers = load, members, len(members)
	}
	for range hearers {
		if t.turn++; members[t.turn%len(members)] != p.Self() {
			p.Send(members[t.turn%len(members)], loadTopic, body)
		}
	}
	for id := range t.loads {
		if !slices.Contains(members, id) {
			delete(t.loads, id)
		}
	}
}

func (t *instances) receiveLoad(from grid.NodeID, body []byte) {
	r := codec.NewReader(body)
	if load := (nodeLoad{int(r.Varint()), r.Bool(), r.Bool()}); r.Finish() == nil {
		t.node.loop.Post(func() { t.loads[from] = load })
	}
}

// takers returns the members that take instances. If none does, that is this node, which will refuse.
func (t *instances) takers() []membership.Member {
	self := t.node.main.membership.Self()
	t.loads[self.ID] = t.ownLoad()
	members := slices.DeleteFunc(slices.Clone(t.node.main.membership.Members()), func(m membership.Member) bool {
		load, heard := t.loads[m.ID]
		return !heard || load.closed
	})
	if len(members) == 0 {
		return []membership.Member{self}
	}
	return members
}

// withRoom chooses the node for an instance that no node has.
func (t *instances) withRoom() grid.NodeID {
	self := t.node.peers.Self()
	cost := func(m membership.Member) (cost float64) {
		load := t.loads[m.ID]
		if cost = float64(load.instances) / float64(max(m.Cores, 1)); m.ID == self {
			cost -= homeAdvantage
		}
		if load.overloaded {
			cost += 1 << 20
		}
		return cost
	}
	chosen := slices.MinFunc(t.takers(), func(a, b membership.Member) int { return cmp.Compare(cost(a), cost(b)) }).ID
	load := t.loads[chosen]
	load.instances++ // until it says so itself
	t.loads[chosen] = load
	return chosen
}

// heir chooses the node for an instance whose holder is gone. All nodes choose alike, and spread the instances
// evenly. Only the holder's build can replay its journal, so that comes first.
func (t *instances) heir(id world.SpaceID, build string) grid.NodeID {
	rank := func(m membership.Member) uint64 {
		rank := xxhash.Sum64(codec.AppendU64([]byte(id.String()), m.ID)) >> 1
		if m.Build == build {
			rank |= 1 << 63
		}
		return rank
	}
	return slices.MaxFunc(t.takers(), func(a, b membership.Member) int { return cmp.Compare(rank(a), rank(b)) }).ID
}
