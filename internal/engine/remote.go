package engine

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Link carries frames to the engines of other nodes: whole, once and in order, except that one for
// which IsBulk holds may be overtaken by any later one for which it does not. Any goroutine may use
// it. It copies, and does not block.
type Link interface {
	Send(to grid.NodeID, frame []byte)
	// Invite gives a node that is about to join the bytes of its JoinGrant.
	Invite(node grid.NodeID, joinGrant []byte)
	// Enrolled reports that another node has not left the cluster, as far as this one knows.
	Enrolled(node grid.NodeID) bool
	// Broken reports a frame that made no sense, after which the world cannot go on as it is.
	Broken(from grid.NodeID, cause error)
}

// A frame is the version of its sender's layout and then messages, each a type and its bytes.
const (
	batchMessage = iota + 1
	farMessage
	scheduleMessage
	migrationMessage
	barrierMessage
	joinMessage
	replyMessage
	sessionMessage
	rpcMessage
	roundMessage
	bulkRPCMessage
	progressMessage
	markMessage
	durableMessage
)

// IsBulk reports that a frame may be as large as the world, so that later ones should not wait for it.
func IsBulk(frame []byte) bool {
	r := codec.NewReader(frame)
	r.Uvarint()
	kind := r.U8()
	return kind == migrationMessage || kind == bulkRPCMessage
}

// remote is an engine's end of its links. This file is the way out, and receive.go the way in.
type remote struct {
	engine *Engine
	clock  atomic.Pointer[Clock]
	// peers is replaced, not written, under mu. A node that has left stays, for its last questions.
	peers atomic.Pointer[map[grid.NodeID]*peer]
	// unflushed are the peers whose frames go when a runner finishes, and used those that are owed a mark, by phase.
	unflushed peerSet
	used      [phases]peerSet
	// started is set once the engine has been made, before which nothing may go out.
	started atomic.Bool
	// version is that of the layout under which frames are read.
	version atomic.Uint64

	mu sync.Mutex
	// farEntries is a ring of this node's last ticks, which are sent again when the layout changes.
	farEntries []slotOut
	// migrations are what other nodes have sent for the coming layout.
	migrations map[grid.NodeID]*migration
	// overflow is what found a command queue full, and unsettled what waits for a tick to be settled.
	overflow  []func() error
	unsettled []unsettled
}

// slotOut is what this node's runners have added to the far log on one tick.
type slotOut struct {
	tick       world.Tick
	farEntries []sentEntry
}

// sentEntry is a far log entry as this node's regions read it, and as other nodes do.
type sentEntry struct{ local, encoded *border.Far }

type unsettled struct {
	top  *topology
	tick world.Tick
	run  func()
}

// peer is one other node.
type peer struct {
	id grid.NodeID
	// sets has a bit for each peerSet that holds it.
	sets atomic.Uint32

	// mu is held only to copy a message into the frame, or the frame into the link.
	mu      sync.Mutex
	frame   []byte
	version uint64
	// batches is a ring that counts those of each tick, so that the last can send them all.
	batches []int

	// reading is held while the peer's frames are read. held are those of a layout yet to come.
	reading sync.Mutex
	held    [][]byte
}

func newRemote(m *Engine) *remote {
	p := &remote{engine: m, farEntries: make([]slotOut, 2*m.rules.FarTicks), migrations: map[grid.NodeID]*migration{}}
	p.unflushed.bit, p.used[finishing].bit, p.used[forwarding].bit = 1, 2, 4
	p.peers.Store(&map[grid.NodeID]*peer{})
	p.version.Store(m.options.Layout.Version)
	return p
}

