// Package local plays in an engine without a network: a real client replica at one end, the server's
// real queues and encoders at the other, and slices in place of sockets.
package local

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Player is a logged-in client. It belongs to the goroutine that steps the engine.
type Player struct {
	Replica *client.Replica
	Feed    protocol.Feed
	Session *session.Session
	// InputQueue is where its inputs go.
	InputQueue *session.InputQueue
	// Down and Up, if set, are the network. Each is given a datagram and the tick, and returns the
	// ticks on which it arrives: none for loss, several for duplication.
	Down, Up func(datagram []byte, tick world.Tick) []world.Tick
	// StreamDelay is how many ticks after its own a reliable notice is delivered. With more than FarTicks,
	// neither the layout nor the order in which regions run can change when.
	StreamDelay world.Tick
	// States, if set, is given each state message and its tick, and returns the tick on which it arrives,
	// unless the one before is later still.
	States func(message []byte, tick world.Tick) world.Tick
	// MayRest gives the player protocol.RestCapability.
	MayRest bool
	// Paused keeps what the player sends from the queue, as during a transfer.
	Paused bool
	// LeftAt is the tick on which the avatar left the world, or zero. Left is its last row, or nil
	// if it was refused as it joined.
	Left   world.Row
	LeftAt world.Tick
	// Move is what it left with, if anything.
	Move *world.Move
	// Kick is the reason, if the game has kicked the player.
	Kick string
	// Refused counts the inputs that the server would not take.
	Refused int
	// Overtaken counts the reliable notices that came after one which their source sent on a later tick.
	Overtaken int

	engine *engine.Engine
	// mu guards what regions have sent.
	mu               sync.Mutex
	sent             [][]byte
	messages, states [][]byte
	// newest has, by source, the tick of the last reliable notice.
	newest           map[world.ID]uint16
	down, up, stream []flight
	requests         [][]byte
}

type flight struct {
	datagram []byte
	arrives  world.Tick
}

// Join queues the login of a player whose avatar is join.Row, or a new one if that is zero.
func Join(m *engine.Engine, join tickio.Join, handlers client.Handlers) (*Player, error) {
	if join.Row.IsZero() {
		join.Row, join.New = m.Rules().NewAvatar(join.Name), true
	}
	p := &Player{}
	p.open(m, join.Name)
	if err := p.Connect(join.Name, handlers); err != nil {
		return nil, err
	}
	return p, m.Join(join, p.Session)
}

// TakeOver makes a node the gateway of a player whose avatar is in the world, without a
// connection. p may be the zero value.
func (p *Player) TakeOver(m *engine.Engine, name string) {
	p.open(m, name)
	m.Directory().Host(p.Session, name)
}

func (p *Player) open(m *engine.Engine, name string) {
	var playerSession *session.Session
	playerSession = session.NewSession(m.Rules(), ident.OfPlayer(name), func(news session.Departure) {
		if p.Session == playerSession { // a former gateway forwards the departure
			p.Left, p.LeftAt, p.Move, p.Kick = news.Row, news.Tick, news.Move, news.Kick
		}
	})
	p.engine, p.InputQueue, p.Session, p.Left, p.LeftAt, p.Move = m, nil, playerSession, world.Row{}, 0, nil
}

// Connect replaces the player's connection, and with it the replica.
func (p *Player) Connect(name string, handlers client.Handlers) error {
	welcome := protocol.Welcome{
		Version: protocol.Version, Player: name, Avatar: p.Session.Avatar(), Tick: p.engine.Tick(), World: protocol.Describe(p.engine.Rules()),
	}
	err := p.Welcome(p.engine, &welcome, handlers)
	p.InputQueue = p.Session.Connect(p)
	return err
}

// Welcome starts the player's replica afresh, for a session that a node has made.
func (p *Player) Welcome(m *engine.Engine, welcome *protocol.Welcome, handlers client.Handlers) error {
	c, err := NewClient(welcome.Message(), handlers)
	p.Replica, p.Feed = c.Replica, c.Feed
	p.sent, p.messages, p.states, p.down, p.up, p.stream, p.requests = nil, nil, nil, nil, nil, nil, nil
	p.engine, p.newest = m, map[world.ID]uint16{}
	return err
}

// Inherit takes over the reliable inputs that the player's last space has not taken, as a connection does.
func (p *Player) Inherit(last *Player) {
	p.InputQueue.Inherit(last.InputQueue)
	p.requests = last.requests
}

// Disconnect drops the connection, if there is one. The avatar stays in the world.
func (p *Player) Disconnect() {
	if p.InputQueue != nil {
		p.Session.Disconnect(p.InputQueue)
	}
}

// SendSnapshot implements replication.Sink.
func (p *Player) SendSnapshot(datagram []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent = append(p.sent, bytes.Clone(datagram))
}

