package door

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/codec"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/frame"
	"github.com/worldmesh/worldmesh/internal/view"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// Allowance is how many unused ticks a player can save up, to catch up after late inputs.
	// It is all that a client can gain by sending too many.
	Allowance = 8
	// maxInputsPerTick keeps catching up within a game's longest step.
	maxInputsPerTick = 3
	// cushionTicks is how long one spare input is held after a late one. It hides the next
	// hiccup from watchers, at the price of a tick of delay.
	cushionTicks = 90

	maxRequestsPerTick = 4
	// relayBytesPerSecond, with an overhead for each message, throttles a sender. It is enough
	// for a voice.
	relayBytesPerSecond, relayOverhead = 8000, 16
	relayBurst                         = 1000
)

// Seat is a region's side of a session: the player's allowance and view. It travels with the
// avatar, so a handoff refills nothing. Only the region that owns the avatar may use it.
type Seat struct {
	session *Session
	// line is the connection that view belongs to, and serial its number.
	line   *Line
	serial uint64

	collected world.Tick
	credit    uint8
	cushioned uint8
	status    view.Status
	// relayDebt is the bytes of relayed messages that time has yet to pay for.
	relayDebt uint16

	view view.View

	// turn counts the times that the seat has taken up a line, and taken is how far it had read
	// the last one when it let go of it.
	turn  uint32
	taken cursor
	// luggage is what that line still held, so that the first tick on another node has its input.
	luggage []byte
}

// NewSeat returns the seat of a session whose avatar joins on tick.
func NewSeat(session *Session, tick world.Tick) *Seat {
	s := &Seat{session: session, collected: tick}
	s.view.Reset(session.avatar, session.rules)
	return s
}

// Session returns the seat's session.
func (s *Seat) Session() *Session {
	for next := s.session.successor.Load(); next != nil; next = next.successor.Load() {
		s.session = next
	}
	return s.session
}

// Avatar returns the id of the seat's avatar.
func (s *Seat) Avatar() world.ID { return s.view.Avatar() }

// Connected reports whether the player has a connection.
func (s *Seat) Connected() bool { return s.connection() != nil }

// View returns what the player sees.
func (s *Seat) View() *view.View { return &s.view }

// Collector gathers a tick's intake from seats.
type Collector struct {
	core.Intake
	// SkippedInputs and DroppedRelays count what was over a player's allowance.
	SkippedInputs, DroppedRelays int

	payloads []byte
}

// Reset empties the collector and keeps its memory.
func (c *Collector) Reset() {
	clear(c.Joins)
	*c = Collector{payloads: c.payloads[:0], Intake: core.Intake{
		Far: c.Far[:0], Missed: c.Missed[:0], Joins: c.Joins[:0], Leaves: c.Leaves[:0], Inputs: c.Inputs[:0], Relays: c.Relays[:0],
	}}
}

// Collect adds what a player has to say on tick. avatar is the seat's avatar.
func (c *Collector) Collect(s *Seat, avatar frame.Handle, tick world.Tick) {
	if !s.current() && s.Session().leaving.Load() {
		c.Leaves = append(c.Leaves, s.session.avatar)
		return
	}
	elapsed := min(tick-s.collected, Allowance)
	s.collected, s.credit = tick, min(s.credit+uint8(elapsed), Allowance)
	if s.relayDebt > 0 {
		s.relayDebt -= min(s.relayDebt, uint16(1+relayBytesPerSecond*s.session.rules.Period.Seconds()))
	}
	if line := s.connection(); line != nil {
		c.collectInputs(s, line, avatar, tick)
		if line.extras.Load() {
			c.collectExtras(s, line, avatar, tick)
		}
	}
}

// CollectLanding is Collect for an avatar that comes out of a teleport on tick, and so has no handle
// yet. Without it one that teleports again at once would never hear from its player.
func (c *Collector) CollectLanding(s *Seat, tick world.Tick) {
	first := len(c.Inputs)
	c.Collect(s, 0, tick)
	for i := first; i < len(c.Inputs); i++ {
		c.Inputs[i].Landing = s.Avatar()
	}
}

// current reports that the seat's line is the session's, and that the player is staying.
func (s *Seat) current() bool { return s.line != nil && !s.line.outdated.Load() }

// connection returns the session's line, and starts afresh if that is a new one.
func (s *Seat) connection() *Line {
	if s.current() {
		return s.line
	}
	session := s.Session()
	if s.line != nil && s.line == session.line.Load() {
		return s.line
	}
	s.taken = s.progress()
	if s.line = session.attach(s.serial, s.turn+1, s.taken, s.luggage); s.line == nil {
		return nil
	}
	s.turn, s.luggage = s.turn+1, nil
	if s.line.serial != s.serial {
		s.serial, s.status = s.line.serial, view.Status{}
		s.view.Reset(session.avatar, session.rules)
	}
	return s.line
}

