package region

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/tickio"
)

// Once adds a named step, which runs once on every world that has not had it: on a new world after the
// OnStart functions, and on a saved one at the first tick of a build that has it. Like those it runs
// without an entity. The world stores the name together with what the step did, so keep the name. A step
// that panics is undone, and is tried again at the next start.
// It is for the main space: see [Space.Once].
func (g *Game) Once(name string, step func(c *Ctx)) { g.Main().Once(name, step) }

// Once is [Game.Once] for this space. For an instanced one it runs once in each instance.
func (s *Space) Once(name string, step func(c *Ctx)) {
	g := s.game
	switch {
	case name == "":
		g.failf("a step has no name: give it one")
	case s.once[name] != nil:
		g.failf("the step %q is declared twice: rename one", name)
	}
	s.once[name], s.space.Steps = step, append(s.space.Steps, name)
}

// runOnce ignores a step that the build lacks, which only a recording can name.
func (r *region) runOnce(name string) {
	step := r.space.once[name]
	if step == nil {
		return
	}
	r.announce(tickio.NamedStep, nil)
	r.runAlone(ident.OfSpawn(r.rules.Seed, ID(xxhash.Sum64String(name)), 0, 0), Vec3{}, step)
	if r.nobody.Scratch().Faulted {
		fault := &r.output.Faults[len(r.output.Faults)-1]
		fault.Cause = fmt.Sprintf("the step %q is left for the next start: %s", name, fault.Cause)
		return
	}
	r.stepsDone, r.output.Steps = tickio.MergeSteps(r.stepsDone, []string{name}), append(r.output.Steps, name)
}
