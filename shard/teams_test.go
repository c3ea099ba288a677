package shard_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
	"github.com/worldmesh/worldmesh/transport/client"
)

var (
	teamSize  = flag.Int("teams.size", 5, "the players on each team in TestNoClientGetsAnEnemyThatItsTeamCannotSee")
	teamTicks = flag.Int("teams.ticks", 100, "how many snapshots of each player that test judges")
)

const (
	patrolSight, rockRadius = 1500, 250
	// sightDelay is what docs/teams.md promises: world.far_ticks + 4.
	sightDelay = 12
	// unconfirmed is more datagrams than a server sends without hearing back.
	unconfirmed = 32
)

// patrols is a game in which player n walks a circle of their own, on team n%2. Where everyone is follows
// from the tick alone, so the test knows who sees whom without asking a server.
type patrols struct {
	centres, rocks []vec
	// visible caches what sees has worked out, by tick, margin and player.
	visible sync.Map
}

type patroller struct {
	Number int `mesh:"all"`
	// At tells a client which tick its copy is of.
	At     region.Tick `mesh:"all"`
	Orders int         `mesh:"team"`
}

func newPatrols(players int) *patrols {
	p, random, side := &patrols{}, rand.New(rand.NewPCG(1, 2)), 1800*math.Sqrt(float64(players))
	anywhere := func() vec { return vec{X: random.Float64() - 0.5, Y: random.Float64() - 0.5}.Scale(min(side, 20000)) }
	for range players {
		p.centres, p.rocks = append(p.centres, anywhere()), append(p.rocks, anywhere())
	}
	return p
}

func (p *patrols) place(n int, tick region.Tick) vec {
	radius := 1200 + 10*float64(n%50)
	return p.centres[n].Add(geom.Heading(float64(n) + float64(tick%(1<<32))*40/radius).Scale(radius))
}

func (p *patrols) define(g *region.Game) error {
	var rocks []terrain.Obstacle
	for _, at := range p.rocks {
		rocks = append(rocks, terrain.Circle(at.X, at.Y, rockRadius))
	}
	ground, err := terrain.New(rocks...)
	g.SetTerrain(ground)
	g.MaxStep = 400 // to catch up after the first teleport
	players := region.NewKind[patroller](g, "player", region.KindOptions{Sight: patrolSight, LineOfSight: true})
	players.Avatar(region.AvatarHooks[patroller]{Join: func(c *region.Ctx, self *patroller, login region.Login) {
		self.Number, _ = strconv.Atoi(login.Name[1:])
		c.SetTeam(region.Team(1 + self.Number%2))
		c.Teleport(c.Pos)
	}})
	players.Each(g.Phase("patrol"), func(c *region.Ctx, self *patroller) {
		c.Pos, self.At, self.Orders = p.place(self.Number, c.Tick()), c.Tick(), 1
	})
	return err
}

// sees reports whether the other team sees a player, with a margin that widens its sight and shrinks the rocks.
func (p *patrols) sees(target int, tick region.Tick, margin float64) bool {
	key := [3]float64{float64(target), float64(tick), margin}
	if known, ok := p.visible.Load(key); ok {
		return known.(bool)
	}
	seen, to := false, p.place(target, tick)
	for n := 1 - target%2; n < len(p.centres) && !seen; n += 2 {
		from := p.place(n, tick)
		line := to.Sub(from)
		seen = line.Len() <= patrolSight+margin
		for i := 0; seen && i < len(p.rocks); i++ {
			nearest := from.Lerp(to, min(max(p.rocks[i].Sub(from).Dot(line)/line.Dot(line), 0), 1))
			seen = nearest.Dist(p.rocks[i]) > rockRadius-margin
		}
	}
	p.visible.Store(key, seen)
	return seen
}

// sightChecker judges what one client is sent. It runs under that client's lock.
type sightChecker struct {
	t      *testing.T
	game   *patrols
	number int
	// from is the first tick to judge, or zero while players are still arriving.
	from region.Tick
	// datagrams counts those that were applied. lost and left are that count at the last loss, and as each player last left.
	datagrams, lost int
	left            map[int]int
	stats           client.Stats
	// unfinished is the tick of the last datagram, if the server had more to say. If no more comes, that counts as a loss.
	unfinished region.Tick
	sightCounts
}

type sightCounts struct {
	snapshots, enemies, distant, hidden int
	// longestMiss is the most ticks that an enemy was in sight and not in view.
	longestMiss region.Tick
}

// received judges every copy of an entity, whatever the link has been through.
func (c *sightChecker) received(e *client.Entity) {
	n, at := int(e.Int("Number")), region.Tick(e.Int("At"))
	if enemy := n%2 != c.number%2; enemy != (e.Int("Orders") == 0) {
		c.t.Errorf("player %d has the orders of player %d as %d", c.number, n, e.Int("Orders"))
	} else if enemy && c.from != 0 && at >= c.from {
		if c.enemies++; !c.game.sees(n, at, 1) && !c.game.sees(n, at-1, 1) {
			c.t.Errorf("player %d was sent enemy %d as of tick %d, when their team could not see it", c.number, n, at)
		}
	}
}

