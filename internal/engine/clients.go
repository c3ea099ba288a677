package engine

import (
	"encoding"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// attachArrivals traces the arrivals that are new since the last call, and attaches each avatar's
// client state.
func (s *Runner) attachArrivals(tick world.Tick) {
	s.growClientStates()
	for ; s.attached < len(s.output.Arrivals); s.attached++ {
		arrival := &s.output.Arrivals[s.attached]
		if head := s.frame.Row(arrival.Handle).Head(); head.IsAvatar() {
			var carried encoding.BinaryAppender
			if arrival.Transfer != nil {
				carried = arrival.Transfer.ClientState
			}
			if clientState := s.landing[head.ID]; clientState != nil {
				carried = clientState
			}
			s.attach(arrival.Handle, s.engine.clientStateOf(head.ID, carried, tick))
		}
		// This comes second, since the client state brings the player's name.
		if arrival.Handoff.Reason != "" && s.engine.options.Handoff != nil {
			s.engine.options.Handoff(arrival.Handoff)
		}
	}
	clear(s.landing)
}

// collectLandings adds to the tick's input what is queued for avatars that come out of a teleport on tick.
func (s *Runner) collectLandings(tick world.Tick) {
	travellers := 0
	for _, far := range s.input.Far {
		travellers += len(far.Travellers) + len(far.Landings)
		for i := range far.Travellers {
			if head := far.Travellers[i].Row.Head(); head.IsAvatar() && s.Block().Contains(s.engine.rules.Grid.CellOf(head.Pos)) {
				s.landing[head.ID] = s.engine.clientStateOf(head.ID, far.Travellers[i].ClientState, tick)
				moves := func(due *border.Far) bool { return s.engine.rules.OrdersMove(due.Events, head.ID) }
				if !slices.ContainsFunc(s.input.Far, moves) { // its inputs are for the next space
					s.input.CollectLanding(s.landing[head.ID], tick)
				}
			}
		}
	}
	if travellers > 0 {
		s.input.Missed = s.top.farLog.AppendMissed(s.input.Missed, tick)
		if s.top.router != nil {
			s.input.Missed = s.top.router.appendMissed(s.input.Missed, tick)
		}
	}
}

// growClientStates gives every handle a slot.
func (s *Runner) growClientStates() {
	if missing := len(s.frame.Place) - len(s.clientStates); missing > 0 {
		s.clientStates = append(s.clientStates, make([]*session.ClientState, missing)...)
	}
}

func (s *Runner) attach(avatar frame.Handle, clientState *session.ClientState) {
	s.growClientStates()
	s.clientStates[avatar] = clientState
	s.players++
}

// clientStateOf returns an avatar's client state. An avatar that has just joined, or comes from a
// checkpoint, gets a new one.
func (m *Engine) clientStateOf(avatar world.ID, carried encoding.BinaryAppender, tick world.Tick) *session.ClientState {
	if carried == nil {
		return session.NewClientState(m.directory.Session(avatar), tick)
	}
	if clientState, ok := carried.(*session.ClientState); ok {
		return clientState
	}
	encoded, _ := carried.(border.EncodedClientState)
	clientState, err := session.DecodeClientState(encoded, m.directory.Session(avatar))
	if err != nil {
		panic(fmt.Sprint("engine: an avatar came without its client state: ", err))
	}
	return clientState
}

// packClientStates puts each avatar's client state on its transfer.
func (s *Runner) packClientStates(transfers []border.Transfer) {
	for i := range transfers {
		if transfers[i].Row.Head().IsAvatar() {
			transfers[i].ClientState = s.detach(transfers[i].Row.Head().ID)
		}
	}
}

func (s *Runner) detach(avatar world.ID) *session.ClientState {
	h := s.frame.Lookup(avatar)
	clientState := s.clientStates[h]
	s.clientStates[h] = nil
	s.players--
	return clientState
}

// hearReports passes the far log's reports on distant entities to the views of their owners and sides.
func (s *Runner) hearReports(tick world.Tick) {
	if reports := s.replication.reports; reports != nil && s.players > 0 && reports.Load(s.input.Far, tick) {
		for h := range s.frame.Handles(s.engine.rules.Avatar) { // one that leaves on this tick is no longer owned
			if clientState := s.clientStates[h]; clientState != nil && clientState.Connected() {
				reports.Tell(clientState.View(), s.frame.Row(h))
			}
		}
	}
	for _, far := range s.input.Far {
		for i := range far.Reports {
			if clientState := s.clientStates[s.frame.Lookup(far.Reports[i].Owner)]; clientState != nil && clientState.Connected() {
				clientState.View().Hear(&far.Reports[i])
			}
		}
	}
}
