package engine

import (
	"encoding/binary"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A node's own regions read its far log entries whole. Other nodes get only the parts that may concern them:
//
//	a traveller, a call, mail          the node with the place
//	a receipt                          the node that sent the event
//	an event or report for one entity  that entity's home node, which passes it on: see locations.go
//	the rest                           all nodes, along the tree
//
// When the layout changes, what is under way is sent again, whole: see migration.go.

// way is how a part travels.
type way uint8

const (
	toNode way = iota
	toHome
	toAll
)

// address is where a part goes. With toAll, node is the one that sends it.
type address struct {
	way  way
	node grid.NodeID
}

// parcels are the parts that are made from one entry, in the order in which they were begun.
type parcels struct {
	stamp border.Stamp
	to    []address
	parts map[address]*border.Part
}

func (p *parcels) at(w way, node grid.NodeID) *border.Part {
	to := address{w, node}
	if p.parts == nil {
		p.parts = map[address]*border.Part{}
	}
	if p.parts[to] == nil {
		p.to, p.parts[to] = append(p.to, to), &border.Part{Far: border.Far{Stamp: p.stamp}}
	}
	return p.parts[to]
}

func add[T any](list *[]T, item T) { *list = append(*list, item) }

// sendFarEntry sends other nodes their parts of a runner's entry, which may be nil.
func (p *remote) sendFarEntry(s *Runner, tick world.Tick, far *border.Far) {
	out := parcels{stamp: border.Stamp{Tick: tick}}
	if far != nil {
		out.stamp, far = far.Stamp, p.remember(far)
	}
	if len(s.top.tree.nodes) == 1 {
		return
	}
	if s.addUpdates(&out, far); far != nil {
		s.addEvents(&out, far)
		s.addTravellers(&out, far)
		s.addReceipts(&out, far)
	}
	s.top.router.send(&out, s.index, finishing, &s.encoded)
}

// remember keeps an entry for the next change of layout. It returns a copy whose client states are encoded,
// since they may be in use again by then.
func (p *remote) remember(far *border.Far) *border.Far {
	encoded := far
	if len(far.Travellers) > 0 {
		encoded = new(*far)
		encoded.Travellers = slices.Clone(far.Travellers)
		for i := range encoded.Travellers {
			if t := &encoded.Travellers[i]; t.ClientState != nil {
				t.ClientState = border.EncodedClientState(mustEncode(t.ClientState.AppendBinary(nil)))
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	slot := &p.farEntries[far.Tick%world.Tick(len(p.farEntries))]
	if slot.tick != far.Tick {
		*slot = slotOut{tick: far.Tick}
	}
	add(&slot.farEntries, sentEntry{far, encoded})
	return encoded
}

func (t *topology) indexAt(rules *world.Rules, row world.Row) int {
	return t.layout.IndexOf(rules.Grid.CellOf(row.Head().Pos))
}

func (s *Runner) addEvents(out *parcels, far *border.Far) {
	top, rules, self := s.top, s.engine.rules, s.engine.Node()
	for _, e := range far.Events {
		if cell, only := border.OnlyForCell(rules, &e); only {
			add(&out.at(toNode, top.layout.Blocks[top.layout.IndexOf(cell)].Node).Events, e)
		} else if e.Target != 0 {
			add(&out.at(toHome, top.layout.Home(e.Target)).Events, e)
		} else {
			add(&out.at(toAll, self).Events, e)
		}
	}
	for _, report := range far.Reports {
		if reader := border.Reader(&report); reader != 0 {
			add(&out.at(toHome, top.layout.Home(reader)).Reports, report)
		} else {
			add(&out.at(toAll, self).Reports, report)
		}
	}
	if len(far.Logins)+len(far.Logouts) > 0 {
		all := out.at(toAll, self)
		all.Logins, all.Logouts = far.Logins, far.Logouts
	}
}

func (s *Runner) addTravellers(out *parcels, far *border.Far) {
	top, rules := s.top, s.engine.rules
	for _, t := range far.Travellers {
		add(&out.at(toNode, top.layout.Blocks[top.indexAt(rules, t.Row)].Node).Travellers, t)
		// No home knows who waits for the receipts of events from before this layout.
		if far.Tick < top.first+rules.FarTicks {
			add(&out.at(toAll, s.engine.Node()).Landings, t.Row.Head().ID)
		}
	}
}

// addReceipts finds the senders in the entries that were due on this tick.
func (s *Runner) addReceipts(out *parcels, far *border.Far) {
	top := s.top
	if len(far.Receipts) == 0 {
		return
	} else if far.Tick < top.first+s.engine.rules.FarTicks { // their senders may have been dissolved since
		out.at(toAll, s.engine.Node()).Receipts = far.Receipts
		return
	}
	taken := map[world.EventKey]bool{}
	for _, key := range far.Receipts {
		taken[key] = true
	}
	for _, due := range s.input.Far {
		for i := range due.Events {
			if key := due.Events[i].EventKey; taken[key] {
				add(&out.at(toNode, top.nodeOf[due.From]).Receipts, key)
			}
		}
	}
}

// send sends the parts that were made from the entry of the block index, in one of its tick's rounds.
func (r *farRouter) send(out *parcels, index int, in phase, buffer *[]byte) {
	p, top := r.remote, r.top
	for _, to := range out.to {
		part, head := out.parts[to], partHead{way: to.way, phase: in, index: index, sender: top.tree.self}
		if to.way == toHome && needsForwarding(part) {
			top.rounds.forwardsOn(part.Tick).Store(true)
		}
		if to.node == p.engine.Node() {
			r.keep(head, part)
			if to.way != toAll {
				continue
			}
		}
		head.reports = len(part.Reports) > 0
		*buffer = mustEncode(part.Append(head.append((*buffer)[:0]), p.engine.rules, r.reported(head, to.node)))
		if to.way == toAll {
			p.spread(top.tree, to.node, farMessage, *buffer, false)
		} else {
			p.sendUnmarked(p.peer(to.node), farMessage, *buffer, false)
			p.used[in].add(p.peer(to.node))
		}
	}
}

// partHead goes before a part on a link.
type partHead struct {
	way   way
	phase phase
	// index is that of the block whose entry it is from, and sender the rank of the node that made it.
	index, sender int
	reports       bool
}

func (h partHead) append(b []byte) []byte {
	b = binary.AppendUvarint(append(b, byte(h.way), byte(h.phase)), uint64(h.index))
	return codec.AppendBool(binary.AppendUvarint(b, uint64(h.sender)), h.reports)
}

func readPartHead(r *codec.Reader) partHead {
	return partHead{way(r.U8()), phase(r.U8()), int(uint16(r.Uvarint())), int(uint16(r.Uvarint())), r.Bool()}
}
