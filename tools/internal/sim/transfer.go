package sim

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// transferTicks is how long an avatar stays on another node before its client is transferred.
const transferTicks = 6

// transferState is a socket's part in a transfer. The player stays with the first socket until that has said to switch
// and the second has been continued, in whichever order.
type transferState struct {
	// first and second are the other socket.
	first, second       *socket
	suspended, switched bool
	// queue is set once a second socket has been continued, and unread is what has come on its stream.
	queue  *session.InputQueue
	unread [][]byte
}

var _ session.Transferable = (*socket)(nil)

// beginTransfer takes an invitation. Some nodes cannot be reached.
func (s *socket) beginTransfer(message []byte) {
	sim := s.client.sim
	invitation, err := protocol.ReadTransfer(message[1:])
	if err != nil {
		sim.result.violate(sim.latest, "login", "%s: %v", s.client.name, err)
		return
	}
	if s.dropSecond(); sim.oneIn(8) {
		return
	}
	to := sim.machines[slices.IndexFunc(sim.machines, func(m *machine) bool { return m.name == invitation.To.Address })]
	sim.schedule(sim.now+sim.upTo(2*sim.period), nil, func() {
		if s.ended || s.second != nil || to.process.dead {
			return
		}
		second := &socket{client: s.client, process: to.process}
		second.Peer, second.first, s.second, sim.sockets = second, s, second, append(sim.sockets, second)
		hello := protocol.Hello{Ticket: invitation.Ticket, Capabilities: []string{protocol.TransferCapability}}
		to.process.node.Admit(&second.Binding, hello, 4*sim.timeout, nil, func(err error) {
			if err != nil {
				second.end(0)
			}
		})
	})
}

// Suspend implements session.Transferable, as do the next three.
func (s *socket) Suspend() (session.PeerState, bool) {
	if s.ended {
		return session.PeerState{}, false
	}
	s.suspended, s.Paused = true, true
	if s.second != nil {
		s.client.sim.trigger.aimAtTransfer(s.process, s.second.process)
	}
	return session.PeerState{}, true
}

func (s *socket) Resume() { s.suspended, s.Paused = false, false }

func (s *socket) Switch() {
	s.switched = true
	s.completeTransfer()
}

func (s *socket) Continue(_ session.PeerState, queue *session.InputQueue) {
	if s.queue = queue; s.first != nil {
		s.first.completeTransfer()
	}
}

func (t *faultTrigger) aimAtTransfer(from, to *process) {
	if t.inject != nil && t.step == duringTransfer {
		// Not from within the node's event, which a real crash cannot interrupt and then let go on.
		t.schedule(t.now, nil, func() { t.reached(duringTransfer, from.machine, to.machine) })
	}
}

// completeTransfer gives the player to the second socket, if both are ready.
func (s *socket) completeTransfer() {
	c, second, p := s.client, s.second, s.player
	switch {
	case !s.switched || second != nil && second.queue == nil:
		return
	case second == nil || p == nil || p.socket != s || c.socket != s:
		s.end(c.sim.period)
		return
	}
	s.second, second.first, s.player = nil, nil, nil
	second.Player, second.player, p.socket, c.socket = s.Player, p, second, second
	second.InputQueue, second.Paused = second.queue, false
	for _, message := range second.unread {
		second.SendMessage(message)
	}
	s.end(0)
	if i := slices.IndexFunc(p.generation.order, func(t *nodeRuntime) bool { return t.process == second.process }); i >= 0 {
		p.gateway = p.generation.order[i]
	}
	c.sim.counts.Transfers++
	p.connection.link.disturb(p.generation.begun)
	c.stayFor(second)
}

// endTransfer follows the end of either socket.
func (s *socket) endTransfer() {
	s.dropSecond()
	if first := s.first; first != nil {
		s.first, first.second = nil, nil
		first.completeTransfer()
	}
}

func (s *socket) dropSecond() {
	if second := s.second; second != nil {
		s.second, second.first = nil, nil
		second.end(0)
	}
}

// SendSnapshot implements session.Peer. A second socket has no player yet.
func (s *socket) SendSnapshot(datagram []byte) {
	if s.first != nil {
		s.first.SendSnapshot(datagram)
	} else if s.Player != nil {
		s.Player.SendSnapshot(datagram)
	}
}
