package lobby

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/world"
)

// idSearch finds out whether any entity has an id. It asks all regions at one tick, so that it
// misses none that is between two, and asks once for all the logins of a tick.
type idSearch struct {
	survey *ask.Survey[[]world.ID, []world.ID]
	period time.Duration

	mu sync.Mutex
	// next is the question that can still be added to, or nil.
	next *idQuestion
}

type idQuestion struct {
	ids []world.ID
	// found and err are set before answered is closed.
	found    []world.ID
	err      error
	answered chan struct{}
}

func newIDSearch(desk *ask.Desk, period time.Duration) *idSearch {
	return &idSearch{period: period, survey: ask.DefineSurvey(desk, "lobby.ids", idsIn,
		func(_ context.Context, _ []world.ID, found [][]world.ID) ([]world.ID, error) {
			return slices.Concat(found...), nil
		})}
}

// idsIn returns those of the sorted ids that a region has, or has sent on the far path.
func idsIn(ids []world.ID, s *mesh.Station) (found []world.ID) {
	frame := s.Region().Frame()
	for _, id := range ids {
		if frame.Owns(frame.Lookup(id)) {
			found = append(found, id)
		}
	}
	for _, far := range s.Region().Backlog().Posted {
		for i := 0; far != nil && i < len(far.Travellers); i++ {
			if at, asked := slices.BinarySearch(ids, far.Travellers[i].Row.Head().ID); asked {
				found = append(found, ids[at])
			}
		}
	}
	return found
}

// taken waits for the answer, or until the world stops.
func (s *idSearch) taken(id world.ID) (bool, error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &idQuestion{answered: make(chan struct{})}
		time.AfterFunc(s.period, s.ask)
	}
	q := s.next
	q.ids = append(q.ids, id)
	s.mu.Unlock()
	<-q.answered
	return slices.Contains(q.found, id), q.err
}

func (s *idSearch) ask() {
	s.mu.Lock()
	q := s.next
	s.next = nil
	s.mu.Unlock()
	slices.Sort(q.ids)
	answers, err := s.survey.Take(context.Background(), q.ids)
	for _, a := range answers {
		q.found = append(q.found, a.Value...)
	}
	q.err = err
	close(q.answered)
}
