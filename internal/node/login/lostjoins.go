package login

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A join can reach a node just as that gives up its regions. It passes the join on, but if it dies first, no world
// recovers, and the player would wait for ever for an avatar that is nowhere. So when a node has left, the regions are
// asked for the avatars that were sent in while it was there.

// sending is what is known of a join that may yet prove lost. It goes with its player to another node.
type sending struct {
	// Nodes are those that the world had then. They are nil once the avatar is known to have got in.
	Nodes []grid.NodeID
	// Doubted is set if one of them has left since. Missed counts the searches that have not found the avatar.
	Doubted bool
	Missed  int
}

// searchesToMiss allows for a join that has had to wait for room in a region's queue.
const searchesToMiss = 2

// reviewJoin comes after a change of the nodes, and after a takeover.
func (m *Manager) reviewJoin(p *player) {
	if len(m.departedOf(p.sent.Nodes)) > 0 {
		p.sent.Doubted = true
		m.searches.Wake()
	}
}

func (m *Manager) departedOf(nodes []grid.NodeID) []grid.NodeID {
	return slices.DeleteFunc(slices.Clone(nodes), func(node grid.NodeID) bool { return slices.Contains(m.keepers.nodes, node) })
}

func (p *player) doubted() bool { return p.sent.Doubted && (p.inWorld() || p.state == leaving) }

func (m *Manager) hasDoubts() bool {
	return slices.ContainsFunc(inOrder(m.players), (*player).doubted)
}

// searchJoins leaves out those whom a node that has left may still pass on.
func (m *Manager) searchJoins(done func(error)) {
	var players []*player
	var ids []world.ID
	for _, p := range inOrder(m.players) {
		if p.doubted() && !slices.ContainsFunc(m.departedOf(p.sent.Nodes), m.Engine.Hears) {
			players, ids = append(players, p), append(ids, p.ID)
		}
	}
	if slices.Sort(ids); len(ids) == 0 {
		done(nil)
		return
	}
	m.methods.ids.Call(ids, func(answers []rpc.Answer[[]world.ID], err error) {
		for _, p := range players {
			if err != nil || !p.doubted() {
				continue
			} else if slices.ContainsFunc(answers, func(found rpc.Answer[[]world.ID]) bool { return slices.Contains(found.Value, p.ID) }) {
				p.sent = sending{}
			} else if p.sent.Missed++; p.sent.Missed >= searchesToMiss {
				m.loseJoin(p)
			}
		}
		done(nil) // after a failure it is tried again
	})
}

// loseJoin ends the session. The stored character is still what the player came with.
func (m *Manager) loseJoin(p *player) {
	m.Log.Warn("an avatar was lost on its way into the world, with a node that was leaving; its player logs in again", "player", p.Name)
	if p.inWorld() {
		m.disconnect(p, errSessionEnded)
		m.leave(p)
	}
	m.left(p, session.Departure{Tick: m.Engine.Tick()})
}
