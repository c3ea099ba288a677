package session

import (
	"reflect"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Session is a player's presence in the world, from join to leave, through any number of
// connections. It is named by its avatar's id. Any goroutine may use it.
//
// A session is made on the node that has the player's connection: its gateway. Other nodes that
// need it have a proxy, which their Directory keeps.
type Session struct {
	inputQueue atomic.Pointer[InputQueue]
	// mayStay leaves the moment of leaving to the game, and lets a connection call it off.
	leaving, mayStay atomic.Bool
	// successor is the session that has taken this one's place.
	successor atomic.Pointer[Session]

	avatar world.ID
	rules  *world.Rules
	name   atomic.Pointer[string]
	left   func(Departure)
	gone   atomic.Bool
	serial atomic.Uint64

	directory atomic.Pointer[Directory]
	// stamp is that of its last announcement. Stamps order those about an avatar, whichever nodes
	// make them. Only the holder of the directory's lock writes it.
	stamp atomic.Uint64
	// away is nil on the gateway.
	away *remoteSession
	// departed is what the avatar's next gateway must hear, if one is announced before the session is
	// forgotten. The directory's lock guards it.
	departed *Departure
}

// remoteSession is what a proxy knows of its session. It is zero until that has been announced.
type remoteSession struct {
	gateway grid.NodeID
	// serial is that of the session's queue, or zero without a connection.
	serial uint64
}

// NewSession returns a session without a connection. left is called from a region's goroutine or
// a link's with the avatar's last row, which it may keep, and must not block. It is called
// without a Leave if the avatar's code keeps failing, and with no row if it fails as it joins.
func NewSession(rules *world.Rules, avatar world.ID, left func(Departure)) *Session {
	return &Session{avatar: avatar, rules: rules, left: left}
}

// Avatar returns the id of the session's avatar.
func (s *Session) Avatar() world.ID { return s.avatar }

// Name returns the player's name, if it is known.
func (s *Session) Name() string {
	if name := s.name.Load(); name != nil {
		return *name
	}
	return ""
}

func (s *Session) learnName(name string) {
	if name != "" && s.name.Load() == nil {
		s.name.Store(&name)
	}
}

// Connect replaces the session's connection. The new one starts with an empty view. A session
// that takes over an avatar which is already in the world must be hosted first.
func (s *Session) Connect(sink replication.Sink) *InputQueue {
	inputQueue := newInputQueue(s, sink, s.nextSerial())
	inputQueue.prefetchSink()
	if s.mayStay.Load() {
		s.leaving.Store(false) // first, or a region could take it for final
		s.mayStay.Store(false)
	}
	if old := s.inputQueue.Swap(inputQueue); old != nil {
		old.outdated.Store(true)
	}
	if s.leaving.Load() {
		inputQueue.outdated.Store(true)
	}
	s.announce()
	return inputQueue
}

func (l *InputQueue) prefetchSink() {
	if pointer := reflect.ValueOf(l.sink); pointer.Kind() == reflect.Pointer {
		l.sinkMemory = (*byte)(pointer.UnsafePointer())
	}
}

// nextSerial is above that of every earlier connection of the avatar, on any node.
func (s *Session) nextSerial() uint64 {
	serial := s.serial.Load() + 1
	if d := s.directory.Load(); d != nil {
		serial = d.nextStamp(serial)
	}
	s.serial.Store(serial)
	return serial
}

// Disconnect ends a connection, unless another has replaced it. The avatar stays.
func (s *Session) Disconnect(inputQueue *InputQueue) {
	current := s.inputQueue.CompareAndSwap(inputQueue, nil)
	if inputQueue.outdated.Store(true); current {
		s.announce()
	}
}

// Leave asks whichever region owns the avatar to take it out of the world.
func (s *Session) Leave() { s.leave(false) }

func (s *Session) leave(mayStay bool) {
	s.mayStay.Store(mayStay)
	s.leaving.Store(true)
	s.outdate()
	s.announce()
}

// outdate has the client state look at the session again.
func (s *Session) outdate() {
	if inputQueue := s.inputQueue.Load(); inputQueue != nil {
		inputQueue.outdated.Store(true)
	}
}

func (s *Session) announce() {
	if d := s.directory.Load(); d != nil {
		d.announce(s)
	}
}

// Tell sends a notice of a tick to the player, reliably, if they are connected. order is its Order.
func (s *Session) Tell(message []byte, tick world.Tick, order uint32) {
	switch inputQueue := s.inputQueue.Load(); {
	case s.away != nil && s.away.serial != 0:
		d := s.directory.Load()
		d.repeats.post(d.courier, s.away.gateway, tellHead(s.avatar, s.away.serial, tick, order), message)
	case s.away == nil && inputQueue != nil && !s.gone.Load():
		inputQueue.SendNotice(message, tick, order)
	}
}

// announced is false for a proxy that awaits its session's announcement.
func (s *Session) announced() bool { return s.away == nil || s.away.gateway != 0 }

func (s *Session) sendToGateway(message []byte) {
	s.directory.Load().courier.Post(s.away.gateway, message)
}
