package session

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// TellHere gives a notice that belongs to no tick to those of some players whose gateway is this node. players are in
// order, and a zero among them is everyone. few says that it is quicker to go through the sessions. id, unless it is
// zero, is the notice's on every node, so that a player who changes gateways gets it once.
func (d *Directory) TellHere(players []world.ID, message []byte, id uint64, few bool) {
	give := func(l *InputQueue) {
		l.noteNotice()
		l.deliver(notice{message: message, id: id})
	}
	tell := func(session *Session) {
		if l := session.listener(); l != nil && !l.transferring {
			give(l)
		}
	}
	listed := func(session *Session) bool {
		_, found := slices.BinarySearch(players, session.avatar)
		return found || players[0] == 0
	}
	d.transfers.mu.RLock()
	defer d.transfers.mu.RUnlock()
	for _, t := range d.transfers.list {
		if l := t.inputQueue; listed(l.session) && l.session.listener() == l {
			give(l)
		}
	}
	if few || players[0] == 0 {
		d.eachAtGateway(func(session *Session) {
			if listed(session) {
				tell(session)
			}
		})
		return
	}
	for _, player := range players {
		if session := d.find(player); session != nil {
			tell(session)
		}
	}
}
