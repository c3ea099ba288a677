package sim

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/outbox"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// machine is a name and an address, where one process runs after another.
type machine struct {
	index int
	name  string
	// build is what the next process will run.
	build string
	// process is the newest, which may have died.
	process *process
	// nodeLinks lead to the machines, by index.
	nodeLinks []*nodeLink
	// skew is how far its calendar is off.
	skew                             time.Duration
	storeDownUntil, answersLostUntil time.Duration
	// storeDelay is added to each request to the store. Tests set it.
	storeDelay time.Duration
}

// process runs the server's own node. It is that node's event loop, host and network.
type process struct {
	sim     *simulator
	machine *machine
	node    *node.Node
	log     *slog.Logger
	links   map[uint64]*nodeLink
	// watched has the process that each link first reached.
	watched map[uint64]*process
	// sent counts the frames.
	sent int
	// posted are the loop's events, which keep their order through a pause.
	posted []func()
	// runtime is the newest world of the main space that has run here, and runtimes has that of each space.
	runtime  *nodeRuntime
	runtimes []*nodeRuntime

	build       string
	acceptsLoss bool

	// vanished is set if its machine has died with it, so that no kernel told the others.
	dead, vanished                 bool
	startedAt, diedAt, pausedUntil time.Duration
}

// start runs a new process on a machine, after a delay.
func (sim *simulator) start(m *machine, delay time.Duration) *process {
	p := &process{sim: sim, machine: m, startedAt: sim.now, log: sim.log.With("on", m.name), links: map[uint64]*nodeLink{}, watched: map[uint64]*process{}}
	p.log = slog.New(alerts{Handler: p.log.Handler(), process: p})
	self := membership.Member{Name: m.name, Cores: 1 + m.index%2, Build: m.build}
	cfg := sim.config
	p.build, p.acceptsLoss, cfg.Store.AcceptLoss = m.build, sim.operator.acceptsLoss, sim.operator.acceptsLoss
	if len(sim.machines) > 1 {
		self.Peer = m.name
	}
	p.node = node.New(node.Options{
		Config: cfg, Loop: p, Host: p, Store: &storeClient{process: p}, Metrics: metrics{sim.counts}, Log: p.log,
		Program: sim.program, JournalBuffer: bufferTicks * sim.period, CallTimeout: sim.callTimeout(), HostCarriesMail: !sim.options.nodesFail(),
		Membership: membership.Options{
			Self: self, Rules: sim.rules, World: sim.identity, Timeout: sim.timeout, Network: p,
			Shape:     func(int, int) (int, int) { return sim.options.Regions.Columns, sim.options.Regions.Rows },
			FirstTick: func() world.Tick { return firstTick },
		},
		Login: login.Settings{
			Node: m.name, Guests: true, MaxPlayers: sim.placesPerNode(),
			Grace: graceTicks * sim.period, TTL: 4 * graceTicks * sim.period, DelegateAfter: sim.timeout, TransferAfter: transferTicks * sim.period,
		},
	})
	m.process = p
	p.After(delay+sim.upTo(p.node.Membership().Interval()), p.node.Start)
	return p
}

func (p *process) running() bool { return !p.dead && p.pausedUntil <= p.sim.now }

var calendar = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Now implements loop.Driver, as do the next five.
func (p *process) Now() time.Time { return calendar.Add(p.machine.skew + p.sim.now) }
func (p *process) Random() uint64 { return p.sim.random.Uint64() }

func (p *process) After(delay time.Duration, event func()) {
	p.sim.schedule(p.sim.now+delay, p, event)
}

func (p *process) Post(event func()) {
	p.posted = append(p.posted, event)
	p.After(0, func() {
		next := p.posted[0]
		p.posted = p.posted[1:]
		next()
	})
}

func (p *process) Repeat(ctx context.Context, interval time.Duration, work func()) {
	if ctx.Err() == nil {
		work()
		p.After(interval, func() { p.Repeat(ctx, interval, work) })
	}
}

// Go mostly starts work at once, and now and then a tick or so later, as on a busy machine.
func (p *process) Go(ctx context.Context, _ time.Duration, work func(context.Context) error, done func(error)) {
	sim, longest := p.sim, p.sim.period/16
	if sim.oneIn(16) {
		longest = sim.period
	}
	sim.spawn(ctx, p, sim.upTo(longest), func(ctx context.Context) {
		err := work(ctx)
		p.Post(func() { done(err) })
	})
}

// Endpoint implements node.Host, as do the next three. Simulated clients know every machine.
func (p *process) Endpoint() protocol.Endpoint   { return protocol.Endpoint{Address: p.machine.name} }
func (p *process) Advertise([]protocol.Endpoint) {}
func (p *process) Joined()                       {}

func (p *process) Stopped(err error) {
	sim := p.sim
	p.log.Info("the node has stopped", "error", err)
	sim.checker.stopped(p, err)
	if errors.Is(err, node.ErrReplay) {
		sim.operator.refused(p, err)
	}
	p.exit(sim.upTo(sim.timeout/2), func(c *nodeLink) int {
		if c.heldUntil() > sim.now+sim.timeout/2 {
			return 0
		}
		return len(c.queue)
	})
}

// exit ends the process, and starts the next after a while. arriving says how many of the frames
// that it has put on a link still get there.
func (p *process) exit(down time.Duration, arriving func(*nodeLink) int) {
	sim := p.sim
	for i, c := range p.machine.nodeLinks {
		c.queue, sim.machines[i].nodeLinks[p.machine.index].queue = c.queue[:arriving(c)], nil
	}
	p.dead, p.diedAt, p.pausedUntil = true, sim.now, 0
	for _, s := range slices.Clone(sim.sockets) {
		if s.process == p {
			s.end(sim.upTo(sim.timeout))
		}
	}
	sim.injector.lasts(down)
	sim.schedule(sim.now+down, nil, func() { sim.start(p.machine, 0).log.Info("the node starts") })
}

// metrics implements node.Metrics.
type metrics struct{ counts *Cluster }

func (metrics) Service(string, time.Duration, error) {}
func (metrics) Outbox(outbox.Levels)                 {}
func (metrics) Store(string, time.Duration, error)   {}
func (metrics) Refused(string)                       {}
func (metrics) Recovered()                           {}

func (m metrics) Dropped(queue string) {
	if queue == "journal" {
		m.counts.DroppedBuffers++
	}
}
