package session

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A transfer gives a session a new gateway, and a new connection that continues the old one. The new queue is a copy
// of the old, with its serial, so the client state keeps its view and its place in the inputs.
//
//	new gateway   Expect     from here on it keeps what comes for the session
//	old gateway   Release    from here on it passes on what would have gone on its stream
//	new gateway   Accept     it announces the session, and sends what it has kept
//
// For some ticks, notices then come both ways. After each tick the old gateway says that it has passed on all of that
// tick, and the new one merges the two in order. A broadcast reaches both, so each takes those on its side of one tick.

// Transfer is one gateway's part of that. Any goroutine may use it.
type Transfer struct {
	inputQueue *InputQueue
	peer       grid.NodeID
	outgoing   bool
	// split is the last tick whose broadcasts are the old gateway's to deliver.
	split world.Tick

	// The lock of the queue's stream guards the rest.
	// last is the old gateway's last tick of the transfer, or zero until the new one has accepted it.
	last world.Tick
	// accepted, passed and held are the new gateway's. passed is the tick that the old one has finished,
	// and complete is set if that was its last.
	accepted, complete bool
	passed             world.Tick
	held               []mergedNotice
}

type mergedNotice struct {
	notice
	passedOn bool
}

// transferTable has a directory's transfers. A broadcast holds the lock for reading, so it finds a session exactly once.
type transferTable struct {
	mu   sync.RWMutex
	list []*Transfer
}

// The second kind of a message between the two gateways.
const (
	passedNotice = iota
	passedState
	passedTick
	transferAccepted
)

// Expect returns the transfer of a new session from another gateway. Accept or Cancel must follow.
func (d *Directory) Expect(session *Session, from grid.NodeID, sink replication.Sink) *Transfer {
	l := newInputQueue(session, sink, 0)
	l.prefetchSink()
	t := &Transfer{inputQueue: l, peer: from}
	l.stream.transfer, l.transferring = t, true
	session.directory.Store(d)
	session.inputQueue.Store(l)
	d.transfers.mu.Lock()
	defer d.transfers.mu.Unlock()
	// No region is more than FarTicks ahead. The rest is time for the old gateway to hear of it.
	t.split = d.finished() + 3*d.rules.FarTicks + 8
	d.transfers.list = append(d.transfers.list, t)
	return t
}

func (d *Directory) finished() world.Tick { return world.Tick(d.early.finished.Load()) }

// Split returns the tick for the old gateway's Release.
func (t *Transfer) Split() world.Tick { return t.split }

// Cancel ends a transfer that the old gateway has refused.
func (t *Transfer) Cancel() { t.directory().endTransfer(t) }

func (t *Transfer) directory() *Directory { return t.inputQueue.session.directory.Load() }

func (d *Directory) endTransfer(t *Transfer) {
	d.transfers.mu.Lock()
	defer d.transfers.mu.Unlock()
	// A copy, since transfersFinished goes through the list without the lock.
	d.transfers.list = slices.DeleteFunc(slices.Clone(d.transfers.list), func(other *Transfer) bool { return other == t })
	t.inputQueue.transferring = t.outgoing
}

// Release gives up a queue that its connection no longer writes to, and returns it for Accept. It returns nil,
// and changes nothing, if the request has come too late or the queue's last transfer is not over.
func (d *Directory) Release(l *InputQueue, to grid.NodeID, split world.Tick) []byte {
	d.transfers.mu.Lock()
	defer d.transfers.mu.Unlock()
	if l.transferring || d.finished()+d.rules.FarTicks+2 > split {
		return nil
	}
	t := &Transfer{inputQueue: l, peer: to, outgoing: true, split: split}
	d.transfers.list, l.transferring = append(d.transfers.list, t), true
	turn, taken := l.routeProgress()
	b := taken.append(codec.AppendU32(codec.AppendU64(nil, l.serial), turn))
	b = codec.AppendBytes(codec.AppendBytes(b, l.appendBetween(nil, taken, l.written())), l.AppendReception(nil))

	s := &l.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transfer = t
	for _, number := range slices.Sorted(maps.Keys(s.early)) {
		t.passState(s.early[number], number)
	}
	b = codec.AppendU16(b, s.next)
	for _, id := range s.told {
		b = codec.AppendU64(b, id)
	}
	return b
}

func (l *InputQueue) routeProgress() (turn uint32, taken cursor) {
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	return l.route.turn, l.taken()
}

