package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/node/access"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

const (
	// graceTicks is shorter than the longest absence, so that some avatars leave for want of a player.
	graceTicks = 30
	// While nodes fail, every other player is restless, and stays this much shorter, so that logins meet faults.
	restlessHaste = 3
)

// remoteClient is a person's client program while nodes fail. It knows only what a real one does:
// it logs in on any machine, and comes back when it loses its connection.
type remoteClient struct {
	sim      *simulator
	name     string
	restless bool
	resume   string
	// voided is the last resume token that a kick has ended, and ban is set while the store has one.
	voided string
	ban    *access.Ban
	// orders counts those of the game master that are not confirmed.
	orders int
	// socket is the newest connection, or nil.
	socket *socket
	// back is set once it has had an exact view since the end of the faults.
	back bool
}

// socket is one connection. It implements session.Peer.
type socket struct {
	login.Binding
	// Player has the replica of the last welcome.
	*local.Player
	client  *remoteClient
	process *process
	// player is whom it plays, in the world that has welcomed it, or nil.
	player        *player
	ended, queued bool
	transferState
}

// addClients has each log in soon, and new characters start in the clusters.
func (sim *simulator) addClients() {
	starts := map[string]geom.Vec3{}
	for n := range sim.options.Players {
		c := &remoteClient{sim: sim, name: playerName(n), restless: n%2 == 1}
		sim.clients = append(sim.clients, c)
		starts[c.name] = sim.rules.Grid.Bounds.Clamp(startOf(sim.rules.Scenario, n, sim.random))
		c.later(sim.between(sim.period, joinTicks*sim.period), c.connect)
	}
	sim.rules.Start = func(name string) geom.Vec3 { return starts[name] }
}

func (c *remoteClient) later(delay time.Duration, run func()) {
	was := c.socket
	c.sim.schedule(c.sim.now+delay, nil, func() {
		if c.socket == was {
			run()
		}
	})
}

// connect leaves any connection open that the client has, for the server to replace.
func (c *remoteClient) connect() {
	sim := c.sim
	s, hello := &socket{client: c, process: pick(&sim.timeline, sim.machines).process}, protocol.Hello{Guest: c.name}
	if s.Peer, c.socket = s, s; c.resume != "" && sim.oneIn(2) {
		hello = protocol.Hello{Resume: c.resume}
	}
	if s.process.dead {
		s.end(sim.period)
		return
	}
	sim.sockets, hello.Capabilities = append(sim.sockets, s), []string{protocol.TransferCapability, protocol.QueueCapability}
	admitted := c.expectRefusal(hello)
	s.process.node.Admit(&s.Binding, hello, 4*sim.timeout, s.Restart, func(err error) {
		if why, refused := errors.AsType[*protocol.Refusal](err); refused {
			s.Close(why)
		} else if err != nil {
			s.end(sim.period)
		} else {
			admitted()
			c.stayFor(s)
		}
	})
}

// stayFor plans what a restless client does next with a connection.
func (c *remoteClient) stayFor(s *socket) {
	if sim := c.sim; c.restless {
		c.later(sim.period*time.Duration(shortestStay+sim.random.IntN(longestStay-shortestStay))/restlessHaste, func() { c.change(s) })
	}
}

// change logs out, drops the connection, or makes a new one over it.
func (c *remoteClient) change(s *socket) {
	sim := c.sim
	absence := sim.upTo(longestAbsence * sim.period)
	if sim.hasSpaces() && sim.oneIn(2) { // long enough for an instance to go
		absence += longestAbsence * sim.period
	}
	switch choice := sim.random.IntN(5); {
	case s.ended || c.socket != s || sim.injector.ended:
	case choice == 0:
		c.connect()
	case choice <= 2:
		s.end(absence)
	default:
		p, asked := s.player, sim.passages
		s.leaveWorld()
		s.process.node.Logout(&s.Binding, func(err error) {
			if err == nil && p != nil && !sim.rules.Stays { // which may keep the avatar in the world
				sim.checker.confirmed(p, asked)
			}
			s.end(0)
		})
		if sim.oneIn(2) { // as if on another device, which does not wait for the logout
			c.later(absence, c.connect)
		}
	}
}

// end closes the connection, and has the client come back after a while unless it has a newer one.
func (s *socket) end(absence time.Duration) {
	if s.ended {
		return
	}
	s.ended = true
	s.leaveWorld()
	s.process.node.Drop(&s.Binding)
	s.endTransfer()
	sim := s.client.sim
	sim.sockets = slices.DeleteFunc(sim.sockets, func(other *socket) bool { return other == s })
	if s.client.socket == s {
		s.client.later(absence, s.client.connect)
	}
}

func (s *socket) leaveWorld() {
	if p := s.player; p != nil && p.socket == s {
		p.socket, p.connection = nil, nil
	}
	s.player = nil
}

// Close implements session.Peer, as do the next two.
func (s *socket) Close(why *protocol.Refusal) {
	sim := s.client.sim
	if why.Code == protocol.CodeUnreadable || why.Code == protocol.CodeDenied && sim.options.faulted == nil {
		sim.result.violate(sim.latest, "login", "%s is refused: %v", s.client.name, why)
	}
	s.end(sim.between(sim.period, 4*sim.period))
}

func (s *socket) StopInputs(context.Context) {}

func (s *socket) Restart(_ context.Context, welcome *protocol.Welcome) error {
	if s.first != nil { // the client does not read this stream, and will resume
		s.end(0)
	}
	t := s.process.sender(world.SpaceID{Name: cmp.Or(welcome.Space, world.MainSpace), Instance: welcome.Instance}, welcome.Tick)
	if s.leaveWorld(); s.ended || t == nil {
		return context.Canceled
	}
	if t.process != s.process {
		t.sim.spaceCounts.Relayed++
	}
	p := t.generation.players[welcome.Avatar]
	c := newConnection(p, t.generation.begun)
	s.client.resume, s.player, s.Player = welcome.ResumeToken, p, &local.Player{}
	if err := s.Welcome(t.engine, welcome, c.handlers()); err != nil {
		return err
	}
	c.replica = s.Replica
	// The node connects it in the event that is posted when this returns, or never.
	s.process.Post(func() { s.process.Post(func() { s.play(t, c) }) })
	return nil
}

func (s *socket) play(gateway *nodeRuntime, c *connection) {
	p := s.player
	if p != c.player || s.Replica != c.replica {
		return
	} else if s.Queue() == nil {
		if gateway.process != s.process && gateway.current() { // a relay has to ask the other node first
			s.process.After(gateway.sim.period/8, func() { s.play(gateway, c) })
		}
		return
	}
	if p.socket != s && p.connected() && p.socket.Queue() != nil && s.process == gateway.process { // one whose character is being edited has none
		gateway.generation.result.violate(gateway.tick, "login", "%s has two connections, on %s and %s", p.name, p.gateway.machine.name, gateway.machine.name)
	}
	if gateway.generation.checkers.roster[p.id] {
		gateway.generation.result.Reconnects++
		if p.gateway != nil && p.gateway != gateway {
			gateway.sim.counts.Takeovers++
		}
	}
	p.socket, p.gateway, p.session, p.played, s.InputQueue = s, gateway, s.Player, world.Tick(0), s.Queue()
	p.use(c)
}
