package transport_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/transport/client"
)

// stage is real servers around a world of one player, in which only what a test does happens.
type stage struct {
	t      *testing.T
	rules  *world.Rules
	guests chan *guest
	// world, if not nil, is the description in every welcome.
	world *protocol.World
	// space is the one that they name.
	space string

	mu      sync.Mutex
	issued  int
	resume  string
	current *guest
}

func newStage(t *testing.T) *stage {
	program, err := tickio.Compile("quarry", config.Default().Settings(), quarry(nil))
	must(t, err)
	return &stage{t: t, rules: program.Rules(), guests: make(chan *guest, 64)}
}

type node struct {
	network.Server
	stage   *stage
	options network.ServerOptions
	traffic protocol.Traffic
	// refusal, if not nil, is the answer to every hello.
	refusal atomic.Pointer[protocol.Refusal]
	hellos  atomic.Int32
	stop    func()
}

func (s *stage) node(name string, change ...func(*network.ServerOptions)) *node {
	n := &node{stage: s}
	n.options = network.ServerOptions{
		Address: "127.0.0.1:0", Node: name, DataDir: s.t.TempDir(), Secret: []byte("the same on every node"),
		Limits: network.Limits(config.Default().Limits), Tick: s.rules.Period, Login: n, Traffic: &n.traffic,
		Refused: func(string) {}, Log: slog.New(slog.NewTextHandler(s.t.Output(), nil)),
	}
	n.options.Limits.Connections = 100
	for _, apply := range change {
		apply(&n.options)
	}
	var err error
	n.Server, err = network.Listen(n.options)
	must(s.t, err)
	n.stop = sync.OnceFunc(func() { must(s.t, n.Close()) })
	s.t.Cleanup(n.stop)
	return n
}

// cluster returns nodes that know of each other.
func (s *stage) cluster(size int, change ...func(*network.ServerOptions)) (nodes []*node) {
	for i := range size {
		nodes = append(nodes, s.node(fmt.Sprint("n", i), change...))
	}
	for _, n := range nodes {
		var others []protocol.Endpoint
		for _, other := range nodes {
			if endpoint := other.Endpoint(); other != n {
				endpoint.Node = other.options.Node
				others = append(others, endpoint)
			}
		}
		n.Advertise(others)
	}
	return nodes
}

const avatar = world.ID(77)

// welcome spends the last resume token.
func (s *stage) welcome(tick world.Tick) *protocol.Welcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.issued++
	s.resume = fmt.Sprint("resume", s.issued)
	return &protocol.Welcome{
		Version: protocol.Version, Player: "ann", Avatar: avatar, ResumeToken: s.resume, Tick: tick, Space: s.space,
		World: cmp.Or(s.world, protocol.Describe(s.rules)),
	}
}

func (n *node) Admit(_ context.Context, hello protocol.Hello, peer session.Peer, welcome func(*protocol.Welcome) error) (session.Binding, error) {
	s := n.stage
	n.hellos.Add(1)
	if refusal := n.refusal.Load(); refusal != nil {
		return nil, refusal
	}
	g := &guest{Peer: peer, node: n, hello: hello}
	g.openInputQueue(1000)
	s.mu.Lock()
	old, valid := s.current, hello.Resume == "" || hello.Resume == s.resume
	if valid {
		s.current = g
	}
	s.mu.Unlock()
	if !valid {
		return nil, protocol.Refuse(protocol.CodeSessionEnded, "the session has ended")
	}
	if old != nil {
		old.Close(protocol.Refuse(protocol.CodeReplaced, "replaced"))
	}
	err := welcome(s.welcome(1000))
	s.guests <- g
	return g, err
}

// guest is the server's side of one connection.
type guest struct {
	session.Peer
	node       *node
	hello      protocol.Hello
	inputQueue atomic.Pointer[session.InputQueue]
	header     protocol.Header
}

func (s *stage) nextGuest() *guest {
	s.t.Helper()
	select {
	case g := <-s.guests:
		return g
	case <-time.After(patience):
		s.t.Fatal("nobody has logged in")
		return nil
	}
}

func (g *guest) InputQueue() *session.InputQueue { return g.inputQueue.Load() }
func (*guest) Drop()                             {}
func (*guest) Logout(context.Context) error      { return nil }

// openInputQueue starts a fresh view.
func (g *guest) openInputQueue(tick uint16) {
	g.header = protocol.Header{Seq: protocol.FirstSeq - 1, Tick: tick}
	g.inputQueue.Store(session.NewSession(g.node.stage.rules, avatar, nil).Connect(g.Peer))
}

// snapshot returns the next, which spawns the avatar.
func (g *guest) snapshot() []byte {
	g.header.Seq++
	g.header.Tick++
	return append(codec.AppendU64(protocol.AppendRecordStart(g.header.Append(nil), 0, protocol.OpSpawn|protocol.IsMine), avatar), 0)
}

// showTo sends snapshots until the client has the newest.
func (g *guest) showTo(c *client.Client) {
	g.node.stage.t.Helper()
	until(g.node.stage.t, c, "a snapshot has arrived", func(r *client.Replica) bool {
		if r.Self() != nil && uint16(r.Tick()) == g.header.Tick {
			return true
		}
		g.SendSnapshot(g.snapshot())
		return false
	})
}

// diary notes what a client's handlers are told.
type diary struct {
	*client.Client
	events []string
}

func (n *node) dial(dial dialFunc, options client.Options) (*diary, *guest) {
	t, d := n.stage.t, &diary{}
	t.Helper()
	note := func(event string) { d.events = append(d.events, event) }
	options.Address, options.CertificateSHA256 = n.Addr().String(), n.Endpoint().CertificateSHA256
	options.Handlers.Enter = func(*client.Entity) { note("enter") }
	options.Handlers.Leave = func(_ *client.Entity, why client.Reason) { note(fmt.Sprint("reset ", why == client.ReasonReset)) }
	options.Handlers.Restart = func(*client.Replica) { note("restart") }
	options.Handlers.Disconnect = func(error) { note("disconnect") }
	options.Handlers.Reconnect = func(*client.Replica) { note("reconnect") }
	options.Handlers.ViewError = func(err error) { t.Errorf("a view error: %v", err) }
	var err error
	d.Client, err = dial(bounded(t), options)
	must(t, err)
	t.Cleanup(d.Close)
	g := n.stage.nextGuest()
	g.showTo(d.Client)
	return d, g
}

func (d *diary) want(t *testing.T, events string) {
	t.Helper()
	d.Do(func(*client.Replica) {
		if got := fmt.Sprintf("%q", d.events); got != events {
			t.Errorf("the handlers were told %s, want %s", got, events)
		}
	})
}