func (s *Seat) progress() cursor {
	if s.line == nil {
		return s.taken
	}
	return s.line.taken()
}

func (c *Collector) collectInputs(s *Seat, line *Line, avatar frame.Handle, tick world.Tick) {
	waiting := line.inputs.len()
	keep := 0
	if waiting < 2 {
		s.cushioned = 0
	} else if s.cushioned < cushionTicks {
		s.cushioned++
		keep = 1
	}
	// What the allowance can never pay for would only delay all that comes after.
	skip := max(waiting-keep-int(s.credit), 0)
	take := min(waiting-keep-skip, maxInputsPerTick)
	c.SkippedInputs += skip
	s.credit -= uint8(take)
	for n := range skip + take {
		start := len(c.payloads)
		c.payloads = line.inputs.pop(c.payloads)
		entry := c.payloads[start:]
		s.status.HasInput, s.status.Input = true, binary.LittleEndian.Uint16(entry[2:])
		if n >= skip {
			c.addInput(line, avatar, tick, request{entry[1], binary.LittleEndian.Uint16(entry[4:]), entry[entryHeader:]})
		}
	}
}

func (c *Collector) addInput(line *Line, avatar frame.Handle, tick world.Tick, r request) {
	lag := min(max(int(int16(uint16(tick-1)-r.seen)), 0), line.rules.MaxRewind)
	c.Inputs = append(c.Inputs, core.Input{Avatar: avatar, Type: r.index, Lag: uint8(lag), Payload: r.payload})
}

func (c *Collector) collectExtras(s *Seat, line *Line, avatar frame.Handle, tick world.Tick) {
	line.extras.Store(false)
	for range min(line.requests.len(), maxRequestsPerTick) {
		c.addInput(line, avatar, tick, line.requests.pop())
	}
	if line.HasRequests() {
		line.extras.Store(true)
	}
	for range relayQueue {
		payload, ok := line.relays.Pop()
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
func (s *Seat) Replicate(w *view.Worker, f *frame.Frame, snapshot bool, slowdown uint8) {
	line := s.connection()
	if line == nil {
		return
	}
	if len(f.Notices) > 0 {
		w.Listen(&s.view, f, line)
		w.ListenToNewcomers(&s.view, f, line)
	}
	if snapshot {
		ack := line.ack.Load()
		s.view.Acknowledge(uint16(ack>>32), uint32(ack), f.Tick)
		s.status.Slowdown = slowdown
		w.Update(&s.view, f, s.status, line.sink)
	}
	if line.proxy != nil {
		line.proxy.report()
	}
}

// AppendBinary appends the seat in the form that DecodeSeat reads.
func (s *Seat) AppendBinary(b []byte) ([]byte, error) {
	b = append(codec.AppendU64(codec.AppendU64(b, s.serial), s.collected), s.credit, s.cushioned)
	b = codec.AppendU16(codec.AppendBool(codec.AppendU16(b, s.relayDebt), s.status.HasInput), s.status.Input)
	b = codec.AppendBytes(s.progress().append(codec.AppendU32(b, s.turn)), s.Session().Name())
	b = codec.AppendU64(b, s.Session().stamp.Load())
	luggage := s.luggage
	if s.line != nil {
		luggage = s.line.appendBetween(nil, s.line.taken(), s.line.written())
	}
	return s.view.Append(codec.AppendBytes(b, luggage)), nil
}

// DecodeSeat reads the seat of a session.
func DecodeSeat(data []byte, session *Session) (*Seat, error) {
	r := codec.NewReader(data)
	s := &Seat{
		session: session, serial: r.U64(), collected: world.Tick(r.U64()), credit: r.U8(), cushioned: r.U8(),
		relayDebt: r.U16(), status: view.Status{HasInput: r.Bool(), Input: r.U16()},
		turn: r.U32(), taken: readCursor(&r),
	}
	session.learnName(string(r.Bytes()))
	if stamp, d := r.U64(), session.directory.Load(); stamp > session.stamp.Load() && d != nil {
		s.session = d.since(session.avatar, stamp)
		s.session.learnName(session.Name())
	}
	s.luggage = bytes.Clone(r.Bytes())
	s.view.Read(&r, session.rules)
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("reading a seat: %w", err)
	}
	return s, nil
}
