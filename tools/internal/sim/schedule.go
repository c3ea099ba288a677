package sim

import (
	"math/rand/v2"
	"slices"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// spellRounds is how many rounds pass before the regions' speeds are drawn again.
	spellRounds = 100
	// In each spell one region is slow, so that the others get well ahead of it.
	slowSpeed, leastUsualSpeed = 0.2, 0.5
)

// scheduler decides which runner takes its next half of a tick. It works in rounds, in each of
// which every runner that is ready moves with the chance that is its speed.
type scheduler struct {
	runners []*engine.Runner
	last    world.Tick
	random  *rand.Rand
	faults  bool

	speeds []float64
	// stalled is a runner that moves only when no other can, or -1.
	stalled int
	stalls  int
	rounds  int
	turns   []int
}

// next returns the index of a runner that is ready, or false if there is none.
func (s *scheduler) next() (int, bool) {
	for len(s.turns) == 0 {
		if !s.planRound() {
			return 0, false
		}
	}
	index := s.turns[len(s.turns)-1]
	s.turns = s.turns[:len(s.turns)-1]
	return index, true
}

// adopt takes the runners of a new layout.
func (s *scheduler) adopt(runners []*engine.Runner) {
	s.runners, s.rounds = runners, 0
}

// planRound reports false if no runner is ready. One that is stays so until it moves.
func (s *scheduler) planRound() bool {
	if s.rounds%spellRounds == 0 {
		s.drawSpeeds()
	}
	s.rounds++
	for i := range s.runners {
		if i != s.stalled && s.ready(i) {
			s.turns = append(s.turns, i)
		}
	}
	if len(s.turns) == 0 {
		if s.stalled >= 0 && s.ready(s.stalled) {
			s.turns = append(s.turns, s.stalled)
		}
		return len(s.turns) > 0
	}
	s.turns = slices.DeleteFunc(s.turns, func(i int) bool { return s.random.Float64() > s.speeds[i] })
	s.random.Shuffle(len(s.turns), func(i, j int) { s.turns[i], s.turns[j] = s.turns[j], s.turns[i] })
	return true
}

func (s *scheduler) ready(i int) bool { return s.runners[i].Tick() < s.last && s.runners[i].Ready() }

func (s *scheduler) drawSpeeds() {
	s.speeds, s.stalled = s.speeds[:0], -1
	for range s.runners {
		s.speeds = append(s.speeds, leastUsualSpeed+(1-leastUsualSpeed)*s.random.Float64())
	}
	slow := s.random.IntN(len(s.runners))
	s.speeds[slow] = slowSpeed
	if s.faults && s.random.IntN(2) == 0 {
		s.stalled = slow
		s.stalls++
	}
}
