package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
)

// ticks exports the reports of regions.
type ticks struct {
	period time.Duration

	busy, late, commandWait prometheus.Observer
	stages, phases          []prometheus.Observer

	overBudget, drained, inputs, deadLetters, conflicts prometheus.Counter
	droppedCommands, droppedInputs, droppedRelays       prometheus.Counter

	levels levels
	views  views
}

func newTicks(r registry, rules *world.Rules, kinds []string, dropped labelled[prometheus.Counter]) *ticks {
	stages := []string{"simulate", "publish", "replicate"}
	t := &ticks{
		period:      rules.Period,
		busy:        r.histogram("tick_seconds", "Time that a region worked on a tick, without waiting.", tickBuckets),
		late:        r.histogram("tick_lateness_seconds", "How long after its time a region began a tick.", tickBuckets),
		commandWait: r.histogram("command_wait_seconds", "Time that a command spent in a region's queue.", commandBuckets),
		stages:      r.histograms("stage_seconds", "The parts of a region's tick.", tickBuckets, "stage", stages).inOrder(stages),
		phases:      r.histograms("phase_seconds", "The game's phases, which are parts of the simulate stage.", tickBuckets, "phase", rules.Phases).inOrder(rules.Phases),
		overBudget:  r.counter("over_budget_ticks_total", "Ticks on which a region worked for longer than the period."),
		drained:     r.counter("commands_drained_total", "Commands that regions have run."),
		inputs:      r.counter("inputs_total", "Players' inputs that were given to the game."),
		deadLetters: r.counter("dead_letters_total", "Events that neither their target nor their sender could take."),
		conflicts:   r.counter("ownership_conflicts_total", "Entities that a region refused because it already had them. Any is a bug in the server."),

		droppedCommands: dropped["commands"], droppedInputs: dropped["inputs"], droppedRelays: dropped["relays"],
	}
	t.levels.export(r, rules.FarTicks)
	t.views.export(r, rules.Period, kinds, dropped["notices"])
	return t
}

func (t *ticks) record(r *engine.Report) {
	t.busy.Observe(r.Busy().Seconds())
	t.late.Observe(r.Late.Seconds())
	if r.Busy() > t.period {
		t.overBudget.Inc()
	}
	for i, took := range [...]time.Duration{r.Simulate, r.Publish, r.Replicate} {
		t.stages[i].Observe(took.Seconds())
	}
	for i, nanos := range r.PhaseNanos {
		t.phases[i].Observe(time.Duration(nanos).Seconds())
	}
	for _, wait := range r.CommandWaits {
		t.commandWait.Observe(wait.Seconds())
	}
	add(t.drained, len(r.CommandWaits))
	add(t.inputs, r.Inputs)
	add(t.deadLetters, r.DeadLetters)
	add(t.conflicts, r.Conflicts)
	add(t.droppedCommands, r.CommandsDropped)
	add(t.droppedInputs, r.SkippedInputs)
	add(t.droppedRelays, r.DroppedRelays)
	t.levels.record(r)
	t.views.record(&r.Views)
}
