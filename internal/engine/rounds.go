package engine

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A node must learn that all nodes have finished a tick, and that it has all that they sent it, without a message
// from each. A round does that:
//
//  1. Each node sends a mark on every link that it has used since its last.
//  2. It reports to its parent in the tree, once its children have, how many marks its subtree has sent to each node.
//  3. The totals come back down the tree. A node that has had as many marks as its total has all.
//
// If a home has something to pass on, it does so then, and a second round follows. After that the tick is settled:
// its far log entries are complete, and its notices can be put in order.

// phase tells the two rounds of a tick apart.
type phase uint8

const (
	finishing phase = iota
	forwarding
	phases
)

type roundKey struct {
	tick  world.Tick
	phase phase
}

// round is one node's view of one.
type round struct {
	// reports counts this node's and its children's. totals has the marks that those have sent, by the receiver's rank.
	reports int
	totals  map[int]int
	// forwards is set if the tick needs a second round.
	forwards bool
	// marks have come, and expected are due once closed is set.
	marks, expected int
	closed          bool
}

// rounds are those of one layout. Any goroutine may use them.
type rounds struct {
	remote *remote
	top    *topology
	// forwards is a ring that says by tick whether this node has given a home something to pass on.
	forwards []atomic.Bool
	settled  atomic.Uint64

	// mu is held while a round's results are acted on, which keeps those in order.
	mu   sync.Mutex
	open map[roundKey]*round
	// finished is the last tick whose first round is complete.
	finished world.Tick
	buffer   []byte
}

func newRounds(p *remote, top *topology) *rounds {
	r := &rounds{remote: p, top: top, forwards: make([]atomic.Bool, 2*p.engine.rules.FarTicks+2), open: map[roundKey]*round{}, finished: top.first - 1}
	r.settled.Store(uint64(r.finished))
	return r
}

// Settled returns the last tick that every node is known to have finished, with all that they sent here.
func (m *Engine) Settled() world.Tick {
	if r := m.topology.Load().rounds; r != nil {
		return world.Tick(r.settled.Load())
	}
	return m.Tick()
}

func (r *rounds) forwardsOn(tick world.Tick) *atomic.Bool {
	return &r.forwards[tick%world.Tick(len(r.forwards))]
}

func (r *rounds) get(key roundKey) *round {
	if r.open[key] == nil {
		r.open[key] = &round{totals: map[int]int{}}
	}
	return r.open[key]
}

// finish is called once all of this node's runners have finished a tick.
func (r *rounds) finish(tick world.Tick) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.top.tree.nodes) == 1 {
		r.finished = tick
		r.settle(tick)
		return
	}
	r.report(roundKey{tick, finishing}, r.forwardsOn(tick).Swap(false))
	r.advance()
}

func (r *rounds) appendKey(b []byte, key roundKey) []byte {
	return append(binary.AppendUvarint(b, uint64(key.tick-r.top.first)), byte(key.phase))
}

func (r *rounds) report(key roundKey, forwards bool) {
	current, t := r.get(key), r.top.tree
	for _, to := range r.remote.used[key.phase].take() {
		// A neighbour in the tree needs no mark, since the round itself follows on that link.
		if rank, member := t.ranks[to.id]; member && !slices.Contains(t.neighbours, to.id) {
			r.buffer = r.appendKey(r.buffer[:0], key)
			r.remote.sendUnmarked(to, markMessage, r.buffer, true)
			current.totals[rank]++
		}
	}
	current.forwards = current.forwards || forwards
	r.countReport(key, current)
}

func (r *rounds) countReport(key roundKey, current *round) {
	t := r.top.tree
	if current.reports++; current.reports <= len(t.children) {
		return
	}
	if t.self == 0 {
		r.close(key, current)
	} else {
		r.send(t.neighbours[0], key, current, 0)
	}
}

// close takes the totals of the whole world.
func (r *rounds) close(key roundKey, current *round) {
	t := r.top.tree
	for _, child := range t.children {
		r.send(child, key, current, t.ranks[child])
	}
	current.closed, current.expected = true, current.totals[t.self]
}

