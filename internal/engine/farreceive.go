package engine

import (
	"errors"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// farRouter sends and holds the parts of far log entries under one layout. Any goroutine may use it.
type farRouter struct {
	remote *remote
	top    *topology
	// locations and buffer belong to whoever completes a round.
	locations locations
	buffer    []byte

	mu sync.Mutex
	// parts wait for their tick to be settled, and atHome for its first round.
	parts  map[world.Tick][]*border.Far
	atHome map[world.Tick][]homePart
	// missed has Part.Missed by the tick of the landing.
	missed  map[world.Tick][]*border.Far
	streams map[stream]*border.Reported
}

// homePart is a part whose entities have their home here, with the index of the block that it is from.
type homePart struct {
	*border.Part
	index int
}

// stream is the parts that reach the same nodes in order, so that each report can build on the last.
type stream struct {
	partHead
	to grid.NodeID
}

func newFarRouter(p *remote, top *topology) *farRouter {
	return &farRouter{
		remote: p, top: top, parts: map[world.Tick][]*border.Far{}, atHome: map[world.Tick][]homePart{},
		missed: map[world.Tick][]*border.Far{}, streams: map[stream]*border.Reported{},
	}
}

// reported returns the state of a part's stream, or nil if the part has no reports.
func (r *farRouter) reported(head partHead, to grid.NodeID) *border.Reported {
	if !head.reports {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := stream{head, to}
	if r.streams[key] == nil {
		r.streams[key] = &border.Reported{}
	}
	return r.streams[key]
}

func (r *farRouter) take(from grid.NodeID, body []byte) error {
	top, m, in := r.top, r.remote.engine, codec.NewReader(body)
	head := readPartHead(&in)
	if in.Err() != nil || top.tree.self < 0 || head.way > toAll || head.index >= top.publishers || head.sender == top.tree.self {
		return errors.New("a far log entry is from a region that the layout lacks")
	}
	part, err := border.DecodePart(in.Take(in.Len()), m.rules, r.reported(head, m.Node()))
	switch {
	case err != nil:
		return err
	case part.Tick <= m.Settled():
		return errors.New("a far log entry has come after the end of its tick")
	case slices.ContainsFunc(part.Updates, func(u border.Update) bool { return int(u.Block) >= len(top.layout.Blocks) }):
		return errors.New("an entity is said to be in a region that the layout lacks")
	case head.way == toAll:
		r.remote.spread(top.tree, from, farMessage, body, false)
	}
	r.keep(head, part)
	return nil
}

func (r *farRouter) keep(head partHead, part *border.Part) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(part.Missed) > 0 {
		landing := part.Tick + r.remote.engine.rules.FarTicks
		r.missed[landing] = append(r.missed[landing], &border.Far{Events: part.Missed})
	}
	if head.way == toHome {
		r.atHome[part.Tick] = append(r.atHome[part.Tick], homePart{part, head.index})
	} else if r.top.at[head.index] == nil { // or the entry is here whole
		r.parts[part.Tick] = append(r.parts[part.Tick], &part.Far)
	}
}

// takeParts returns all that other nodes have sent for a tick that is settled.
func (r *farRouter) takeParts(tick world.Tick) []*border.Far {
	r.mu.Lock()
	defer r.mu.Unlock()
	parts := r.parts[tick]
	delete(r.parts, tick)
	delete(r.missed, tick)
	return parts
}

// appendMissed completes FarLog.AppendMissed with the events that were sent to where the entities that land on tick were.
func (r *farRouter) appendMissed(missed []*border.Far, tick world.Tick) []*border.Far {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(missed, r.missed[tick]...)
}
