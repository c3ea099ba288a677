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
	farEntryMessage
	scheduleMessage
	migrationMessage
	barrierMessage
	joinMessage
	replyMessage
	sessionMessage
	rpcMessage
	finishedMessage
	bulkRPCMessage
	progressMessage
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
	// members are the other nodes of the layout in force.
	members atomic.Pointer[[]*peer]
	// version is that of the layout under which frames are read.
	version atomic.Uint64

	mu sync.Mutex
	// farEntries is a ring of this node's last ticks, which a node that joins needs to hear.
	farEntries []slotOut
	// migrations are what other nodes have sent for the coming layout.
	migrations map[grid.NodeID]*migration
	// overflow is what found a command queue full, and unsettled what waits for a tick's last far log entry.
	overflow  []func() error
	unsettled []unsettled
}

// slotOut is what this node's runners have added to the far log on one tick.
type slotOut struct {
	tick       world.Tick
	count      int
	farEntries []sentEntry
}

// sentEntry is a far log entry, whose head was encoded while its client states were still here.
type sentEntry struct {
	head []byte
	far  *border.Far
}

type unsettled struct {
	top  *topology
	tick world.Tick
	run  func()
}

// peer is one other node.
type peer struct {
	id grid.NodeID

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

// meet keeps the nodes of those layouts told of this one's sessions.
func (p *remote) meet(layouts ...grid.Layout) { p.engine.directory.Meet(p.others(layouts...)) }

// install marks all that is sent from now on as belonging to a topology.
func (p *remote) install(top *topology) {
	var members []*peer
	for _, node := range p.others(top.layout) {
		to := p.peer(node)
		to.mu.Lock()
		p.flush(to)
		to.version = top.layout.Version
		to.mu.Unlock()
		members = append(members, to)
	}
	p.members.Store(&members)
	p.meet(top.layout)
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

func (p *remote) send(to *peer, kind byte, body []byte, now bool) {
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
	for _, to := range *p.members.Load() {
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
	p.send(p.peer(to), sessionMessage, message, true)
}

// SendRPC sends a message to another node's RPC hook, after all that has been sent there so far.
func (m *Engine) SendRPC(to grid.NodeID, message []byte) {
	m.remote.send(m.remote.peer(to), rpcMessage, message, true)
}

// SendBulkRPC is SendRPC for a message that may be large, and that later ones may overtake.
func (m *Engine) SendBulkRPC(to grid.NodeID, message []byte) {
	m.remote.sendBulk(m.remote.peer(to), bulkRPCMessage, message)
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

// sendFarEntry tells every node of a runner's far log entry. The node's last of a tick sends them all.
func (p *remote) sendFarEntry(s *Runner, tick world.Tick, far *border.Far) {
	s.encoded = binary.AppendUvarint(codec.AppendU16(s.encoded[:0], uint16(s.index)), uint64(tick-s.top.first))
	var head []byte
	if far != nil {
		head = mustEncode(far.AppendHead(nil, s.engine.rules))
		s.encoded = far.AppendReports(append(s.encoded, head...), s.engine.rules, &s.top.reported[s.index])
	}
	for _, to := range *p.members.Load() {
		p.send(to, farEntryMessage, s.encoded, false)
	}
	p.mu.Lock()
	slot := &p.farEntries[tick%world.Tick(len(p.farEntries))]
	if slot.tick != tick {
		*slot = slotOut{tick: tick}
	}
	if slot.count++; far != nil {
		slot.farEntries = append(slot.farEntries, sentEntry{head, far})
	}
	last := slot.count == len(s.top.runners)
	p.mu.Unlock()
	if last {
		p.flushAll()
	}
}

// sendSchedule goes before the leader's far log entry, which no runner can get FarTicks ahead of.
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
	for _, to := range *p.members.Load() {
		// At once now and then, since the others set their clocks by the least delayed.
		p.send(to, scheduleMessage, b, s.Tick()%(followWindow/2) == 0)
	}
	s.encoded = b
}

func (p *remote) sendBarrier(to grid.NodeID, s barrier) {
	p.send(p.peer(to), barrierMessage, appendBarrier(nil, &s), true)
}

func (p *remote) sendJoin(to grid.NodeID, join tickio.Join) {
	b := codec.AppendBool(codec.AppendBytes(p.engine.rules.AppendRow(nil, join.Row), join.Name), join.New)
	p.send(p.peer(to), joinMessage, p.engine.rules.AppendMove(b, join.Move), true)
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
