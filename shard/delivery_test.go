package shard_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

type (
	subscriber struct {
		// Count is the last number of an unbroken run of "count" inputs, and Strays how many broke it.
		Count, Strays int32 `mesh:"all"`
	}
	// page and leaflet are about the largest notices of their kinds.
	page struct {
		N    int32
		Body [8180]byte `mesh:"text"`
	}
	leaflet struct {
		N    int32
		Body [950]byte `mesh:"text"`
	}
	serial struct{ N int32 }
)

// press is a game that answers each "count", and on an order sends N notices on one tick.
func press(g *region.Game) error {
	kind := region.NewKind[subscriber](g, "subscriber", region.KindOptions{})
	kind.Avatar(region.AvatarHooks[subscriber]{Start: func(string, *rand.Rand) vec { return home }})
	pages, leaflets := region.NewReliableNotice[page](g, "page"), region.NewNotice[leaflet](g, "leaflet")
	receipts := region.NewReliableNotice[serial](g, "receipt")
	counts, orders := region.NewReliableInput[number](g, "count"), region.NewReliableInput[order](g, "order")
	var full page
	copy(full.Body[:], strings.Repeat("x", len(full.Body)))
	kind.Each(g.Phase("print"), func(c *region.Ctx, s *subscriber) {
		for in := range counts.Received(c) {
			if receipts.Tell(c, c.ID(), serial{in.N}); in.N == s.Count+1 {
				s.Count++
			} else {
				s.Strays++
			}
		}
		for in := range orders.Received(c) {
			for n := range in.N {
				switch next := (page{n + 1, full.Body}); in.Verb.String() {
				case "multicast":
					pages.Multicast(c, next)
				case "announce":
					pages.Announce(c, next)
				case "scatter":
					leaflets.Multicast(c, leaflet{next.N, [950]byte(full.Body[:])})
				}
			}
		}
	})
	return nil
}

func startDefined(t *testing.T, cfg config.Config, define func(*region.Game) error) *server {
	t.Helper()
	s, err := tryStart(t, cfg, define)
	must(t, err)
	return s
}

// hearsRun waits for the notices numbered from 1 to n.
func (p *player) hearsRun(name string, n int) {
	p.t.Helper()
	for i, notice := range p.hears(name, n) {
		if notice.Int("N") != int64(i+1) || i >= n {
			p.t.Fatalf("%s %d of %d has the number %d", name, i+1, n, notice.Int("N"))
		}
	}
}

// keepsCounting has more inputs under way than any queue holds when interrupt runs, and goes on
// sending through it.
func (p *player) keepsCounting(interrupt func()) {
	p.t.Helper()
	sent := 800
	p.sendCounts(1, sent)
	p.hears("receipt", 1)
	done := make(chan struct{})
	go func() { defer close(done); interrupt() }()
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(20 * time.Millisecond):
			if p.Send("count", number{N: int32(sent + 1)}) == nil {
				sent++
			}
		}
	}
	eventually(p.t, "the client takes one more input", func() bool { return p.Send("count", number{N: int32(sent + 1)}) == nil })
	p.until("the last input has run", func(r *client.Replica) bool {
		self := r.Self()
		return self != nil && (self.Int("Count") > int64(sent) || self.Int("Strays") > 0)
	})
	p.wantCharacter(home, int64(sent+1))
	if !p.t.Failed() {
		p.hearsRun("receipt", sent+1)
	}
}

func TestDrainLosesNoReliableInputAndNoAnswer(t *testing.T) {
	f := newFleet(t)
	var nodes []*server
	for _, name := range []string{"a", "b", "c"} {
		nodes = append(nodes, startDefined(t, f.settings(name), press))
	}
	ann := nodes[2].login(client.Options{Guest: "ann", ReconnectFor: patience})
	// Whichever node she moves to, her avatar is once on her own node and once on another.
	ann.keepsCounting(func() {
		nodes[2].Stop()
		nodes[0].Stop()
	})
	nodes[1].wantNodes("b")
}

func TestCleanRestartLosesNoReliableInputAndNoAnswer(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	first := startDefined(t, cfg, press)
	cfg.Server.Listen = first.Status().Address
	first.login(client.Options{Guest: "ann", ReconnectFor: patience}).keepsCounting(func() {
		first.Stop()
		if _, err := tryStart(t, cfg, press); err != nil {
			t.Error(err)
		}
	})
}

func TestNoticesUnderWayArriveThoughTheServerStops(t *testing.T) {
	t.Parallel()
	s := startDefined(t, settings(t), press)
	ann := s.login(client.Options{Guest: "ann"})
	ann.order("announce", vec{}, 30)
	ann.hears("page", 30)
	ann.order("announce", vec{}, 500)
	ann.hears("page", 31)
	// While the replica is held, the client reads no more.
	stopped := make(chan struct{})
	ann.Do(func(*client.Replica) {
		go func() { defer close(stopped); s.Stop() }()
		time.Sleep(500 * time.Millisecond)
	})
	<-stopped
	ann.endsWith(client.CodeShutdown, "shutting down")
	ann.hears("page", 530)
}

func TestTheLargestBurstOfReliableNoticesArrivesOnEveryNode(t *testing.T) {
	f := newFleet(t)
	a, b := startDefined(t, f.settings("a"), press), startDefined(t, f.settings("b"), press)
	// One of the two has their connection on another node than the avatars.
	ann, bob := a.guest("ann"), b.guest("bob")
	ann.sees(bob)
	bob.sees(ann)
	for verb, n := range map[string]int{"multicast": 4096, "announce": 256} {
		ann.order(verb, vec{}, n)
		for _, p := range []*player{ann, bob} {
			p.hearsRun("page", n)
			p.Do(func(*client.Replica) { clear(p.notices) })
		}
	}
	a.wantNodes("a", "b")
}

