package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
)

// spaces has the levels of all that ticks on this node. Series are by declared space, so an instance has none of its own.
type spaces struct {
	farTicks world.Tick
	tickTime labelled[prometheus.Observer]
	// running holds each *levels.
	running sync.Map
}

// each returns the sum over the running spaces of one name, or over all if that is empty.
func (s *spaces) each(name string, of func(*levels) int64) func() float64 {
	return func() float64 {
		var total int64
		s.running.Range(func(key, _ any) bool {
			if l, _ := key.(*levels); name == "" || l.space == name {
				total += of(l)
			}
			return true
		})
		return float64(total)
	}
}

// sum is each over their regions.
func (s *spaces) sum(name string, of func(*level) int64) func() float64 {
	return s.each(name, func(l *levels) int64 { return l.sum(s.farTicks, of) })
}

func (s *spaces) export(r registry, rules *world.Rules, kinds []string) {
	players := func(v *level) int64 { return v.players.Load() }
	r.gaugeFunc("regions", "Regions on this server.", s.sum("", func(*level) int64 { return 1 }))
	for i, kind := range kinds {
		r.labelledGaugeFunc("entities", "Entities that regions own, avatars included.", "kind", kind,
			s.sum("", func(v *level) int64 { return (*v.entities.Load())[i].Load() }))
	}
	r.gaugeFunc("players", "Avatars that regions own.", s.sum("", players))
	r.gaugeFunc("entities_asleep", "Entities that regions own and that sleep.", s.sum("", func(v *level) int64 { return v.asleep.Load() }))
	r.gaugeFunc("ghosts", "Copies that regions hold of their neighbours' entities.", s.sum("", func(v *level) int64 { return v.ghosts.Load() }))
	r.gaugeFunc("command_queue_depth", "Commands that were waiting when the regions' last ticks began.",
		s.sum("", func(v *level) int64 { return v.queueDepth.Load() }))

	var names []string
	for _, space := range rules.Spaces {
		names = append(names, space.Name)
		r.labelledGaugeFunc("space_players", "Avatars in a map, or in all instances of a space.", "space", space.Name, s.sum(space.Name, players))
		r.labelledGaugeFunc("space_entities", "Entities in a map, or in all instances of a space.", "space", space.Name, s.sum(space.Name, (*level).allEntities))
		r.labelledGaugeFunc("spaces", "Instances of a space that tick on this server, or 1 for a map that does.", "space", space.Name,
			s.each(space.Name, func(*levels) int64 { return 1 }))
	}
	s.farTicks = rules.FarTicks
	s.tickTime = r.histograms("space_tick_seconds", "Time that a region of a map, or an instance, worked on a tick.", tickBuckets, "space", names)
}

// Space records one generation of a space other than the main one. Any goroutine may use it.
type Space struct {
	metrics  *Metrics
	tickTime prometheus.Observer
	instance bool
	levels   levels
}

// Space returns a recorder, which counts from its Watch until its Close.
func (m *Metrics) Space(id world.SpaceID) *Space {
	regions := maxRegions
	if id.Instance != "" {
		regions = 1
	}
	s := &Space{metrics: m, tickTime: m.ticks.spaces.tickTime[id.Name], instance: id.Instance != ""}
	s.levels.init(id.Name, regions, m.ticks.levels.kinds)
	return s
}

// Watch is called before the first tick.
func (s *Space) Watch(e *engine.Engine, _ *engine.Clock) {
	s.levels.restart(len(e.Runners()), e.Tick())
	s.metrics.ticks.spaces.running.Store(&s.levels, nil)
}

// Close takes the space out of the gauges.
func (s *Space) Close() { s.metrics.ticks.spaces.running.Delete(&s.levels) }

// Tick records one tick of one region. The many short ticks of instances stay out of the histograms of
// regions, in which they would hide a map that is overloaded.
func (s *Space) Tick(report *engine.Report) {
	if !s.instance {
		s.metrics.ticks.observe(report)
	}
	s.tickTime.Observe(report.Busy().Seconds())
	s.metrics.ticks.count(report)
	s.levels.record(report)
}

// Rearranged records a change of layout, while no region runs.
func (s *Space) Rearranged(e *engine.Engine) {
	s.metrics.layoutChanges.Inc()
	s.levels.resize(len(e.Runners()))
}
