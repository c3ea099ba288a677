package transport_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/client"
)

const cameBack = `["enter" "disconnect" "reset true" "reconnect" "enter"]`

// back waits for a client's next login, and for a snapshot on that connection.
func (s *stage) back(d *diary) *guest {
	s.t.Helper()
	g := s.nextGuest()
	eventually(s.t, "the client has moved", func() bool {
		return d.ResumeToken() == s.token() && d.Connected()
	})
	g.showTo(d.Client)
	return g
}

func (s *stage) token() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.resume
}

func endsWith(t *testing.T, c *client.Client, code client.Code) {
	t.Helper()
	eventually(t, "the client has ended", func() bool { return c.Err() != nil })
	if closed, ok := errors.AsType[*client.CloseError](c.Err()); !ok || closed.Code != code {
		t.Errorf("the client ended with %v, want %s", c.Err(), code)
	}
}

func TestClientsAreToldOfNodesOnlyWhenThoseChange(t *testing.T) {
	t.Parallel()
	n := newStage(t).node("a", func(o *network.ServerOptions) { o.PublicAddress = "play.example.com:0" })
	if _, port, _ := strings.Cut(n.Addr().String(), ":"); n.Endpoint().Address != "play.example.com:"+port {
		t.Errorf("a node on %s states the address %s", n.Addr(), n.Endpoint().Address)
	}
	b, c := protocol.Endpoint{Node: "b", Address: "127.0.0.1:1"}, protocol.Endpoint{Node: "c", Address: "127.0.0.1:2"}
	n.Advertise([]protocol.Endpoint{b})
	ann, _ := n.dial(client.Dial, client.Options{Guest: "ann", NoReconnect: true})
	want := []client.Node{{Name: "a", Address: n.Addr().String(), CertificateSHA256: n.Endpoint().CertificateSHA256}, {Name: "b", Address: b.Address}}
	if got := ann.Nodes(); !slices.Equal(got, want) {
		t.Errorf("at login the client knows %v, want %v", got, want)
	}
	n.Advertise([]protocol.Endpoint{b, c})
	eventually(t, "the client knows the new node", func() bool { return len(ann.Nodes()) == 3 })
	before := n.traffic.MessageBytes.Load()
	if n.Advertise([]protocol.Endpoint{c, b}); n.traffic.MessageBytes.Load() != before {
		t.Error("the same nodes were sent again")
	}
}

func TestAMovedClientResumesOnANodeThatTakesIt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	nodes := s.cluster(4)
	ann, g := nodes[0].dial(client.Dial, client.Options{Guest: "ann"})
	nodes[1].stop()
	for _, n := range []*node{nodes[0], nodes[2]} {
		n.refusal.Store(protocol.Refuse(protocol.CodeUnavailable, "draining"))
	}
	token := ann.ResumeToken()
	g.Close(protocol.Refuse(protocol.CodeMoved, "draining"))
	if g = s.back(ann); g.node != nodes[3] || g.hello.Resume != token || ann.Nodes()[0].Name != "n3" {
		t.Errorf("the client said %+v to %s", g.hello, g.node.options.Node)
	}
	ann.want(t, cameBack)
	must(t, ann.Logout(bounded(t)))
}

func TestAClientLearnsOfAMoveDespiteLoss(t *testing.T) {
	t.Parallel()
	n := newStage(t).node("n0")
	path, dial := newPath(t)
	ann, g := n.dial(dial, client.Options{Guest: "ann", NoReconnect: true})
	path.toLose.Store(2)
	g.Close(protocol.Refuse(protocol.CodeMoved, "draining"))
	n.stop()
	eventually(t, "the client has ended", func() bool { return ann.Err() != nil })
	if closed, ok := errors.AsType[*client.CloseError](ann.Err()); !ok || *closed != (client.CloseError{Code: client.CodeMoved, Reason: "draining"}) {
		t.Errorf("the client ended with %v", ann.Err())
	}
}

func TestAClientComesBackOnlyWhenItIsWelcome(t *testing.T) {
	t.Parallel()
	for code := protocol.CodeLoggedOut; code.String() != "unknown"; code++ {
		s := newStage(t)
		ann, g := s.node("a").dial(client.Dial, client.Options{Guest: "ann"})
		if g.Close(protocol.Refuse(code, "because")); code.Retry() || code == protocol.CodeSessionEnded {
			s.back(ann)
			ann.want(t, cameBack)
		} else {
			endsWith(t, ann.Client, client.Code(code))
			ann.want(t, `["enter"]`)
		}
		ann.Close()
	}
}