func TestUnreliableNoticesThatOverflowASnapshotArrive(t *testing.T) {
	f := newFleet(t)
	a, b := startDefined(t, f.settings("a"), press), startDefined(t, f.settings("b"), press)
	ann, viewers := a.guest("ann"), []*player{a.guest("bob"), b.guest("cat")}
	for _, p := range viewers {
		p.sees(ann)
	}
	ann.order("scatter", vec{}, 1000)
	for _, p := range viewers {
		p.hears("leaflet", 999) // the one in a snapshot can be lost with it
	}
}

// narrowSocket takes a megabyte a second, and QUIC finds that out by loss and delay.
type narrowSocket struct {
	net.PacketConn
	free time.Time
}

func (s *narrowSocket) ReadFrom(packet []byte) (int, net.Addr, error) {
	n, from, err := s.PacketConn.ReadFrom(packet)
	if earliest := time.Now().Add(-10 * time.Millisecond); s.free.Before(earliest) {
		s.free = earliest
	}
	s.free = s.free.Add(time.Duration(n) * time.Microsecond)
	time.Sleep(time.Until(s.free))
	return n, from, err
}

func (*narrowSocket) SetReadBuffer(int) error  { return nil }
func (*narrowSocket) SetWriteBuffer(int) error { return nil }

func TestALargeShareOutlastsTheLoginTimeoutOnASlowLink(t *testing.T) {
	t.Parallel()
	cfg, atlas := settings(t), strings.Repeat("7", 5_200_000)
	// The download is also longer than a client may go without acknowledging a snapshot.
	cfg.Limits.LoginTimeout, cfg.World.Tick, cfg.World.Regions = 3*time.Second, 4*time.Millisecond, "1x1"
	s := startGame(t, cfg, &yard{atlas: atlas})
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	dialer := client.NewDialer(&narrowSocket{PacketConn: socket})
	t.Cleanup(func() { must(t, dialer.Close()) })
	ann, err := s.dialWith(dialer.Dial, client.Options{Guest: "ann"})
	must(t, err)
	ann.sees(ann)
	ann.hears("greeting", 1)
	ann.count(1, 3)
	ann.Do(func(r *client.Replica) {
		var got string
		if must(t, r.Shared("atlas", &got)); got != atlas {
			t.Errorf("got %d bytes of the atlas", len(got))
		}
	})
}

type (
	shelf struct{ Alpha, Bravo, Charlie, Delta, Echo, Foxtrot, Golf, Hotel uint8 }
	rack  struct{ Alpha, Bravo, Charlie, Delta, Echo, Foxtrot, Golf, Hotel shelf }
	depot struct{ Alpha, Bravo, Charlie, Delta, Echo, Foxtrot, Golf, Hotel rack }
)

func TestAGameWith255LargeDeclarationsCanBePlayed(t *testing.T) {
	t.Parallel()
	s := startDefined(t, settings(t), func(g *region.Game) error {
		kind := region.NewKind[subscriber](g, "subscriber", region.KindOptions{})
		var last *region.Notice[depot]
		for n := range 255 {
			last = region.NewReliableNotice[depot](g, fmt.Sprint("stock ", n+1))
		}
		kind.Avatar(region.AvatarHooks[subscriber]{Join: func(c *region.Ctx, _ *subscriber, _ region.Login) { last.Tell(c, c.ID(), depot{}) }})
		return nil
	})
	s.guest("ann").hears("stock 255", 1)
}

func TestADescriptionThatNoClientTakesIsRefusedAtDefinition(t *testing.T) {
	t.Parallel()
	_, err := tickio.Compile("yard", settings(t).Settings(), (&yard{atlas: strings.Repeat("7", 32<<20)}).define)
	if err == nil || !strings.Contains(err.Error(), "of which Share has 33554434, and the most is 33554432") {
		t.Errorf("got %v", err)
	}
}

func TestAnInputKeptThroughADeployRunsAsItself(t *testing.T) {
	t.Parallel()
	shop := func(inputs ...string) func(*region.Game) error {
		return func(g *region.Game) error {
			kind := region.NewKind[subscriber](g, "subscriber", region.KindOptions{})
			kind.Avatar(region.AvatarHooks[subscriber]{})
			for _, name := range inputs {
				input, sign := region.NewReliableInput[serial](g, name), map[string]int32{"earn": 1, "spend": -1}[name]
				kind.Each(g.Phase(name), func(c *region.Ctx, s *subscriber) {
					for in := range input.Received(c) {
						s.Count += sign * in.N
					}
				})
			}
			return nil
		}
	}
	cfg := settings(t)
	first := startDefined(t, cfg, shop("earn"))
	ann := first.login(client.Options{Guest: "ann", ReconnectFor: patience})
	var kept client.Input
	ann.Do(func(r *client.Replica) {
		var err error
		kept, err = r.Encode("earn", serial{10})
		must(t, err)
	})
	cfg.Server.Listen = first.Status().Address
	first.Stop()
	startDefined(t, cfg, shop("spend", "earn"))
	ann.until("the client is back", func(r *client.Replica) bool { return r.Stats().Reconnects > 0 && r.Self() != nil })
	ann.Do(func(r *client.Replica) { r.SendInput(kept) })
	ann.until("the input has run", func(r *client.Replica) bool {
		if count := r.Self().Int("Count"); count != 0 && count != 10 {
			t.Fatalf("earning 10 gave %d", count)
		}
		return r.Self().Int("Count") == 10
	})
}
