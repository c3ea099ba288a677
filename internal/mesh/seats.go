package mesh

import (
	"encoding"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/frame"
	"github.com/worldmesh/worldmesh/internal/world"
)

// seatArrivals traces the arrivals that are new since the last call, and seats the avatars.
func (s *Station) seatArrivals(tick world.Tick) {
	s.growSeats()
	for ; s.seated < len(s.outcome.Arrivals); s.seated++ {
		arrival := &s.outcome.Arrivals[s.seated]
		if arrival.Handoff.Reason != "" && s.mesh.options.Handoff != nil {
			s.mesh.options.Handoff(arrival.Handoff)
		}
		if head := s.frame.Row(arrival.Handle).Head(); head.IsAvatar() {
			var rider encoding.BinaryAppender
			if arrival.Transfer != nil {
				rider = arrival.Transfer.Rider
			}
			if seat := s.landing[head.ID]; seat != nil {
				rider = seat
			}
			s.seat(arrival.Handle, s.mesh.seatOf(head.ID, rider, tick))
		}
	}
	clear(s.landing)
}

// collectLandings adds to the intake what has waited for those who come out of a teleport on tick.
func (s *Station) collectLandings(tick world.Tick) {
	travellers := 0
	for _, far := range s.intake.Far {
		travellers += len(far.Travellers)
		for i := range far.Travellers {
			if head := far.Travellers[i].Row.Head(); head.IsAvatar() && s.Block().Contains(s.mesh.rules.Grid.CellOf(head.Pos)) {
				s.landing[head.ID] = s.mesh.seatOf(head.ID, far.Travellers[i].Rider, tick)
				s.intake.CollectLanding(s.landing[head.ID], tick)
			}
		}
	}
	if travellers > 0 {
		s.intake.Missed = s.top.board.AppendMissed(s.intake.Missed, tick)
	}
}

// growSeats gives every handle a place.
func (s *Station) growSeats() {
	if missing := len(s.frame.Place) - len(s.seats); missing > 0 {
		s.seats = append(s.seats, make([]*door.Seat, missing)...)
	}
}

func (s *Station) seat(avatar frame.Handle, seat *door.Seat) {
	s.growSeats()
	s.seats[avatar] = seat
	s.players++
}

// seatOf returns an avatar's seat. It has no rider if it has just joined, or comes from a checkpoint.
func (m *Mesh) seatOf(avatar world.ID, rider encoding.BinaryAppender, tick world.Tick) *door.Seat {
	if rider == nil {
		return door.NewSeat(m.directory.Session(avatar), tick)
	}
	if seat, ok := rider.(*door.Seat); ok {
		return seat
	}
	encoded, _ := rider.(exchange.EncodedRider)
	seat, err := door.DecodeSeat(encoded, m.directory.Session(avatar))
	if err != nil {
		panic(fmt.Sprint("mesh: an avatar came without its seat: ", err))
	}
	return seat
}

// board puts each avatar's seat on its transfer.
func (s *Station) board(transfers []exchange.Transfer) {
	for i := range transfers {
		if transfers[i].Row.Head().IsAvatar() {
			transfers[i].Rider = s.unseat(transfers[i].Row.Head().ID)
		}
	}
}

func (s *Station) unseat(avatar world.ID) *door.Seat {
	h := s.frame.Lookup(avatar)
	seat := s.seats[h]
	s.seats[h] = nil
	s.players--
	return seat
}

// hearReports tells the players here about their distant entities.
func (s *Station) hearReports() {
	for _, far := range s.intake.Far {
		for i := range far.Reports {
			if seat := s.seats[s.frame.Lookup(far.Reports[i].Owner)]; seat != nil && seat.Connected() {
				seat.View().Hear(&far.Reports[i])
			}
		}
	}
}
