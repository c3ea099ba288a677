package door

import (
	"reflect"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/view"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Session is a player's presence in the world, from join to leave, through any number of
// connections. It is named by its avatar's id. Any goroutine may use it.
type Session struct {
	line    atomic.Pointer[Line]
	leaving atomic.Bool

	avatar  world.ID
	rules   *world.Rules
	serials atomic.Uint64
	left    func(row world.Row, tick world.Tick)
}

// NewSession returns a session without a connection. left is called from a region's goroutine
// with the avatar's last row, which it may keep, and must not block.
func NewSession(rules *world.Rules, avatar world.ID, left func(row world.Row, tick world.Tick)) *Session {
	return &Session{avatar: avatar, rules: rules, left: left}
}

// Avatar returns the id of the session's avatar.
func (s *Session) Avatar() world.ID { return s.avatar }

// Connect replaces the session's connection. The new one starts with an empty view.
func (s *Session) Connect(sink view.Sink) *Line {
	line := &Line{
		sink: sink, rules: s.rules, serial: s.serials.Add(1),
		requests: handoff.NewMailbox[request](requestQueue), relays: handoff.NewMailbox[[]byte](relayQueue),
	}
	line.inputs.buffer = ringBuffer(s.rules)
	if pointer := reflect.ValueOf(sink); pointer.Kind() == reflect.Pointer {
		line.sinkMemory = (*byte)(pointer.UnsafePointer())
	}
	if old := s.line.Swap(line); old != nil {
		old.outdated.Store(true)
	}
	if s.leaving.Load() {
		line.outdated.Store(true)
	}
	return line
}

// Disconnect ends a connection, unless another has replaced it. The avatar stays.
func (s *Session) Disconnect(line *Line) {
	s.line.CompareAndSwap(line, nil)
	line.outdated.Store(true)
}

// Leave asks whichever region owns the avatar to take it out of the world.
func (s *Session) Leave() {
	s.leaving.Store(true)
	if line := s.line.Load(); line != nil {
		line.outdated.Store(true)
	}
}

// Left reports that the avatar is out of the world.
func (s *Session) Left(row world.Row, tick world.Tick) { s.left(row, tick) }

// Tell sends a reliable message to the player, if they are connected.
func (s *Session) Tell(message []byte) {
	if line := s.line.Load(); line != nil {
		line.sink.SendMessage(message)
	}
}
