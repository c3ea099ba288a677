package grid

import "github.com/worldmesh/worldmesh/internal/base/ident"

// Home returns the member that keeps track of an entity. Ids are hashes, so all members have about as many.
func (l Layout) Home(id ident.ID) NodeID {
	members := l.Members()
	return members[uint64(id)%uint64(len(members))]
}
