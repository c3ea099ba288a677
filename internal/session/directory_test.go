package session_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const a, b, c grid.NodeID = 1, 2, 3

var ann = ident.OfPlayer("ann")

// town is three directories, whose messages wait until a test delivers them.
type town struct {
	testing.TB
	rules *world.Rules
	nodes map[grid.NodeID]*session.Directory
	mail  map[[2]grid.NodeID][][]byte
	// sent has every message.
	sent [][]byte
}

type courier struct {
	*town
	from grid.NodeID
}

func (c courier) Rush(to grid.NodeID, message []byte) { c.Post(to, message) }

func (c courier) Post(to grid.NodeID, message []byte) {
	way := [2]grid.NodeID{c.from, to}
	c.mail[way], c.sent = append(c.mail[way], bytes.Clone(message)), append(c.sent, bytes.Clone(message))
}

// newTown has those nodes meet.
func newTown(t testing.TB, rules *world.Rules, met ...grid.NodeID) *town {
	w := &town{TB: t, rules: rules, nodes: map[grid.NodeID]*session.Directory{}, mail: map[[2]grid.NodeID][][]byte{}}
	for _, node := range []grid.NodeID{a, b, c} {
		w.nodes[node] = session.NewDirectory(rules, courier{w, node}, func(*world.Rows, world.Tick) {})
	}
	w.meet(met...)
	return w
}

func (w *town) meet(nodes ...grid.NodeID) {
	for i, node := range nodes {
		w.nodes[node].Meet(slices.Delete(slices.Clone(nodes), i, i+1))
	}
}

func (w *town) deliver(from grid.NodeID, to ...grid.NodeID) {
	for _, node := range to {
		way := [2]grid.NodeID{from, node}
		for ; len(w.mail[way]) > 0; w.mail[way] = w.mail[way][1:] {
			if err := w.nodes[node].Receive(from, w.mail[way][0]); err != nil {
				w.Fatal(err)
			}
		}
	}
}

func (w *town) host(gateway grid.NodeID) (*session.Session, *session.InputQueue) {
	session := session.NewSession(w.rules, ann, func(session.Departure) {})
	w.nodes[gateway].Host(session, "ann")
	return session, session.Connect(nowhere{})
}

func (w *town) carry(clientState *session.ClientState, to grid.NodeID) *session.ClientState {
	data, err := clientState.AppendBinary(nil)
	if err == nil {
		clientState, err = session.DecodeClientState(data, w.nodes[to].Session(ann))
	}
	if err != nil {
		w.Fatal(err)
	}
	return clientState
}

func TestAnAvatarThatOutrunsTheNewsOfItsLoginIsNotLoggedOut(t *testing.T) {
	w := newTown(t, compile(t).Rules(), a, b, c)
	last, _ := w.host(a)
	last.Leave()
	w.deliver(a, b, c)
	w.nodes[a].Forget(last)
	w.deliver(a, b)
	next, _ := w.host(b)

	clientState := w.carry(session.NewClientState(next, 1), c)
	var collector session.Collector
	if collector.Collect(clientState, 1, 2); len(collector.Leaves) > 0 {
		t.Error("it leaves, as its last session did")
	}
	if w.deliver(a, c); w.nodes[c].Name(ann) != "ann" {
		t.Error("the end of its last session has erased its name")
	}
	if w.deliver(b, c); !clientState.Connected() {
		t.Error("its client state has not found the connection")
	}
}

func TestANodeThatJoinsDuringATakeoverFindsTheNewGateway(t *testing.T) {
	w := newTown(t, compile(t).Rules(), a, b)
	last, inputQueue := w.host(a)
	last.Disconnect(inputQueue)
	w.deliver(a, b)
	w.host(b)
	for range 5 { // the old gateway has other players, and has not heard yet
		w.nodes[a].Host(session.NewSession(w.rules, ann+1, nil), "bob")
	}
	w.meet(a, b, c)
	w.deliver(a, c)
	w.deliver(b, c)
	if !session.NewClientState(w.nodes[c].Session(ann), 1).Connected() {
		t.Error("the player has no connection there")
	}
}

// converse has a client state on c take inputs from a gateway on a, and send back all that it can.
func converse(w *town) {
	_, inputQueue := w.host(a)
	w.deliver(a, c)
	clientState := session.NewClientState(w.nodes[c].Session(ann), 1)
	clientState.Connected()
	w.deliver(c, a)
	inputs := protocol.Inputs{Newest: 1, Count: 1}
	inputs.Items[0] = []byte{0, 7}
	if inputQueue.ReceiveInputs(&inputs) != nil || inputQueue.ReceiveRelay([]byte("hello")) != nil {
		w.Fatal("the input queue refuses what is valid")
	}
	w.nodes[c].Tell(ann, []byte("news"), 1, 0)
	var saves world.Rows
	saves.Add(w.rules.Avatar, w.rules.NewAvatar("ann"))
	w.nodes[c].Save(&saves, 2)
	clientState.Session().Left(session.Departure{Row: w.rules.NewAvatar("ann"), Tick: 3})
}

func FuzzDirectoryReceive(f *testing.F) {
	rules := compile(f).Rules()
	w := newTown(f, rules, a, c)
	converse(w)
	w.nodes[a].Forget(w.nodes[a].Session(ann))
	for i, message := range w.sent {
		f.Add(message, w.sent[(i+1)%len(w.sent)])
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		w := newTown(t, rules, a, c)
		converse(w)
		for _, message := range [][]byte{first, second} {
			_, _ = w.nodes[a].Receive(c, message), w.nodes[c].Receive(a, message)
		}
	})
}
