package session

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// TellHere gives a notice that belongs to no tick to those of some players whose gateway is this node. players are in
// order, and a zero among them is everyone. few says that it is quicker to go through the sessions.
func (d *Directory) TellHere(players []world.ID, message []byte, few bool) {
	if few || players[0] == 0 {
		d.eachAtGateway(func(session *Session) {
			if _, listed := slices.BinarySearch(players, session.avatar); listed || players[0] == 0 {
				session.Tell(message, 0, 0)
			}
		})
		return
	}
	for _, player := range players {
		if session := d.find(player); session != nil && session.away == nil {
			session.Tell(message, 0, 0)
		}
	}
}
