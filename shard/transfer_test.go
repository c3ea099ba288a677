package shard_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// commuter numbers all that passes between it and its player, so that a gap or a repeat shows.
type commuter struct {
	Orders, Steps int32 `mesh:"all,saved"`
	Strays        int32 `mesh:"all"`
	Sent          int32
	Hovers        bool
	Talks         bool
}

type (
	errand struct {
		N            int32
		Cross, Hover bool
		Talk, Enter  bool
	}
	diary struct {
		Last []int32 `mesh:"all,max=4"`
	}
)

func defineCommute(g *region.Game) error {
	commuters, den := region.NewKind[commuter](g, "commuter", region.KindOptions{}), g.Space("den", region.SpaceOptions{Size: 6000, Instanced: true})
	diaries, said := region.NewComponent[diary](commuters, "diary"), region.NewReliableNotice[word](g, "said")
	announced := region.NewReliableNotice[word](g, "announced")
	errands, steps := region.NewReliableInput[errand](g, "errand"), region.NewInput[word](g, "step")
	commuters.Avatar(region.AvatarHooks[commuter]{Start: func(_ string, r *rand.Rand) vec { return vec{X: -25, Y: 200 + 2000*r.Float64()} }})
	commuters.Each(g.Phase("act"), func(c *region.Ctx, p *commuter) {
		for in := range steps.Received(c) {
			if int32(in.N) <= p.Steps { // a starved client's may be skipped
				p.Strays++
			}
			p.Steps = int32(in.N)
		}
		cross := p.Hovers
		for in := range errands.Received(c) {
			if p.Orders++; in.N != p.Orders {
				p.Strays++
			}
			if cross, p.Hovers, p.Talks = cross || in.Cross, p.Hovers || in.Hover, p.Talks || in.Talk; in.Enter {
				c.TeleportTo(den.Instance("shared"), c.Pos)
			}
		}
		if cross {
			c.Pos.X = -c.Pos.X
		}
		if p.Talks {
			p.Sent++
			said.Tell(c, c.ID(), word{N: int64(2 * p.Sent)})
			said.Multicast(c, word{N: int64(2*p.Sent + 1)})
			announced.Announce(c, word{N: int64(p.Sent)})
			diaries.Edit(c).Last = []int32{p.Sent}
		}
	})
	return nil
}

func startCommute(t testing.TB, change func(node int, cfg *config.Config)) []*servertest.Server {
	return startTwoNodes(t, defineCommute, change)
}

// startTwoNodes returns nodes with a side of X = 0 each.
func startTwoNodes(t testing.TB, define func(*region.Game) error, change func(node int, cfg *config.Config)) (nodes []*servertest.Server) {
	url := redistest.Start(t).URL
	for i := range 2 {
		cfg := servertest.Config(t)
		cfg.Store.Redis, cfg.Store.CheckpointEvery = url, time.Minute
		cfg.World.Regions, cfg.World.HandoffMargin, cfg.World.Tick = "2x1", 10, 20*time.Millisecond
		cfg.Cluster = config.Cluster{Node: fmt.Sprint("n", i), Peer: "127.0.0.1:0", FailureTimeout: 20 * time.Second, TransferAfter: 40 * time.Millisecond}
		if change != nil {
			change(i, &cfg)
		}
		node, err := servertest.Start(t, cfg, "commute", define, launch.Extras{})
		testkit.Must(t, err)
		nodes = append(nodes, node)
	}
	return nodes
}

// rider is a commuter's client, which sends an input of each kind on every tick. Its lock guards it.
type rider struct {
	*client.Client
	t             testing.TB
	avatar        client.ID
	orders, steps int32
	// next goes with the next errand. heard has the last number of each of its own notices.
	next   errand
	heard  map[string]int64
	resets int
	// snapshots has when each was applied, and transfers how many had been before each transfer.
	snapshots []time.Time
	transfers []int
}

func ride(t testing.TB, node *servertest.Server, name string, transport client.Transport) *rider {
	p, status := &rider{t: t, heard: map[string]int64{}}, node.Status()
	var err error
	p.Client, err = client.Dial(t.Context(), client.Options{
		Address: status.Address, CertificateSHA256: status.CertificateSHA256, Guest: name, Transport: transport, NoReconnect: true,
		Handlers: client.Handlers{
			Tick: p.tick, Notice: p.hear, Snapshot: p.note,
			Leave:     func(*client.Entity, client.Reason) { p.resets++ },
			ViewError: func(err error) { t.Errorf("a view error: %v", err) },
		},
	})
	testkit.Must(t, err)
	t.Cleanup(p.Close)
	return p
}

func (p *rider) tick(r *client.Replica) {
	p.avatar = r.Avatar()
	p.steps++
	p.orders++
	p.next.N = p.orders
	if r.Send("step", word{N: int64(p.steps)}) != nil || r.Send("errand", p.next) != nil {
		p.t.Error("an input is refused")
	}
	p.next = errand{}
}

func (p *rider) hear(n client.Notice) {
	if n.Source != p.avatar {
		return
	}
	if last, heard := p.heard[n.Name]; heard && n.Int("N") != last+1 {
		p.t.Errorf("the notice %s %d follows %d", n.Name, n.Int("N"), last)
	}
	p.heard[n.Name] = n.Int("N")
}

