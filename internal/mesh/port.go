package mesh

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/codec"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Link carries frames to the meshes of other nodes: whole, in order and once. Any goroutine may
// use it. It copies, and does not block.
type Link interface {
	Send(to space.NodeID, frame []byte)
	// Invite gives a node that is about to join the bytes of its Ticket.
	Invite(node space.NodeID, ticket []byte)
	// Enrolled reports that another node has not left the cluster, as far as this one knows.
	Enrolled(node space.NodeID) bool
	// Broken reports a frame that made no sense, after which the world cannot go on as it is.
	Broken(from space.NodeID, cause error)
}

// A frame is the version of its sender's layout and then messages, each a type and its bytes.
const (
	batchMessage = iota + 1
	postMessage
	agendaMessage
	parcelMessage
	surveyMessage
	joinMessage
	replyMessage
	doorMessage
	letterMessage
	finishedMessage
)

// port is a mesh's end of its links. This file is the way out, and receive.go the way in.
type port struct {
	mesh  *Mesh
	clock atomic.Pointer[Clock]
	// peers is replaced, not written, under mu. A node that has left stays, for its last questions.
	peers atomic.Pointer[map[space.NodeID]*peer]
	// members are the other nodes of the layout in force.
	members atomic.Pointer[[]*peer]
	// version is that of the layout under which frames are read.
	version atomic.Uint64

	mu sync.Mutex
	// posts is a ring of this node's last ticks, which a node that joins needs to hear.
	posts []dayOut
	// parcels are what other nodes have sent for the coming layout.
	parcels map[space.NodeID]*parcel
	// overflow is what found a command queue full, and unsettled what waits for a tick's last post.
	overflow  []func() error
	unsettled []unsettled
}

// dayOut is what this node's stations have posted on one tick.
type dayOut struct {
	tick  world.Tick
	count int
	posts [][]byte
}

type unsettled struct {
	top  *topology
	tick world.Tick
	run  func()
}

// peer is one other node.
type peer struct {
	id space.NodeID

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

func newPort(m *Mesh) *port {
	p := &port{mesh: m, posts: make([]dayOut, 2*m.rules.FarTicks), parcels: map[space.NodeID]*parcel{}}
	p.peers.Store(&map[space.NodeID]*peer{})
	p.version.Store(m.options.Layout.Version)
	return p
}

func (p *port) peer(id space.NodeID) *peer {
	if known := (*p.peers.Load())[id]; known != nil {
		return known
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	peers := maps.Clone(*p.peers.Load())
	if peers[id] == nil {
		peers[id] = &peer{id: id, version: p.version.Load(), batches: make([]int, len(p.posts))}
	}
	p.peers.Store(&peers)
	return peers[id]
}

// others returns the nodes of some layouts but this one, each once.
func (p *port) others(layouts ...space.Layout) (nodes []space.NodeID) {
	for _, layout := range layouts {
		for _, node := range layout.Members() {
			if node != p.mesh.Node() && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// meet keeps the nodes of those layouts told of this one's sessions.
func (p *port) meet(layouts ...space.Layout) { p.mesh.directory.Meet(p.others(layouts...)) }

// install marks all that is sent from now on as belonging to a topology.
func (p *port) install(top *topology) {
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
func (p *port) flush(to *peer) {
	if len(to.frame) > 0 {
		p.mesh.options.Link.Send(to.id, to.frame)
	}
	if to.frame = to.frame[:0]; cap(to.frame) > keptFrame {
		to.frame = nil
	}
}

func (p *port) send(to *peer, kind byte, body []byte, now bool) {
	to.mu.Lock()
	defer to.mu.Unlock()
	if to.add(kind, body); now {
		p.flush(to)
	}
}

func (p *port) flushAll() {
	for _, to := range *p.members.Load() {
		to.mu.Lock()
		p.flush(to)
		to.mu.Unlock()
	}
}

// Post implements door.Courier.
func (p *port) Post(to space.NodeID, message []byte) { p.send(p.peer(to), doorMessage, message, false) }

// Rush implements door.Courier.
func (p *port) Rush(to space.NodeID, message []byte) { p.send(p.peer(to), doorMessage, message, true) }

// Mail sends a letter to another node's Letter hook, after all that has been sent there so far.
func (m *Mesh) Mail(to space.NodeID, letter []byte) {
	m.port.send(m.port.peer(to), letterMessage, letter, true)
}

// sendBatch holds a batch back until the node's last of that tick, so that they go as one.
func (p *port) sendBatch(s *Station, index int, batch *exchange.Batch) {
	s.encoded = mustEncode(batch.AppendBinary(codec.AppendU16(codec.AppendU16(s.encoded[:0], uint16(s.index)), uint16(index))))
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

// sendPost tells every node of a station's post. The node's last of a tick sends them all.
func (p *port) sendPost(s *Station, tick world.Tick, far *exchange.Far) {
	s.encoded = binary.AppendUvarint(codec.AppendU16(s.encoded[:0], uint16(s.index)), uint64(tick-s.top.first))
	header := len(s.encoded)
	if far != nil {
		s.encoded = mustEncode(far.AppendBinary(s.encoded))
	}
	for _, to := range *p.members.Load() {
		p.send(to, postMessage, s.encoded, false)
	}
	p.mu.Lock()
	day := &p.posts[tick%world.Tick(len(p.posts))]
	if day.tick != tick {
		*day = dayOut{tick: tick}
	}
	if day.count++; far != nil {
		day.posts = append(day.posts, slices.Clone(s.encoded[header:]))
	}
	last := day.count == len(s.top.stations)
	p.mu.Unlock()
	if last {
		p.flushAll()
	}
}

// sendAgenda goes before the leader's post, which no station can get FarTicks ahead of.
func (p *port) sendAgenda(s *Station, surveys []survey, c *change) {
	var overdue int64
	if clock := p.clock.Load(); clock != nil {
		overdue = int64(clock.overdue(s.Tick()+1, clock.slip.Load()))
	}
	b := binary.AppendVarint(binary.AppendUvarint(s.encoded[:0], uint64(s.Tick()+1-s.top.first)), overdue)
	if b = codec.AppendBool(codec.AppendList(b, surveys, appendSurvey), c != nil); c != nil {
		b = appendLayout(b, c.layout)
		for _, node := range c.layout.Members() {
			if !s.top.layout.Has(node) {
				p.mesh.options.Link.Invite(node, (&Ticket{s.top.layout, c.layout, c.after}).append(nil))
			}
		}
	}
	for _, to := range *p.members.Load() {
		// At once now and then, since the others set their clocks by the least delayed.
		p.send(to, agendaMessage, b, s.Tick()%(followWindow/2) == 0)
	}
	s.encoded = b
}

func (p *port) sendSurvey(to space.NodeID, s survey) {
	p.send(p.peer(to), surveyMessage, appendSurvey(nil, &s), true)
}

func (p *port) sendJoin(to space.NodeID, join core.Join) {
	b := codec.AppendBool(codec.AppendBytes(codec.AppendBytes(nil, join.Row), join.Name), join.New)
	p.send(p.peer(to), joinMessage, b, true)
}

func (p *port) sendReply(to space.NodeID, reply world.Event) {
	far := exchange.Far{Events: []world.Event{reply}}
	p.send(p.peer(to), replyMessage, mustEncode(far.AppendBinary(nil)), true)
}

func mustEncode(data []byte, err error) []byte {
	if err != nil {
		panic("mesh: a seat cannot be encoded: " + err.Error())
	}
	return data
}