// send passes on the totals of the nodes under a rank.
func (r *rounds) send(to grid.NodeID, key roundKey, current *round, root int) {
	// The clock is for a player whose last gateway has gone without a word.
	b := binary.AppendUvarint(r.appendKey(r.buffer[:0], key), r.remote.engine.directory.Clock())
	b = codec.AppendBool(b, current.forwards)
	for _, rank := range sortedKeys(current.totals) {
		if under(rank, root) {
			b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(rank)), uint64(current.totals[rank]))
		}
	}
	r.buffer = b
	r.remote.sendUnmarked(r.remote.peer(to), roundMessage, b, true)
}

var errRound = errors.New("the end of a tick is damaged, or from the wrong node")

// take reads a mark, a child's report or the parent's totals.
func (r *rounds) take(from grid.NodeID, kind byte, in *codec.Reader) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, key := r.top.tree, roundKey{r.top.first + world.Tick(in.Uvarint()), phase(in.U8())}
	if in.Err() != nil || t.self < 0 || key.phase >= phases || uint64(key.tick) <= r.settled.Load() {
		return errRound
	}
	switch current := r.get(key); {
	case kind == markMessage:
		current.marks++
	case t.isParent(from) && current.reports > len(t.children):
		clear(current.totals)
		r.read(current, in)
		r.close(key, current)
	case slices.Contains(t.children, from):
		r.read(current, in)
		r.countReport(key, current)
	default:
		return errRound
	}
	if in.Finish() != nil {
		return errRound
	}
	r.advance()
	return nil
}

func (r *rounds) read(current *round, in *codec.Reader) {
	r.remote.engine.directory.Observe(in.Uvarint())
	current.forwards = in.Bool() || current.forwards
	for in.Len() > 0 && in.Err() == nil {
		rank := int(uint16(in.Uvarint()))
		current.totals[rank] += int(in.Uvarint())
	}
}

func (r *rounds) complete(key roundKey) bool {
	current := r.open[key]
	return current != nil && current.closed && current.marks >= current.expected
}

// advance acts on the rounds that are complete, in order: a link that was not used on a tick may still hold an earlier one.
func (r *rounds) advance() {
	for r.complete(roundKey{r.finished + 1, finishing}) {
		r.finished++
		r.remote.engine.directory.Forward(r.finished, func(to grid.NodeID) { r.remote.used[forwarding].add(r.remote.peer(to)) })
		if r.top.router.forward(r.finished); r.open[roundKey{r.finished, finishing}].forwards {
			r.report(roundKey{r.finished, forwarding}, false)
		}
	}
	for tick := world.Tick(r.settled.Load()) + 1; tick <= r.finished; tick++ {
		first, second := roundKey{tick, finishing}, roundKey{tick, forwarding}
		if r.open[first].forwards && !r.complete(second) {
			return
		}
		delete(r.open, first)
		delete(r.open, second)
		r.settle(tick)
	}
}

func (r *rounds) settle(tick world.Tick) {
	m, top := r.remote.engine, r.top
	m.directory.Finished(tick)
	m.publish(top, len(top.runners), tick, top.router.takeParts(tick)...)
	r.settled.Store(uint64(tick))
	if c := m.change.Load(); c != nil && c.after == tick {
		top.runners[0].wake()
	}
}

// peerSet is a set of peers in the order in which they were added. Any goroutine may use it.
type peerSet struct {
	// bit is the set's in peer.sets.
	bit   uint32
	mu    sync.Mutex
	peers []*peer
}

// add must come after the message that it stands for is in the peer's frame.
func (s *peerSet) add(to *peer) {
	if to.sets.Load()&s.bit != 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if to.sets.Or(s.bit)&s.bit == 0 {
		s.peers = append(s.peers, to)
	}
}

// take empties the set.
func (s *peerSet) take() (peers []*peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	peers, s.peers = s.peers, nil
	for _, to := range peers {
		to.sets.And(^s.bit)
	}
	return peers
}
