package sim

import (
	"context"
	"log/slog"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster"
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
}

// process drives a cluster.Node as a server does. It is the node's Host, Network and Store.
type process struct {
	fleet   *fleet
	machine *machine
	node    *cluster.Node
	log     *slog.Logger
	links   map[uint64]*cable
	// sent counts the frames.
	sent int
	// part is nil between eras.
	part *part

	poller *task
	// poked asks for another poll at once, and idle is set between two.
	poked, idle bool

	dead        bool
	pausedUntil time.Duration
	// draining asks it to leave without loss, and drained is set once nothing holds it any more.
	draining, drained bool
}

// start runs a new process on a machine, after a delay.
func (f *fleet) start(m *machine, delay time.Duration) *process {
	p := &process{fleet: f, machine: m, log: f.log.With("on", m.name), links: map[uint64]*cable{}}
	calendar := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC).Add(m.skew)
	p.node = cluster.New(cluster.Options{
		Self: cluster.Member{Name: m.name, Peer: m.name, Cores: 1 + m.index%2}, Rules: f.rules, World: f.identity, Timeout: f.timeout,
		Shape:     func(int, int) (int, int) { return f.options.Regions.Columns, f.options.Regions.Rows },
		FirstTick: func() world.Tick { return firstTick },
		Store:     p, Network: p, Host: p, Random: f.random.Uint64, Wake: p.poke, Log: p.log,
		Now: func() time.Time { return calendar.Add(f.now) },
	})
	m.process = p
	p.after(delay+f.upTo(p.node.Interval()), p.beat)
	p.poller = f.spawn(p, delay+f.upTo(p.node.Interval()), p.poll)
	return p
}

func (p *process) running() bool { return !p.dead && p.pausedUntil <= p.fleet.now }

func (p *process) after(delay time.Duration, run func()) { p.fleet.schedule(p.fleet.now+delay, p, run) }

func (p *process) beat() {
	p.node.Beat()
	switch {
	case p.part != nil:
		p.part.doDuties()
	case p.draining && !p.node.Needed():
		p.drained = true
	}
	p.after(p.node.Interval(), p.beat)
}

func (p *process) poll(ctx context.Context) {
	for obstacle := ""; !p.drained; {
		p.poked = false
		if err := p.node.Poll(ctx); err != nil && err.Error() != obstacle && !p.dead {
			obstacle = err.Error()
			p.log.Info("a poll has failed", "error", err)
		}
		wait := p.node.Interval()
		if p.poked {
			wait = 0
		}
		p.idle = true
		if !p.poller.sleep(wait) {
			return
		}
		p.idle = false
	}
	_ = p.node.Leave(ctx, false) // otherwise the others remove it
	if !p.dead {
		p.log.Info("the node has drained")
		p.fleet.counts.Drains++
		p.exit(p.fleet.upTo(p.fleet.timeout/2), func(c *cable) int {
			if c.heldUntil() > p.fleet.now+p.fleet.timeout/2 {
				return 0
			}
			return len(c.queue)
		})
	}
}

func (p *process) poke() {
	if p.idle && !p.poked {
		p.poller.resumeIn(p.fleet.upTo(p.fleet.period / 16))
	}
	p.poked = true
}

// exit ends the process, and starts the next after a while. arriving says how many of the frames
// that it has put on a cable still get there.
func (p *process) exit(down time.Duration, arriving func(*cable) int) {
	f := p.fleet
	for i, c := range p.machine.cables {
		c.queue, f.machines[i].cables[p.machine.index].queue = c.queue[:arriving(c)], nil
	}
	p.dead, p.pausedUntil = true, 0
	f.storm.lasts(down)
	f.schedule(f.now+down, nil, func() { f.start(p.machine, 0).log.Info("the node starts") })
}

// Begin implements cluster.Host.
func (p *process) Begin(ctx context.Context, start cluster.Start) (cluster.Prepared, error) {
	f := p.fleet
	var data []byte
	if start.Mesh.Ticket == nil {
		var err error
		if data, err = p.loadCheckpoint(ctx, start.Lease); err != nil {
			return cluster.Prepared{}, err
		}
	} else if !taskOf(ctx).sleep(f.upTo(f.period)) {
		return cluster.Prepared{}, context.Canceled
	}
	t, err := newPart(p, start, data)
	if err != nil {
		f.abort(f.latest, "recovery", "%s cannot load the checkpoint: %v", p.machine.name, err)
		return cluster.Prepared{}, err
	}
	return cluster.Prepared{Mesh: t.mesh, Origin: t.era.origin, Start: t.start}, nil
}

// End implements cluster.Host.
func (p *process) End(bool) {
	if t := p.part; t != nil {
		p.part = nil
		t.mesh.Abandon()
		t.desk.Close()
	}
}