// AppendReception appends what a queue knows of its connection's datagrams, for the queue of one that continues it.
// Nothing may be received meanwhile.
func (l *InputQueue) AppendReception(b []byte) []byte {
	return codec.AppendBool(codec.AppendU16(b, l.newest), l.started)
}

// TakeReception reads that, before the queue receives anything.
func (l *InputQueue) TakeReception(data []byte) {
	r := codec.NewReader(data)
	l.newest, l.started = r.U16(), r.Bool()
}

// Queue returns the queue of the new connection. It is empty until Accept.
func (t *Transfer) Queue() *InputQueue { return t.inputQueue }

// Accept fills the queue with what Release has returned, and makes this node the session's gateway.
func (t *Transfer) Accept(released []byte, name string) {
	l, d, r := t.inputQueue, t.directory(), codec.NewReader(released)
	l.serial = r.U64()
	l.session.serial.Store(l.serial)
	turn, taken, inputs := r.U32(), readCursor(&r), codec.NewReader(r.Bytes())
	l.TakeReception(r.Bytes())

	l.route.mu.Lock()
	l.inputs.written.Store(taken.inputs)
	l.requests.written.Store(taken.requests)
	l.route.turn = turn
	l.setTaken(taken)
	l.route.mu.Unlock()
	l.takeFeed(&inputs)

	s := &l.stream
	s.mu.Lock()
	for s.next, t.accepted = r.U16(), true; r.Len() > 0; {
		s.told = append(s.told, r.U64())
	}
	l.sendEarlyStates()
	s.mu.Unlock()
	d.Host(l.session, name)
	d.courier.Rush(t.peer, t.begin(transferAccepted))
}

// Transferring reports whether this node and another still share a session's notices.
func (d *Directory) Transferring() bool { return len(d.transfers.all()) > 0 }

func (table *transferTable) all() []*Transfer {
	table.mu.RLock()
	defer table.mu.RUnlock()
	return table.list
}

// begin names the transfer by its split, since one of the player's last session may still be going on between the same nodes.
func (t *Transfer) begin(kind byte) []byte {
	return codec.AppendU64(append(begin(nil, transferKind, t.inputQueue.session.avatar), kind), t.split)
}

func (t *Transfer) passState(message []byte, number uint16) {
	t.directory().courier.Post(t.peer, codec.AppendBytes(codec.AppendU16(t.begin(passedState), number), message))
}

// divert takes a notice in place of the stream, whose lock must be held.
func (t *Transfer) divert(n notice) {
	if t.outgoing {
		b := codec.AppendU64(codec.AppendU32(codec.AppendU64(t.begin(passedNotice), n.tick), n.order), n.id)
		t.directory().courier.Post(t.peer, codec.AppendBytes(b, n.message))
		return
	}
	n.message = bytes.Clone(n.message)
	t.held = append(t.held, mergedNotice{notice: n})
}

// transfersFinished follows the end of a tick, once the notices of that tick have been sent.
func (d *Directory) transfersFinished(tick world.Tick) {
	for _, t := range d.transfers.all() {
		if t.outgoing && t.passTick(tick) || !t.outgoing && t.merge() {
			d.endTransfer(t)
		}
	}
}

// passTick reports whether the tick is the transfer's last. The progress goes along, since an avatar that has left its
// space meanwhile will not tell the new gateway which inputs it took.
func (t *Transfer) passTick(tick world.Tick) (over bool) {
	turn, taken := t.inputQueue.routeProgress()
	t.inputQueue.stream.mu.Lock()
	defer t.inputQueue.stream.mu.Unlock()
	over = t.last != 0 && tick >= t.last
	b := codec.AppendBool(codec.AppendU64(t.begin(passedTick), tick), over)
	t.directory().courier.Rush(t.peer, taken.append(codec.AppendU32(b, turn)))
	return over
}

// merge sends the notices of the ticks that both gateways have finished, and reports whether the transfer is over.
func (t *Transfer) merge() (over bool) {
	l := t.inputQueue
	l.stream.mu.Lock()
	defer l.stream.mu.Unlock()
	if !t.accepted {
		return false
	}
	through := min(t.passed, t.directory().finished())
	over = t.complete && through == t.passed
	// A sender turns from the old gateway to the new, and never back.
	slices.SortStableFunc(t.held, func(m, n mergedNotice) int {
		return cmp.Or(cmp.Compare(m.tick, n.tick), cmp.Compare(m.order, n.order), cmp.Compare(m.turn(), n.turn()))
	})
	sent := 0
	for ; sent < len(t.held) && (over || t.held[sent].tick <= through); sent++ {
		l.write(t.held[sent].notice)
	}
	if t.held = slices.Delete(t.held, 0, sent); over {
		l.stream.transfer = nil
	}
	return over
}

