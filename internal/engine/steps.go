package engine

import "github.com/worldmesh/worldmesh/internal/tickio"

// Only the leader runs named steps, and every change of layout tells the next leader which have run.
// So nodes may differ in their steps: in a rolling restart, the first new build to lead runs its own.

// offerSteps gives the next tick the steps that the world lacks, the first time that this node leads.
// No region may be running.
func (m *Engine) offerSteps(top *topology) {
	if top.leads && !m.stepsOffered {
		m.stepsOffered = true
		top.runners[0].input.Steps = m.rules.StepsBeyond(top.stepsDone())
	}
}

// stepsDone returns the named steps that this node's regions know to have run.
func (t *topology) stepsDone() (done []string) {
	for _, s := range t.runners {
		done = tickio.MergeSteps(done, s.region.Backlog().Steps)
	}
	return done
}