// snapshot judges a whole view, unless the link may be to blame for it.
func (c *sightChecker) snapshot(r *client.Replica) {
	before, now := c.stats, r.Tick()
	if c.datagrams, c.stats = c.datagrams+1, r.Stats(); c.stats.Lost > before.Lost || c.unfinished != 0 && c.unfinished != now {
		c.lost = c.datagrams
	}
	if c.unfinished = 0; c.stats.Incomplete > before.Incomplete {
		c.unfinished = now
	}
	if c.from == 0 || now < c.from || c.unfinished != 0 || c.lost > 0 && c.datagrams < c.lost+unconfirmed {
		return
	}
	c.snapshots++
	for n := 1 - c.number%2; n < len(c.game.centres); n += 2 {
		if e := r.Entity(region.PlayerID(fmt.Sprint("p", n))); e != nil {
			c.judgeShown(n, now, e.Pos().Dist(r.Body().Pos))
		} else if c.hidden++; c.left[n] == 0 || c.datagrams >= c.left[n]+unconfirmed { // a despawn must be confirmed first
			c.judgeMissing(n, now)
		}
	}
}

func (c *sightChecker) judgeShown(n int, now region.Tick, distance float64) {
	if distance > 3300 {
		c.distant++
	}
	for tick := now - sightDelay - 1; tick <= now; tick++ {
		if c.game.sees(n, tick, 1) {
			return
		}
	}
	c.t.Errorf("on tick %d player %d still has enemy %d, whom their team has long lost", now, c.number, n)
}

func (c *sightChecker) judgeMissing(n int, now region.Tick) {
	missed := region.Tick(0)
	for missed <= sightDelay && c.game.sees(n, now-missed, -1) {
		missed++
	}
	if c.longestMiss = max(c.longestMiss, missed); missed > sightDelay {
		c.t.Errorf("on tick %d player %d lacks enemy %d, whom their team has seen for over %d ticks", now, c.number, n, sightDelay)
	}
}

func TestNoClientGetsAnEnemyThatItsTeamCannotSee(t *testing.T) {
	f, game := newFleet(t), newPatrols(2**teamSize)
	var nodes []*server
	for _, name := range []string{"a", "b", "c"} {
		cfg := f.settings(name)
		cfg.World.Tick, cfg.Store.CheckpointEvery = 33*time.Millisecond, time.Minute
		node, err := tryStart(t, cfg, game.define)
		must(t, err)
		nodes = append(nodes, node)
	}
	var clients []*client.Client
	var checkers []*sightChecker
	for n := range game.centres {
		c, status := &sightChecker{t: t, game: game, number: n, left: map[int]int{}}, nodes[n%len(nodes)].Status()
		connection, err := client.Dial(bounded(t), client.Options{
			Address: status.Address, CertificateSHA256: status.CertificateSHA256, Guest: fmt.Sprint("p", n), NoReconnect: true,
			Handlers: client.Handlers{
				Enter: c.received, Change: c.received, Snapshot: c.snapshot,
				Leave:     func(e *client.Entity, _ client.Reason) { c.left[int(e.Int("Number"))] = c.datagrams + 1 },
				ViewError: func(err error) { t.Errorf("player %d has a view error: %v", n, err) },
			},
		})
		must(t, err)
		t.Cleanup(connection.Close)
		clients, checkers = append(clients, connection), append(checkers, c)
	}
	var landed region.Tick
	for _, connection := range clients {
		(&player{Client: connection, t: t}).until("the avatar has landed", func(r *client.Replica) bool {
			landed = max(landed, r.Tick())
			return r.Self() != nil
		})
	}
	for n, connection := range clients {
		connection.Do(func(*client.Replica) { checkers[n].from = landed + 3*sightDelay })
	}

	var total sightCounts
	for judged := 25; judged <= *teamTicks || total.distant == 0 || total.hidden == 0; judged += 25 {
		total = sightCounts{}
		for n, connection := range clients {
			c := checkers[n]
			(&player{Client: connection, t: t}).until("more snapshots are judged", func(*client.Replica) bool { return c.snapshots >= judged })
			connection.Do(func(*client.Replica) {
				total = sightCounts{
					total.snapshots + c.snapshots, total.enemies + c.enemies, total.distant + c.distant, total.hidden + c.hidden,
					max(total.longestMiss, c.longestMiss),
				}
			})
		}
		if judged > *teamTicks+1000 {
			t.Fatalf("no enemy is ever seen from afar, or none is hidden: %+v", total)
		}
	}
	t.Logf("%+v", total)
	nodes[0].wantNodes("a", "b", "c")
}
