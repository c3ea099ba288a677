package session_test

import (
	"bytes"
	"fmt"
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
		w.nodes[node] = session.NewDirectory(rules, node, courier{w, node}, func(*world.Rows, world.Tick) {})
	}
	w.meet(met...)
	return w
}

func (w *town) meet(nodes ...grid.NodeID) {
	for _, node := range nodes {
		w.nodes[node].Meet(grid.Layout{Nodes: nodes})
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

// call stands for the calls that come before a login or a takeover.
func (w *town) call(gateway grid.NodeID) {
	for _, other := range w.nodes {
		w.nodes[gateway].Observe(other.Clock())
	}
}

func (w *town) host(gateway grid.NodeID) (*session.Session, *session.InputQueue) {
	w.call(gateway)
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

// everyHome runs a test with ann's home on each node in turn.
func everyHome(t *testing.T, test func(t *testing.T, nodes ...grid.NodeID)) {
	for _, nodes := range [][]grid.NodeID{{a, b, c}, {b, c, a}, {c, a, b}} {
		t.Run(fmt.Sprint("home ", grid.Layout{Nodes: nodes}.Home(ann)), func(t *testing.T) { test(t, nodes...) })
	}
}

func leaves(clientState *session.ClientState) bool {
	var collector session.Collector
	collector.Collect(clientState, 1, 2)
	return len(collector.Leaves) > 0
}

func TestAnAvatarThatOutrunsTheNewsOfItsLoginIsNotLoggedOut(t *testing.T) {
	everyHome(t, func(t *testing.T, nodes ...grid.NodeID) {
		w := newTown(t, compile(t).Rules(), nodes...)
		last, _ := w.host(a)
		w.nodes[c].Session(ann)
		last.Leave()
		w.deliverAll()
		w.nodes[a].Forget(last)
		next, _ := w.host(b)

		clientState := w.carry(session.NewClientState(next, 1), c)
		if leaves(clientState) || !clientState.Connected() {
			t.Error("it leaves, as its last session did, or has no connection")
		}
		if w.deliverAll(); w.nodes[c].Name(ann) != "ann" {
			t.Error("the end of its last session has erased its name")
		}
		next.Leave()
		if w.deliverAll(); !leaves(clientState) {
			t.Error("the end of its last session has cut it off from the news of this one")
		}
	})
}

func TestANodeThatJoinsDuringATakeoverFindsTheNewGateway(t *testing.T) {
	everyHome(t, func(t *testing.T, nodes ...grid.NodeID) {
		w := newTown(t, compile(t).Rules(), a, b)
		last, inputQueue := w.host(a)
		last.Disconnect(inputQueue)
		w.host(b)
		for range 5 { // the old gateway has other players, and has not heard yet
			w.nodes[a].Host(session.NewSession(w.rules, ann+1, nil), "bob")
		}
		w.meet(nodes...)
		clientState := session.NewClientState(w.nodes[c].Session(ann), 1)
		if w.deliverAll(); !clientState.Connected() {
			t.Error("the player has no connection there")
		}
	})
}

func TestANodeWithoutTheAvatarKeepsNoSessionAndCanStillTellThePlayer(t *testing.T) {
	everyHome(t, func(t *testing.T, nodes ...grid.NodeID) {
		w, client := newTown(t, compile(t).Rules(), nodes...), &listener{}
		playerSession := session.NewSession(w.rules, ann, nil)
		w.nodes[a].Host(playerSession, "ann")
		playerSession.Connect(client)
		if w.deliverAll(); w.nodes[b].Tell(ann, []byte("news"), 1, 0) {
			t.Fatal("a node that has never had the player knows the session")
		}
		w.nodes[b].TellByHome(ann, []byte("news"), 1, 0)
		w.deliverAll()
		for _, node := range nodes {
			w.nodes[node].Forward(1, func(grid.NodeID) {})
		}
		if w.deliverAll(); len(client.heard) != 1 || string(client.heard[0]) != "news" {
			t.Errorf("the player has got %q", client.heard)
		}
	})
}

// converse has a client state on c take inputs from a gateway on a, and send back all that it can.
func converse(w *town) {
	_, inputQueue := w.host(a)
	clientState := session.NewClientState(w.nodes[c].Session(ann), 1)
	w.deliverAll()
	clientState.Connected()
	w.deliver(c, a)
	inputs := protocol.Inputs{Newest: 1, Count: 1}
	inputs.Items[0] = []byte{0, 7}
	if inputQueue.ReceiveInputs(&inputs) != nil || inputQueue.ReceiveRelay([]byte("hello")) != nil {
		w.Fatal("the input queue refuses what is valid")
	}
	w.nodes[c].Tell(ann, []byte("news"), 1, 0)
	w.nodes[c].TellByHome(ann+1, []byte("news"), 1, 0)
	w.nodes[c].TellByHome(ann+2, []byte("news"), 1, 0)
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
