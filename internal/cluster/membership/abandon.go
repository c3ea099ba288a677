package membership

import "github.com/worldmesh/worldmesh/internal/store"

// Abandon has the world recover with the nodes that it has, unless that generation has ended already.
func (n *Node) Abandon(lease store.WorldLease, cause error) {
	if e := n.generation.Load(); e != nil && e.generationID == idOf(lease) && e.broken.CompareAndSwap(nil, &cause) {
		n.options.Wake()
	}
}
