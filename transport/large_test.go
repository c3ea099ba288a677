package transport_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	_ "unsafe" // for go:linkname

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

type (
	stock struct {
		Slots []uint32 `mesh:"owner"`
	}
	put struct{ Slot, Item uint32 }
)

// The depot's inputs, by their index on the wire.
const sayInput = 0

// startDepot starts a game with a bag of 500, which answers an upload with 16 copies of it.
func startDepot(t *testing.T) *server {
	s, err := servertest.Start(t, settings(t), "depot", func(g *region.Game) error {
		heroes := region.NewKind[hero](g, "hero", region.KindOptions{})
		bags, echo := region.NewComponent[stock](heroes, "bag"), region.NewReliableNotice[[]byte](g, "echo")
		heroes.Avatar(region.AvatarHooks[hero]{Join: func(c *region.Ctx, _ *hero, _ region.Login) { bags.Edit(c).Slots = make([]uint32, 500) }})
		region.NewReliableInput[string](g, "say")
		puts, uploads := region.NewReliableInput[put](g, "put"), region.NewReliableInput[[]byte](g, "upload")
		heroes.Each(g.Phase("act"), func(c *region.Ctx, h *hero) {
			for in := range puts.Received(c) {
				bags.Edit(c).Slots[in.Slot] = in.Item
				h.Total++
			}
			for data := range uploads.Received(c) {
				echo.Tell(c, c.ID(), bytes.Repeat(data, 16))
			}
		})
		return nil
	}, launch.Extras{})
	must(t, err)
	return &server{s, t}
}

// lossyPath loses one packet in twenty, each way.
type lossyPath struct {
	*path
	random *rand.Rand
	lost   atomic.Int32
}

func (p *lossyPath) loses() bool { return p.random.IntN(20) == 0 && p.lost.Add(1) > 0 }

func (p *lossyPath) ReadFrom(packet []byte) (int, net.Addr, error) {
	for {
		if n, from, err := p.path.ReadFrom(packet); err != nil || !p.loses() {
			return n, from, err
		}
	}
}

func (p *lossyPath) WriteTo(packet []byte, to net.Addr) (int, error) {
	if p.loses() {
		return len(packet), nil
	}
	return p.path.WriteTo(packet, to)
}

func TestTheBagIsRightAfterLossAndAReconnection(t *testing.T) {
	t.Parallel()
	s, random := startDepot(t), testkit.Rand(t)
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	link := &lossyPath{path: &path{PacketConn: socket}, random: random}
	dialer := client.NewDialer(link)
	t.Cleanup(func() { must(t, dialer.Close()) })

	options, want, puts := s.options("ann"), make([]uint32, 500), 0
	for connection := 0; connection < 2 || link.lost.Load() < 10; connection++ {
		c := login(t, dialer.Dial, options)
		for range 150 {
			in := put{random.Uint32N(500), random.Uint32()}
			must(t, c.Send("put", in))
			want[in.Slot], puts = in.Item, puts+1
		}
		until(t, c, "every input has run", func(r *client.Replica) bool { return r.Self().Float("Total") == float64(puts) })
		var got stock
		c.Do(func(r *client.Replica) { must(t, r.Self().Component("bag").Decode(&got)) })
		if !slices.Equal(got.Slots, want) {
			t.Fatalf("on connection %d the bag is %v, want %v", connection, got.Slots, want)
		}
		options.Resume = c.ResumeToken()
		c.Close()
	}
}

func TestTheLargestInputAndNoticePass(t *testing.T) {
	t.Parallel()
	s, data := startDepot(t), make([]byte, world.MaxRequestBytes-3)
	for i := range data {
		data[i] = byte(i % 251)
	}
	options, echoes := s.options("ann"), 0
	options.Handlers.Notice = func(n client.Notice) {
		if echoes++; !bytes.Equal(n.Bytes("Value"), bytes.Repeat(data, 16)) {
			t.Error("the echo differs")
		}
	}
	c := login(t, client.Dial, options)
	for range 4 {
		must(t, c.Send("upload", data))
	}
	until(t, c, "each has its echo", func(*client.Replica) bool { return echoes == 4 })
}

func TestABadInputIsAnsweredWithItsCause(t *testing.T) {
	t.Parallel()
	r := startDepot(t).loginRaw("ann")
	for cause, text := range map[string]string{"the string is not UTF-8": "\xff", "5000 bytes, and the most is 4096": strings.Repeat("a", 5000)} {
		r.write(protocol.AppendFrame(nil, protocol.AppendInputMessage(nil, 0, codec.AppendBytes([]byte{sayInput}, text))))
		message := []byte{0}
		for message[0] != protocol.RefusedMessage {
			var err error
			message, err = protocol.ReadFrame(r.messages, protocol.MaxServerMessage)
			must(t, err)
		}
		if !strings.Contains(string(message), cause) || !strings.Contains(string(message), "say") {
			t.Errorf("the refusal is %q, want %q", message[1:], cause)
		}
	}
}

func TestAClientThatDownloadsItsValuesIsNotDroppedForAcknowledgingNothing(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	r := loginRaw(t, s.node("a").Addr().String(), "ann")
	g := s.nextGuest()
	g.SendMessage(append(protocol.AppendStateHeader(nil, protocol.FirstSeq, 0), make([]byte, 4<<20)...))
	for range 300 {
		g.SendSnapshot(g.snapshot())
	}
	g.SendMessage(largeNotice(1))
	r.expect(protocol.StateMessage)
	r.expect(protocol.NoticeMessage)
}

// offeredDatagramSize is the max_datagram_frame_size of quic-go, which has no setting for it.
//
//go:linkname offeredDatagramSize github.com/quic-go/quic-go/internal/wire.MaxDatagramSize
var offeredDatagramSize int64

// offerDatagramSize is called only between handshakes, an order that the race detector cannot see through UDP.
//
//go:norace
//go:noinline
func offerDatagramSize(size int64) { offeredDatagramSize = size }

// It changes a global, so it runs alone.
func TestAClientThatCannotTakeEverySnapshotIsRefused(t *testing.T) {
	address := newStage(t).node("a").Addr().String()
	defer offerDatagramSize(offeredDatagramSize)
	offerDatagramSize(protocol.MinDatagramFrame)
	loginRaw(t, address, "ann")
	offerDatagramSize(protocol.MinDatagramFrame - 1)
	r := dialRaw(t, address, true)
	r.write(hello(protocol.Version, "bob"))
	r.endsWith(nil, protocol.CodeProtocol, fmt.Sprint("max_datagram_frame_size to ", protocol.MinDatagramFrame))
}