func TestAClientWhoseSessionHasEndedLogsInAfresh(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	n := s.node("a")
	expire := func(g *guest) {
		s.welcome(0)
		g.Close(protocol.Refuse(protocol.CodeShutdown, "stopping"))
	}
	renew := func(context.Context) (string, error) { return "second", nil }
	for want, options := range map[*protocol.Hello]client.Options{
		{Version: protocol.Version, Guest: "ann"}:    {Guest: "ann", Resume: "long over"},
		{Version: protocol.Version, Token: "second"}: {Token: "first", NewToken: renew},
	} {
		ann, g := n.dial(client.Dial, options)
		expire(g)
		if g = s.back(ann); g.hello.Guest != want.Guest || g.hello.Token != want.Token || g.hello.Resume != "" {
			t.Errorf("the client said %+v, want %+v", g.hello, want)
		}
		ann.Close()
	}
	ann, g := n.dial(client.Dial, client.Options{Resume: s.token()})
	expire(g)
	endsWith(t, ann.Client, client.CodeSessionEnded)
}

func TestReconnectingCanBeBoundedOrTurnedOff(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	n := s.node("a")
	ann, g := n.dial(client.Dial, client.Options{Guest: "ann", NoReconnect: true})
	g.Close(protocol.Refuse(protocol.CodeMoved, "draining"))
	endsWith(t, ann.Client, client.CodeMoved)

	ann, g = n.dial(client.Dial, client.Options{Guest: "ann", ReconnectFor: 2 * time.Second})
	refusal := protocol.Refuse(protocol.CodeUnavailable, "no store")
	n.refusal.Store(refusal)
	n.hellos.Store(0)
	g.Close(refusal)
	if endsWith(t, ann.Client, client.CodeUnavailable); !strings.Contains(ann.Err().Error(), "gave up") || n.hellos.Load() > 9 {
		t.Errorf("after %d attempts the client says %v", n.hellos.Load(), ann.Err())
	}
}

func TestAClientOutlastsItsOnlyServer(t *testing.T) {
	t.Parallel()
	for name, crash := range map[string]bool{"stop": false, "crash": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			first := s.node("")
			socket, dial := newPath(t)
			ann, _ := first.dial(dial, client.Options{Guest: "ann"})
			socket.silenced.Store(crash)
			if first.stop(); !crash {
				eventually(t, "the client knows", func() bool { return !ann.Connected() })
				if err := ann.Send("add reliably", addend{1}); !errors.Is(err, client.ErrReconnecting) {
					t.Errorf("an order without a connection gave %v", err)
				}
			}
			s.node("", func(o *network.ServerOptions) { o.Address, o.DataDir = first.Addr().String(), first.options.DataDir })
			socket.silenced.Store(false)
			s.back(ann)
			ann.want(t, cameBack)
		})
	}
}

func TestAClientLeavesASilentNodeButNotAPausedWorld(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	nodes := s.cluster(2, func(o *network.ServerOptions) { o.Patience = 2 * time.Second })
	socket, dial := newPath(t)
	ann, _ := nodes[0].dial(dial, client.Options{Guest: "ann"})
	if time.Sleep(3 * time.Second); nodes[1].hellos.Load() > 0 {
		t.Fatal("the client left a living node that had no snapshots for it")
	}

	socket.dead.Store(new(nodes[0].Addr().String()))
	died := time.Now()
	g := s.back(ann)
	// The last heartbeat came before that, and QUIC alone would have taken 30 s.
	took := time.Since(died)
	if t.Log("back after", took); g.node != nodes[1] || took < 2*time.Second-3*protocol.Heartbeat || took > 25*time.Second {
		t.Errorf("the client was on %s after %s", g.node.options.Node, took)
	}
	ann.want(t, cameBack)
}

func TestAHeartbeatReachesAClientThatSendsNothing(t *testing.T) {
	t.Parallel()
	r := loginRaw(t, newStage(t).node("a").Addr().String(), "ann")
	for range 3 {
		if beat, err := r.messages.ReadByte(); err != nil || beat != 0 {
			t.Fatalf("got %d, %v", beat, err)
		}
	}
}

func TestAClientKeepsASilentConnectionWhileNoOtherWorks(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	nodes := s.cluster(2)
	socket, dial := newPath(t)
	ann, g := nodes[0].dial(dial, client.Options{Guest: "ann"})
	nodes[1].refusal.Store(protocol.Refuse(protocol.CodeUnavailable, "recovering"))
	socket.dead.Store(new(nodes[0].Addr().String()))
	must(t, ann.Send("add reliably", addend{1}))
	eventually(t, "the other node has said no", func() bool { return nodes[1].hellos.Load() > 0 })

	socket.dead.Store(nil)
	eventually(t, "the order that was under way arrives", g.InputQueue().HasRequests)
	g.SendSnapshot(g.snapshot())
	g.showTo(ann.Client)
	ann.want(t, `["enter"]`)
}
