package membership

import "slices"

// MixedBuilds reports that some member, admitted or not, runs another build than this node.
func (n *Node) MixedBuilds() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.list != nil && slices.ContainsFunc(n.list.Members, func(m Member) bool { return m.Build != n.self.Build })
}
