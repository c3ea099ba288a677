package session_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// transferScene has ann's connection on a, and her client state on b, where it is transferred to.
type transferScene struct {
	*town
	first, second listener
	old           *session.InputQueue
	state         *session.ClientState
	transfer      *session.Transfer
	released      []byte
	tick          world.Tick
}

func newTransferScene(t *testing.T) *transferScene {
	s := &transferScene{town: newTown(t, compile(t).Rules(), a, b, c)}
	playerSession := session.NewSession(s.rules, ann, func(session.Departure) {})
	s.nodes[a].Host(playerSession, "ann")
	s.old = playerSession.Connect(&s.first)
	s.state = s.carry(session.NewClientState(playerSession, 0), b)
	s.finish(1)
	s.state.Connected()
	s.finish(1)
	s.transfer = s.nodes[b].Expect(session.NewSession(s.rules, ann, func(session.Departure) {}), a, &s.second)
	return s
}

func (s *transferScene) release() {
	if s.released = s.nodes[a].Release(s.old, b, s.transfer.Split()); s.released == nil {
		s.Fatal("the old gateway refuses")
	}
}

func (s *transferScene) accept() { s.transfer.Accept(s.released, "ann") }

func (s *transferScene) deliverAll() {
	for range 3 {
		for _, from := range []grid.NodeID{a, b, c} {
			s.deliver(from, a, b, c)
		}
	}
}

func (s *transferScene) finish(ticks int) {
	for range ticks {
		s.deliverAll()
		s.tick++
		for _, node := range []grid.NodeID{a, b, c} {
			s.nodes[node].Finished(s.tick)
		}
		s.deliverAll()
	}
}

// wantHeard compares what the client reads: the old stream, and then the new.
func (s *transferScene) wantHeard(want string) {
	s.Helper()
	if got := string(slices.Concat(slices.Concat(s.first.heard, s.second.heard)...)); got != want {
		s.Errorf("the client has heard %q, want %q", got, want)
	}
}

func TestANoticeThatGoesRoundByTheOldGatewayIsNotOvertaken(t *testing.T) {
	s := newTransferScene(t)
	s.nodes[a].Tell(ann, []byte("1"), s.tick+1, 0)
	s.release()
	s.nodes[b].Tell(ann, []byte("2"), s.tick+1, 0)
	s.accept()
	s.nodes[b].Tell(ann, []byte("3"), s.tick+1, 0)
	s.nodes[b].Tell(ann, []byte("4"), s.tick+2, 0)
	s.finish(2)
	s.wantHeard("1234")
}

func TestEveryBroadcastOfATransferIsHeardOnce(t *testing.T) {
	s := newTransferScene(t)
	var want strings.Builder
	for n := range 80 {
		switch n {
		case 2:
			s.release()
		case 5:
			s.accept()
		}
		s.nodes[grid.NodeID(1+n%3)].Tell(0, []byte{byte('!' + n)}, s.tick+1, 0)
		want.WriteByte(byte('!' + n))
		s.finish(1)
	}
	s.wantHeard(want.String())
	if s.nodes[a].Transferring() || s.nodes[b].Transferring() {
		t.Error("the transfer does not end")
	}
}

func TestARecordsNoticeThatBothGatewaysGetIsHeardOnce(t *testing.T) {
	s := newTransferScene(t)
	tell := func(node grid.NodeID, id uint64) {
		s.nodes[node].TellHere([]world.ID{ann}, []byte{byte('0' + id)}, id, false)
	}
	tell(a, 1)
	tell(b, 1)
	tell(b, 2)
	s.release()
	tell(a, 2)
	tell(a, 3)
	s.accept()
	s.finish(80)
	tell(b, 3)
	tell(a, 4)
	tell(b, 4)
	s.wantHeard("1234")
}

func TestStateMessagesKeepTheirOrderThroughATransfer(t *testing.T) {
	s := newTransferScene(t)
	send := func(queue *session.InputQueue, n uint16) { queue.SendState([]byte{byte('0' + n)}, protocol.FirstSeq+n) }
	send(s.old, 0)
	send(s.old, 2)
	s.release()
	send(s.old, 1)
	s.deliverAll()
	send(s.old, 3)
	s.accept()
	send(s.transfer.Queue(), 4)
	s.deliverAll()
	s.wantHeard("01234")
}

func TestATransferNeitherLosesNorRepeatsAnInput(t *testing.T) {
	s := newTransferScene(t)
	var taken []byte
	collect := func() {
		var collector session.Collector
		s.finish(1)
		collector.Collect(s.state, 1, s.tick+session.Allowance)
		for _, in := range collector.Inputs {
			taken = append(taken, in.Payload[0])
		}
	}
	send := func(queue *session.InputQueue, n int) {
		if err := queue.ReceiveInputs(counts(n)); err != nil {
			t.Fatal(err)
		}
	}
	send(s.old, 1)
	collect() // the old gateway does not hear of this
	send(s.old, 3)
	s.release()
	s.accept()
	send(s.transfer.Queue(), 2)
	send(s.transfer.Queue(), 5)
	for range 6 {
		collect()
	}
	if !slices.Equal(taken, []byte{0, 1, 2, 3, 4, 5}) {
		t.Errorf("the avatar has taken %v", taken)
	}
}

func TestATransferThatIsAskedForTooLateChangesNothing(t *testing.T) {
	s := newTransferScene(t)
	s.finish(int(s.transfer.Split()))
	if s.nodes[a].Release(s.old, b, s.transfer.Split()) != nil {
		t.Fatal("the old gateway may have sent broadcasts that the new one would send again")
	}
	s.transfer.Cancel()
	s.nodes[c].Tell(0, []byte("1"), s.tick+1, 0)
	s.finish(1)
	s.wantHeard("1")
}
