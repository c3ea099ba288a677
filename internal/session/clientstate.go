package session

import (
	"bytes"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

const (
	// Allowance is how many unused ticks a player can save up, to catch up after late inputs.
	// It is all that a client can gain by sending too many.
	Allowance = 8
	// maxInputsPerTick keeps catching up within a game's longest step.
	maxInputsPerTick = 3
	// cushionTicks is how long one spare input is kept after a late one. It hides the next
	// hiccup from watchers, at the price of a tick of delay.
	cushionTicks = 90

	// A tick takes no further reliable input once it has maxRequestsPerTick, or requestBytesPerTick.
	maxRequestsPerTick, requestBytesPerTick = 4, 32 << 10
	// relayBytesPerSecond, with an overhead for each message, throttles a sender. It is enough
	// for a voice.
	relayBytesPerSecond, relayOverhead = 8000, 16
	relayBurst                         = 1000
)

// ClientState is a region's side of a session: the player's allowance and view. It travels with the
// avatar, so a handoff refills nothing. Only the region that owns the avatar may use it.
type ClientState struct {
	session *Session
	// inputQueue is the connection that view belongs to, and serial its number.
	inputQueue *InputQueue
	serial     uint64

	collected world.Tick
	credit    uint8
	cushioned uint8
	// starved is set if a tick has lacked an input since the last that had several.
	starved, holding bool
	status           replication.Status
	// relayDebt is the bytes of relayed messages that time has yet to pay for.
	relayDebt uint16

	view replication.View

	// held is valid while holding is set.
	held heldInput
	// lateUntil measures how often inputs are late: each puts it further ahead.
	lateUntil world.Tick

	// loggedOutAt is the first tick after the logout of a player whose avatar stays, or zero.
	loggedOutAt world.Tick

	// turn counts the times that this state has attached to an input queue, and taken is how far it had
	// read the last one when it detached.
	turn  uint32
	taken cursor
	// pendingInputs is what that queue still held, so that the first tick on another node has its input.
	pendingInputs []byte
}

// NewClientState returns the client state of a session whose avatar joins on tick.
func NewClientState(session *Session, tick world.Tick) *ClientState {
	s := &ClientState{session: session, collected: tick}
	s.view.Reset(session.avatar, session.rules)
	return s
}

// Session returns the client state's session.
func (s *ClientState) Session() *Session {
	for next := s.session.successor.Load(); next != nil; next = next.successor.Load() {
		s.session = next
	}
	return s.session
}

// Avatar returns the id of the client state's avatar.
func (s *ClientState) Avatar() world.ID { return s.view.Avatar() }

// Connected reports whether the player has a connection.
func (s *ClientState) Connected() bool { return s.connection() != nil }

// View returns what the player sees.
func (s *ClientState) View() *replication.View { return &s.view }

// Collector gathers a tick's input from client states.
type Collector struct {
	tickio.Input
	// SkippedInputs and DroppedRelays count what was over a player's allowance.
	SkippedInputs, DroppedRelays int

	payloads []byte
}

// Reset empties the collector and keeps its memory.
func (c *Collector) Reset() {
	clear(c.Joins)
	clear(c.Far) // or an entry with a million spawns would stay in memory
	clear(c.Missed)
	*c = Collector{payloads: c.payloads[:0], Input: tickio.Input{
		Far: c.Far[:0], Missed: c.Missed[:0], Joins: c.Joins[:0], Leaves: c.Leaves[:0], Logouts: c.Logouts[:0], Inputs: c.Inputs[:0], Relays: c.Relays[:0],
	}}
}

// Collect adds a player's inputs for tick. avatar is the client state's avatar.
func (c *Collector) Collect(s *ClientState, avatar frame.Handle, tick world.Tick) {
	if !s.current() && c.collectExit(s, tick) {
		return
	}
	elapsed := min(tick-s.collected, Allowance)
	s.collected, s.credit = tick, min(s.credit+uint8(elapsed), Allowance)
	if s.relayDebt > 0 {
		s.relayDebt -= min(s.relayDebt, uint16(1+relayBytesPerSecond*s.session.rules.Period.Seconds()))
	}
	if inputQueue := s.connection(); inputQueue != nil {
		c.collectInputs(s, inputQueue, avatar, tick)
		if inputQueue.extras.Load() {
			c.collectExtras(s, inputQueue, avatar, tick)
		}
	}
}

// CollectLanding is Collect for an avatar that comes out of a teleport on tick, and so has no handle
// yet. Without it one that teleports again at once would never hear from its player.
func (c *Collector) CollectLanding(s *ClientState, tick world.Tick) {
	first := len(c.Inputs)
	c.Collect(s, 0, tick)
	for i := first; i < len(c.Inputs); i++ {
		c.Inputs[i].Landing = s.Avatar()
	}
}

// Report tells the gateway how far the inputs have been taken, if that is another node.
func (s *ClientState) Report() {
	if inputQueue := s.connection(); inputQueue != nil && inputQueue.proxy != nil {
		inputQueue.proxy.report()
	}
}

// current reports that the client state's queue is the session's, and that the player is staying.
func (s *ClientState) current() bool { return s.inputQueue != nil && !s.inputQueue.outdated.Load() }

// connection returns the session's queue, and starts afresh if that is a new one.
func (s *ClientState) connection() *InputQueue {
	if s.current() {
		return s.inputQueue
	}
	session := s.Session()
	if s.inputQueue != nil && s.inputQueue == session.inputQueue.Load() {
		return s.inputQueue
	}
	s.taken = s.progress()
	if s.inputQueue = session.attach(s.serial, s.turn+1, s.taken, s.pendingInputs); s.inputQueue == nil {
		return nil
	}
	s.turn, s.pendingInputs = s.turn+1, nil
	if s.inputQueue.serial != s.serial {
		s.serial, s.status, s.loggedOutAt, s.holding = s.inputQueue.serial, replication.Status{}, 0, false
		s.view.Reset(session.avatar, session.rules)
	}
	return s.inputQueue
}

func (s *ClientState) progress() cursor {
	if s.inputQueue == nil {
		return s.taken
	}
	return s.inputQueue.taken()
}

func (c *Collector) addInput(inputQueue *InputQueue, avatar frame.Handle, tick world.Tick, r request) {
	c.Inputs = append(c.Inputs, tickio.PlayerInput{Avatar: avatar, Type: r.index, Lag: inputQueue.lag(tick, r.seen), Payload: r.payload})
}

func (l *InputQueue) lag(tick world.Tick, seen uint16) uint8 {
	return uint8(min(max(int(int16(uint16(tick-1)-seen)), 0), l.rules.MaxRewind))
}

func (c *Collector) collectExtras(s *ClientState, inputQueue *InputQueue, avatar frame.Handle, tick world.Tick) {
	inputQueue.extras.Store(false)
	for n, size := min(inputQueue.requests.len(), maxRequestsPerTick), 0; n > 0 && size < requestBytesPerTick; n-- {
		next := inputQueue.requests.pop()
		c.addInput(inputQueue, avatar, tick, next)
		size += len(next.payload)
	}
	if inputQueue.HasRequests() {
		inputQueue.extras.Store(true)
	}
	for range relayQueue {
		payload, ok := inputQueue.relays.Pop()
		if !ok {
			break
		}
		if debt := int(s.relayDebt) + len(payload) + relayOverhead; debt <= relayBurst {
			s.relayDebt = uint16(debt)
			c.Relays = append(c.Relays, world.Notice{Source: s.session.avatar, Type: world.RelayNotice, Payload: payload})
		} else {
			c.DroppedRelays++
		}
	}
}

// Replicate passes on the frame's notices and, if snapshot is set, sends the player their view.
func (s *ClientState) Replicate(w *replication.Worker, f *frame.Frame, snapshot bool, slowdown uint8) {
	inputQueue := s.connection()
	if inputQueue == nil {
		return
	}
	if len(f.Notices) > 0 {
		w.Listen(&s.view, f, inputQueue)
		w.ListenToNewcomers(&s.view, f, inputQueue)
	}
	if snapshot {
		ack := inputQueue.ack.Load()
		s.view.Acknowledge(uint16(ack>>32), uint32(ack), f.Tick)
		s.status.Slowdown, s.status.MayRest = slowdown, ack&mayRest != 0
		s.status.Noticed = s.view.AtRest() && inputQueue.noticed.Swap(false)
		w.Update(&s.view, f, s.status, inputQueue.sink, inputQueue)
	}
	if inputQueue.proxy != nil {
		inputQueue.proxy.report()
	}
}

// AppendBinary appends the client state in the form that DecodeClientState reads.
func (s *ClientState) AppendBinary(b []byte) ([]byte, error) {
	b = append(codec.AppendU64(codec.AppendU64(b, s.serial), s.collected), s.credit, s.cushioned)
	b = codec.AppendU16(codec.AppendBool(codec.AppendU16(b, s.relayDebt), s.status.HasInput), s.status.Input)
	b = s.progress().append(codec.AppendU32(b, s.turn))
	b = s.Session().announcement().append(codec.AppendU64(b, s.loggedOutAt))
	b = codec.AppendBytes(append(codec.AppendBool(codec.AppendU64(b, s.lateUntil), s.holding), s.held.index, s.held.lag), s.held.payload)
	pendingInputs := s.pendingInputs
	if s.inputQueue != nil {
		pendingInputs = s.inputQueue.appendBetween(nil, s.inputQueue.taken(), s.inputQueue.written())
	}
	return s.view.Append(codec.AppendBytes(b, pendingInputs), s.session.rules), nil
}

// DecodeClientState reads the client state of a session.
func DecodeClientState(data []byte, session *Session) (*ClientState, error) {
	r := codec.NewReader(data)
	s := &ClientState{
		session: session, serial: r.U64(), collected: world.Tick(r.U64()), credit: r.U8(), cushioned: r.U8(),
		relayDebt: r.U16(), status: replication.Status{HasInput: r.Bool(), Input: r.U16()},
		turn: r.U32(), taken: readCursor(&r),
	}
	s.loggedOutAt = world.Tick(r.U64())
	if a := readAnnouncement(&r); r.Err() == nil {
		session.learn(a)
	}
	s.lateUntil, s.holding, s.held = world.Tick(r.U64()), r.Bool(), heldInput{r.U8(), r.U8(), bytes.Clone(r.Bytes())}
	if s.holding && !fits(session.rules, s.held.index, s.held.payload, false) {
		r.Fail(errFeed)
	}
	s.pendingInputs = bytes.Clone(r.Bytes())
	s.view.Read(&r, session.rules)
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("reading a client state: %w", err)
	}
	return s, nil
}
