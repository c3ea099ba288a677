package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/transport/client"
)

// BenchmarkFeel is TestFeelOnABadLink against the built server, over QUIC and in real time.
func BenchmarkFeel(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "worldmesh.exe")
	if out, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, rewind := range []bool{true, false} {
		b.Run(fmt.Sprint("rewind=", rewind), func(b *testing.B) {
			var f feel
			for b.Loop() {
				f = feelOverQUIC(b, binary, rewind)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(f.correctedPercent(), "%corrected")
			b.ReportMetric(f.hitPercent(), "%hit")
		})
	}
}

func feelOverQUIC(b *testing.B, binary string, rewind bool) feel {
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	server, players := startFeelServer(b, binary, rewind), newFeelPlayers()
	clients := make([]*client.Client, len(players))
	dialer := client.NewDialer(newFeelSocket(b))
	defer func() { _ = dialer.Close() }()
	var joins errgroup.Group
	for i, p := range players {
		joins.Go(func() (err error) {
			options := client.Options{Address: server.Address, CertificateSHA256: server.CertificateSHA256, Guest: p.name}
			// A handshake on a bad link can time out.
			for attempt := 0; attempt < 3 && clients[i] == nil; attempt++ {
				clients[i], err = dialer.Dial(ctx, options)
			}
			return err
		})
	}
	feelMust(b, joins.Wait())

	admin := adminapi.NewClient(server.Admin, adminToken)
	feelMust(b, runFeelClients(ctx, players, clients, (*feelPlayer).takePost))
	before := feelOwnersAt(b, admin, players)
	feelMust(b, runFeelClients(ctx, players, clients, func(p *feelPlayer, view *client.Replica) (bool, error) {
		return p.done(), p.play(view, time.Now())
	}))
	f, err := judgeFeel(players, before, feelOwnersAt(b, admin, players))
	feelMust(b, err)
	b.Logf("at a round trip of %v: %v", clients[0].RoundTrip().Round(time.Millisecond), f)
	return f
}

// runFeelClients gives each player a turn on every tick of a clock of their own, until turn has
// reported true for all.
func runFeelClients(
	ctx context.Context, players []*feelPlayer, clients []*client.Client, turn func(*feelPlayer, *client.Replica) (bool, error),
) error {
	var finished atomic.Int32
	group, ctx := errgroup.WithContext(ctx)
	for i, c := range clients {
		group.Go(func() (err error) {
			var period time.Duration
			c.Do(func(view *client.Replica) { period = view.Period() })
			time.Sleep(time.Duration(players[i].random.Int64N(int64(period))))
			ticker := time.NewTicker(period)
			defer ticker.Stop()
			for counted, done := false, false; err == nil && int(finished.Load()) < len(players); {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-c.Done():
					return c.Err()
				case <-ticker.C:
					c.Do(func(view *client.Replica) { done, err = turn(players[i], view) })
				}
				if done && !counted {
					counted = true
					finished.Add(1)
				}
			}
			return err
		})
	}
	return group.Wait()
}

func startFeelServer(b *testing.B, binary string, rewind bool) (started adminapi.Started) {
	server := exec.CommandContext(b.Context(), binary, "serve", "--json", "--config", writeFeelConfig(b, rewind),
		"--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--data", b.TempDir())
	server.Env, server.Stderr = []string{"WORLDMESH_LOG_LEVEL=warn", "WORLDMESH_ADMIN_TOKEN=" + adminToken}, os.Stderr
	out, err := server.StdoutPipe()
	feelMust(b, err)
	feelMust(b, server.Start())
	b.Cleanup(func() { _ = server.Wait() }) // the end of the context has killed it
	feelMust(b, json.NewDecoder(out).Decode(&started))
	return started
}

func feelOwnersAt(b *testing.B, admin *adminapi.Client, players []*feelPlayer) map[string]feelOwner {
	// Each answer takes several ticks, so a few are asked for at once.
	entities := make([]adminapi.Entity, len(players))
	var requests errgroup.Group
	requests.SetLimit(8)
	for i, p := range players {
		requests.Go(func() (err error) {
			entities[i], err = admin.Entity(b.Context(), p.name)
			return err
		})
	}
	feelMust(b, requests.Wait())
	owners := map[string]feelOwner{}
	for i, e := range entities {
		if e.Owner == nil {
			b.Fatalf("%s is still teleporting", players[i].name)
		}
		owners[players[i].name] = feelOwner{int(*e.Owner), e.Epoch}
	}
	return owners
}

// feelSocket loses and delays packets each way, below QUIC.
type feelSocket struct {
	net.PacketConn
	socket  *net.UDPConn
	arrived chan feelPacket
	random  *rand.Rand
}

type feelPacket struct {
	data []byte
	from net.Addr
	due  time.Time
}

func newFeelSocket(b *testing.B) *feelSocket {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	feelMust(b, err)
	s := &feelSocket{random: testkit.Rand(b), PacketConn: socket, socket: socket, arrived: make(chan feelPacket, 1<<14)}
	go func() {
		defer close(s.arrived)
		for buffer := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			if s.random.Float64() >= feelLoss {
				s.arrived <- feelPacket{bytes.Clone(buffer[:n]), from, time.Now().Add(feelRoundTrip / 2)}
			}
		}
	}()
	return s
}

func (s *feelSocket) ReadFrom(buffer []byte) (int, net.Addr, error) {
	packet, ok := <-s.arrived
	if !ok {
		return 0, nil, net.ErrClosed
	}
	time.Sleep(time.Until(packet.due))
	return copy(buffer, packet.data), packet.from, nil
}

func (s *feelSocket) WriteTo(data []byte, to net.Addr) (int, error) {
	if s.random.Float64() >= feelLoss {
		packet := bytes.Clone(data)
		time.AfterFunc(feelRoundTrip/2, func() { _, _ = s.socket.WriteTo(packet, to) }) // a failure is one more loss
	}
	return len(data), nil
}

func (s *feelSocket) SetReadBuffer(size int) error  { return s.socket.SetReadBuffer(size) }
func (s *feelSocket) SetWriteBuffer(size int) error { return s.socket.SetWriteBuffer(size) }
