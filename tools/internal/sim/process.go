package sim

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/membership"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// machine is a name and an address, where one process runs after another.
type machine struct {
	index int
	name  string
	// process is the newest, which may have died.
	process *process
	// cables lead to the machines, by index.
	cables []*cable
	// skew is how far its calendar is off.
	skew                             time.Duration
	storeDownUntil, answersLostUntil time.Duration
	// storeDelay is added to each request to the store. Tests set it.
	storeDelay time.Duration
}

// process runs the server's own node. It is that node's event loop, host and network.
type process struct {
	fleet   *fleet
	machine *machine
	node    *node.Node
	log     *slog.Logger
	links   map[uint64]*cable
	// sent counts the frames.
	sent int
	// posted are the loop's events, which keep their order through a pause.
	posted []func()
	// part is the newest world that has run here.
	part *part

	dead        bool
	pausedUntil time.Duration
}

// start runs a new process on a machine, after a delay.
func (f *fleet) start(m *machine, delay time.Duration) *process {
	p := &process{fleet: f, machine: m, log: f.log.With("on", m.name), links: map[uint64]*cable{}}
	self := membership.Member{Name: m.name, Cores: 1 + m.index%2}
	if len(f.machines) > 1 {
		self.Peer = m.name
	}
	p.node = node.New(node.Options{
		Config: f.config, Loop: p, Host: p, Store: &storeClient{process: p}, Metrics: noMetrics{}, Log: p.log,
		Membership: membership.Options{
			Self: self, Rules: f.rules, World: f.identity, Timeout: f.timeout, Network: p,
			Shape:     func(int, int) (int, int) { return f.options.Regions.Columns, f.options.Regions.Rows },
			FirstTick: func() world.Tick { return firstTick },
		},
		Login: login.Settings{
			Node: m.name, Guests: true, MaxPlayers: maxPlayers, Grace: graceTicks * f.period, TTL: 4 * graceTicks * f.period, DelegateAfter: f.timeout,
		},
	})
	m.process = p
	p.After(delay+f.upTo(p.node.Membership().Interval()), p.node.Start)
	return p
}

func (p *process) running() bool { return !p.dead && p.pausedUntil <= p.fleet.now }

var calendar = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Now implements loop.Driver, as do the next five.
func (p *process) Now() time.Time { return calendar.Add(p.machine.skew + p.fleet.now) }
func (p *process) Random() uint64 { return p.fleet.random.Uint64() }

func (p *process) After(delay time.Duration, event func()) {
	p.fleet.schedule(p.fleet.now+delay, p, event)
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
	f, longest := p.fleet, p.fleet.period/16
	if f.oneIn(16) {
		longest = f.period
	}
	f.spawn(ctx, p, f.upTo(longest), func(ctx context.Context) {
		err := work(ctx)
		p.Post(func() { done(err) })
	})
}

// Endpoint implements node.Host, as do the next three. Simulated clients know every machine.
func (p *process) Endpoint() protocol.Endpoint   { return protocol.Endpoint{} }
func (p *process) Advertise([]protocol.Endpoint) {}
func (p *process) Joined()                       {}

func (p *process) Stopped(err error) {
	f := p.fleet
	p.log.Info("the node has stopped", "error", err)
	f.witness.stopped(p, err)
	p.exit(f.upTo(f.timeout/2), func(c *cable) int {
		if c.heldUntil() > f.now+f.timeout/2 {
			return 0
		}
		return len(c.queue)
	})
}

// exit ends the process, and starts the next after a while. arriving says how many of the frames
// that it has put on a cable still get there.
func (p *process) exit(down time.Duration, arriving func(*cable) int) {
	f := p.fleet
	for i, c := range p.machine.cables {
		c.queue, f.machines[i].cables[p.machine.index].queue = c.queue[:arriving(c)], nil
	}
	p.dead, p.pausedUntil = true, 0
	for _, s := range slices.Clone(f.sockets) {
		if s.process == p {
			s.end(f.upTo(f.timeout))
		}
	}
	f.storm.lasts(down)
	f.schedule(f.now+down, nil, func() { f.start(p.machine, 0).log.Info("the node starts") })
}

type noMetrics struct{}

func (noMetrics) Store(string, time.Duration, error) {}
func (noMetrics) Refused(string)                     {}
func (noMetrics) Dropped(string)                     {}
func (noMetrics) Recovered()                         {}