func (p *rider) note(r *client.Replica) {
	if r.Stats().Transfers > len(p.transfers) {
		p.transfers = append(p.transfers, len(p.snapshots))
	}
	p.snapshots = append(p.snapshots, time.Now())
}

// does returns once the world has taken the errand.
func (p *rider) does(next errand) {
	p.t.Helper()
	var number int64
	p.Do(func(*client.Replica) { p.next, number = next, int64(p.orders)+1 })
	p.until("the errand is done", func(r *client.Replica) bool { return r.Self() != nil && r.Self().Int("Orders") >= number })
}

func (p *rider) until(what string, done func(*client.Replica) bool) {
	p.t.Helper()
	servertest.Until(p.t, p.Client, what, done)
}

func (p *rider) awaitTransfers(n int) {
	p.t.Helper()
	p.until("the client is transferred", func(r *client.Replica) bool { return r.Stats().Transfers >= n })
}

func (p *rider) passTicks(n client.Tick) {
	p.t.Helper()
	var end client.Tick
	p.Do(func(r *client.Replica) { end = r.Tick() + n })
	p.until("the world has ticked", func(r *client.Replica) bool { return r.Tick() >= end })
}

func (p *rider) wantNoBreak() {
	p.t.Helper()
	p.does(errand{})
	p.Do(func(r *client.Replica) {
		if stats := r.Stats(); r.Self().Int("Strays")+int64(p.resets+stats.Restarts+stats.Undelivered) > 0 {
			p.t.Errorf("%d inputs were out of turn and %d entities have left: %+v", r.Self().Int("Strays"), p.resets, stats)
		}
	})
}

// sides returns the node on which a new commuter starts, and the other.
func sides(t testing.TB, nodes []*servertest.Server) (west, east *servertest.Server) {
	scout := ride(t, nodes[0], "scout", client.QUIC)
	scout.does(errand{})
	relayed := nodes[0].Metric("snapshot_datagrams_relayed_total") > 0
	if testkit.Must(t, scout.Logout(t.Context())); relayed {
		return nodes[1], nodes[0]
	}
	return nodes[0], nodes[1]
}

func TestAClientFollowsItsAvatarWithoutABreak(t *testing.T) {
	t.Parallel()
	west, east := sides(t, startCommute(t, nil))
	for _, transport := range []client.Transport{client.QUIC, client.WebSocket} {
		p := ride(t, west, fmt.Sprint("rider", transport), transport)
		p.does(errand{Talk: true})
		for n, node := range []*servertest.Server{east, west} {
			p.does(errand{Cross: true})
			p.awaitTransfers(n + 1)
			p.passTicks(50) // until the two nodes no longer share its notices
			relayed := node.Metric("snapshot_datagrams_relayed_total")
			if p.passTicks(3); node.Metric("snapshot_datagrams_relayed_total") != relayed || p.Nodes()[0].Address != node.Status().Address {
				t.Errorf("the client is at %v, and its snapshots are relayed", p.Nodes()[0])
			}
		}
		p.wantNoBreak()
		p.Do(func(*client.Replica) {
			if p.heard["said"] < 100 || p.heard["announced"] < 50 {
				t.Errorf("the notices have stopped at %v", p.heard)
			}
		})
		must(t, p.Logout(bounded(t)))
	}
}

func TestAClientFollowsItsAvatarToTheNodeOfAnInstance(t *testing.T) {
	t.Parallel()
	nodes := startCommute(t, func(_ int, cfg *config.Config) { cfg.Cluster.TransferAfter = 300 * time.Millisecond })
	west, east := sides(t, nodes)
	host, guest := ride(t, west, "host", client.QUIC), ride(t, west, "guest", client.QUIC)
	host.does(errand{Cross: true})
	host.awaitTransfers(1)
	for _, p := range []*rider{host, guest} {
		p.does(errand{Enter: true})
		p.until("the player is in the den", func(r *client.Replica) bool { return r.Stats().Moves == 1 && r.Self() != nil })
		p.Do(func(*client.Replica) { p.resets = 0 })
		p.does(errand{Talk: true})
	}
	// The den is on the host's node, unless that was overloaded.
	eventually(t, "both are on one node", func() bool { return west.Metric("transfers_total")+east.Metric("transfers_total") == 2 })
	for _, p := range []*rider{host, guest} {
		p.passTicks(10)
		p.wantNoBreak()
	}
	must(t, guest.Logout(bounded(t)))
}

func TestAnAvatarThatHoversOnABorderCausesNoTransfer(t *testing.T) {
	t.Parallel()
	west, _ := sides(t, startCommute(t, func(_ int, cfg *config.Config) { cfg.Cluster.TransferAfter = 30 * cfg.World.Tick }))
	before, p := west.Metric("transfer_invitations_total"), ride(t, west, "rider", client.QUIC)
	p.does(errand{Hover: true})
	if p.passTicks(80); west.Metric("transfer_invitations_total") != before {
		t.Error("the client was invited")
	}
}

