package regiontest

import (
	"context"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/replaycheck"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// replays are the stretches of a test that are run again when it ends, once the game's code can no longer
// disturb what the test has counted. No journal holds what As does, so each call of that begins another.
type replays struct {
	program   tickio.Program
	stretches []stretch
	// visited is set if the coming tick runs code of As.
	visited bool
}

type stretch struct {
	*replaycheck.Journal
	// last is zero until it has a tick.
	last world.Tick
}

// journalHook returns nil if the world is not to be replayed.
func (w *World) journalHook(program tickio.Program) func([]*journal.Share) {
	if _, benchmark := w.t.(*testing.B); benchmark || w.options.NoReplay {
		return nil
	}
	w.replays.program = program
	w.t.Cleanup(w.replay)
	return func(shares []*journal.Share) {
		if r := &w.replays; !r.visited {
			s := &r.stretches[len(r.stretches)-1]
			s.Add(0, shares)
			s.last = shares[0].Tick
		}
		journal.Release(shares)
	}
}

// beginStretch comes before each tick.
func (w *World) beginStretch() {
	r := &w.replays
	if r.program != nil && !r.visited && (len(r.stretches) == 0 || r.stretches[len(r.stretches)-1].last != w.Tick()) {
		r.stretches = append(r.stretches, stretch{Journal: replaycheck.New(r.program, w.engine.State())})
	}
}

func (w *World) replay() {
	for i := 0; i < len(w.replays.stretches) && !w.t.Failed(); i++ {
		s := w.replays.stretches[i]
		if err := s.Verify(context.Background(), s.last); err != nil {
			w.t.Errorf("%v. If only this test steers the game's code so, set Options.NoReplay", err)
		}
	}
}
