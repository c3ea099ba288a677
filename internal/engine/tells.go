package engine

import (
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// sendTells gives the tick's tells to their players' gateways, or to their homes if this node does not know those.
func (s *Runner) sendTells(tick world.Tick) {
	directory := s.engine.directory
	// Once one has gone by way of the home, the rest must, or they could overtake it.
	var byHome map[world.ID]bool
	for i := range s.output.Tells {
		tell := &s.output.Tells[i]
		s.message = protocol.AppendNotice(s.message[:0], tick, &tell.Notice)
		if !byHome[tell.To] && directory.Tell(tell.To, s.message, tick, tell.Order) || len(s.top.tree.nodes) == 1 {
			continue
		}
		if byHome == nil {
			byHome = map[world.ID]bool{}
			s.top.rounds.forwardsOn(tick).Store(true)
		}
		byHome[tell.To] = true
		directory.TellByHome(tell.To, s.message, tick, tell.Order)
	}
}