func (p *remote) peer(id grid.NodeID) *peer {
	if known := (*p.peers.Load())[id]; known != nil {
		return known
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	peers := maps.Clone(*p.peers.Load())
	if peers[id] == nil {
		peers[id] = &peer{id: id, version: p.version.Load(), batches: make([]int, len(p.farEntries))}
	}
	p.peers.Store(&peers)
	return peers[id]
}

// others returns the nodes of some layouts but this one, each once.
func (p *remote) others(layouts ...grid.Layout) (nodes []grid.NodeID) {
	for _, layout := range layouts {
		for _, node := range layout.Members() {
			if node != p.engine.Node() && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// install marks all that is sent from now on as belonging to a topology.
func (p *remote) install(top *topology) {
	top.rounds, top.router = newRounds(p, top), newFarRouter(p, top)
	for _, node := range p.others(top.layout) {
		to := p.peer(node)
		to.mu.Lock()
		p.flush(to)
		to.version = top.layout.Version
		to.mu.Unlock()
	}
	p.engine.directory.Meet(top.layout)
	p.flushAll()
}

// add appends a message to a peer's frame. The peer's lock must be held.
func (to *peer) add(kind byte, body []byte) {
	if len(to.frame) == 0 {
		to.frame = binary.AppendUvarint(to.frame, to.version)
	}
	to.frame = codec.AppendBytes(append(to.frame, kind), body)
}

// keptFrame is the most memory that a peer's frame holds on to.
const keptFrame = 1 << 20

// flush sends a peer's frame. The peer's lock must be held.
func (p *remote) flush(to *peer) {
	if len(to.frame) > 0 {
		p.engine.options.Link.Send(to.id, to.frame)
	}
	if to.frame = to.frame[:0]; cap(to.frame) > keptFrame {
		to.frame = nil
	}
}

// send sends a message now, or when a runner next finishes. It has arrived once this node's current tick is settled.
func (p *remote) send(to *peer, kind byte, body []byte, now bool) {
	if p.sendUnmarked(to, kind, body, now); !now {
		p.unflushed.add(to)
	}
	p.used[finishing].add(to)
}

// sendUnmarked is send for a message that no round waits for. Unless now is set, it goes with the peer's next frame.
func (p *remote) sendUnmarked(to *peer, kind byte, body []byte, now bool) {
	to.mu.Lock()
	defer to.mu.Unlock()
	if to.add(kind, body); now {
		p.flush(to)
	}
}

// sendBulk sends a message in a frame of its own, which is copied outside the peer's lock.
func (p *remote) sendBulk(to *peer, kind byte, body []byte) {
	to.mu.Lock()
	p.flush(to)
	frame := binary.AppendUvarint(nil, to.version)
	to.mu.Unlock()
	p.engine.options.Link.Send(to.id, codec.AppendBytes(append(frame, kind), body))
}

func (p *remote) flushAll() {
	for _, to := range p.unflushed.take() {
		to.mu.Lock()
		p.flush(to)
		to.mu.Unlock()
	}
}

// Post implements session.Courier.
func (p *remote) Post(to grid.NodeID, message []byte) {
	p.send(p.peer(to), sessionMessage, message, false)
}

// Rush implements session.Courier.
func (p *remote) Rush(to grid.NodeID, message []byte) {
	p.send(p.peer(to), sessionMessage, message, p.started.Load())
}

// SendRPC sends a message to another node's RPC hook, after all that has been sent there so far.
func (m *Engine) SendRPC(to grid.NodeID, message []byte) {
	m.remote.send(m.remote.peer(to), rpcMessage, m.withClock(message), true)
}

// SendBulkRPC is SendRPC for a message that may be large, and that later ones may overtake.
func (m *Engine) SendBulkRPC(to grid.NodeID, message []byte) {
	m.remote.sendBulk(m.remote.peer(to), bulkRPCMessage, m.withClock(message))
}

func (m *Engine) withClock(message []byte) []byte {
	return append(binary.AppendUvarint(nil, m.directory.Clock()), message...)
}

// sendBatch holds a batch back until the node's last of that tick, so that they go as one.
func (p *remote) sendBatch(s *Runner, index int, batch *border.Batch) {
	s.encoded = mustEncode(batch.Append(codec.AppendU16(codec.AppendU16(s.encoded[:0], uint16(s.index)), uint16(index)), s.engine.rules))
	to := p.peer(s.top.whole.Blocks[index].Node)
	to.mu.Lock()
	defer to.mu.Unlock()
	to.add(batchMessage, s.encoded)
	count := &to.batches[batch.Tick%world.Tick(len(to.batches))]
	if *count++; *count == s.top.owed[to.id] {
		*count = 0
		p.flush(to)
	}
}

// sendSchedule goes before the round of the leader's tick, which no runner can get FarTicks ahead of.
func (p *remote) sendSchedule(s *Runner, barriers []barrier, c *change) {
	var overdue int64
	if clock := p.clock.Load(); clock != nil {
		overdue = int64(clock.overdue(s.Tick()+1, clock.slip.Load()))
	}
	b := binary.AppendVarint(binary.AppendUvarint(s.encoded[:0], uint64(s.Tick()+1-s.top.first)), overdue)
	if b = codec.AppendBool(codec.AppendList(b, barriers, appendBarrier), c != nil); c != nil {
		b = appendLayout(b, c.layout)
		for _, node := range c.layout.Members() {
			if !s.top.layout.Has(node) {
				p.engine.options.Link.Invite(node, (&JoinGrant{s.top.layout, c.layout, c.after}).append(nil))
			}
		}
	}
	p.spread(s.top.tree, p.engine.Node(), scheduleMessage, b, isUrgent(s.Tick()+1, c))
	s.encoded = b
}

// isUrgent holds for a schedule now and then, since the others set their clocks by the least delayed.
func isUrgent(tick world.Tick, c *change) bool { return c != nil || tick%(followWindow/2) == 0 }

func (p *remote) sendBarrier(to grid.NodeID, s barrier) {
	p.send(p.peer(to), barrierMessage, appendBarrier(nil, &s), true)
}

func (p *remote) sendJoin(to grid.NodeID, join tickio.Join) {
	b := codec.AppendBool(codec.AppendBytes(p.engine.rules.AppendRow(nil, join.Row), join.Name), join.New)
	p.send(p.peer(to), joinMessage, p.engine.directory.AppendAnnouncement(p.engine.rules.AppendMove(b, join.Move), join.Row.Head().ID), true)
}

func (p *remote) sendReply(to grid.NodeID, reply world.Event) {
	far := border.Far{Events: []world.Event{reply}}
	p.send(p.peer(to), replyMessage, mustEncode(far.Append(nil, p.engine.rules)), true)
}

func mustEncode(data []byte, err error) []byte {
	if err != nil {
		panic("engine: a client state cannot be encoded: " + err.Error())
	}
	return data
}
