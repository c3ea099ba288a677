package membership

import (
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A node's new stamps go before its next frame to any other, so that nobody learns that a save is done without
// learning its stamp. The durable tick and the end of a tick come along the engine's tree, so other nodes' stamps go that way too.

// keptStamps is how many are kept for a node that becomes a neighbour in the tree, at least.
const keptStamps = 4096

// heardStamps are other nodes' stamps. Any goroutine may use them.
type heardStamps struct {
	mu     sync.Mutex
	newest map[uint64]uint64
	// log has the latest in order, after dropped others.
	log     []heardStamp
	dropped int
}

type heardStamp struct {
	store.Stamp
	from grid.NodeID
}

func (h *heardStamps) add(stamp store.Stamp, from grid.NodeID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if stamp.Micros <= h.newest[stamp.Writer] {
		return
	} else if h.newest == nil {
		h.newest = map[uint64]uint64{}
	}
	h.newest[stamp.Writer], h.log = stamp.Micros, append(h.log, heardStamp{stamp, from})
	if len(h.log) == 2*keptStamps {
		h.log, h.dropped = slices.Delete(h.log, 0, keptStamps), h.dropped+keptStamps
	}
}

// appendSince appends those after the first count that a node has not sent itself, and returns the count now.
func (h *heardStamps) appendSince(news []store.Stamp, count int, to grid.NodeID) ([]store.Stamp, int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if count < h.dropped {
		for writer, micros := range h.newest {
			news = append(news, store.Stamp{Writer: writer, Micros: micros})
		}
		return news, h.dropped + len(h.log)
	}
	for _, heard := range h.log[count-h.dropped:] {
		if heard.from != to {
			news = append(news, heard.Stamp)
		}
	}
	return news, h.dropped + len(h.log)
}

// sendStamps needs the lock of ticks.
func (e *generation) sendStamps(c *channel, to grid.NodeID) {
	stamps := e.node.options.Stamps
	if stamps == nil {
		return
	}
	var news []store.Stamp
	news, c.stamps = stamps.StampsSince(c.stamps)
	if m := e.engine.Load(); m != nil && m.Relays(to) {
		news, c.relayed = e.stamps.appendSince(news, c.relayed, to)
	}
	if len(news) > 0 {
		c.ticks.sent++
		e.write(&c.ticks, to, stampFrame, codec.AppendList(nil, news, func(b []byte, s *store.Stamp) []byte {
			return codec.AppendU64(codec.AppendU64(b, s.Writer), s.Micros)
		}))
	}
}

func (e *generation) takeStamps(from grid.NodeID, body []byte) {
	r := codec.NewReader(body)
	for _, stamp := range codec.ReadList(&r, func(r *codec.Reader) store.Stamp { return store.Stamp{Writer: r.U64(), Micros: r.U64()} }) {
		e.node.options.Stamps.Expect(stamp)
		e.stamps.add(stamp, from)
	}
}