// SendMessage implements replication.Sink.
func (p *Player) SendMessage(message []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if message[0] == protocol.StateMessage {
		p.states = append(p.states, bytes.Clone(message))
		return
	}
	p.messages = append(p.messages, bytes.Clone(message))
	if tick, notice, err := protocol.ReadNotice(message[1:]); err == nil && notice.Source != 0 {
		if newest, heard := p.newest[notice.Source]; heard && protocol.After(newest, tick) {
			p.Overtaken++
		}
		p.newest[notice.Source] = tick
	}
}

// Time returns the moment at which a tick ends, on a clock that only ticks.
func (p *Player) Time(tick world.Tick) time.Time {
	return time.Unix(0, 0).Add(time.Duration(tick) * p.engine.Rules().Period)
}

// Receive gives the replica what has arrived by the end of tick.
func (p *Player) Receive(tick world.Tick) error {
	for _, datagram := range p.sent {
		p.down = launch(p.down, p.Down, datagram, tick)
	}
	p.sent = p.sent[:0]
	errs := append(p.receiveStates(tick), p.receiveMessages(tick)...)
	for _, f := range landed(&p.down, tick) {
		errs = append(errs, p.Feed.ReceiveDatagram(f.datagram, p.Time(tick)))
	}
	return errors.Join(errs...)
}

func (p *Player) receiveStates(tick world.Tick) (errs []error) {
	for _, message := range p.states {
		_, low, _, _ := protocol.ReadState(message[1:])
		arrives := protocol.NearestTick(tick, low)
		if p.States != nil {
			arrives = p.States(message, arrives)
		}
		p.stream = append(p.stream, flight{message, arrives})
	}
	for p.states = nil; len(p.stream) > 0 && p.stream[0].arrives <= tick; p.stream = p.stream[1:] {
		errs = append(errs, p.Feed.ReceiveMessage(p.stream[0].datagram))
	}
	return errs
}

func (p *Player) receiveMessages(tick world.Tick) (errs []error) {
	key := func(message []byte) (world.Tick, world.ID) {
		low, notice, _ := protocol.ReadNotice(message[1:])
		return protocol.NearestTick(tick, low), notice.Source
	}
	slices.SortStableFunc(p.messages, func(a, b []byte) int {
		tickA, sourceA := key(a)
		tickB, sourceB := key(b)
		return cmp.Or(cmp.Compare(tickA, tickB), cmp.Compare(sourceA, sourceB))
	})
	for ; len(p.messages) > 0; p.messages = p.messages[1:] {
		if sent, _ := key(p.messages[0]); sent+p.StreamDelay > tick {
			break
		}
		errs = append(errs, p.Feed.ReceiveMessage(p.messages[0]))
	}
	return errs
}

// Transmit sends what the replica has to say at the end of tick, and gives the server what has
// arrived by then.
func (p *Player) Transmit(tick world.Tick) {
	p.Feed.Flush(p.Time(tick),
		func(datagram []byte) { p.up = launch(p.up, p.Up, bytes.Clone(datagram), tick) },
		func(message []byte) { p.requests = append(p.requests, bytes.Clone(message)) })
	if p.Paused {
		return
	}
	for _, f := range landed(&p.up, tick) {
		p.Deliver(f.datagram)
	}
	for ; len(p.requests) > 0; p.requests = p.requests[1:] {
		seen, item, err := protocol.ReadInputMessage(p.requests[0][1:])
		if err == nil {
			err = p.InputQueue.ReceiveRequest(seen, item)
		}
		if errors.Is(err, session.ErrQueueFull) {
			break
		}
		p.count(err)
	}
}

// Deliver gives the server a datagram at once.
func (p *Player) Deliver(datagram []byte) {
	if datagram[0] == protocol.RelayDatagram {
		p.count(p.InputQueue.ReceiveRelay(datagram[1:]))
		return
	}
	inputs := protocol.Inputs{Held: datagram[0] == protocol.HeldDatagram, MayRest: p.MayRest}
	err := inputs.Read(datagram[1:])
	if err == nil {
		err = p.InputQueue.ReceiveInputs(&inputs)
	}
	p.count(err)
}

func (p *Player) count(err error) {
	if err != nil {
		p.Refused++
	}
}

func launch(flights []flight, network func([]byte, world.Tick) []world.Tick, datagram []byte, tick world.Tick) []flight {
	if network == nil {
		return append(flights, flight{datagram, tick})
	}
	for _, arrives := range network(datagram, tick) {
		flights = append(flights, flight{datagram, arrives})
	}
	return flights
}

// landed takes out the flights that have arrived, in order of arrival.
func landed(flights *[]flight, tick world.Tick) []flight {
	all := *flights
	slices.SortStableFunc(all, func(a, b flight) int { return cmp.Compare(a.arrives, b.arrives) })
	n := 0
	for n < len(all) && all[n].arrives <= tick {
		n++
	}
	*flights = all[n:]
	return all[:n]
}
