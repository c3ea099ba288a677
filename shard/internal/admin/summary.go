package admin

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// maxBouncers is how many of the entities that bounce a summary names.
const maxBouncers = 10

// borderKey keeps teleports and rebalancing apart from walks, whose latency they would swamp.
type borderKey struct {
	a, b   grid.RegionID
	reason handoff.Cause
}

type borderTally struct {
	adminapi.Border
	latencies []int64
}

// summarise adds up what the nodes remember, as far back as all of them do.
func summarise(excerpts []excerpt, period, bounce time.Duration) adminapi.Summary {
	handoffs, span := commonSpan(excerpts)
	seconds := max(span, period).Round(time.Millisecond).Seconds()
	s := adminapi.Summary{
		Seconds: seconds, Count: len(handoffs), PerSecond: float64(len(handoffs)) / seconds,
		BounceSeconds: bounce.Seconds(), Borders: []adminapi.Border{},
	}
	for i := range excerpts {
		s.Untraced += excerpts[i].End.Untraced
	}
	borders, bouncers := tally(handoffs, world.Tick(bounce/period))
	var moves []adminapi.Border
	for _, border := range rankBorders(borders, seconds) {
		if s.BetweenNodes += border.BetweenNodes; border.Reason == handoff.Rebalanced {
			s.Rebalanced, moves = s.Rebalanced+border.Count, append(moves, border)
		} else {
			s.Borders = append(s.Borders, border)
		}
	}
	s.Borders = append(s.Borders, moves...)
	s.Bouncing, s.Bouncers = len(bouncers), rankBouncers(bouncers)
	return s
}

// commonSpan returns the handoffs of the time that no node has forgotten. A node that joined lately
// has a short history too, but has forgotten nothing.
func commonSpan(excerpts []excerpt) (handoffs []adminapi.Handoff, span time.Duration) {
	for _, e := range excerpts {
		span = max(span, e.Age)
	}
	for _, e := range excerpts {
		span = min(span, e.Span)
	}
	for _, e := range excerpts {
		first := slices.IndexFunc(e.Handoffs, func(h adminapi.Handoff) bool { return e.Now.Sub(h.Time) <= span })
		if first >= 0 {
			handoffs = append(handoffs, e.Handoffs[first:]...)
		}
	}
	slices.SortStableFunc(handoffs, byTick)
	return handoffs, span
}

func tally(handoffs []adminapi.Handoff, bounceTicks world.Tick) (map[borderKey]*borderTally, map[world.ID]adminapi.Bouncer) {
	borders, bouncers := map[borderKey]*borderTally{}, map[world.ID]adminapi.Bouncer{}
	previous := map[world.ID]*adminapi.Handoff{}
	for i := range handoffs {
		h := &handoffs[i]
		key := borderKey{min(h.From, h.To), max(h.From, h.To), h.Reason}
		border := borders[key]
		if border == nil {
			border = &borderTally{Border: adminapi.Border{A: key.a, B: key.b, Reason: key.reason}}
			borders[key] = border
		}
		border.latencies = append(border.latencies, h.LatencyMicros)
		if h.FromNode != h.ToNode {
			border.BetweenNodes++
		}
		if h.From == key.a {
			border.AToB++
		} else {
			border.BToA++
		}
		if before := previous[h.Entity]; before != nil && reverses(before, h) && h.Tick-before.Tick <= bounceTicks {
			border.Bounces++
			bouncers[h.Entity] = adminapi.Bouncer{
				Entity: h.Entity, Kind: h.Kind, Player: h.Player, A: key.a, B: key.b, Bounces: bouncers[h.Entity].Bounces + 1,
			}
		}
		previous[h.Entity] = h
	}
	return borders, bouncers
}

// reverses reports whether an entity's very next handoff took it back on foot.
func reverses(first, second *adminapi.Handoff) bool {
	return first.Reason == handoff.Walked && second.Reason == handoff.Walked &&
		second.Epoch == first.Epoch+1 && second.To == first.From
}

func rankBorders(tallies map[borderKey]*borderTally, seconds float64) []adminapi.Border {
	borders := make([]adminapi.Border, 0, len(tallies))
	for _, t := range tallies {
		slices.Sort(t.latencies)
		t.Count, t.PerSecond = len(t.latencies), float64(len(t.latencies))/seconds
		t.Latency = adminapi.Latency{P50: percentile(t.latencies, 50), P99: percentile(t.latencies, 99)}
		borders = append(borders, t.Border)
	}
	slices.SortFunc(borders, func(x, y adminapi.Border) int {
		return cmp.Or(cmp.Compare(y.Count, x.Count), cmp.Compare(x.A, y.A), cmp.Compare(x.B, y.B), cmp.Compare(y.Reason, x.Reason))
	})
	return borders
}

func rankBouncers(byID map[world.ID]adminapi.Bouncer) []adminapi.Bouncer {
	bouncers := slices.AppendSeq([]adminapi.Bouncer{}, maps.Values(byID))
	slices.SortFunc(bouncers, func(x, y adminapi.Bouncer) int {
		return cmp.Or(cmp.Compare(y.Bounces, x.Bounces), cmp.Compare(x.Entity, y.Entity))
	})
	return bouncers[:min(len(bouncers), maxBouncers)]
}
