package transport_test

import (
	"context"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = testkit.Patience

var must, eventually, bounded, until = testkit.Must, testkit.Eventually, testkit.Bounded, servertest.Until

type hero struct {
	// Total sums the inputs, and Pulse is the tick, so that there is always something to send.
	Total float64 `mesh:"all"`
	Pulse uint64  `mesh:"all"`
}

type rock struct {
	Label region.Text `mesh:"all"`
}

type addend struct{ Value float64 }

// The game's inputs, by their index on the wire.
const addInput, addReliablyInput = 0, 1

// hermit starts the names of players who stand anywhere.
const hermit = "hermit"

// quarry is a game whose other players stand at the origin, among rocks.
func quarry(rocks []geom.Vec3) func(*region.Game) error {
	return func(g *region.Game) error {
		heroes, kind := region.NewKind[hero](g, "hero", region.KindOptions{}), region.NewKind[rock](g, "rock", region.KindOptions{})
		heroes.Avatar(region.AvatarHooks[hero]{Start: func(name string, random *rand.Rand) geom.Vec3 {
			if strings.HasPrefix(name, hermit) {
				return geom.Vec3{X: 22000*random.Float64() - 11000, Y: 22000*random.Float64() - 11000}
			}
			return geom.Vec3{}
		}})
		inputs := []*region.Input[addend]{region.NewInput[addend](g, "add"), region.NewReliableInput[addend](g, "add reliably")}
		heroes.Each(g.Phase("act"), func(c *region.Ctx, h *hero) {
			h.Pulse = uint64(c.Tick())
			for _, input := range inputs {
				for in := range input.Received(c) {
					h.Total += in.Value
				}
			}
		})
		g.OnStart(func(c *region.Ctx) {
			for _, pos := range rocks {
				kind.Spawn(c, region.Body{Pos: pos}, rock{region.NewText(strings.Repeat("granite ", 5))})
			}
		})
		return nil
	}
}

var settings = servertest.Config

type server struct {
	*servertest.Server
	t *testing.T
}

func tryStart(t *testing.T, cfg config.Config, rocks ...geom.Vec3) (*server, error) {
	s, err := servertest.Start(t, cfg, "quarry", quarry(rocks), launch.Extras{})
	return &server{s, t}, err
}

func start(t *testing.T, cfg config.Config, rocks ...geom.Vec3) *server {
	t.Helper()
	s, err := tryStart(t, cfg, rocks...)
	must(t, err)
	return s
}

// options are those of a guest whose view errors fail the test.
func (s *server) options(name string) client.Options {
	status := s.Status()
	return client.Options{
		Address: status.Address, CertificateSHA256: status.CertificateSHA256, Guest: name,
		Handlers: client.Handlers{ViewError: func(err error) { s.t.Errorf("%s's view: %v", name, err) }},
	}
}

type dialFunc = func(context.Context, client.Options) (*client.Client, error)

// login returns once the player sees their avatar.
func login(t *testing.T, dial dialFunc, options client.Options) *client.Client {
	t.Helper()
	c, err := dial(bounded(t), options)
	must(t, err)
	t.Cleanup(c.Close)
	until(t, c, "the avatar is in view", func(r *client.Replica) bool { return r.Self() != nil })
	return c
}

// path is a client's socket. It loses packets that are too large, and all while it is silenced.
type path struct {
	net.PacketConn
	silenced atomic.Bool
	// dead is the address of a node that is cut off.
	dead      atomic.Pointer[string]
	oversized atomic.Int32
	// toLose is how many of the next packets do not reach the client.
	toLose atomic.Int32
}

// maxPayload is what the IPv6 and UDP headers leave of 1,280 bytes.
const maxPayload = 1280 - 40 - 8

func newPath(t *testing.T) (*path, dialFunc) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	p := &path{PacketConn: socket}
	dialer := client.NewDialer(p)
	t.Cleanup(func() { must(t, dialer.Close()) })
	return p, dialer.Dial
}

func (p *path) carries(size int, peer net.Addr) bool {
	if dead := p.dead.Load(); dead != nil && *dead == peer.String() {
		return false
	}
	if size > maxPayload {
		p.oversized.Add(1)
	}
	return size <= maxPayload && !p.silenced.Load()
}

func (p *path) ReadFrom(packet []byte) (int, net.Addr, error) {
	for {
		if n, from, err := p.PacketConn.ReadFrom(packet); err != nil || p.carries(n, from) && p.toLose.Add(-1) < 0 {
			return n, from, err
		}
	}
}

func (p *path) WriteTo(packet []byte, to net.Addr) (int, error) {
	if !p.carries(len(packet), to) {
		return len(packet), nil
	}
	return p.PacketConn.WriteTo(packet, to)
}

func (*path) SetReadBuffer(int) error  { return nil }
func (*path) SetWriteBuffer(int) error { return nil }
