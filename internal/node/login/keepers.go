package login

import (
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Each name has a home among the nodes of a world, by its hash. A node that reserves a name tells the home, and hears
// which others have done so and not let go. So a login asks one node, however many there are.
//
// When the nodes change, each home asks all once for their names. They answer only after they have seen the
// change, so a name that was reserved with the old home is in the answer, and any later one comes to the new.

// keepers is a node's part of that.
type keepers struct {
	// nodes have been those of the world since the layout with that version.
	nodes   []grid.NodeID
	version uint64
	// table has who may keep each name whose home is here. It is nil until it is needed.
	table map[string][]grid.NodeID
	// waiting are the requests that have come, in order, while the table is gathered.
	waiting []func()
}

// keeping is a request about a name, or about all whose home is the node.
type keeping struct {
	Version uint64
	Node    grid.NodeID
	Name    string
}

var errNodesDiffer = errors.New("the nodes of the world are changing")

// Rearranged must be told of every layout of the world, in order.
func (m *Manager) Rearranged(layout grid.Layout) {
	if k := &m.keepers; !slices.Equal(k.nodes, layout.Members()) {
		k.nodes, k.version = layout.Members(), layout.Version
		k.gathered(nil)
		for _, p := range inOrder(m.players) {
			m.reviewJoin(p)
		}
	}
}

func (k *keepers) home(name string) grid.NodeID {
	return k.nodes[uint64(ident.OfPlayer(name))%uint64(len(k.nodes))]
}

func (k *keepers) current(q keeping) bool { return k.nodes != nil && q.Version == k.version }

func (k *keepers) gathered(table map[string][]grid.NodeID) {
	waiting := k.waiting
	k.table, k.waiting = table, nil
	for _, request := range waiting {
		request()
	}
}

func (m *Manager) alone() bool {
	return len(m.keepers.nodes) == 1 && m.keepers.nodes[0] == m.RPC.Self()
}

// otherKeepers finds the other nodes that may keep a name which this one has just reserved.
func (m *Manager) otherKeepers(name string, done func([]grid.NodeID, error)) {
	if m.alone() {
		done(nil, nil)
		return
	}
	k := &m.keepers
	m.methods.reserved.Call([]grid.NodeID{k.home(name)}, keeping{k.version, m.RPC.Self(), name}, storeTimeout, func(answers []rpc.Answer[[]grid.NodeID], err error) {
		if err != nil {
			done(nil, err)
		} else {
			done(answers[0].Value, answers[0].Err)
		}
	})
}

// forget tells a name's home that this node has let go of it.
func (m *Manager) forget(name string) {
	if k := &m.keepers; !m.alone() {
		m.methods.released.CallOne(k.home(name), keeping{k.version, m.RPC.Self(), name}, func(rpc.None) {})
	}
}

func (m *Manager) noteReserved(q keeping, reply func([]grid.NodeID, error)) {
	k := &m.keepers
	note := func() {
		if !k.current(q) || k.table == nil {
			reply(nil, errNodesDiffer)
			return
		}
		others := without(k.table[q.Name], q.Node)
		k.table[q.Name] = append(slices.Clip(others), q.Node)
		reply(others, nil)
	}
	if !k.current(q) || k.table != nil {
		note()
	} else if k.waiting = append(k.waiting, note); len(k.waiting) == 1 {
		m.gather()
	}
}

func (m *Manager) noteReleased(q keeping, reply func(rpc.None, error)) {
	k := &m.keepers
	note := func() {
		if rest := without(k.table[q.Name], q.Node); k.current(q) && len(rest) > 0 {
			k.table[q.Name] = rest
		} else if k.current(q) {
			delete(k.table, q.Name)
		}
		reply(false, nil)
	}
	if len(k.waiting) > 0 {
		k.waiting = append(k.waiting, note)
	} else {
		note()
	}
}

func without(nodes []grid.NodeID, node grid.NodeID) []grid.NodeID {
	return slices.DeleteFunc(slices.Clone(nodes), func(other grid.NodeID) bool { return other == node })
}

func (m *Manager) gather() {
	k := &m.keepers
	q := keeping{Version: k.version, Node: m.RPC.Self()}
	m.methods.names.Call(k.nodes, q, storeTimeout, func(answers []rpc.Answer[[]string], err error) {
		if !k.current(q) {
			return
		} else if err != nil || slices.ContainsFunc(answers, func(a rpc.Answer[[]string]) bool { return a.Err != nil }) {
			k.gathered(nil)
			return
		}
		table := map[string][]grid.NodeID{}
		for _, answer := range answers {
			for _, name := range answer.Value {
				table[name] = append(table[name], answer.Node)
			}
		}
		k.gathered(table)
	})
}

// namesAt replies with the names that this node has whose home is the one that asks.
func (m *Manager) namesAt(q keeping, reply func([]string, error)) {
	if !m.keepers.current(q) {
		reply(nil, errNodesDiffer)
		return
	}
	var names []string
	for _, p := range inOrder(m.players) {
		if m.keepers.home(p.Name) == q.Node {
			names = append(names, p.Name)
		}
	}
	reply(names, nil)
}