func (n *mergedNotice) turn() int {
	if n.passedOn {
		return 0
	}
	return 1
}

// takeTransfer takes a message from the other gateway of a transfer.
func (d *Directory) takeTransfer(from grid.NodeID, avatar world.ID, r *codec.Reader) {
	kind, split := r.U8(), world.Tick(r.U64())
	t := d.transferOf(avatar, func(t *Transfer) bool {
		return t.peer == from && t.split == split && t.outgoing == (kind == transferAccepted)
	})
	if t == nil {
		r.Take(r.Len())
		return
	}
	l := t.inputQueue
	switch kind {
	case passedState:
		if number, message := r.U16(), r.Bytes(); len(message) > 0 {
			l.SendState(message, number)
		}
	case passedTick:
		t.takeTick(world.Tick(r.U64()), r.Bool(), r.U32(), readCursor(r))
	case passedNotice:
		n := notice{tick: world.Tick(r.U64()), order: r.U32(), id: r.U64(), message: bytes.Clone(r.Bytes())}
		l.noteNotice()
		l.stream.mu.Lock()
		defer l.stream.mu.Unlock()
		if len(n.message) > 0 {
			t.held = append(t.held, mergedNotice{n, true})
		}
	case transferAccepted:
		l.stream.mu.Lock()
		defer l.stream.mu.Unlock()
		// By then every node has heard of the new gateway, and what it had sent here has come.
		t.last = max(t.split, d.finished()+6*d.rules.FarTicks+8)
	default:
		r.Fail(errors.New("it is an unknown part of a transfer"))
	}
}

func (t *Transfer) takeTick(tick world.Tick, complete bool, turn uint32, taken cursor) {
	l := t.inputQueue
	l.stream.mu.Lock()
	t.passed, t.complete = tick, complete
	accepted := t.accepted
	l.stream.mu.Unlock()
	l.route.mu.Lock()
	if accepted && int32(turn-l.route.turn) >= 0 && l.wasWritten(taken) {
		l.setTaken(taken)
	}
	l.route.mu.Unlock()
	if t.merge() {
		t.directory().endTransfer(t)
	}
}

// transferOf returns an avatar's newest transfer that passes a test, or nil.
func (d *Directory) transferOf(avatar world.ID, test func(*Transfer) bool) *Transfer {
	for _, t := range slices.Backward(d.transfers.all()) {
		if t.inputQueue.session.avatar == avatar && test(t) {
			return t
		}
	}
	return nil
}

// gatewayQueue returns the queue with that serial whose gateway this node is, or has just been. It may be nil.
func (d *Directory) gatewayQueue(avatar world.ID, serial uint64) *InputQueue {
	if l := d.inputQueue(avatar, serial); l != nil && l.proxy == nil {
		return l
	}
	if t := d.transferOf(avatar, func(t *Transfer) bool { return t.outgoing && t.inputQueue.serial == serial }); t != nil {
		return t.inputQueue
	}
	return nil
}

// tellAll gives a broadcast to the players for whom this node has to.
func (d *Directory) tellAll(message []byte, tick world.Tick, order uint32) {
	d.transfers.mu.RLock()
	defer d.transfers.mu.RUnlock()
	d.eachAtGateway(func(session *Session) {
		if l := session.listener(); l != nil && !l.transferring {
			l.SendNotice(message, tick, order)
		}
	})
	for _, t := range d.transfers.list {
		if l := t.inputQueue; t.outgoing == (tick <= t.split) && l.session.listener() == l {
			l.SendNotice(message, tick, order)
		}
	}
}

// listener returns the queue that takes a session's notices on its gateway, or nil.
func (s *Session) listener() *InputQueue {
	if s.away != nil || s.gone.Load() {
		return nil
	}
	return s.inputQueue.Load()
}

// Whereabouts returns the other node that has a queue's client state, or zero. It is zero too until the last
// transfer is over. arrivals changes whenever the client state changes nodes.
func (l *InputQueue) Whereabouts() (node grid.NodeID, arrivals uint32) {
	if !l.feeds.Load() || l.inTransfer() {
		return 0, 0
	}
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	return l.route.node, l.route.turn
}

func (l *InputQueue) inTransfer() bool {
	l.stream.mu.Lock()
	defer l.stream.mu.Unlock()
	return l.stream.transfer != nil
}