func TestAClientThatCannotReachItsAvatarsNodeStaysRelayed(t *testing.T) {
	t.Parallel()
	tcp, _ := testkit.ListenBoth(t) // which never answers, as a firewall does
	nodes := startCommute(t, func(node int, cfg *config.Config) {
		if node == 1 {
			cfg.Server.PublicAddress = tcp.Addr().String()
		}
	})
	p := ride(t, nodes[0], "rider", client.QUIC)
	if p.does(errand{Talk: true}); nodes[0].Metric("snapshot_datagrams_relayed_total") == 0 {
		p.does(errand{Cross: true})
	}
	eventually(t, "the client is invited", func() bool { return nodes[0].Metric("transfer_invitations_total") > 0 })
	p.passTicks(40)
	if p.wantNoBreak(); nodes[0].Metric("transfer_invitations_total") > 2 || nodes[1].Metric("transfers_total") > 0 {
		t.Errorf("the client was invited %v times", nodes[0].Metric("transfer_invitations_total"))
	}
}

func TestAFullNodeInvitesNobody(t *testing.T) {
	t.Parallel()
	west, east := sides(t, startCommute(t, func(_ int, cfg *config.Config) { cfg.Server.MaxPlayers = 2 }))
	var residents []*rider
	for _, name := range []string{"ann", "bob"} {
		p := ride(t, west, name, client.QUIC)
		p.does(errand{Cross: true})
		p.awaitTransfers(1)
		residents = append(residents, p)
	}
	before, p := west.Metric("transfer_invitations_total"), ride(t, west, "rider", client.QUIC)
	p.does(errand{Cross: true})
	if p.passTicks(30); west.Metric("transfer_invitations_total") != before || east.Status().Connected != 2 {
		t.Error("the client was invited")
	}
	must(t, residents[0].Logout(bounded(t)))
	p.awaitTransfers(1)
}

// rideTogether returns players who have just crossed to the other node, as after a change of layout.
func rideTogether(t testing.TB, node *servertest.Server, players int) (riders []*rider, crossed time.Time) {
	riders = make([]*rider, players)
	var logins sync.WaitGroup
	for n := range riders {
		logins.Go(func() { riders[n] = ride(t, node, fmt.Sprint("rider", n), client.QUIC) })
		if n%20 == 19 {
			logins.Wait()
		}
	}
	logins.Wait()
	crossed = time.Now()
	for _, p := range riders {
		p.Do(func(*client.Replica) { p.next.Cross = true })
	}
	return riders, crossed
}

func TestManyAvatarsThatChangeNodesAtOnceCauseNoStormOfHandshakes(t *testing.T) {
	t.Parallel()
	west, _ := sides(t, startCommute(t, func(_ int, cfg *config.Config) { cfg.World.Tick = 50 * time.Millisecond }))
	riders, crossed := rideTogether(t, west, 60)
	for _, p := range riders {
		p.awaitTransfers(1)
	}
	if took := time.Since(crossed); took < 500*time.Millisecond { // a slow machine only makes it longer
		t.Errorf("%d clients were transferred within %s, want 25 in 250 ms", len(riders), took)
	}
}

// BenchmarkTransfers has 200 players cross to the other of two nodes at once, with the default settings.
func BenchmarkTransfers(b *testing.B) {
	defaults := config.Default()
	west, east := sides(b, startCommute(b, func(_ int, cfg *config.Config) {
		cfg.World.Tick, cfg.Cluster.TransferAfter = defaults.World.Tick, defaults.Cluster.TransferAfter
	}))
	riders, crossed := rideTogether(b, west, 200)
	relayedPercent := func() float64 {
		sum := func(name string) float64 { return west.Metric(name) + east.Metric(name) }
		relayed, all := sum("snapshot_datagrams_relayed_total"), sum("snapshot_datagrams_total")
		riders[0].passTicks(30)
		return 100 * (sum("snapshot_datagrams_relayed_total") - relayed) / (sum("snapshot_datagrams_total") - all)
	}
	riders[0].passTicks(15)
	b.ReportMetric(relayedPercent(), "%relayed-before")
	for _, p := range riders {
		p.awaitTransfers(1)
	}
	b.ReportMetric(time.Since(crossed).Seconds(), "s-for-all")
	b.ReportMetric(relayedPercent(), "%relayed-after")

	// The gaps around each transfer stand beside as many from a second earlier.
	for name, back := range map[string]int{"transfer": 0, "otherwise": 30} {
		var longest []time.Duration
		for _, p := range riders {
			p.Do(func(*client.Replica) {
				var gap time.Duration
				for at := p.transfers[0] - back - 5; at <= p.transfers[0]-back+5; at++ {
					gap = max(gap, p.snapshots[at].Sub(p.snapshots[at-1]))
				}
				longest = append(longest, gap)
			})
		}
		slices.Sort(longest)
		b.ReportMetric(longest[len(longest)/2].Seconds()*1000, "ms-median-gap-"+name)
		b.ReportMetric(longest[len(longest)-1].Seconds()*1000, "ms-longest-gap-"+name)
	}
	b.ReportMetric(0, "ns/op")
}
